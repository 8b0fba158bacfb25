import itertools

from classifiers.media.unsafe import Classifier, find_classifier
from curation.document import Drop
from curation.media.row import VIDEO, MediaRow, all_but
from curation.media.settings import UnsafeSettings
from curation.media.video.settings import ScreeningSettings
from pipelines.engine import Asset, Limit, RowStage

_FRAMES_AT_ONCE = 8


class VideoUnsafe(RowStage):
    """Drops clips with a frame that the classifier of images finds unsafe."""

    part_of, reasons = "unsafe", ("unsafe_frame",)
    settings: UnsafeSettings
    video_screening: ScreeningSettings
    skips = all_but(VIDEO)
    reads = ("data",)
    writes = ("unsafe_score",)
    wants_gpu = True
    cost = 100

    def resolve(self) -> dict[str, Asset]:
        return {"unsafe": Asset(*find_classifier(self.settings))}

    def apply(self, row: MediaRow) -> Drop | None:
        from curation.media.video.frames import pictures_at

        pictures = pictures_at(row.data or b"", itertools.count(0, self.video_screening.every_seconds))
        row.unsafe_score = 0.0
        while some := list(itertools.islice(pictures, _FRAMES_AT_ONCE)):
            scores = self.load(Classifier, "unsafe").score(some, self.settings.labels)
            row.unsafe_score = max(row.unsafe_score, float(scores.max()))
        return None if row.unsafe_score <= self.settings.max_score else Drop("unsafe_frame", row.unsafe_score)

    def limits(self, row: MediaRow) -> list[Limit]:
        return [Limit(self.name, "unsafe_score", "", None, self.settings.max_score)]
