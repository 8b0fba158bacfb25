"""What a removal changes in one curated folder's shards."""

import gzip
import json
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curation.input_columns.nanoseconds import exact_rows
from curation.removal.entries import Entry
from curation.removal.record import (
    COPY,
    LISTED,
    REASONS,
    STAGE,
    TRACE,
    URLS,
    Removals,
    among,
    hosts_of,
    id_keys,
    url_forms,
)
from fodder.removal.corpus import Corpus, has_id, input_ids
from fodder.removal.search import Found
from fodder_core import storage
from fodder_core.manifest import Shard
from fodder_core.schema import INPUT_ID
from fodder_core.shard_files import check_shard, describe_shard, open_shard, row_groups
from pipelines.curate.removals import write_removals
from pipelines.curate.webdataset import WebDatasetWriter
from pipelines.engine.shards import parquet_writer, shard_stem

Row = dict[str, Any]


class Change:
    """Rows keep their order, and shards their part and their place in it: `fodder select` joins them so."""

    def __init__(self, corpus: Corpus, found: Found) -> None:
        self.corpus, self._listed = corpus, found.removals.keys["id"]
        self.is_hit = False
        """Whether it has any of the records, if only as removed before."""
        self.by_part: dict[str, list[Row]] = {}
        """The signals of the records that are to go, without their lines and values."""
        ids = found.ids
        for shard in corpus.manifest.shards_of("signals"):
            for table in row_groups(corpus.path(shard)) if corpus.holds(shard, ids) else ():
                self.is_hit = True
                table = table.filter(has_id(table, ids) & ~_is_removed(table))
                rows = table.select([name for name in table.column_names if name not in ("values", "removed_lines")])
                self.by_part.setdefault(shard.numbers[0], []).extend(rows.to_pylist())
        self.rows = [row for rows in self.by_part.values() for row in rows]
        self.ids = np.unique(id_keys(row["id"] for row in self.rows))

    def reason(self, row: Row) -> str:
        return LISTED if among(id_keys([row["id"]]), self._listed)[0] else COPY

    def documents(self) -> Iterator[Row]:
        """The rows of `corpus/` that are to go."""
        for shard in (shard for shard in self._holding if shard.kind == "corpus"):
            for table in row_groups(self.corpus.path(shard)):
                yield from ({"domain": shard.domain} | row for row in exact_rows(table.filter(has_id(table, self.ids))))

    def texts(self) -> Iterator[str]:
        return (row["text"] for row in self.documents() if row.get("text"))

    def names(self) -> Iterator[tuple[Entry, str]]:
        """All that a list or `explain` may call the records by, each with its id."""
        for id, url in ((row["id"], row[name]) for row in self.rows for name in URLS if row.get(name)):
            yield from ((Entry("host", host), id) for host in hosts_of(url))
            yield from ((Entry("url", form), id) for form in url_forms(url, self.corpus.url_settings))
        for shard in (shard for shard in self._holding if shard.kind in ("corpus", "dropped")):
            for table in row_groups(self.corpus.path(shard), ["id", INPUT_ID]):
                if (spelled := input_ids(table := table.filter(has_id(table, self.ids)))) is not None:
                    pairs = zip(spelled.to_pylist(), table["id"].to_pylist(), strict=True)
                    yield from ((Entry("input_id", value), id) for value, id in pairs if value is not None)

    def staying(self, column: str) -> Iterator[pa.ChunkedArray]:
        """The other records' signals."""
        for table in self.corpus.tables("signals", ["id", column]):
            yield table[column].filter(~has_id(table, self.ids))

    def check(self) -> None:
        """A shard that is written anew gets a new checksum, which must not vouch for damage."""
        for shard in self._changing:
            check_shard(self.corpus.path(shard), shard)

    def write(self, staged: str, removals: Removals) -> list[Shard]:
        """Write the shards that change into `staged`. Returns all that the folder then has."""
        old, holding = self.corpus.manifest.shards, {shard.path for shard in self._changing}
        shards = [shard for shard in old if shard.path not in holding and shard.kind != "removed"]
        rewritten = [new for shard in self._holding for new in self._rewrite_with_media(shard, staged)]
        shards += [shard for shard in rewritten if shard.rows]
        if not any(shard.kind == "corpus" for shard in shards):  # An empty one still tells a reader the columns.
            shards += [shard for shard in rewritten if shard.kind == "corpus"][:1]
        storage.remove_all(storage.join(staged, shard.path) for shard in rewritten if shard not in shards)
        shards += [*self._write_dropped(staged), write_removals(removals, staged)]
        return sorted(shards, key=lambda shard: shard.path)

    @cached_property
    def _holding(self) -> list[Shard]:
        kinds = ("corpus", "jsonl", "signals", "keys", "dropped")
        parts = {part for part, rows in self.by_part.items() if rows}
        shards = (each for each in self.corpus.manifest.shards if each.kind in kinds and each.numbers[0] in parts)
        return [shard for shard in shards if self._holds(shard)]

    @property
    def _changing(self) -> list[Shard]:
        return [*self._holding, *filter(None, map(self._media_of, self._holding))]

    def _media_of(self, index: Shard) -> Shard | None:
        """The WebDataset shard that a shard of `corpus/` is the index of."""
        tars = self.corpus.manifest.shards_of("webdataset") if index.kind == "corpus" else ()
        return next((tar for tar in tars if (tar.domain, tar.numbers) == (index.domain, index.numbers)), None)

    def _rewrite_with_media(self, shard: Shard, staged: str) -> list[Shard]:
        if not (tar := self._media_of(shard)):
            return [self._rewrite(shard, staged)]
        part, place = map(int, shard.numbers)
        with (
            storage.open_read(self.corpus.path(tar)) as file,
            WebDatasetWriter(staged, shard_stem(part, "corpus", shard.domain), sys.maxsize, tar.domain, place) as new,
        ):
            for table in (self._edit(table, shard) for table in row_groups(self.corpus.path(shard))):
                new.copy(table, file)
        return new.shards or [self._rewrite(shard, staged)]

    def _holds(self, shard: Shard) -> bool:
        if shard.kind != "jsonl":
            return self.corpus.holds(shard, self.ids)
        return any(goes for _, goes in self._lines(shard))

    def _lines(self, shard: Shard) -> Iterator[tuple[bytes, bool]]:
        ids = {row["id"] for row in self.by_part[shard.numbers[0]]}
        check_shard(path := self.corpus.path(shard), shard)
        with storage.open_read(path) as file, gzip.open(file) as lines:
            yield from ((line, json.loads(line)["id"] in ids) for line in lines)

    def _rewrite(self, shard: Shard, staged: str) -> Shard:
        name = f"{shard.path.rpartition('/')[0]}/part-{'-'.join(shard.numbers)}"
        if shard.kind != "jsonl":
            tables = (self._edit(table, shard) for table in row_groups(self.corpus.path(shard)))
            return _write(staged, f"{name}.parquet", self._schema(shard), tables, kind=shard.kind, domain=shard.domain)
        rows = 0
        with (
            storage.publish(storage.join(staged, path := f"{name}.jsonl.gz")) as file,
            gzip.GzipFile("", "wb", 6, file, mtime=0) as packed,
        ):
            for line in (line for line, goes in self._lines(shard) if not goes):
                packed.write(line)
                rows += 1
        return describe_shard(staged, path, rows, kind=shard.kind, domain=shard.domain)

    def _edit(self, table: pa.Table, shard: Shard) -> pa.Table:
        goes = has_id(table, self.ids)
        if shard.kind in ("corpus", "keys") or not goes.any():
            return table.filter(~goes)
        traces = pa.Table.from_pylist(list(map(self._trace, table.filter(goes).to_pylist())), table.schema)
        return pa.concat_tables([table, traces]).take(np.where(goes, len(table) + goes.cumsum() - 1, range(len(table))))

    def _trace(self, row: Row) -> Row:
        """Any other column may quote the text or name the page, as an input's own id does even if it is a number."""
        kept = {name: value for name, value in row.items() if name in TRACE or isinstance(value, int | float)}
        return kept | {INPUT_ID: None, "stage": STAGE, "reason": self.reason(row), "removed_lines": []}

    def _write_dropped(self, staged: str) -> Iterator[Shard]:
        """A further shard in each part, for the documents that had been kept."""
        dropped = self.corpus.manifest.shards_of("dropped")
        for part, rows in self.by_part.items():
            if traces := [self._trace(row) for row in rows if row["stage"] is None]:
                place = 1 + max((int(each.numbers[1]) for each in dropped if each.numbers[0] == part), default=-1)
                table = pa.Table.from_pylist(traces, self._schema(dropped[0]))
                yield _write(staged, f"dropped/part-{part}-{place:03}.parquet", table.schema, [table], kind="dropped")

    def _schema(self, shard: Shard) -> pa.Schema:
        with open_shard(self.corpus.path(shard)) as file:
            return file.schema_arrow


def _is_removed(table: pa.Table) -> np.ndarray:
    return pc.is_in(table["reason"], pa.array(REASONS)).to_numpy()


def _write(folder: str, path: str, schema: pa.Schema, tables: Iterable[pa.Table], **labels: Any) -> Shard:
    rows = 0
    with storage.publish(storage.join(folder, path)) as file, parquet_writer(file, schema) as writer:
        for table in filter(len, tables):
            writer.write_table(table)
            rows += len(table)
    return describe_shard(folder, path, rows, **labels)
