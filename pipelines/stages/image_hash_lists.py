from curation.document import Drop
from curation.media import pictures
from curation.media.hash_lists import HashList, compile_lists
from curation.media.row import IMAGE, MediaRow, all_but
from curation.media.settings import HashListSettings
from pipelines.engine import Asset, RowStage


class HashLists(RowStage):
    """Drops listed pictures while they are read. Not even the work folder gets their bytes, caption or address."""

    name = "hash_lists"
    settings: HashListSettings
    skips = all_but(IMAGE)
    reads = ("headers",)  # That makes it a part of reading.

    @property
    def is_needed(self) -> bool:
        return bool(self.settings.files)

    def resolve(self) -> dict[str, Asset]:
        return {"hash_lists": Asset.of(compile_lists(self.settings))}

    def apply(self, row: MediaRow) -> Drop | None:
        if drop := self.load(HashList, "hash_lists").check(pictures.decode(row.data or b""), self.settings):
            row.erase()
        return drop
