"""What a run keeps about its long-context stages, and the steps that it adds while one waits. Needs no torch."""

from collections.abc import Sequence
from dataclasses import replace

from pydantic import BaseModel

from training.loop.schedule import Phase
from training.model.shapes import Architecture
from training.objectives.pretraining.phases import MixPhase


class Check(BaseModel):
    """How the model did at the end of a long-context stage."""

    step: int
    stage: str
    needles: float
    """The share of the hidden numbers' tokens that were the likeliest."""
    short_loss: float | None
    passed: bool
    added_tokens: int = 0
    """By which the stage was made longer after this check."""


class LongContext(BaseModel):
    architecture: Architecture | None = None
    """With the rotary scaling that is still to come. It takes over at the first sequence too long for the run's."""
    short_loss: float | None = None
    """On short held-out windows, just before the first long-context stage."""
    checks: list[Check] = []


def add_waits(phases: Sequence[Phase], checks: Sequence[Check]) -> list[Phase]:
    """A wait goes on with its stage's mix and draws new tokens, so later stages draw theirs from further on."""
    longer = list(phases)
    for check in (check for check in checks if check.added_tokens):
        at = max(at for at, phase in enumerate(longer) if phase.stage == check.stage)
        last = longer[at]
        assert isinstance(last, MixPhase)
        draws = {name: -(-count * check.added_tokens // last.tokens) for name, count in last.draws.items()}
        tokens = sum(draws.values())
        wait = replace(last, tokens=tokens, sequences=-(-tokens // last.sequence_length), draws=draws, is_wait=True)
        longer[at + 1 :] = [_after(wait, last.draws), *(_after(phase, draws) for phase in longer[at + 1 :])]
    return longer


def _after(phase: Phase, draws: dict[str, int]) -> Phase:
    assert isinstance(phase, MixPhase)
    return replace(phase, drawn_before={name: n + draws.get(name, 0) for name, n in phase.drawn_before.items()})
