"""How many documents went into each stage, how many came out, and why."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from pipelines.engine.tally import Tally


@dataclass(frozen=True)
class FunnelStep:
    stage: str
    entered: int
    reasons: Counter[str]

    @property
    def left(self) -> int:
        return self.entered - self.reasons.total()


def total(tally: Tally, unit: str = "documents") -> int:
    """The sum of `unit` over a part of the funnel."""
    return tally[unit] if isinstance(tally.get(unit), int) else sum(total(part, unit) for part in tally.values())


def funnel_steps(summary: Tally, stages: Sequence[str]) -> list[FunnelStep]:
    funnel = summary.get("funnel", {})
    steps, entered = [], total(funnel)
    for stage in stages:
        reasons = Counter({reason: total(part) for reason, part in sorted(funnel.get(stage, {}).items())})
        steps.append(FunnelStep(stage, entered, reasons))
        entered = steps[-1].left
    return steps
