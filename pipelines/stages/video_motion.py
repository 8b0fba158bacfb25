from curation.document import Drop
from curation.media.row import VIDEO, MediaRow, all_but
from curation.media.video.settings import MotionSettings
from pipelines.engine import Limit, RowStage


class VideoMotion(RowStage):
    """Drops still pictures and slide shows."""

    settings: MotionSettings
    skips = all_but(VIDEO)
    reads = ("motion",)

    def apply(self, row: MediaRow) -> Drop | None:
        return Drop("little_motion", row.motion) if row.motion < self.settings.min_motion else None

    def limits(self, row: MediaRow) -> list[Limit]:
        return [Limit(self.name, "motion", "", self.settings.min_motion, None)]
