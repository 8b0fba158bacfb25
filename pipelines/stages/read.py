"""Input files as documents, each with an id."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from itertools import chain

import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from curation.dedup.keys import KEYS_SCHEMA, keys_from_table, spell_id
from curation.document import Document, Record
from curation.input_columns.spelling import BASE64_MARK, pack_types, to_json
from curation.reading import DAMAGE_REASONS, InputSettings, Skipped, Split, plan_splits, read_split
from curation.reading.formats import READER_MODULES
from fodder_core import schema, storage
from pipelines import progress
from pipelines.engine import Batch
from pipelines.engine.cache_keys import code_hash
from pipelines.engine.planning import ReadTask
from pipelines.engine.source import Source
from pipelines.engine.tally import Tally, add

_PROGRESS_STEPS = 50
_SOURCE_TYPES = pack_types(schema.SOURCE_COLUMNS)


class Read(Source):
    """Its tally has the counts of the `inputs`, by name."""

    settings: InputSettings
    section, ignores = "input", ("max_damaged_share",)
    row_type, corpus = Document, schema.CORPUS
    stored = pa.schema(
        {field.name: field.type for field in schema.CORPUS if field.name != "id"}
        | {name: pa.float64() for name in schema.CORPUS.names if name.endswith("_score")}
        | dict.fromkeys(("line_kinds", "keys", "line_keys"), pa.binary())
        | {name: schema.SIGNALS.field(name).type for name in ("domain", "words", "removed_lines")}
        | {"values": pa.map_(pa.string(), pa.float64()), "line_numbers": pa.list_(pa.int32())}
        | {"is_conversion": pa.bool_(), "own_types": pa.binary()}
        | dict.fromkeys(("member", "fixed_domain", "own_id", "own_fields"), pa.string())
    )
    unstored: tuple[str, ...] = ("html", "headers", "meta", "split")
    originals = {"uncut_text": "text"}

    @property
    def readers(self) -> InputSettings:
        return self.settings

    def identity(self) -> list:
        return [*super().identity(), *map(code_hash, READER_MODULES)]

    def read(self, task: ReadTask, tally: Tally) -> Iterator[Document]:
        if task.earlier:
            yield from _read_keys(task.earlier, self.row_type)
            progress.advance(task.size)
            return
        records = reported = passed = 0
        settings = self.readers
        for split in chain(task.splits, (split for file in task.files for split in plan_splits(file, settings))):
            counts = tally.setdefault("inputs", {}).setdefault(split.name, {})
            with closing(read_split(split, settings)) as items:
                for item in self.to_rows(self.unpack(items, split), split):
                    _count(item, counts)
                    if isinstance(item, Skipped):
                        continue
                    yield item
                    records += 1
                    done = records if task.limit else passed + items.bytes_read
                    if done - reported >= task.size / _PROGRESS_STEPS:
                        progress.advance(done - reported)
                        reported = done
                    if records == task.limit:
                        break
            passed += split.size
            if records == task.limit:
                break
        progress.advance(task.size - reported)

    def unpack(self, items: Iterable[Record | Skipped], split: Split) -> Iterable[Record | Skipped]:
        """The records that the readers' items hold."""
        return items

    def to_rows(self, items: Iterable[Record | Skipped], split: Split) -> Iterable[Document | Skipped]:
        return (item if isinstance(item, Skipped) else self.to_row(item, split) for item in items)

    def to_row(self, record: Record, split: Split) -> Document:
        return to_document(record, split)

    def apply_batch(self, batch: Batch) -> None:
        """The readers have dropped what they must."""


def to_document(record: Record, split: Split, row_type: type[Document] = Document) -> Document:
    """The content and the date are part of the id, so that a file that is replaced by next month's brings new ids."""
    source = f"{split.name}/{storage.readable(record.member)}" if record.member else split.name
    digest = xxhash.xxh3_128(
        f"{source}\0{record.position}\0{record.url}\0{record.date}\0".encode(errors="surrogatepass")
    )
    content = record.html or record.text or b""
    digest.update(content.encode(errors="surrogatepass") if isinstance(content, str) else content)
    return row_type(
        record.id or digest.hexdigest(),
        record.url,
        record.text or "",
        metadata=record.metadata,
        date=record.date and record.date.replace(microsecond=record.date.microsecond // 1000 * 1000),
        source=record.source or source,
        member=storage.readable(record.member) if record.member and not record.source else None,
        headers=record.headers,
        html=record.html,
        is_conversion=record.is_conversion,
        drop=record.drop,
        dataset=record.dataset,
        source_kind=record.kind,
        fixed_domain=record.domain,
        line_kinds=record.line_kinds or b"",
        own_id=record.own_id,
        own_fields=to_json(record.columns, BASE64_MARK) if record.columns and not record.drop else None,
        own_types=record.column_types or (_SOURCE_TYPES if record.columns else None),
    )


def _read_keys(path: str, row_type: type[Document]) -> Iterator[Document]:
    with storage.open_read(path) as file:
        for batch in pq.ParquetFile(file).iter_batches(4096, use_threads=False):
            table = pa.Table.from_batches([batch])
            more = table.select([name for name in table.column_names if name not in KEYS_SCHEMA.names])
            for keys, row in zip(keys_from_table(table), more.to_pylist() or [{}] * len(table), strict=True):
                yield row_type(spell_id(keys["id"]), keys=keys.tobytes(), **row)


def _count(item: Document | Skipped, counts: Tally) -> None:
    add(counts, "skipped" if isinstance(item, Skipped) else "records")
    if isinstance(item, Skipped) and item.kind == "other_table":  # Such as a dump's Users.xml, which is no mistake.
        add(counts, "other_tables")
    if isinstance(item, Document) and item.drop:
        add(counts, "reasons", item.drop.reason)
        add(counts, "damaged", amount=item.drop.reason in DAMAGE_REASONS)
    elif isinstance(item, Document):
        add(counts, "usable")
