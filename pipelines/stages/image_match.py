from PIL import Image

from classifiers.media.matching import Matcher, find_matcher
from curation.document import Drop
from curation.media.row import MediaRow
from curation.media.settings import MatchSettings
from pipelines.engine import Asset, Batch, Limit
from pipelines.stages.looking import Looking


class ImageMatch(Looking):
    """Drops images that don't show what their caption says. A PDF's page is known to show its text."""

    name = "quality"
    settings: MatchSettings
    reads = ("data", "text", "is_page")
    writes = ("match_score",)

    def resolve(self) -> dict[str, Asset]:
        return {"quality": Asset(*find_matcher(self.settings))}

    def apply_batch(self, batch: Batch) -> None:
        rows = [row for row in batch.rows if row.text and not row.is_page]
        for row, score in zip(rows, self.look(batch, rows, self._score, lambda row: row.text), strict=True):
            row.match_score = score
            row.drop = Drop("poor_match", score) if score < self.settings.min_score else None

    def limits(self, row: MediaRow) -> list[Limit]:
        return [Limit(self.name, "match_score", "", self.settings.min_score, None)]

    def _score(self, images: list[Image.Image], captions: list[str]) -> list[float]:
        matcher = self.load(Matcher, "quality")
        return (matcher.embed_images(images) * matcher.embed_texts(captions)).sum(1).tolist()
