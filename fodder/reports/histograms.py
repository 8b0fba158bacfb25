"""A measurement's histogram with its limits drawn in, and what other limits would let pass."""

import json
import math
from collections import Counter
from dataclasses import dataclass
from typing import Any, NamedTuple

from fodder.reports.plots import Axis, Plot, Series, round_step, spell
from fodder_core.schema import DOMAINS
from fodder_core.summary import ABOVE

_BARS, _BARS_A_DECADE, _LONGEST_LINEAR = 50, 6, 30
_LIMITS_DRAWN = 3
_SETTINGS = {
    "language_score": "language.min_score",
    "dirty_word_density": "safety.dirty_words.max_density",
    "gambling_word_density": "safety.gambling_words.max_density",
    "adult_score": "safety.max_adult_score",
    "junk_score": "quality.max_junk_score",
    "code_score": "quality.min_code_score",
    "reasoning_score": "quality.min_reasoning_score",
    "wikipedia": "quality.min_wikipedia_score",
    "match_score": "quality.min_score",
    "unsafe_score": "unsafe.max_score",
    "side": "size.min_side",
    "aspect_ratio": "size.max_aspect_ratio",
}


class Bin(NamedTuple):
    value: float
    """Its edge, or the next number up for the values beyond that edge."""
    low: float | None
    high: float | None
    documents: int

    @property
    def passes(self) -> bool:
        return self.passes_limit("min", self.low) and self.passes_limit("max", self.high)

    def passes_limit(self, side: str, limit: float | None) -> bool:
        return limit is None or (self.value >= limit if side == "min" else self.value <= limit)


class Choice(NamedTuple):
    limit: float
    passing: int
    is_current: bool


@dataclass(frozen=True)
class Histogram:
    stage: str
    name: str
    domain: str
    bins: list[Bin]

    @property
    def documents(self) -> int:
        return sum(each.documents for each in self.bins)

    @property
    def failing(self) -> int:
        return sum(each.documents for each in self.bins if not each.passes)

    def limits(self, side: str) -> list[float]:
        """The limits that applied on the side `min` or `max`, the commonest first. They can differ by language."""
        counts: Counter[float] = Counter()
        for each in self.bins:
            if (limit := each.low if side == "min" else each.high) is not None:
                counts[limit] += each.documents
        return [limit for limit, _ in counts.most_common()]

    def setting(self, side: str, published: bool) -> str:
        if self.stage == "heuristics":
            section = self.domain if self.domain in ("code", "reasoning") and not published else "limits"
            return f"heuristics.{section}.{side}_{self.name}"
        if self.name == "quality_score":
            return f"quality.min_score.{self.domain}"
        return _SETTINGS.get(self.name, f"quality.models.{self.name}.min_score")

    def choices(self, side: str) -> list[Choice]:
        """Round limits near the commonest one. They lie on the bins' edges, so their counts are exact."""
        limits, axis = self.limits(side), self._axis()
        if axis.scale == "log":
            near = [limits[0] * factor for factor in (0.2, 0.5, 2, 4, 10)]
        else:
            step = round_step(max((axis.high - axis.low) / 25, 0.01))
            near = [step * (round(limits[0] / step) + offset) for offset in (-2, -1, 1, 3, 6)]
        edges = {float(f"{round(limit, 2):.2g}") + 0 for limit in near if min(axis.low, 0) <= limit <= axis.high}
        return [
            Choice(
                limit, sum(each.documents for each in self.bins if each.passes_limit(side, limit)), limits == [limit]
            )
            for limit in sorted({*edges, limits[0]})
        ]

    def plot(self) -> Plot:
        axis = self._axis()
        everything: Counter[tuple[float, float]] = Counter()
        passing: Counter[tuple[float, float]] = Counter()
        for each in self.bins:
            everything[bar := _bar_of(each.value, axis)] += each.documents
            passing[bar] += each.documents * each.passes
        series = [
            Series("", "bars", color, [(x, count) for bar, count in sorted(counts.items()) if count for x in bar])
            for color, counts in (("muted" if self.stage == "routing" else "lost", everything), ("kept", passing))
        ]
        drawn = [
            (limit, "" if place else spell(limit))
            for side in ("min", "max")
            for place, limit in enumerate(self.limits(side)[:_LIMITS_DRAWN])
        ]
        return Plot(axis, Axis("documents", 0, max(everything.values()), "sqrt"), series, drawn, 340, 170)

    def _axis(self) -> Axis:
        values = [*(each.value for each in self.bins), *self.limits("min"), *self.limits("max")]
        low, high = min(0, *values), max(values)
        if low == 0 and high > _LONGEST_LINEAR:
            return Axis(self.name, 1, 10 ** math.ceil(math.log10(high) + 0.01), "log")
        # A match is a cosine, and stays far below 1.
        if self.name == "quality_score" or (self.name.endswith("_score") and self.name != "match_score" and high <= 1):
            high = max(high, 5 if self.name == "quality_score" else 1)
        else:
            high = min(1.2 * high, 1) if 0.1 < high <= 1 else max(1.2 * high, 0.12)
        step = _bar_width(low, high)
        return Axis(self.name, step * math.floor(low / step), step * math.ceil(high / step - 1e-9))


def _bar_width(low: float, high: float) -> float:
    """No narrower than the bins."""
    largest = max(-low, high)
    return max(round_step((high - low) / _BARS), 0.01 if largest <= 1 else 0.1 if largest <= 10 else 0.5)


def _bar_of(value: float, axis: Axis) -> tuple[float, float]:
    if axis.scale == "log":
        number = math.floor(_BARS_A_DECADE * math.log10(max(value, 1)) + 1e-9)
        return 10 ** (number / _BARS_A_DECADE), 10 ** ((number + 1) / _BARS_A_DECADE)
    step = _bar_width(axis.low, axis.high)
    number = min(math.floor(value / step + 1e-9), round(axis.high / step) - 1)
    return number * step, (number + 1) * step


def read_histograms(summary: dict[str, Any]) -> list[Histogram]:
    """By domain, and in each those that most documents failed first."""
    histograms = [
        Histogram(stage, name, domain, _read_bins(by_limits))
        for stage, names in summary.get("histograms", {}).items()
        for name, domains in names.items()
        for domain, by_limits in domains.items()
    ]
    return sorted(histograms, key=lambda each: (("", *DOMAINS).index(each.domain), -each.failing, each.name))


def _read_bins(by_limits: dict[str, dict[str, int]]) -> list[Bin]:
    bins = []
    for limits, counts in by_limits.items():
        low, high = json.loads(limits)
        for name, count in counts.items():
            edge = float(name.removesuffix(ABOVE))
            bins.append(Bin(math.nextafter(edge, math.inf) if name.endswith(ABOVE) else edge, low, high, count))
    return bins
