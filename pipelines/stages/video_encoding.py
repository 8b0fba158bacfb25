from collections.abc import Sequence

import numpy as np

from curation.document import Drop
from curation.media.row import VIDEO, MediaRow, all_but
from pipelines.engine import RowStage, Stage


class VideoEncoding(RowStage):
    """Writes each clip anew from its pixels, so that no sound, tag, location or hidden track is left."""

    skips = all_but(VIDEO)
    can_skip = False
    reads: tuple[str, ...] = ()
    writes = ("data", "width", "height")
    cost = 50

    def follow(self, stages: Sequence[Stage]) -> None:
        self.reads = ("timed_faces",) if any("timed_faces" in stage.working_columns for stage in stages) else ()

    def apply(self, row: MediaRow) -> Drop | None:
        from curation.media.containers import Unfit
        from curation.media.video.encoding import FACE, even, to_mp4, with_faces_blurred
        from curation.media.video.frames import decode_video

        faces = np.frombuffer(row.timed_faces if self.reads else b"", FACE)
        try:
            row.data = to_mp4(with_faces_blurred(decode_video(row.data or b""), faces))
        except Unfit as unfit:
            return unfit.drop
        row.width, row.height = even(row.width or 0), even(row.height or 0)
        return None

    def describe(self, row: MediaRow) -> None:
        return None
