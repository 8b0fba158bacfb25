import itertools

from curation.document import Drop
from curation.media.hash_lists import HashList, compile_lists
from curation.media.row import VIDEO, MediaRow, all_but
from curation.media.settings import HashListSettings
from curation.media.video.settings import ScreeningSettings
from pipelines.engine import Asset, RowStage


class VideoHashLists(RowStage):
    """Drops clips that show a listed picture. `dropped/` gets neither their caption nor their address."""

    part_of = "hash_lists"
    settings: HashListSettings
    video_screening: ScreeningSettings
    skips = all_but(VIDEO)
    writes = ("data", "text", "uncut_text", "url", "page_url", "metadata", "own_fields")
    reads = ()

    @property
    def is_needed(self) -> bool:
        return bool(self.settings.files)

    def resolve(self) -> dict[str, Asset]:
        return {"hash_lists": Asset.of(compile_lists(self.settings))}

    def apply(self, row: MediaRow) -> Drop | None:
        from curation.media.video.frames import pictures_at

        for picture in pictures_at(row.data or b"", itertools.count(0, self.video_screening.every_seconds)):
            if drop := self.load(HashList, "hash_lists").check(picture, self.settings):
                row.erase()
                return drop
        return None
