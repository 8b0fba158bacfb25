"""Writing a stream of tables as files of bounded size, each published whole with its row count and checksum."""

import gzip
import hashlib
import io
import json
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

import pyarrow as pa
import pyarrow.parquet as pq

from curation.input_columns.nanoseconds import exact_rows
from curation.input_columns.spelling import spell_non_finite
from fodder_core import storage
from fodder_core.manifest import Shard

# A task fills a dozen shards at once, and holds a row group of each.
_ROW_GROUP_BYTES = 8 << 20
_FOOTER_BYTES_A_COLUMN = 200


def shard_stem(number: int, kind: str, domain: str | None = None) -> str:
    return f"{kind}/domain={domain}/part-{number:05}" if domain else f"{kind}/part-{number:05}"


class ShardWriter:
    """Writes `<stem>-<number>.parquet`, or `.jsonl.gz` for the kind `jsonl`. `labels` are fields of `Shard`."""

    def __init__(self, folder: str, stem: str, limit: int, **labels: Any) -> None:
        self.shards: list[Shard] = []
        self._folder, self._stem, self._limit, self._labels = folder, stem, limit, labels
        self._pieces: list[pa.Table] = []
        self._held = self._groups = self._rows = 0
        self._file = ExitStack()

    def __enter__(self) -> "ShardWriter":
        return self

    def __exit__(self, *error: Any) -> None:
        if error[0]:
            self._file.__exit__(*error)
            return
        self._write_group()
        self._close()

    def write(self, table: pa.Table) -> None:
        size = min(_ROW_GROUP_BYTES, self._limit // 8)
        for piece in _cut(table, size):
            if self._held + piece.nbytes > size:
                self._write_group()
            self._pieces.append(piece)
            self._held += piece.nbytes

    def _write_group(self) -> None:
        if not self._pieces:
            return
        group, self._pieces, self._held = pa.concat_tables(self._pieces), [], 0
        footer = (self._groups + 8) * _FOOTER_BYTES_A_COLUMN * group.num_columns
        if self._groups and self._sink.size + group.nbytes + footer > self._limit:
            self._close()
        if not self._groups:
            is_jsonl = self._labels["kind"] == "jsonl"
            self._path = f"{self._stem}-{len(self.shards):03}.{'jsonl.gz' if is_jsonl else 'parquet'}"
            self._sink: Any = MeasuringSink(self._file.enter_context(storage.publish(f"{self._folder}/{self._path}")))
            writer = _JsonLinesWriter(self._sink) if is_jsonl else parquet_writer(self._sink, group.schema)
            self._writer: Any = self._file.enter_context(writer)
        self._writer.write_table(group)
        self._groups, self._rows = self._groups + 1, self._rows + len(group)

    def _close(self) -> None:
        if self._groups:
            self._file.close()
            size, sha256 = self._sink.size, self._sink.digest.hexdigest()
            self.shards.append(Shard(path=self._path, rows=self._rows, bytes=size, sha256=sha256, **self._labels))
            self._groups = self._rows = 0


def _cut(table: pa.Table, size: int) -> Iterator[pa.Table]:
    if table.nbytes <= size or len(table) <= 1:
        yield table
    else:
        yield from _cut(table[: len(table) // 2], size)
        yield from _cut(table[len(table) // 2 :], size)


def parquet_writer(sink: Any, schema: pa.Schema) -> pq.ParquetWriter:
    # Statistics would copy whole documents into the footer.
    return pq.ParquetWriter(sink, schema, compression="zstd", write_statistics=False)


class _JsonLinesWriter(gzip.GzipFile):
    def __init__(self, sink: Any) -> None:
        super().__init__("", "wb", 6, sink, mtime=0)

    def write_table(self, table: pa.Table) -> None:
        for row in spell_non_finite(exact_rows(table), lambda _: None):
            self.write(json.dumps(row, ensure_ascii=False, default=_spell).encode() + b"\n")
        self.flush()


class MeasuringSink(io.RawIOBase):
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self.size = 0
        self.digest = hashlib.sha256()

    def writable(self) -> bool:
        return True

    def write(self, content: Any) -> int:
        self._file.write(content)
        self.digest.update(content)
        self.size += len(content)
        return len(content)


def _spell(value: Any) -> str:
    return value.hex() if isinstance(value, bytes) else getattr(value, "isoformat", value.__str__)()
