from classifiers import QualitySettings, check_quality, thresholds_for
from classifiers.decisions import LANGUAGE_THRESHOLDS
from curation.document import Document, Drop
from pipelines.engine import Asset, Limit, RowStage
from pipelines.stages.scoring import scores_of


class Quality(RowStage):
    """Drops documents that scored under the thresholds of their domain and language."""

    settings: QualitySettings
    reads = ("language", "domain", "topic", "quality_score", "code_score", "reasoning_score", "values")

    def resolve(self) -> dict[str, Asset]:
        return {"language_thresholds": Asset.of(str(LANGUAGE_THRESHOLDS))}

    def apply(self, document: Document) -> Drop | None:
        return check_quality(scores_of(document), document.domain or "general", document.language or "", self.settings)

    def limits(self, document: Document) -> list[Limit]:
        lowest = thresholds_for(document.domain or "general", document.language or "", self.settings)
        return [Limit(self.name, name, document.domain or "", low, None) for name, low in lowest.items()]
