from curation.document import Drop
from curation.media.row import VIDEO, MediaRow, all_but
from curation.privacy import PiiSettings, find_pii
from pipelines.engine import RowStage


class VideoPii(RowStage):
    """Drops a clip that shows personal data. Too few frames are read to cover it in all of them."""

    part_of = "pii"
    settings: PiiSettings
    skips = all_but(VIDEO)
    reads = ("ocr_text",)

    def apply(self, row: MediaRow) -> Drop | None:
        found = {hit.type for hit in find_pii(row.ocr_text or "", self.settings) if self.settings.hides(hit.type)}
        return Drop("personal_data", f"in the picture: {', '.join(sorted(found))}") if found else None
