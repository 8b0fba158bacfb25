"""What each step trains on, and at which learning rate (section 3.4 of the paper)."""

import math
from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate

from mixes.recipe import StageKind
from training.settings import OptimizerSettings

NEW_MODEL_WARMUP = 300
"""Steps. After a few, a new model's blocks drown the embeddings in one vector for all tokens, and the loss stalls."""


@dataclass(frozen=True)
class Phase:
    """A stretch of one stage with one batch size and one sequence length."""

    stage: str
    kind: StageKind
    tokens: int
    sequences: int
    sequence_length: int
    batch_sequences: int
    is_wait: bool = field(default=False, kw_only=True)
    """Whether it was added to a long-context stage that had not adapted. The learning rate stands still meanwhile."""

    @property
    def steps(self) -> int:
        """The last step takes what is left, from half a batch to one and a half, so that none is tiny."""
        return max(1, round(self.sequences / self.batch_sequences))


@dataclass(frozen=True)
class Step:
    phase: Phase
    sequences: range
    """Their numbers within the phase."""


class Schedule:
    """Steps are counted from 1."""

    def __init__(
        self, phases: Sequence[Phase], optimizer: OptimizerSettings, default_rate: float, least_warmup: int = 0
    ) -> None:
        self.phases = phases
        self._steps_before = [0, *accumulate(phase.steps for phase in self.phases)]
        self.steps = self._steps_before[-1]
        self._anneal_steps = sum(phase.steps for phase in self.phases if phase.kind == "anneal")
        self._waits = [(self._steps_before[at], phase.steps) for at, phase in enumerate(phases) if phase.is_wait]
        self._main_steps = self.steps - self._anneal_steps - sum(steps for _, steps in self._waits)

        self.peak_rate = optimizer.learning_rate or default_rate
        self._floor = self.peak_rate * optimizer.final_rate_share
        usual_warmup = max(min(2000, math.ceil(self._main_steps / 20)), min(least_warmup, self._main_steps * 3 // 10))
        self._warmup_steps = usual_warmup if optimizer.warmup_steps is None else optimizer.warmup_steps
        self._decay_steps = optimizer.decay_steps or self._main_steps
        self._is_linear = optimizer.decay == "linear"

        last = int(optimizer.averaged_share * self.steps) if optimizer.averaged_share else self._anneal_steps
        points = min(optimizer.averaged_checkpoints, last)
        self.averaged_steps = [self.steps - last + last * (at + 1) // points for at in range(points)]

    def step(self, number: int) -> Step:
        at = bisect_right(self._steps_before, number - 1) - 1
        phase, within = self.phases[at], number - self._steps_before[at]
        stop = phase.sequences if within == phase.steps else within * phase.batch_sequences
        return Step(phase, range((within - 1) * phase.batch_sequences, stop))

    def rate(self, number: int) -> float:
        return self._planned_rate(number - sum(min(steps, max(0, number - before)) for before, steps in self._waits))

    def _planned_rate(self, number: int) -> float:
        if number > self._main_steps:
            start = self._planned_rate(self._main_steps) if self._main_steps else self.peak_rate
            return start * (self._main_steps + self._anneal_steps - number + 1) / self._anneal_steps
        if number <= self._warmup_steps:
            return self.peak_rate * number / self._warmup_steps
        taken, span = number - self._warmup_steps, max(1, self._decay_steps - self._warmup_steps)
        # As in annealing, a line ends just after the last step, which would otherwise learn nothing.
        left = max(0, 1 - (taken - 1) / span) if self._is_linear else (1 + math.cos(math.pi * min(1, taken / span))) / 2
        return self._floor + (self.peak_rate - self._floor) * left


def papers_rate(width: int) -> float:
    """The line through the paper's rates for 8B and 70B."""
    return 3e-4 * 4096 / width


def default_rate(width: int) -> float:
    return min(6e-3, papers_rate(width))
