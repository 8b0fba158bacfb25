"""What the training loop asks of an objective: batches and a loss."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from torch import Tensor

from mixes.recipe import TokenizerInfo
from training.batches import Batch
from training.huggingface.weights import export_model
from training.loop.schedule import Phase, Step, default_rate
from training.loop.starts import Start
from training.model.llama import Llama
from training.model.shapes import Architecture
from training.outputs.events import Origin
from training.outputs.records import RunSummary, SourceUse
from training.parallelism.batch_split import Split

if TYPE_CHECKING:
    from training.loop.learner import Learner

LOSS = "loss"


@dataclass(frozen=True)
class Work:
    """One data-parallel rank's part of a step, or of a validation set. All ranks have as many batches."""

    batches: Sequence[Batch]
    """One for each pass. They may be of a subclass, which carries more to the loss."""
    terms: int
    """What the loss is a sum over in these batches, counted: tokens, answers or pairs. Logs show the mean."""
    divisor: int = 1
    """The gradient is that of the loss over this. It is the same on every rank: about the terms of all together."""
    drawn: Counter[str] = field(default_factory=Counter)
    """The tokens in these batches, by source."""
    origins: Sequence[Origin] = ()
    """Where they come from, so that the data in a loss spike can be named."""


class Objective(ABC):
    """The loop does the rest: the optimizer, parallelism, checkpoints, resuming, validation, logs and the export.

    Nothing of an objective is saved in a checkpoint. A step's work must follow from its arguments alone, and the
    sequences must not depend on the split, so that a run can resume at any step and on any number of ranks.
    """

    name: str
    least_warmup = 0
    """The steps that a new model warms up over by default, if the run is long enough."""
    fingerprint: str
    """A hash of whatever decides the data and the loss. A run resumes only with the same one."""
    tokenizer: TokenizerInfo
    phases: Sequence[Phase]
    sources: Mapping[str, SourceUse]
    """As planned. The loop counts what is drawn."""
    start: Start | None = None
    """Set by an objective that brings its own model, whose weights it gives in `fill`."""

    @abstractmethod
    def work(self, step: Step, split: Split, run: RunSummary) -> Work:
        """This rank's batches for a step."""

    @abstractmethod
    def loss(self, model: Llama, hidden: Tensor, batch: Batch) -> dict[str, Tensor]:
        """Sums over a batch, by name: `LOSS` is minimised, and any others are logged. Padding must add nothing.

        `hidden` has the last layer's output for this rank's tokens, which `model.own_slice` picks from the batch's
        arrays. The loop adds up the sums of all ranks.
        """

    def held_out(self, split: Split, run: RunSummary) -> Iterable[tuple[str, Work]]:
        """This rank's validation batches, for each source that has any."""
        return ()

    def validate(self, learner: Learner, split: Split, run: RunSummary) -> Iterable[tuple[str, dict[str, float]]]:
        """The means of each source's held-out data. All ranks call this."""
        return ((name, learner.measure(work)) for name, work in self.held_out(split, run))

    def default_rate(self, architecture: Architecture) -> float:
        return default_rate(architecture.width)

    @property
    def context_length(self) -> int:
        return max(phase.sequence_length for phase in self.phases)

    def build_model(self, architecture: Architecture, dtype: torch.dtype) -> Llama:
        """A subclass of the model may have more weights, such as another head. They are split and saved as well."""
        return Llama(architecture, dtype)

    def fill(self, model: Llama, device: torch.device) -> None:
        """Give the model of `start` its first weights."""
        raise NotImplementedError

    def begin(self, learner: Learner, split: Split, folder: Path, run: RunSummary) -> None:  # noqa: B027
        """Called on all ranks after `fill`, and before a checkpoint is loaded over the first weights."""

    def finish(self, model: Llama) -> None:  # noqa: B027
        """Called after the last step, before the model is validated and exported."""

    def export(self, model: Llama, folder: Path, run: RunSummary, writes: bool) -> None:
        export_model(model, self.tokenizer, folder, run.tokenizer.begin_id, writes)

    def compile_kernels(self) -> None:  # noqa: B027
        """Called if the run compiles the model."""

    def use_cpu_kernels(self, model: Llama) -> None:  # noqa: B027
        """Called if the model is whole on a CPU, and may run on the fused kernels."""

    def check(self, resuming: bool) -> None:  # noqa: B027
        """Refuse bad input. The first rank calls this before anything is written."""

    def save(self, folder: Path) -> None:  # noqa: B027
        """Write what the run's folder should say about the data. The first rank calls this."""
