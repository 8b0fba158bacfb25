"""Writing media as WebDataset shards, each with the Parquet file that is its index."""

import io
import json
import tarfile
from collections.abc import Iterator
from contextlib import ExitStack
from typing import Any, BinaryIO

import pyarrow as pa

from curation.media.row import EXTENSIONS, IMAGE, PLACE, SPEECH, VIDEO
from fodder_core import storage
from fodder_core.manifest import Shard
from fodder_core.shard_files import describe_shard
from pipelines.engine.publishing import published_path
from pipelines.engine.shards import MeasuringSink, parquet_writer

# `datasets` takes the types of all samples from the first five, so a missing text is empty, and never null.
_TEXTS = ("id", "url", "page_url", "source", "dataset", "language", "metadata")
_NUMBERS = {IMAGE: ("width", "height"), VIDEO: ("width", "height", "seconds"), SPEECH: ("start", "seconds")}
_ROWS_A_GROUP = 8192


class WebDatasetWriter:
    """Takes rows of `corpus/` with one more column, the last, which holds their bytes. `stem` is that of the index."""

    def __init__(self, folder: str, stem: str, limit: int, domain: Any, first: int = 0) -> None:
        self.shards: list[Shard] = []
        self._folder, self._stem, self._limit, self._domain, self._number = folder, stem, limit, domain, first
        self._index: list[pa.Table] = []
        self._places: list[tuple[int, int]] = []
        self._file = ExitStack()

    def __enter__(self) -> "WebDatasetWriter":
        return self

    def __exit__(self, *error: Any) -> None:
        if error[0]:
            self._file.__exit__(*error)
        else:
            self._close()

    def write(self, table: pa.Table) -> None:
        self._add(table.remove_column(table.num_columns - 1), (cell.as_py() for cell in table.columns[-1]))

    def copy(self, index: pa.Table, shard: BinaryIO) -> None:
        """Rows of a published index, with the shard that it points into."""

        def read(offset: int, length: int) -> bytes:
            shard.seek(offset)
            return shard.read(length)

        self._add(index, map(read, index["offset"].to_pylist(), index["length"].to_pylist()))

    def _add(self, index: pa.Table, contents: Iterator[bytes]) -> None:
        start = 0
        for at, row in enumerate(index.select(["text", *_TEXTS, *_NUMBERS[self._domain]]).to_pylist()):
            members = self._members(row, next(contents))
            size = sum(tarfile.BLOCKSIZE + _padded(len(content)) for content in members.values())
            if self._places and self._tar.offset + size + 2 * tarfile.RECORDSIZE > self._limit:
                self._index.append(index[start:at])
                self._close()
                start = at
            if not self._places:
                self._open()
            self._places.append((self._tar.offset + tarfile.BLOCKSIZE, len(members[EXTENSIONS[self._domain]])))
            for extension, content in members.items():
                header = tarfile.TarInfo(f"{row['id']}.{extension}")
                header.size = len(content)
                self._tar.addfile(header, io.BytesIO(content))
        self._index.append(index[start:])

    def _members(self, row: dict[str, Any], data: bytes) -> dict[str, bytes]:
        fields = {name: row[name] or "" for name in _TEXTS} | {name: row[name] for name in _NUMBERS[self._domain]}
        return {EXTENSIONS[self._domain]: data, "txt": row["text"].encode(), "json": json.dumps(fields).encode()}

    def _open(self) -> None:
        self._path = f"webdataset/{self._stem.partition('/')[2]}-{self._number:03}.tar"
        file = self._file.enter_context(storage.publish(storage.join(self._folder, self._path)))
        self._sink: Any = MeasuringSink(file)
        self._tar = self._file.enter_context(tarfile.open(fileobj=self._sink, mode="w|"))  # noqa: SIM115

    def _close(self) -> None:
        if not self._places:
            return
        self._file.close()
        rows, size, sha256 = len(self._places), self._sink.size, self._sink.digest.hexdigest()
        tar = Shard(path=self._path, kind="webdataset", domain=self._domain, rows=rows, bytes=size, sha256=sha256)
        index, path = pa.concat_tables(self._index), f"{self._stem}-{self._number:03}.parquet"
        for field, cells in zip(PLACE, [[published_path(tar)] * rows, *zip(*self._places, strict=True)], strict=True):
            index = index.set_column(index.column_names.index(field.name), field, pa.array(cells, field.type))
        with storage.publish(storage.join(self._folder, path)) as file, parquet_writer(file, index.schema) as writer:
            writer.write_table(index.combine_chunks(), _ROWS_A_GROUP)
        self.shards += [tar, describe_shard(self._folder, path, rows, kind="corpus", domain=self._domain)]
        self._index, self._places, self._number = [], [], self._number + 1


def _padded(size: int) -> int:
    return size + -size % tarfile.BLOCKSIZE
