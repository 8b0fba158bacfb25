"""Sequences in the recipe's shares. Each is a function of the seed and its number, so the loader has no state to save.

A phase lays its sources' tokens end to end and cuts them into sequences, which makes its counts exact. It then takes
the sequences in an order that keeps every source near its share at every step, and that parts a document's sequences.
"""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, takewhile

import numpy as np

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.documents import Documents
from mixes.recipe import Recipe
from training.batches import Piece
from training.loop.schedule import Step
from training.objectives.objective import Work
from training.objectives.pretraining.phases import MixPhase
from training.objectives.pretraining.streams import SourceStream
from training.outputs.events import Origin
from training.outputs.records import RunSummary
from training.parallelism.batch_split import Split

_SCATTER_TOKENS = 2**18


class Loader:
    def __init__(self, recipe: Recipe, seed: int) -> None:
        self._recipe = recipe
        self._seed = seed
        self._streams: dict[str, tuple[SourceStream, Documents, dict[str, str]]] = {}

    def load(self, step: Step, split: Split, run: RunSummary) -> Work:
        phase, drawn = step.phase, Counter[str]()
        origins: list[Origin] = []
        assert isinstance(phase, MixPhase)
        names = list(phase.draws)
        edges = [0, *accumulate(phase.draws.values())]
        first_sequences = [-(-edge // phase.sequence_length) for edge in edges]
        window = max(1, _SCATTER_TOKENS // phase.sequence_length)

        def read(number: int) -> list[Piece]:
            place = scatter(interleave(number, first_sequences), first_sequences, window, self._seed)
            start = place * phase.sequence_length
            stop = min(start + phase.sequence_length, edges[-1])
            pieces: list[Piece] = []
            while start < stop:
                at = bisect_right(edges, start) - 1
                count = min(stop, edges[at + 1]) - start
                offset = phase.drawn_before[names[at]] + start - edges[at]
                for origin, piece in self._read(run, names[at], offset, count):
                    pieces.append(piece)
                    origins.append(origin)
                    drawn[names[at]] += len(piece.targets)
                start += count
            return pieces

        usual_count = min(phase.batch_sequences, phase.sequences)
        batches = split.batches(step.sequences, usual_count, phase.sequence_length, read)
        return Work(batches, drawn.total(), len(step.sequences) * phase.sequence_length, drawn, origins)

    def _read(self, run: RunSummary, name: str, offset: int, count: int) -> Iterator[tuple[Origin, Piece]]:
        tokenizer = run.tokenizer
        if name not in self._streams:
            parts = self._recipe.sources[name].files
            documents, files = Documents(parts), _name_files([part.file.path for part in parts])
            self._streams[name] = SourceStream(documents, tokenizer.start_id, f"{self._seed} {name}"), documents, files
        stream, documents, files = self._streams[name]
        for number, piece in stream.read_numbered(run.sources[name].skipped_tokens + offset, count):
            if piece.targets.min() < 0 or piece.targets.max() >= tokenizer.vocab_size:
                raise FodderError(
                    f'Source "{name}" holds a token that is not among the tokenizer\'s {tokenizer.vocab_size:,}. '
                    "Its files are damaged or come from another tokenizer. Tokenize again."
                )
            file, within = documents.locate(number)
            yield Origin(name, files[file.path], within, len(piece.targets)), piece


def _name_files(paths: list[str]) -> dict[str, str]:
    """Without the folders that all share."""
    parts = {path: storage.readable(storage.redact(path)).split("/") for path in paths}
    levels = zip(*(each[:-1] for each in parts.values()), strict=False)
    shared = len(list(takewhile(lambda names: len(set(names)) == 1, levels)))
    return {path: "/".join(each[shared:]) for path, each in parts.items()}


def interleave(place: int, edges: list[int]) -> int:
    """Permute `range(edges[-1])` so that the groups between the edges each stay in order and are spread evenly.

    The groups are halved again and again, and two halves take turns as the axes do in Bresenham's line.
    """
    low, high = 0, len(edges) - 1
    while high - low > 1:
        middle = (low + high) // 2
        total, left = edges[high] - edges[low], edges[middle] - edges[low]
        left_before, left_after = ((count * left + total // 2) // total for count in (place, place + 1))
        if left_after > left_before:
            place, high = left_before, middle
        else:
            place, low = place - left_before, middle
    return edges[low] + place


def scatter(place: int, edges: list[int], window: int, seed: int) -> int:
    """Permute each group within windows. The last place stays, since its sequence may be short.

    Without this, a long document fills many small batches in a row, and a proxy learns much more slowly.
    """
    if place == edges[-1] - 1:
        return place
    group = bisect_right(edges, place) - 1
    first = place - (place - edges[group]) % window
    size = min(first + window, edges[group + 1], edges[-1] - 1) - first
    return first + int(_permutation(size, seed, group, first - edges[group])[place - first])


@lru_cache(maxsize=1024)
def _permutation(size: int, *key: int) -> np.ndarray:
    return np.random.RandomState(np.random.PCG64(key)).permutation(size)
