import base64

from PIL import Image

from classifiers.media.copies import CopyEncoder
from classifiers.media.vision import find_model
from curation.media.copies import fingerprint
from curation.media.row import MediaRow
from curation.media.settings import CopySettings
from pipelines.engine import Asset, Batch
from pipelines.stages.looking import Looking


class ImageVectors(Looking):
    """Embeds each image, for the search for its copies."""

    part_of = "dedup"
    settings: CopySettings
    ignores = ("prefer", "threshold", "cluster_size", "probes", "max_edges_in_memory")
    reads = ("data", "text", "is_page", "ocr_text")
    writes = ("copy_vector",)
    cost = 5

    def resolve(self) -> dict[str, Asset]:
        return {"dedup": Asset(*find_model(self.settings.model, "dedup"))}

    def apply_batch(self, batch: Batch) -> None:
        for row, packed in zip(batch.rows, self.look(batch, batch.rows, self._embed, _shown_text), strict=True):
            row.copy_vector = base64.b64decode(packed)

    def _embed(self, images: list[Image.Image], texts: list[str]) -> list[str]:
        vectors = self.load(CopyEncoder, "dedup").embed(images)
        return [base64.b64encode(packed).decode() for packed in map(fingerprint, vectors, texts, images)]


def _shown_text(row: MediaRow) -> str:
    return row.text if row.is_page else row.ocr_text or ""
