from curation.document import Document
from curation.media.settings import CopySettings
from pipelines.stages.exact_dedup import ExactDedup


class MediaDedup(ExactDedup):
    """Keeps one of each set of identical files, so that no model compares them."""

    name, part_of = "dedup", ""
    settings: CopySettings
    ignores = tuple(CopySettings.model_fields)

    def describe(self, document: Document) -> str:
        return f"it stands for {copies:,.0f} copies" if (copies := document.values.get("copies", 1)) > 1 else ""
