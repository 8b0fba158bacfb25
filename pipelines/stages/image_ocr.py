import json
from subprocess import CalledProcessError

from curation.document import Drop
from curation.media import pictures
from curation.media.ocr import check_tesseract, read_words, sure_lines
from curation.media.row import IMAGE, MediaRow, all_but
from curation.media.settings import OcrSettings
from pipelines.engine import RowStage


class ImageOcr(RowStage):
    """Reads the words in each picture, for dedup, for the caption and for the search for personal data."""

    name = "ocr"
    settings: OcrSettings
    ignores = ("join_caption",)
    skips = all_but(IMAGE)
    reads = ("data",)
    writes = ("ocr_words", "ocr_text")
    cost = 5

    def resolve(self) -> dict:
        check_tesseract(self.settings)
        return {}

    def apply(self, row: MediaRow) -> Drop | None:
        check_tesseract(self.settings)  # On the worker's machine.
        try:
            words = read_words(pictures.decode(row.data or b""), self.settings)
        except CalledProcessError as error:
            return Drop("ocr_failed", f"tesseract ended with status {error.returncode}")
        # A PDF has told the words of its text layer, which leaves out those in its pictures.
        row.ocr_words = json.dumps([*json.loads(row.ocr_words or "[]"), *words])
        row.ocr_text = " ".join(sure_lines(words, self.settings))
        return None
