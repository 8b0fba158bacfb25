import xxhash

from classifiers.media.matching import Matcher, find_matcher
from curation.document import Drop
from curation.media.row import VIDEO, MediaRow, all_but
from curation.media.settings import MatchSettings
from curation.media.video.captions import match_score
from curation.media.video.settings import VideoMatchSettings
from pipelines.engine import Asset, Batch, Limit, RowStage


class VideoMatch(RowStage):
    """Drops clips that don't show what their caption says, judged on the middle frame first and then on several."""

    part_of, section, reasons = "quality", "video_match", ("poor_frame_match", "poor_clip_match")
    settings: VideoMatchSettings
    quality: MatchSettings
    skips = all_but(VIDEO)
    reads = ("data", "seconds", "text")
    writes = ("match_score",)
    columns = {"frame_match_score": float}
    memoizes = wants_gpu = True
    cost = 50

    def resolve(self) -> dict[str, Asset]:
        return {"quality": Asset(*find_matcher(self.quality))}

    def apply_batch(self, batch: Batch) -> None:
        for row in (each for each in batch.rows if each.text):
            row.frame_match_score = self._score(row, 1, batch.memo)
            if row.frame_match_score < self.settings.min_frame_score:
                row.drop = Drop("poor_frame_match", row.frame_match_score)
                continue
            row.match_score = self._score(row, self.settings.frames, batch.memo)
            if row.match_score < self.settings.min_score:
                row.drop = Drop("poor_clip_match", row.match_score)

    def limits(self, row: MediaRow) -> list[Limit]:
        return [
            Limit(self.name, "frame_match_score", "", self.settings.min_frame_score, None),
            Limit(self.name, "match_score", "", self.settings.min_score, None),
        ]

    def _score(self, row: MediaRow, frames: int, memo: dict) -> float:
        from curation.media.video.frames import pictures_at, spread

        key = xxhash.xxh3_128_hexdigest(xxhash.xxh3_128_digest(row.data or b"") + f"{frames} {row.text}".encode())
        if key not in memo:
            matcher = self.load(Matcher, "quality")
            pictures = list(pictures_at(row.data or b"", spread(row.seconds or 0, frames)))
            memo[key] = match_score(matcher.embed_images(pictures), matcher.embed_texts([row.text])[0])
        return memo[key]
