"""Readers of a curated media folder."""

import pyarrow.parquet as pq

from fodder_core.manifest import read_manifest


def rows(folder, kind="corpus"):
    shards = read_manifest(str(folder)).shards_of(kind)
    return [row for shard in shards for row in pq.ParquetFile(folder / shard.path).read().to_pylist()]


def bytes_of(folder, row):
    return (folder / row["shard"]).read_bytes()[row["offset"] :][: row["length"]]


def everything(folder):
    """All its files, with the tables unpacked."""
    files = [path for path in folder.rglob("*") if path.is_file()]
    tables = (repr(pq.ParquetFile(path).read().to_pylist()).encode() for path in files if path.suffix == ".parquet")
    return b"".join([*(path.read_bytes() for path in files), *tables])
