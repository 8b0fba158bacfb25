from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from curation.dedup import UrlDedupSettings
from curation.document import Drop
from curation.removal.record import COPY, LISTED, STAGE, TRACE, URLS, Removals, id_keys
from pipelines.engine import Asset, RowStage, Stage
from pipelines.engine.source import Source


class Removed(RowStage):
    """Drops what `fodder remove` has listed, while it is read, so that not even the work folder gets its text."""

    name, part_of = "removed", STAGE
    sees_dropped = True

    def __init__(self, removals: bytes, urls: UrlDedupSettings) -> None:
        self._urls, self.assets = urls, {"removals": Asset.of(removals)}

    def follow(self, stages: Sequence[Stage]) -> None:
        source = stages[0]
        assert isinstance(source, Source)
        fields = pa.unify_schemas([source.stored, *(stage.schema() for stage in stages)])
        blank = source.row_type()
        quoting = (field for field in fields if not pa.types.is_primitive(field.type) and field.name not in TRACE)
        self._blanks: dict[str, Any] = {
            each.name: [] if pa.types.is_list(each.type) else getattr(blank, each.name, None) for each in quoting
        }
        self._choose_columns(source)

    def identity(self) -> list[Any]:
        return [*super().identity(), self._urls]

    def apply(self, row: Any) -> Drop | None:
        if reason := self._find(row, self.load(Removals.load, "removals")):
            for name, blank in self._blanks.items():
                setattr(row, name, blank.copy() if isinstance(blank, list | dict) else blank)
            return Drop(reason)
        return None

    def _choose_columns(self, source: Source) -> None:
        self.reads = source.unstored  # That makes it a part of reading.
        self._blanks |= dict.fromkeys(source.unstored)

    def _find(self, row: Any, removals: Removals) -> str | None:
        key, urls = id_keys([row.id]), filter(None, (getattr(row, name, None) for name in URLS))
        if removals.has("id", key)[0] or any(removals.lists(url, self._urls) for url in urls):
            return LISTED
        return COPY if removals.has("copy", key)[0] else None
