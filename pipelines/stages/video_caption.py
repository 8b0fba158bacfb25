from curation.document import Drop
from curation.media.captions import check_caption
from curation.media.row import VIDEO, MediaRow, all_but
from curation.media.settings import CaptionSettings
from curation.media.video.captions import fix_capitals
from curation.media.video.settings import VideoCaptionSettings
from pipelines.engine import RowStage


class VideoCaption(RowStage):
    """Drops clips whose caption is junk or too short, and turns captions in capitals into sentences."""

    settings: VideoCaptionSettings
    caption: CaptionSettings
    skips = all_but(VIDEO)
    reads = ("language",)
    writes = ("text", "uncut_text")

    def apply(self, row: MediaRow) -> Drop | None:
        if not row.text:
            return Drop("no_caption") if self.settings.required else None
        if drop := check_caption(row.text, self.caption):
            return drop
        if (words := len(row.split_words())) < self.settings.min_words:
            return Drop("short_caption", f"{words} of {self.settings.min_words} words")
        if self.settings.fix_capitals:
            row.text = row.uncut_text = fix_capitals(row.text, row.language)
        return None
