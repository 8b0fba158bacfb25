from curation.media.ocr import personal_boxes, stored_words
from curation.media.row import IMAGE, MediaRow, all_but
from curation.privacy import PiiSettings
from pipelines.engine import RowStage


class ImagePii(RowStage):
    """Finds the personal data that a picture shows as text, to be covered when it is written."""

    part_of = "pii"
    settings: PiiSettings
    skips = all_but(IMAGE)
    reads = ("ocr_words",)
    writes = ("text_boxes", "values")

    def apply(self, row: MediaRow) -> None:
        row.text_boxes = personal_boxes(stored_words(row.ocr_words or "[]"), self.settings)
        if row.text_boxes:
            row.values["covered_words"] = len(row.text_boxes)

    def describe(self, row: MediaRow) -> str | None:
        return f"words covered in the picture: {n:.0f}" if (n := row.values.get("covered_words")) else None
