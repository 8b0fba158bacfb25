"""Which ranks are slower than they should be. Needs no torch."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

WINDOW = 10
"""The steps that are judged together."""

_SLOW_STEPS = 8
# Below this, the operating system's scheduling decides who is slower.
_LEAST_SECONDS = 0.02


class Share(NamedTuple):
    """A rank's part of the model."""

    pipeline_rank: int = 0
    layers: int = 1
    ends: float = 0.0
    """The most that its embeddings or its loss can cost, in layers."""


class Straggler(NamedTuple):
    rank: int
    seconds: float
    expected: float


class Stragglers:
    """Ranks are compared with those that hold the same layers.

    Where there are none, each is compared with its own past, and with the others' time for a layer.
    """

    def __init__(self, shares: Sequence[Share], ratio: float) -> None:
        self._stages, self._layers, self._ends = map(np.array, zip(*shares, strict=True))
        self._ratio = ratio
        self._best = np.full(len(shares), math.inf)
        self._named = np.zeros(len(shares), bool)

    def forget_the_past(self) -> None:
        """At another sequence length, the work is shared out differently among pipeline ranks."""
        self._best[:] = math.inf

    def find(self, seconds: np.ndarray, flops: np.ndarray) -> list[Straggler]:
        """Those that have become slow. Both arrays have a row for each rank, and a column for each step."""
        expected = self._expect(np.maximum(seconds, 1e-9), np.maximum(flops, 1))
        slow_steps = ((seconds > self._ratio * expected) & (seconds > expected + _LEAST_SECONDS)).sum(axis=1)
        new = (slow_steps >= _SLOW_STEPS) & ~self._named
        self._named = new | (self._named & (slow_steps > WINDOW - _SLOW_STEPS))
        return [
            Straggler(int(rank), float(np.median(seconds[rank])), float(np.median(expected[rank])))
            for rank in np.flatnonzero(new)
        ]

    def _expect(self, seconds: np.ndarray, flops: np.ndarray) -> np.ndarray:
        stages = np.unique(self._stages)
        if len(stages) == len(self._stages):
            self._best = np.minimum(self._best, np.median(seconds, axis=1))
            as_before = self._best[:, None] * _typical(seconds / self._best[:, None])
            a_layer = (seconds[self._layers > 0] / self._layers[self._layers > 0, None]).min(axis=0)
            return np.minimum(as_before, (self._layers + self._ends)[:, None] * a_layer)
        expected = np.empty_like(seconds)
        for peers in (self._stages == stage for stage in stages):
            # A rank may take longer for more work, and isn't asked to be quicker for less.
            in_proportion = flops[peers] * _typical(seconds[peers] / flops[peers])
            expected[peers] = np.maximum(in_proportion, _typical(seconds[peers]))
        return expected


def _typical(values: np.ndarray) -> np.ndarray:
    """The median over the ranks. Of two, it is the quicker."""
    return np.quantile(values, 0.5, axis=0, method="lower")
