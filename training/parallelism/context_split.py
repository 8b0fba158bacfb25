"""Which tokens a context-parallel rank holds, and which keys they need (section 3.3.2 of the paper). Needs no torch."""

from typing import NamedTuple

import numpy as np

from training.batches import Batch


def deal_chunks(tokens: np.ndarray, ranks: int) -> np.ndarray:
    """A row for each rank. Rank i has chunks i and 2 x ranks - 1 - i, as a late chunk has more keys to attend to."""
    if ranks == 1:
        return tokens[None]
    chunks = tokens.reshape(2 * ranks, -1)
    return np.concatenate([chunks[:ranks], chunks[::-1][:ranks]], axis=1)


class Runs(NamedTuple):
    """A rank's tokens, cut wherever they leave a document or skip a part of it.

    A run's keys are those of its document, from the start up to the run's last token.
    """

    boundaries: np.ndarray
    key_boundaries: np.ndarray
    keys: np.ndarray
    """Where each of those keys lies among the gathered keys of all ranks."""


def find_runs(batch: Batch, rank: int, ranks: int) -> Runs:
    numbers = np.arange(len(batch.inputs))
    tokens, places = batch.sharing or (numbers, numbers)
    dealt = deal_chunks(numbers, ranks)
    gathered_at = np.empty_like(numbers)
    gathered_at[dealt.ravel()] = numbers

    own = places[dealt[rank]]
    starts = batch.boundaries[np.searchsorted(batch.boundaries, own, side="right") - 1]
    cuts = np.flatnonzero((np.diff(own) != 1) | (np.diff(starts) != 0)) + 1
    boundaries = np.concatenate([[0], cuts, [len(own)]])
    lasts = boundaries[1:] - 1
    counts = own[lasts] + 1 - starts[lasts]
    key_boundaries = np.concatenate([[0], counts.cumsum()])
    key_places = np.arange(key_boundaries[-1]) + np.repeat(starts[lasts] - key_boundaries[:-1], counts)
    return Runs(boundaries.astype(np.int32), key_boundaries.astype(np.int32), gathered_at[tokens[key_places]])
