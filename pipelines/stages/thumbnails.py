import base64
from contextlib import suppress
from subprocess import CalledProcessError

import numpy as np
import xxhash
from PIL import Image

from classifiers.media.faces import FaceDetector, find_detector
from classifiers.media.unsafe import Classifier, find_classifier
from curation.media import ocr, pictures
from curation.media.hash_lists import HashList, compile_lists
from curation.media.row import IMAGE, SPEECH, MediaRow
from curation.media.settings import FaceSettings, HashListSettings, OcrSettings, UnsafeSettings
from curation.privacy import PiiSettings
from pipelines.curate.samples import is_unfit, lots_of
from pipelines.engine import Asset, Batch, CorpusStage

_SIDE, _QUALITY = 224, 80


class Thumbnails(CorpusStage):
    """Makes a small picture of each record that the report shows. Even a dropped one first passes every safeguard."""

    title = "Choose samples"
    unsafe: UnsafeSettings
    faces: FaceSettings
    ocr: OcrSettings
    hash_lists: HashListSettings
    pii: PiiSettings
    safeguards = ("unsafe", "faces", "ocr")
    """It runs only if none of these is skipped."""
    skips = (SPEECH,)
    can_drop, sees_dropped = False, True
    reads = ("data", "domain", "unsafe_score", "ocr_words", "ocr_text", "removed_lines", "adult_score")
    working_columns = {"thumbnail": str}
    key_type = np.dtype([("key", "<u8"), ("rank", "S32"), ("places", "u1"), ("block", "<u4"), ("row", "<u4")])

    def resolve(self) -> dict[str, Asset]:
        ocr.check_tesseract(self.ocr)
        assets = {"unsafe": Asset(*find_classifier(self.unsafe)), "faces": Asset(*find_detector(self.faces))}
        return assets | ({"hash_lists": Asset.of(compile_lists(self.hash_lists))} if self.hash_lists.files else {})

    def keys(self, batch: Batch) -> np.ndarray:
        lots = [
            (xxhash.xxh3_64_intdigest(repr(ranking).encode()), rank, places, batch.block.index, number)
            for number, row in zip(batch.numbers, batch.rows, strict=True)
            for ranking, rank, places in lots_of(row)
        ]
        return self.decide(np.array(lots, self.key_type))

    def decide(self, keys: np.ndarray) -> np.ndarray:
        keys = np.sort(keys, order=["key", "rank"])
        return keys[np.arange(len(keys)) - keys["key"].searchsorted(keys["key"]) < keys["places"]]

    def settle(self, batch: Batch, answers: np.ndarray) -> None:
        for number, row in zip(batch.numbers, batch.rows, strict=True):
            if number in answers["row"] and row.data and not is_unfit(row) and row.stage != "pii":
                with suppress(CalledProcessError):  # Its text could not be read, and so not be covered.
                    row.thumbnail = self._thumbnail(row)

    def describe(self, row: MediaRow) -> None:
        return None

    def _thumbnail(self, row: MediaRow) -> str | None:
        if not (image := _picture(row)) or not self._is_safe(image, row):
            return None
        words = ocr.stored_words(row.ocr_words or "[]")
        words += ocr.read_words(image, self.ocr) if row.ocr_text is None else []
        pictures.blur(image, self.load(FaceDetector, "faces").find(image, self.faces.min_score))
        pictures.cover(image, ocr.personal_boxes(words, self.pii.hiding_all()))
        image.thumbnail((_SIDE, _SIDE))
        return base64.b64encode(pictures.encode(image, quality=_QUALITY)).decode()

    def _is_safe(self, image: Image.Image, row: MediaRow) -> bool:
        if self.hash_lists.files and self.load(HashList, "hash_lists").check(image, self.hash_lists):
            return False
        if (score := row.unsafe_score if row.source_kind == IMAGE else None) is None:
            score = self.load(Classifier, "unsafe").score([image], self.unsafe.labels)[0]
        return bool(score <= self.unsafe.max_score)


def _picture(row: MediaRow) -> Image.Image | None:
    from curation.media.video.frames import middle_frame

    return pictures.decode(row.data or b"") if row.source_kind == IMAGE else middle_frame(row.data or b"", row.seconds)
