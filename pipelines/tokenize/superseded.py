"""Leaving out the documents that a later folder supersedes."""

from collections.abc import Callable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import xxhash

from fodder_core import storage
from fodder_core.manifest import Shard
from pipelines.engine.exchange import Deliver, GroupRows
from pipelines.engine.tasks import Spread
from pipelines.tokenize.inputs import Superseded, Task
from pipelines.tokenize.texts import damaged_shard

# `key` is the first half of the id's `hash`. `block` is a task's index, or _LISTED for an entry of a superseded list.
_ID = np.dtype([("key", "<u8"), ("hash", "S16"), ("folder", "<u4"), ("block", "<u4"), ("row", "<u4")])
_LISTED = 2**32 - 1


@beam.ptransform_fn
def WithSuperseded(
    tasks: beam.PCollection,
    work: Callable[..., Any],
    superseded: list[Superseded],
    documents: float,
    folder: str,
    spills: str,
) -> beam.PCollection:
    """Calls `work` with each task and its superseded rows. Those grow with the corpus, so a shuffle finds them."""
    if not superseded:
        return tasks | beam.Map(lambda task: work(task))
    lists = tasks.pipeline | "Lists" >> Spread(superseded, storage.join(folder, "superseded.jsonl"))
    rows = documents + sum(listed.shard.rows for listed in superseded)
    replaced = (
        (tasks | beam.FlatMap(_document_ids), lists | beam.Map(_listed_ids))
        | GroupRows(_ID, rows, spills)
        | beam.Map(_find_replaced)
    )
    return (tasks, replaced) | Deliver(_ID, lambda task, ids: work(task, set(ids["row"].tolist())), spills)


def _document_ids(task: Task) -> Iterator[np.ndarray]:
    first = 0
    for shard in task.shards:
        yield _read_ids(shard, task.folder, task.index, first)
        first += shard.rows


def _listed_ids(listed: Superseded) -> np.ndarray:
    if storage.sha256(listed.shard.path) != listed.shard.sha256:
        raise damaged_shard(listed.shard)
    return _read_ids(listed.shard, listed.folder, _LISTED, 0)


def _read_ids(shard: Shard, folder: int, block: int, first_row: int) -> np.ndarray:
    with storage.open_read(shard.path) as file:
        try:
            ids = pq.ParquetFile(file).read(["id"], use_threads=False)["id"].to_pylist()
        except pa.ArrowInvalid as error:
            raise damaged_shard(shard) from error
    hashes = b"".join(xxhash.xxh3_128_digest(id_.encode()) for id_ in ids)
    rows = np.zeros(len(ids), _ID)
    rows["key"], rows["hash"] = np.frombuffer(hashes, "<u8")[::2], np.frombuffer(hashes, "S16")
    rows["folder"], rows["block"], rows["row"] = folder, block, first_row + np.arange(len(ids))
    return rows


def _find_replaced(rows: np.ndarray) -> np.ndarray:
    """The documents that another folder's list names."""
    listed, documents = rows[rows["block"] == _LISTED], rows[rows["block"] != _LISTED]
    documents = documents[np.isin(documents["key"], listed["key"])]
    replaced = np.zeros(len(documents), bool)
    for folder in np.unique(listed["folder"]):
        is_named = np.isin(documents["hash"], listed["hash"][listed["folder"] == folder])
        replaced |= is_named & (documents["folder"] != folder)
    return documents[replaced]
