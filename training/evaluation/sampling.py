"""Which tokens a loss is measured on, and in which windows. Training and `fodder eval` share this. Needs no torch."""

import numpy as np

from training.batches import Piece


def choose_documents(lengths: np.ndarray, max_tokens: int | None) -> list[int]:
    """Random documents until they hold `max_tokens`, the same every time."""
    order = shuffled(len(lengths))
    count = None if max_tokens is None else int(np.cumsum(lengths[order]).searchsorted(max_tokens)) + 1
    return sorted(order[:count].tolist())


def document_windows(document: np.ndarray, start_id: int, length: int, max_tokens: int | None) -> list[Piece]:
    """Its first `max_tokens`, in windows that don't overlap. Each of those tokens is a target once."""
    targets = document[:max_tokens]
    inputs = np.concatenate([[start_id], targets[:-1]])
    return [Piece(inputs[at : at + length], targets[at : at + length]) for at in range(0, len(targets), length)]


def shuffled(count: int) -> np.ndarray:
    return np.random.RandomState(0).permutation(count)
