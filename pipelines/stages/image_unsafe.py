from PIL import Image

from classifiers.media.unsafe import Classifier, find_classifier
from curation.document import Drop
from curation.media.row import MediaRow
from curation.media.settings import UnsafeSettings
from pipelines.engine import Asset, Batch, Limit
from pipelines.stages.looking import Looking


class ImageUnsafe(Looking):
    """Drops the images that a classifier finds unsafe."""

    name = "unsafe"
    settings: UnsafeSettings
    reads = ("data",)
    writes = ("unsafe_score",)

    def resolve(self) -> dict[str, Asset]:
        return {"unsafe": Asset(*find_classifier(self.settings))}

    def identity(self) -> list:
        return [*super().identity(), self.settings.labels]  # The scores that are kept depend on them.

    def apply_batch(self, batch: Batch) -> None:
        for row, score in zip(batch.rows, self.look(batch, batch.rows, self._score), strict=True):
            row.unsafe_score = score
            row.drop = None if score <= self.settings.max_score else Drop("unsafe_image", score)

    def limits(self, row: MediaRow) -> list[Limit]:
        return [Limit(self.name, "unsafe_score", "", None, self.settings.max_score)]

    def _score(self, images: list[Image.Image], _: list[str]) -> list[float]:
        return self.load(Classifier, "unsafe").score(images, self.settings.labels).tolist()
