"""What SFT, the reward model and DPO have in common: rows in steps, the model to start from, and held-out figures."""

from __future__ import annotations

import hashlib
import math
from abc import abstractmethod
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from torch import Tensor

from fodder_core.chat import Dialogue, Unusable
from fodder_core.errors import FodderError
from training.batches import IGNORED
from training.huggingface.weights import export_model
from training.loop.schedule import Phase, Step
from training.model import cross_entropy
from training.model.adapters import AdaptedLlama
from training.model.llama import Llama
from training.model.shapes import Architecture
from training.objectives.objective import Objective, Work
from training.objectives.tuning import figures
from training.objectives.tuning.base_model import BaseModel
from training.objectives.tuning.examples import Example
from training.objectives.tuning.packing import TuningBatch, fill_sequences, pack_examples, share_out
from training.objectives.tuning.reference import load_reference, save_reference
from training.objectives.tuning.rows import order_rows, read_rows
from training.outputs.events import Origin
from training.outputs.records import RunSummary, SourceUse, Tuning
from training.parallelism.batch_split import Split
from training.tune_settings import TuneSettings

if TYPE_CHECKING:
    from training.loop.learner import Learner

PAPERS_RATE = 1e-5
_SCORING = "Scoring rows with the first weights"

Watcher = Callable[[str, float, float], None]
"""Takes a job's name, the work done, and the work in all."""


def _ignore(name: str, done: float, total: float) -> None: ...


class TuningObjective(Objective):
    """Rows are numbered with the held-out ones first."""

    default_epochs = 1.0
    values_per_response: int

    def __init__(
        self, base: BaseModel, data: Sequence[str], settings: TuneSettings, validation: Sequence[str] = ()
    ) -> None:
        if base.gives_rewards and self.name != "reward":
            raise FodderError(f"{base.folder} is a reward model, which writes no text. Give a language model.")
        context = base.architecture.context_length
        if (max_length := settings.data.max_length or context) > context:
            raise FodderError(f"data.max_length={max_length} is more than the model's context of {context:,} tokens.")
        self.base, self.settings = base, settings
        self._tokenizer_folder = TemporaryDirectory()
        self.start, self.tokenizer = base.start, base.save_tokenizer(Path(self._tokenizer_folder.name))
        self.data = read_rows(data, validation, self.encode, max_length, settings.data)
        self.rows = [*self.data.held_out, *self.data.trained]
        self.fingerprint = hashlib.sha256(f"{base.fingerprint()} {self.data.fingerprint()}".encode()).hexdigest()
        self.reference: list[np.ndarray] = []
        """What `read` gave for each row with the first weights."""
        self.watch: Watcher = _ignore
        """Hears how far that scoring has got."""
        self.softmax: cross_entropy.Softmax = cross_entropy.softmax
        self._sizes = [len(row.example.inputs) for row in self.rows]
        self._held_out = range(len(self.data.held_out))
        self._plan_steps()

    @abstractmethod
    def encode(self, dialogue: Dialogue) -> Example | Unusable: ...

    @abstractmethod
    def read(self, model: Llama, hidden: Tensor, batch: Any) -> Tensor:
        """A line of `values_per_response` for each response of the batch, summed over this rank's tokens."""

    @abstractmethod
    def measure(self, example: Example, values: np.ndarray, reference: np.ndarray) -> figures.Measures:
        """A held-out row's part of each figure, from what `read` gives for it now and what it gave at first."""

    def count_terms(self, example: Example) -> int:
        return 1

    def default_rate(self, architecture: Architecture) -> float:
        return min(1e-3, self.full_rate(architecture) * (10 if self.settings.lora.rank else 1))

    def full_rate(self, architecture: Architecture) -> float:
        """The paper's from the width of the 8B model up. Narrow models need more."""
        return PAPERS_RATE * max(1, 4096 / architecture.width) ** 1.5

    def build_model(self, architecture: Architecture, dtype: torch.dtype) -> Llama:
        if not (lora := self.settings.lora).rank:
            return Llama(architecture, dtype)
        return AdaptedLlama(architecture, dtype, lora.rank, lora.alpha, self.base.chat.added_ids)

    def use_cpu_kernels(self, model: Llama) -> None:
        from training.model.cpu import blocks  # Numba takes a while to import.

        blocks.fuse_blocks(model)
        self.softmax = blocks.softmax

    def fill(self, model: Llama, device: torch.device) -> None:
        self.base.fill(model, device, self.settings.seed)

    def begin(self, learner: Learner, split: Split, folder: Path, run: RunSummary) -> None:
        """Score the rows with the first weights, unless an earlier attempt has."""
        run.tuning = run.tuning or Tuning(
            trained=len(self.data.trained),
            held_out=len(self._held_out),
            held_out_prompts=len({row.prompt for row in self.data.held_out}),
            left_out=dict(self.data.left_out.counts.most_common()),
        )
        key = f"{self.name} {self.fingerprint} {learner.model.dtype} {len(self.reference_rows())}"
        values = load_reference(folder, key)
        if any(learner.cluster.add_up(values is None)):
            values = self.score_reference(learner, split)
            with learner.cluster.failing_together():
                if learner.cluster.leads:
                    save_reference(folder, key, values)
        assert values is not None
        self.reference = self._by_row(values, self.reference_rows())

    def reference_rows(self) -> range:
        return self._held_out

    def score_reference(self, learner: Learner, split: Split) -> np.ndarray:
        return self.score(self.reference_rows(), learner, split, self.watch)

    def work(self, step: Step, split: Split, run: RunSummary) -> Work:
        rows = [row for number in step.sequences for row in self._sequences[number]]
        batches = list(self._deal(rows, split))
        drawn, terms, origins = Counter[str](), 0, list[Origin]()
        for own in (self.rows[number] for batch in batches for number in batch.rows):
            drawn[own.source] += len(own.example.inputs)
            terms += self.count_terms(own.example)
            origins.append(Origin(own.source, own.file, own.id, len(own.example.inputs)))
        all_terms = sum(self.count_terms(self.rows[row].example) for row in rows)
        return Work(batches, terms, all_terms, drawn, origins)

    def validate(self, learner: Learner, split: Split, run: RunSummary) -> Iterator[tuple[str, dict[str, float]]]:
        rows = self.data.held_out
        if not rows or run.tuning is None:
            return
        values = self._by_row(self.score(self._held_out, learner, split), self._held_out)
        before = [self.measure(rows[at].example, self.reference[at], self.reference[at]) for at in self._held_out]
        after = [self.measure(rows[at].example, values[at], self.reference[at]) for at in self._held_out]
        run.tuning.figures = figures.compare(before, after, [row.prompt for row in rows])
        for source in self.sources:
            if own := [measures for row, measures in zip(rows, after, strict=True) if row.source == source]:
                totals = {name: np.sum([measures[name] for measures in own], axis=0) for name in own[0]}
                yield source, {name: float(total / max(1, count)) for name, (total, count) in totals.items()}

    def score(self, rows: range, learner: Learner, split: Split, watch: Watcher = _ignore) -> np.ndarray:
        """What `read` gives for the responses of the run's first rows, on every rank."""
        starts, done = self._response_starts(rows), 0
        watch(_SCORING, done, len(rows))
        values = np.zeros((starts[-1], self.values_per_response))
        # The held-out rows are always packed alike, so that rounding adds nothing to a change in their figures.
        for part in (self._held_out, rows[len(self._held_out) :]):
            for batch, read in learner.read(self._deal(part, split), self.read):
                values[[at for row in batch.rows for at in range(starts[row], starts[row + 1])]] = read.cpu().numpy()
                watch(_SCORING, done := done + len(batch.rows) * split.ranks, len(rows))
        return np.reshape(learner.cluster.add_up(*values.ravel()), values.shape) if len(values) else values

    def finish(self, model: Llama) -> None:
        if isinstance(model, AdaptedLlama):
            model.merge()

    def export(self, model: Llama, folder: Path, run: RunSummary, writes: bool) -> None:
        export_model(model, self.tokenizer, folder, run.tokenizer.begin_id, writes, amend=self.amend_export)

    def amend_export(self, folder: Path) -> None:
        self.base.chat.export(folder)

    def _plan_steps(self) -> None:
        first, settings = len(self._held_out), self.settings
        epochs = [
            [first + at for at in epoch]
            for epoch in order_rows(self.data.trained, settings.data.epochs or self.default_epochs, settings.seed)
        ]
        unique, planned = Counter[str](), Counter[str]()
        for counts, numbers in ((unique, range(first, len(self.rows))), *((planned, epoch) for epoch in epochs)):
            for number in numbers:
                counts[self.rows[number].source] += self._sizes[number]
        names = dict.fromkeys([*unique, *(row.source for row in self.data.held_out)])
        self.sources = {name: SourceUse(unique_tokens=unique[name], planned_tokens=planned[name]) for name in names}

        tokens, longest = planned.total(), max(self._sizes)
        batch_tokens = settings.batch.tokens or 2 ** round(2 + math.log2(tokens) / 2)
        batch_sequences = max(1, batch_tokens // longest)
        capacity = batch_tokens // batch_sequences
        self._sequences = [each for epoch in epochs for each in fill_sequences(epoch, self._sizes, capacity)]
        length = max(capacity, longest)
        self.phases = [Phase(self.name, "main", tokens, len(self._sequences), length, batch_sequences)]

    def _deal(self, rows: Iterable[int], split: Split) -> Iterator[TuningBatch]:
        """This rank's batches. They have no padding, but for what tensor parallelism or an empty pass needs."""
        for own in share_out(rows, self._sizes, split):
            size = split.round_up(max(1, sum(self._sizes[row] for row in own)))
            yield pack_examples([self.rows[row].example for row in own], own, self.context_length, size)

    def _response_starts(self, rows: range) -> np.ndarray:
        return np.cumsum([0, *(len(self.rows[number].example.lengths) for number in rows)])

    def _by_row(self, values: np.ndarray, rows: range) -> list[np.ndarray]:
        return np.split(values, self._response_starts(rows)[1:-1])


def counted(model: Llama, hidden: Tensor, batch: TuningBatch) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """For this rank's tokens that have a target: the hidden state, the target, `formatting` and the response."""
    targets = model.own_slice(batch.targets)
    rows = (targets != IGNORED).nonzero().squeeze(1)
    formatting, responses = model.own_slice(batch.formatting), model.own_slice(batch.responses)
    return hidden.index_select(0, rows), targets[rows], formatting[rows], responses[rows]


def sum_by_response(batch: TuningBatch, responses: Tensor, *columns: Tensor) -> Tensor:
    values = torch.stack(columns, dim=1).double()
    return values.new_zeros(batch.response_count, len(columns)).index_add(0, responses, values)


def rank_responses(rewards: Tensor, batch: TuningBatch) -> tuple[Tensor, Tensor]:
    """The Bradley-Terry loss and the accuracy, summed over rows. A row counts once, however many pairs it has."""
    pairs, weights, first = [], [], 0
    for example in batch.examples:
        pairs += [(first + better, first + worse) for better, worse in example.pairs]
        weights += [1 / len(example.pairs)] * len(example.pairs)
        first += len(example.lengths)
    better, worse = rewards[torch.tensor(pairs, dtype=torch.int64, device=rewards.device).reshape(-1, 2)].T
    shares, margins = rewards.new_tensor(weights), better - worse
    return -(torch.nn.functional.logsigmoid(margins) * shares).sum(), ((margins.detach().sign() + 1) * shares).sum() / 2
