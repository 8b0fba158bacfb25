from statistics import fmean
from subprocess import CalledProcessError

from curation.document import Drop
from curation.media.ocr import check_tesseract
from curation.media.row import VIDEO, MediaRow, all_but
from curation.media.settings import OcrSettings
from curation.media.video.overlays import read_overlay
from curation.media.video.settings import OverlaySettings
from pipelines.engine import Limit, RowStage


class VideoText(RowStage):
    """Reads some frames, and drops clips with much text on them."""

    part_of, section, reasons = "ocr", "video_text", ("much_text", "ocr_failed")
    settings: OverlaySettings
    ocr: OcrSettings
    skips = all_but(VIDEO)
    reads = ("data", "seconds")
    writes = ("ocr_text",)
    columns = {"text_share": float}
    cost = 20

    def resolve(self) -> dict:
        check_tesseract(self.ocr)
        return {}

    def apply(self, row: MediaRow) -> Drop | None:
        from curation.media.video.frames import pictures_at, spread

        check_tesseract(self.ocr)  # On the worker's machine.
        pictures = pictures_at(row.data or b"", spread(row.seconds or 0, self.settings.frames))
        try:
            texts, shares = zip(*(read_overlay(picture, self.ocr) for picture in pictures), strict=True)
        except CalledProcessError as error:
            return Drop("ocr_failed", f"tesseract ended with status {error.returncode}")
        row.ocr_text, row.text_share = "\n".join(texts), fmean(shares)
        return Drop("much_text", row.text_share) if row.text_share > self.settings.max_text_share else None

    def limits(self, row: MediaRow) -> list[Limit]:
        return [Limit(self.name, "text_share", "", None, self.settings.max_text_share)]
