from curation.media import pictures
from curation.media.row import IMAGE, MediaRow, all_but
from pipelines.engine import RowStage


class ImageEncoding(RowStage):
    """Blurs and covers what was found. It writes every image anew, so that no EXIF, location or hidden file is left."""

    skips = all_but(IMAGE)
    can_skip = can_drop = False
    reads = ("face_boxes", "text_boxes")
    writes = ("data",)

    def apply(self, row: MediaRow) -> None:
        image = pictures.decode(original := row.data or b"")
        pictures.blur(image, row.face_boxes or ())
        pictures.cover(image, row.text_boxes or ())
        row.data = pictures.encode(image, original)

    def describe(self, row: MediaRow) -> None:
        return None
