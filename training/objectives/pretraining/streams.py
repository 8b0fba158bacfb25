"""A source as an endless run of tokens, shuffled anew each epoch, that can be read at any offset."""

import hashlib
from collections.abc import Iterator
from functools import lru_cache

import numpy as np

from mixes.documents import Documents
from training.batches import Piece


class SourceStream:
    """Memory is bounded, whatever the source's size.

    Documents are grouped into at most `limit` runs. Each epoch deals the runs at random into windows of about `limit`
    documents, and shuffles each window. For up to `limit` documents, that is a perfect shuffle.
    """

    def __init__(self, documents: Documents, start_id: int, seed: str, limit: int = 2**20) -> None:
        self._documents = documents
        self._start = np.array([start_id])
        self._seed = int.from_bytes(hashlib.sha256(seed.encode()).digest())
        self._run_length = -(-len(documents) // limit)
        self._window_runs = max(1, limit // self._run_length)
        block = self._run_length * self._window_runs
        lengths = (documents.lengths(first, first + block) for first in range(0, len(documents), block))
        self._run_tokens = np.concatenate(
            [np.add.reduceat(some, np.arange(0, len(some), self._run_length), dtype=np.int64) for some in lengths]
        )
        # The loader reads out of order, so near a border it goes back and forth between two.
        self._epoch = lru_cache(maxsize=2)(self._deal_runs)
        self._window = lru_cache(maxsize=2)(self._shuffle_window)

    def read(self, offset: int, count: int) -> Iterator[Piece]:
        """Every token is a target. The input before a document's first token is the start token."""
        return (piece for _, piece in self.read_numbered(offset, count))

    def read_numbered(self, offset: int, count: int) -> Iterator[tuple[int, Piece]]:
        """Each piece, with the number of its document."""
        while count:
            number, start = self._locate(offset)
            document = self._documents[number]
            targets = document[start : start + count]
            before = document[start - 1 : start] if start else self._start
            yield number, Piece(np.concatenate([before, targets[:-1]]), targets)
            offset, count = offset + len(targets), count - len(targets)

    def order(self, epoch: int) -> Iterator[int]:
        """The numbers of the documents, as `read` gives them in an epoch."""
        for window in range(len(self._epoch(epoch)[1])):
            yield from self._window(epoch, window)[0].tolist()

    def _locate(self, offset: int) -> tuple[int, int]:
        epoch, offset = divmod(offset, self._documents.tokens)
        _, window_starts = self._epoch(epoch)
        window = int(window_starts.searchsorted(offset, "right")) - 1
        offset -= int(window_starts[window])
        numbers, starts = self._window(epoch, window)
        at = starts.searchsorted(offset, "right") - 1
        return int(numbers[at]), offset - int(starts[at])

    def _deal_runs(self, epoch: int) -> tuple[np.ndarray, np.ndarray]:
        """The order of the runs, and the token at which each window starts."""
        runs = self._permutation(len(self._run_tokens), epoch, 0)
        return runs, _starts(self._run_tokens[runs])[:: self._window_runs].copy()

    def _shuffle_window(self, epoch: int, window: int) -> tuple[np.ndarray, np.ndarray]:
        """The order of the documents, and the token at which each starts."""
        runs = self._epoch(epoch)[0][window * self._window_runs :][: self._window_runs]
        if self._run_length == 1:
            return runs, _starts(self._run_tokens[runs])
        firsts = runs * self._run_length
        numbers = (firsts[:, None] + np.arange(self._run_length)).ravel()
        numbers = numbers[numbers < len(self._documents)]
        lengths = np.concatenate(
            [self._documents.lengths(first, first + self._run_length) for first in firsts.tolist()]
        )
        order = self._permutation(len(numbers), epoch, window + 1)
        return numbers[order], _starts(lengths[order])

    def _permutation(self, size: int, *key: int) -> np.ndarray:
        # NumPy freezes RandomState's methods across its versions, and not those of Generator.
        return np.random.RandomState(np.random.PCG64([self._seed, *key])).permutation(size)


def _starts(lengths: np.ndarray) -> np.ndarray:
    return np.cumsum(lengths, dtype=np.int64) - lengths
