from curation.media import pictures
from curation.media.row import IMAGE, MediaRow, all_but
from pipelines.engine import RowStage


class ImageEncoding(RowStage):
    """Writes each image anew from its pixels, so that no EXIF, location or hidden file is left."""

    skips = all_but(IMAGE)
    can_skip = can_drop = False
    reads = writes = ("data",)

    def apply(self, row: MediaRow) -> None:
        row.data = pictures.encode(pictures.decode(row.data), row.data)

    def describe(self, row: MediaRow) -> None:
        return None
