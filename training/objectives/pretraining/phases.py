"""A recipe's stages, cut wherever the batch grows (section 3.4.1 of the paper)."""

import math
from dataclasses import dataclass
from itertools import accumulate, pairwise

from fodder_core.errors import FodderError
from mixes.recipe import Recipe
from training.loop.schedule import Phase
from training.settings import BatchSettings


@dataclass(frozen=True)
class MixPhase(Phase):
    draws: dict[str, int]
    """The tokens that it takes from each source."""
    drawn_before: dict[str, int]


def default_batch_tokens(run_tokens: int) -> int:
    return 2 ** min(24, max(9, round(math.log2(0.5 * run_tokens**0.6))))


def split_phases(recipe: Recipe, batch: BatchSettings) -> list[MixPhase]:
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
            phases.append(
                MixPhase(
                    stage=stage.name,
                    kind=stage.kind,
                    tokens=high - low,
                    sequences=-(-(high - low) // length),
                    sequence_length=length,
                    batch_sequences=max(1, round(size / length)),
                    draws=draws,
                    drawn_before=dict(drawn),
                )
            )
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
