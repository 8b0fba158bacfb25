"""A stage of your own, which edits the text, adds a column and drops. own_stage.yaml puts it in a run."""

from curation.document import Document, Drop
from fodder_core.settings import Settings
from pipelines.engine import RowStage


class SponsorSettings(Settings):
    marker: str = "Sponsored:"
    max_lines: int = 3


class RemoveSponsors(RowStage):
    settings: SponsorSettings
    columns = {"sponsored_lines": int}

    def apply(self, document: Document) -> Drop | None:
        lines = document.text.split("\n")
        kept = [line for line in lines if not line.startswith(self.settings.marker)]
        document.text, document.sponsored_lines = "\n".join(kept), len(lines) - len(kept)
        return Drop("mostly_sponsored") if document.sponsored_lines > self.settings.max_lines else None
