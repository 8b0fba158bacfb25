"""Whether a step's loss is a spike, and what follows from that. All that it remembers is in the run's summary."""

from itertools import pairwise
from statistics import median
from typing import Literal, NamedTuple

from training.loop.schedule import Step
from training.outputs.records import SpikeHistory
from training.reliability.settings import ReliabilitySettings

PATIENCE = 5
"""A loss that stays high for more steps than this is not the fault of their batches."""
LEFT_OUT = 10
"""The steps before such a spike that a rollback leaves out."""

# With fewer tokens, single documents move the loss so much that skipping would filter the data.
_STEADY_BATCH_TOKENS = 2**18
_LEAST_HISTORY, _HISTORY = 20, 50
_LEAST_RISE = 0.1
# The median gap between two draws from a normal distribution, in standard deviations.
_MEDIAN_GAP = 0.954


class Verdict(NamedTuple):
    action: Literal["train", "report", "skip", "leave out", "roll back", "accept"]
    usual_loss: float = 0.0


def judge_loss(
    loss: float, number: int, step: Step, history: SpikeHistory, settings: ReliabilitySettings, pretrains: bool
) -> Verdict:
    """It adds the step to `history`."""
    if step.sequences.start == 0:  # Another mix, length or batch has another loss.
        history.losses, history.in_a_row = [], 0
    if any(first - LEFT_OUT <= number < first for first in history.rollbacks):
        return Verdict("leave out")
    response = settings.spikes
    if response == "auto":
        is_steady = step.phase.batch_sequences * step.phase.sequence_length >= _STEADY_BATCH_TOKENS
        response = "skip" if pretrains and is_steady else "ignore"
    if response == "ignore":
        history.losses, history.in_a_row = [], 0
        return Verdict("train")
    if len(history.losses) < _LEAST_HISTORY or loss <= _limit(history.losses, settings.spike_deviations):
        history.losses, history.in_a_row = [*history.losses, loss][-_HISTORY:], 0
        return Verdict("train")
    usual = median(history.losses[-_LEAST_HISTORY:])
    history.in_a_row += 1
    if history.in_a_row <= PATIENCE:
        return Verdict("report" if response == "report" else "skip", usual)
    history.losses, history.in_a_row = [loss], 0
    # If it comes back at the same place, another rollback would not help.
    is_new = all(number - PATIENCE > first + LEFT_OUT for first in history.rollbacks)
    return Verdict("roll back" if response == "roll_back" and is_new else "accept", usual)


def _limit(losses: list[float], deviations: float) -> float:
    """The noise is taken from the gaps between steps, which a falling loss hardly widens."""
    noise = median(abs(after - before) for before, after in pairwise(losses)) / _MEDIAN_GAP
    return median(losses[-_LEAST_HISTORY:]) + max(_LEAST_RISE, deviations * noise)


def rollback_reach(settings: ReliabilitySettings) -> int:
    """How many steps before the newest checkpoint a rollback may need another."""
    return PATIENCE + LEFT_OUT if settings.spikes == "roll_back" else 0
