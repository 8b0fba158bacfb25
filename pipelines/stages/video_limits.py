from curation.document import Drop
from curation.media.row import VIDEO, MediaRow, all_but
from curation.media.video.settings import ClipSettings
from pipelines.engine import RowStage


class VideoLimits(RowStage):
    """Decodes all of a clip and measures it. Later stages meet no clip that is damaged or past a limit."""

    settings: ClipSettings
    skips = all_but(VIDEO)
    can_skip = False
    reads = ("data",)
    writes = ("data", "width", "height", "seconds")
    columns = {"motion": float}
    cost = 5

    def apply(self, row: MediaRow) -> Drop | None:
        from curation.media.containers import Unfit
        from curation.media.video.frames import decode_video
        from curation.media.video.motion import survey

        try:
            row.width, row.height, row.seconds, row.motion = survey(decode_video(row.data or b"", self.settings))
        except Unfit as unfit:
            row.data = None
            return unfit.drop
        return None

    def describe(self, row: MediaRow) -> str:
        return f"{row.width} × {row.height}, {row.seconds:.1f} seconds"
