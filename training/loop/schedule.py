"""What each step trains on, and at which learning rate (section 3.4 of the paper)."""

import math
from bisect import bisect_right
from dataclasses import dataclass
from itertools import accumulate, pairwise

from fodder_core.errors import FodderError
from mixes.recipe import Recipe, Stage
from training.settings import BatchSettings, OptimizerSettings


@dataclass(frozen=True)
class Phase:
    """A stretch of one stage with one batch size and one sequence length."""

    stage: Stage
    sequence_length: int
    batch_sequences: int
    draws: dict[str, int]
    """The tokens that it takes from each source."""
    drawn_before: dict[str, int]

    @property
    def tokens(self) -> int:
        return sum(self.draws.values())

    @property
    def sequences(self) -> int:
        return -(-self.tokens // self.sequence_length)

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

    def __init__(self, recipe: Recipe, batch: BatchSettings, optimizer: OptimizerSettings, default_rate: float) -> None:
        self.phases = _split_phases(recipe, batch)
        self._steps_before = [0, *accumulate(phase.steps for phase in self.phases)]
        self.steps = self._steps_before[-1]
        self._anneal_steps = sum(phase.steps for phase in self.phases if phase.stage.kind == "anneal")
        self._main_steps = self.steps - self._anneal_steps

        self.peak_rate = optimizer.learning_rate or default_rate
        self._floor = self.peak_rate * optimizer.final_rate_share
        usual_warmup = min(2000, math.ceil(self._main_steps / 20))
        self._warmup_steps = usual_warmup if optimizer.warmup_steps is None else optimizer.warmup_steps
        self._decay_steps = optimizer.decay_steps or self._main_steps

        points = min(optimizer.averaged_checkpoints, self._anneal_steps)
        self.averaged_steps = [self._main_steps + self._anneal_steps * (at + 1) // points for at in range(points)]

    def step(self, number: int) -> Step:
        at = bisect_right(self._steps_before, number - 1) - 1
        phase, within = self.phases[at], number - self._steps_before[at]
        stop = phase.sequences if within == phase.steps else within * phase.batch_sequences
        return Step(phase, range((within - 1) * phase.batch_sequences, stop))

    def rate(self, number: int) -> float:
        if number > self._main_steps:
            start = self.rate(self._main_steps) if self._main_steps else self.peak_rate
            return start * (self.steps - number + 1) / self._anneal_steps
        if number <= self._warmup_steps:
            return self.peak_rate * number / self._warmup_steps
        decayed = min(1.0, (number - self._warmup_steps) / max(1, self._decay_steps - self._warmup_steps))
        return self._floor + (self.peak_rate - self._floor) * (1 + math.cos(math.pi * decayed)) / 2


def default_rate(width: int) -> float:
    return min(6e-3, 3e-4 * 4096 / width)


def default_batch_tokens(run_tokens: int) -> int:
    return 2 ** min(24, max(9, round(math.log2(0.5 * run_tokens**0.6))))


def _split_phases(recipe: Recipe, batch: BatchSettings) -> list[Phase]:
    names = [stage.name for stage in recipe.stages]
    if unknown := sorted(batch.stages.keys() - names):
        raise FodderError(f'batch.stages names "{unknown[0]}", but the stages of the recipe are: {", ".join(names)}.')
    usual_size = batch.tokens or default_batch_tokens(recipe.tokens)
    phases, drawn, start = [], dict.fromkeys(recipe.sources, 0), 0
    for stage in recipe.stages:
        left = {name: stage.mix[name].tokens for name in sorted(stage.mix)}
        stop = start + sum(left.values())
        cuts = [early.until_tokens for early in batch.ramp if start < early.until_tokens < stop]
        for low, high in pairwise(sorted({start, *cuts, stop})):
            size, length = batch.stages.get(stage.name, usual_size), stage.sequence_length
            if early := next((early for early in batch.ramp if low < early.until_tokens), None):
                size, length = early.tokens, min(length, early.sequence_length or length)
            draws = _apportion(high - low, left)
            phases.append(Phase(stage, length, max(1, round(size / length)), draws, dict(drawn)))
            for name, tokens in draws.items():
                left[name] -= tokens
                drawn[name] += tokens
        start = stop
    if not phases:
        raise FodderError("The recipe draws no tokens from any source. Give it a larger budget.")
    return phases


def _apportion(total: int, shares: dict[str, int]) -> dict[str, int]:
    whole = sum(shares.values())
    edges = [total * edge // whole for edge in (0, *accumulate(shares.values()))]
    return {name: high - low for name, (low, high) in zip(shares, pairwise(edges), strict=True)}
