import numpy as np

from classifiers.media.faces import FaceDetector, find_detector
from curation.media.row import VIDEO, MediaRow, all_but
from curation.media.settings import FaceSettings
from pipelines.engine import Asset, RowStage


class VideoFaces(RowStage):
    """Finds the faces in every frame, to be blurred when the clip is written."""

    part_of = "faces"
    settings: FaceSettings
    skips = all_but(VIDEO)
    reads = ("data",)
    writes = ("faces",)
    working_columns = {"timed_faces": bytes}
    cost = 100

    def resolve(self) -> dict[str, Asset]:
        return {"faces": Asset(*find_detector(self.settings))}

    def apply(self, row: MediaRow) -> None:
        from curation.media.video.encoding import FACE
        from curation.media.video.frames import decode_video

        detector, frames = self.load(FaceDetector, "faces"), decode_video(row.data or b"")
        found = {frame.start: detector.find(frame.picture(), self.settings.min_score) for frame in frames}
        row.timed_faces = np.array([(time, box) for time, boxes in found.items() for box in boxes], FACE).tobytes()
        row.faces = max(map(len, found.values()))

    def describe(self, row: MediaRow) -> str:
        return f"up to {row.faces} blurred in a frame" if row.faces else ""
