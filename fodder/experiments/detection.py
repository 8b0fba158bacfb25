"""How small a difference a comparison can detect: as expected before its runs, and as they turned out."""

import math
from itertools import count

from scipy.special import stdtrit

from fodder.experiments.comparison import Comparison

_POWER = 0.8
_USUAL_DEVIATION = 0.007
"""Of a paired difference, in bits per byte. Quiet proxies show 0.006 at 164K and 400K parameters (docs/results.md)."""


def detectable(deviation: float, arms: int, seeds: int) -> float:
    """The true difference that a 95% interval shows four times in five."""
    freedom = (arms - 1) * (seeds - 1)
    return float((stdtrit(freedom, 0.975) + stdtrit(freedom, _POWER)) * deviation / math.sqrt(seeds))


def expected_detectable(arms: int, seeds: int) -> float:
    return detectable(_USUAL_DEVIATION, arms, seeds)


def forecast(arms: int, seeds: int) -> str:
    if seeds < 2:
        return "One seed can't tell any difference from noise. Give --seeds 2 or more."
    return (
        f"If paired runs scatter by {_USUAL_DEVIATION} bits per byte, as tiny models do, "
        f"expect to detect {expected_detectable(arms, seeds):.2g} with {seeds} seeds, "
        f"and {expected_detectable(arms, 2 * seeds):.2g} with {2 * seeds}."
    )


def hindsight(comparison: Comparison) -> str:
    """For a comparison in bits per byte."""
    arms, seeds, deviation = len(comparison.arms), len(comparison.seeds), comparison.deviation
    if deviation is None:
        return ""
    expected, measured = expected_detectable(arms, seeds), detectable(deviation, arms, seeds)
    found = (
        f"A paired difference has a standard deviation of {deviation:.2g} bits per byte, "
        f"so these runs could detect {measured:.2g}"
    )
    if measured <= expected:
        return f"{found}. That meets the expected {expected:.2g}."
    # No count below this one can do, even with the narrow quantiles of endless seeds.
    fewest = max(seeds, int((2.8 * deviation / expected) ** 2))
    needed = next(more for more in count(fewest) if detectable(deviation, arms, more) <= expected)
    return f"{found}, not the expected {expected:.2g}. That would take about {needed} seeds, or longer runs."
