from curation.document import Drop
from curation.media.row import IMAGE, MediaRow, all_but
from curation.media.settings import SizeSettings
from pipelines.engine import Limit, RowStage


class ImageSize(RowStage):
    """Drops pictures that are too small or too narrow to show anything."""

    name = "size"
    settings: SizeSettings
    skips = all_but(IMAGE)
    reads = ("width", "height")
    writes = ("values",)

    def apply(self, row: MediaRow) -> Drop | None:
        short, long = sorted((row.width or 1, row.height or 1))
        row.values |= {"side": short, "aspect_ratio": long / short}
        if short < self.settings.min_side:
            return Drop("too_small", f"{row.width} × {row.height}")
        return (
            Drop("too_narrow", f"{row.width} × {row.height}") if long / short > self.settings.max_aspect_ratio else None
        )

    def limits(self, row: MediaRow) -> list[Limit]:
        return [
            Limit(self.name, "side", "", self.settings.min_side, None),
            Limit(self.name, "aspect_ratio", "", None, self.settings.max_aspect_ratio),
        ]
