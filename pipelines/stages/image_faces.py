from classifiers.media.faces import FaceDetector, find_detector
from curation.media import pictures
from curation.media.row import IMAGE, MediaRow, all_but
from curation.media.settings import FaceSettings
from pipelines.engine import Asset, RowStage


class ImageFaces(RowStage):
    """Finds the faces in each picture, to be blurred when it is written."""

    name = "faces"
    settings: FaceSettings
    skips = all_but(IMAGE)
    reads = ("data",)
    writes = ("face_boxes", "faces")

    def resolve(self) -> dict[str, Asset]:
        return {"faces": Asset(*find_detector(self.settings))}

    def apply(self, row: MediaRow) -> None:
        image = pictures.decode(row.data or b"")
        row.face_boxes = self.load(FaceDetector, "faces").find(image, self.settings.min_score)
        row.faces = len(row.face_boxes)

    def describe(self, row: MediaRow) -> str:
        return f"{row.faces} blurred" if row.faces else ""
