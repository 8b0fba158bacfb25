"""A trained model with its tokenizer, and the loss that it gives to runs of tokens."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.recipe import TokenizerInfo, load_recipe
from mixes.tokenizer import Encoder
from training.batches import IGNORED, Batch, Piece, pack
from training.huggingface.config import read_architecture, read_config
from training.huggingface.tokenizer import describe_tokenizer, read_begin_id
from training.huggingface.weights import import_weights
from training.inference.quantized import QUANTIZATION, import_quantized
from training.model.cross_entropy import score_targets
from training.model.llama import Llama
from training.model.shapes import Architecture
from training.outputs import folders
from training.outputs.checkpoints import load_checkpoint
from training.outputs.records import RunTokenizer, read_summary
from training.parallelism.cluster import choose_device, choose_dtype


@dataclass(frozen=True)
class LanguageModel:
    network: Llama
    tokenizer: TokenizerInfo
    begin_id: int | None = None

    @property
    def context_length(self) -> int:
        return self.network.architecture.context_length

    @cached_property
    def encoder(self) -> Encoder:
        return Encoder(self.tokenizer)

    @property
    def prompt_start(self) -> np.ndarray:
        """What goes before a prompt: the begin-of-text token, or nothing."""
        return np.array([] if self.begin_id is None else [self.begin_id], np.int64)

    @property
    def start_id(self) -> int:
        """The input before a document's first token."""
        return self.tokenizer.eos_id if self.begin_id is None else self.begin_id

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        """With no token added at either end."""
        return [tokens[:-1].astype(np.int64) for tokens in self.encoder.encode(texts)]

    def continuation(self, prompt: np.ndarray, answer: np.ndarray) -> Piece:
        """A piece that scores the answer alone."""
        prompt = np.concatenate([self.prompt_start, prompt]) if len(prompt) else np.array([self.start_id])
        targets = np.concatenate([np.full(len(prompt) - 1, IGNORED), answer])
        return Piece(np.concatenate([prompt, answer[:-1]]), targets)

    @torch.no_grad()
    def score(self, pieces: Sequence[Piece]) -> tuple[np.ndarray, np.ndarray]:
        """Each piece's summed loss in nats, and whether greedy decoding would give all its targets."""
        nats, greedy = [np.empty(0)], [np.empty(0, bool)]
        for group in _groups(pieces, 16384 if self.network.device.type == "cuda" else 2048):
            batch = pack(group, max(len(piece.inputs) for piece in group))
            losses, likeliest = (values.cpu().numpy() for values in self.network(batch, _score_targets))
            nats.append(np.add.reduceat(losses, batch.boundaries[:-1], dtype=np.float64))
            greedy.append(np.logical_and.reduceat(likeliest | (batch.targets == IGNORED), batch.boundaries[:-1]))
        return np.concatenate(nats), np.concatenate(greedy)


class StoredModel(NamedTuple):
    architecture: Architecture
    tokenizer: TokenizerInfo
    begin_id: int | None
    fill: Callable[[Llama, torch.device], None]
    """Gives weights to a network of that architecture, from which modules may have been taken out."""


def open_model(name: str | Path) -> StoredModel:
    """A run's export or else its newest checkpoint, a checkpoint, or a Hugging Face folder or hub name."""
    if not folders.local_export(Path(name)) and (checkpoint := folders.find_checkpoint(Path(name))):
        summary = read_summary(checkpoint)
        tokenizer = _find_tokenizer(checkpoint, summary.tokenizer)
        return StoredModel(summary.architecture, tokenizer, summary.tokenizer.begin_id, partial(_restore, checkpoint))
    folder = folders.find_export(name)
    architecture = read_architecture(folder)
    fill = import_quantized if read_config(folder).get(QUANTIZATION) else import_weights
    tokenizer = describe_tokenizer(folder, architecture.vocab_size)
    return StoredModel(architecture, tokenizer, read_begin_id(folder), lambda model, place: fill(model, folder, place))


def load_model(name: str | Path, device: str = "auto", precision: str = "auto") -> LanguageModel:
    """Load whatever `open_model` takes, whole."""
    place = choose_device(device)
    dtype, stored = choose_dtype(precision, place), open_model(name)
    network = Llama(stored.architecture, dtype)
    stored.fill(network.to(dtype), place)
    return LanguageModel(network, stored.tokenizer, stored.begin_id)


def _restore(checkpoint: Path, network: Llama, device: torch.device) -> None:
    network.allocate(device)
    load_checkpoint({f"weight.{key}": weight for key, weight in network.state_dict().items()}, checkpoint)


def _find_tokenizer(checkpoint: Path, trained: RunTokenizer) -> TokenizerInfo:
    """A checkpoint holds a copy. One of format 1 names a folder, which may have moved along with the run's recipe."""
    places = [str(checkpoint)]
    if trained.path:
        recipe = folders.find_recipe(checkpoint)
        places = [trained.path, *([load_recipe(str(recipe)).tokenizer.path] if recipe else [])]
    for place in places:
        info = TokenizerInfo(path=place, sha256=trained.sha256, vocab_size=trained.vocab_size, eos_id=trained.eos_id)
        if storage.is_file(info.file) and storage.sha256(info.file) == info.sha256:
            return info
    raise FodderError(f"{info.file} is gone, or has changed since {checkpoint} was trained with it. Restore it.")


def _score_targets(network: Llama, hidden: Tensor, batch: Batch) -> tuple[Tensor, Tensor]:
    return score_targets(hidden, network.head(), network.own_slice(batch.targets))


def _groups(pieces: Sequence[Piece], tokens: int) -> Iterator[Sequence[Piece]]:
    start = size = 0
    for stop, piece in enumerate(pieces, 1):
        size += len(piece.inputs)
        if size >= tokens or stop == len(pieces):
            yield pieces[start:stop]
            start, size = stop, 0
