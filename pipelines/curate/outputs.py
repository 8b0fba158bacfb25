"""What goes into which shards of a curated folder."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from curation.dedup.keys import join_keys, keys_to_table
from curation.input_columns.arrays import CARRIERS, typed_columns
from curation.input_columns.fields import free_names
from fodder_core import schema
from fodder_core.manifest import FOLDERS, Shard
from pipelines.config import OutputSettings
from pipelines.curate.webdataset import WebDatasetWriter
from pipelines.engine.shards import ShardWriter, shard_stem
from pipelines.kinds import RecordKind

_DOMAINS = dict.fromkeys(domain for each in FOLDERS.values() for domain in each.domains)
FILES = (
    *(f"{kind}/part-" for kind in ("dropped", "signals", "keys", "superseded", "removed")),
    *(f"{kind}/domain={domain}/part-" for kind in ("corpus", "jsonl", "webdataset") for domain in _DOMAINS),
    *("contamination/", "dense_sites.txt", "report.html"),
)
"""How the paths of all that a run may have written start, besides what every run writes."""


@dataclass(frozen=True)
class Outputs:
    kind: RecordKind
    added: pa.Schema
    """The columns that users' stages and models add."""
    settings: OutputSettings
    own: pa.Schema
    """The input's columns."""

    @property
    def own_names(self) -> list[str]:
        return free_names(self.own.names, [*self.kind.corpus.names, *self.added.names, self.kind.payload or ""])

    @property
    def _own_id(self) -> pa.Schema:
        return pa.schema(field for field in self.own if field.name == schema.INPUT_ID)

    @property
    def _dropped(self) -> pa.Schema:
        return pa.schema([*schema.DROPPED, *[schema.CORPUS.field("text")] * self.settings.dropped_text, *self._own_id])

    def __call__(self, table: pa.Table) -> Iterator[tuple[Mapping[str, str], pa.Table]]:
        # Masks, as a filter by expression sets up a query engine each time.
        kept = table.filter(table["stage"].is_null())
        corpus = _with_own(_select(kept, self.kind.corpus, self.added), kept, CARRIERS, self.own, self.own_names)
        if payload := self.kind.payload:
            corpus = corpus.append_column(payload, kept[payload])
        for domain in FOLDERS[self.kind.name].domains:
            rows = corpus.filter(pc.equal(kept["domain"], domain))
            for kind in ("corpus", "jsonl")[: 1 + self.settings.jsonl]:
                yield {"kind": kind, "domain": domain}, rows
        dropped = _select(table, schema.DROPPED)
        if self.settings.dropped_text:
            dropped = dropped.append_column("text", table["dropped_text"])
        dropped = _with_own(dropped, table, CARRIERS[:1], self._own_id, self._own_id.names)
        yield {"kind": "dropped"}, dropped.filter(table["stage"].is_valid())
        yield {"kind": "signals"}, _select(table, self.kind.signals, self.added)
        keys = keys_to_table(join_keys(kept["keys"].to_pylist()))
        for name in self.kind.key_columns:
            keys = keys.append_column(name, kept[name])
        yield {"kind": "keys"}, keys
        if "supersedes" in kept.column_names:
            pairs = kept.select(["supersedes", "id"]).rename_columns(schema.SUPERSEDED.names)
            yield {"kind": "superseded"}, pairs.filter(kept["supersedes"].is_valid())

    def writer(self, folder: str, stem: str, limit: int, **labels: Any) -> ShardWriter | WebDatasetWriter:
        if self.kind.payload and labels["kind"] == "corpus":
            return WebDatasetWriter(folder, stem, limit, labels["domain"])
        return ShardWriter(folder, stem, limit, **labels)

    def write_missing(self, shards: list[Shard], folder: str) -> Iterator[Shard]:
        """An empty file still tells a reader the columns."""
        own = map(pa.field, self.own_names, self.own.types)
        empty = {
            ("corpus", FOLDERS[self.kind.name].domains[0]): pa.schema([*self.kind.corpus, *self.added, *own]),
            ("dropped", None): self._dropped,
        }
        for (kind, domain), columns in empty.items():
            if not any(shard.kind == kind for shard in shards):
                with ShardWriter(folder, shard_stem(0, kind, domain), 1 << 20, kind=kind, domain=domain) as writer:
                    writer.write(columns.empty_table())
                yield from writer.shards


def _with_own(rows: pa.Table, table: pa.Table, carriers: Sequence[str], own: pa.Schema, names: list[str]) -> pa.Table:
    if not names:
        return rows
    cells = (table[name].to_pylist() if name in carriers else [None] * len(table) for name in CARRIERS)
    columns = typed_columns(zip(*cells, strict=True), own)
    return pa.Table.from_arrays([*rows.columns, *columns], names=[*rows.column_names, *names])


def _select(table: pa.Table, *schemas: pa.Schema) -> pa.Table:
    columns = pa.schema([field for each in schemas for field in each])
    return table.select(columns.names).cast(columns)
