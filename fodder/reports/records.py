"""Finding records in a curated folder's shards, a batch at a time."""

import re
from collections.abc import Callable, Collection, Iterator
from functools import cached_property
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from curation.document import Document
from curation.removal.entries import Entry
from curation.removal.record import REASONS, Removals, read_removals
from fodder.reports.urls import REMARKS, UrlMatcher
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.manifest import ShardKind, read_manifest
from pipelines.config import stored_config
from pipelines.engine.columns import to_rows

Select = Callable[[pa.Array], pa.Array]

_BATCH_ROWS = 4096
_ID = re.compile(r"[0-9a-f]{8,32}")


class CuratedFolder:
    def __init__(self, address: str) -> None:
        self.address = address
        self.manifest = read_manifest(address)
        self.config = stored_config(self.manifest, address)

    @cached_property
    def removals(self) -> Removals:
        return read_removals(self.address, self.manifest)

    def find(self, wanted: str) -> tuple[list[Document], str | None]:
        """The records with this URL or id, and a remark if they match it only loosely."""
        if _ID.fullmatch(start := wanted.lower()) and (
            found := list(self._scan("id", lambda ids: pc.starts_with(ids, start)))
        ):
            return found, None
        if self.manifest.kind == "media" and (found := list(self._scan("source", _named(wanted)))):
            return found, None
        matcher = UrlMatcher(wanted, self.config)
        records = list(self._scan("url", matcher.select))
        grades = [matcher.grade(record.url or "") or 0 for record in records]
        if removed := self._find_removed(wanted):
            return [*(record for record, grade in zip(records, grades, strict=True) if not grade), *removed], None
        best = min(grades, default=0)
        return [record for record, grade in zip(records, grades, strict=True) if grade == best], REMARKS[best]

    def _find_removed(self, url: str) -> list[Document]:
        """They have lost their URL, and are known by its hash and the first half of their id."""
        keys = self.removals.named(Entry("url", url), self.config.url_dedup)
        select = _among([key.tobytes().hex() for key in keys])
        records = list(self._scan("id", lambda ids: select(pc.utf8_slice_codeunits(ids, 0, 16)))) if len(keys) else []
        records = [record for record in records if record.reason in REASONS]
        for record in records:
            record.url = url
        return records

    def with_ids(self, ids: Collection[str]) -> Iterator[Document]:
        return self._scan("id", _among(ids))

    def dropped_texts(self, ids: Collection[str]) -> Iterator[tuple[str, str | None]]:
        """Each with its id. The run must have kept them."""
        for table in self._tables("dropped", "id", _among(ids)):
            yield from zip(table["id"].to_pylist(), table["text"].to_pylist(), strict=True)

    def _scan(self, column: str, select: Select) -> Iterator[Document]:
        for table in self._tables("signals", column, select):
            missing = set(self.config.kind.signals.names) - set(table.column_names)  # In an older folder.
            for record in to_rows(table, self.config.kind.row_type, missing):
                record.source_kind = record.source_kind or "web"
                record.values = {name: _as_measured(value) for name, value in record.values.items()}
                for name in (field.name for field in table.schema if field.type == pa.float32()):
                    setattr(record, name, _as_measured(getattr(record, name)))
                yield record

    def _tables(self, kind: ShardKind, column: str, select: Select) -> Iterator[pa.Table]:
        for shard in self.manifest.shards_of(kind):
            path = storage.join(self.address, shard.path)
            try:
                with storage.open_read(path) as file:
                    yield from _read_selected(pq.ParquetFile(file, buffer_size=1 << 20), column, select)
            except pa.ArrowException as error:
                raise FodderError(f"{storage.redact(path)} is damaged. Restore it, or curate again.") from error


def _named(name: str) -> Select:
    """Most media have no URL, and are known by their file's name."""
    return lambda column: pc.or_(pc.equal(column, name), pc.ends_with(column, f"/{name}"))


def _among(ids: Collection[str]) -> Select:
    return lambda column: pc.is_in(column, pa.array(ids, pa.string()))


def _read_selected(file: pq.ParquetFile, column: str, select: Select) -> Iterator[pa.Table]:
    """The other columns are read only in row groups that hold a match."""
    for group in range(file.num_row_groups):
        keys = file.iter_batches(_BATCH_ROWS, [group], [column], use_threads=False)
        if any(select(batch[column]).true_count for batch in keys):
            for batch in file.iter_batches(_BATCH_ROWS, [group], use_threads=False):
                yield pa.Table.from_batches([batch.filter(select(batch[column]))])


def _as_measured(value: Any) -> Any:
    """In 32 bits 0.9 becomes 0.89999998, which would seem to break a limit of 0.9."""
    return float(f"{value:.7g}") if isinstance(value, float) else value
