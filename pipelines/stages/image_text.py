from curation.media.row import IMAGE, MediaRow, all_but
from curation.media.settings import OcrSettings
from pipelines.engine import RowStage


class ImageText(RowStage):
    """Adds the text in a picture to its caption, once that has been judged and counted."""

    part_of = "ocr"
    settings: OcrSettings
    skips = all_but(IMAGE)
    reads = ("ocr_text", "is_page")
    writes = ("text", "words")

    @property
    def is_needed(self) -> bool:
        return self.settings.join_caption

    def apply(self, row: MediaRow) -> None:
        if row.ocr_text and not (row.is_page and row.text) and row.ocr_text.casefold() not in row.text.casefold():
            row.text = f"{row.text}\n{row.ocr_text}".lstrip()
            row.words = len(row.split_words())
