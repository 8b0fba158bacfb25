"""What a corpus is like, beside FineWeb. `python -m tools.fineweb_profile` makes the reference."""

import json
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from fodder.reports.plots import Axis, Plot, Point, Series
from fodder_core.manifest import Manifest
from fodder_core.summary import QUALITY_BIN, SCORE_UNIT, TOP_QUALITY

FINEWEB = Path(__file__).with_name("fineweb_profile.json")

_LABELS_SHOWN = 30
_OWN_MODELS = ("own_quality", "own_topic", "own_format", "own_junk")


class Share(NamedTuple):
    label: str
    ours: float
    theirs: float


@dataclass(frozen=True)
class Profile:
    """A summary's `profile`. Where a method takes `languages`, None means all."""

    counts: dict[str, Any]

    def tokens(self, languages: Iterable[str] | None = None) -> int:
        return sum(each["tokens"] for each in self._of(languages))

    def tokens_by_domain(self) -> list[tuple[str, int]]:
        return Counter(self.counts.get("tokens", {})).most_common()

    def mean(self, score: str, languages: Iterable[str] | None = None) -> float | None:
        """Over the documents that have the score."""
        sums = [each[score] for each in self._of(languages) if score in each]
        return (
            sum(each["sum"] for each in sums) / sum(each["documents"] for each in sums) / SCORE_UNIT if sums else None
        )

    def documents_with(self, column: str) -> int:
        return sum(self.counts.get(column, {}).values())

    def shares(self, column: str) -> dict[str, float]:
        """Among the documents that have the column."""
        return {label: count / self.documents_with(column) for label, count in self.counts.get(column, {}).items()}

    def compare(self, column: str, reference: "Profile") -> list[Share]:
        """Our commonest first. A label that only the reference has is listed too."""
        ours, theirs = self.shares(column), reference.shares(column)
        shares = (Share(label, ours.get(label, 0), theirs.get(label, 0)) for label in ours | theirs)
        return sorted(shares, key=lambda each: (-each.ours, -each.theirs, each.label))[:_LABELS_SHOWN]

    def plot_quality(self, reference: "Profile") -> Plot:
        bars = self._quality_steps()
        series = [
            Series("This corpus", "bars", "kept", bars),
            Series("FineWeb", "line", "ink", reference._quality_steps()),
        ]
        highest = max(share for each in series for _, share in each.points)
        return Plot(
            Axis("quality_score", 0, TOP_QUALITY), Axis("% of documents", 0, 1.05 * highest), series, height=340
        )

    def _quality_steps(self) -> list[Point]:
        shares = {float(edge): 100 * share for edge, share in self.shares("quality_score").items()}
        edges = (QUALITY_BIN * number for number in range(round(TOP_QUALITY / QUALITY_BIN)))
        return [(x, shares.get(edge, 0)) for edge in edges for x in (edge, edge + QUALITY_BIN)]

    def _of(self, languages: Iterable[str] | None) -> list[dict[str, Any]]:
        known = self.counts.get("languages", {})
        return [known[name] for name in (known if languages is None else languages) if name in known]


@dataclass(frozen=True)
class Reference(Profile):
    documents: int
    models: dict[str, str]
    """The classifiers that scored it, as a manifest lists them."""

    def is_scored_like(self, manifest: Manifest) -> bool:
        is_same = all(manifest.models.get(role) == sha256 for role, sha256 in self.models.items())
        return is_same and manifest.models.keys().isdisjoint(_OWN_MODELS)


def read_fineweb() -> Reference:
    return Reference(**json.loads(FINEWEB.read_bytes()))
