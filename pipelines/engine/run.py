"""The jobs of a run: read the input, take it through the stages, and write shards."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Any, Protocol

import apache_beam as beam
import numpy as np
import pyarrow as pa

from fodder_core import storage
from fodder_core.manifest import Shard
from pipelines import progress
from pipelines.engine.exchange import SaveCombined
from pipelines.engine.planning import ReadTask, pack
from pipelines.engine.shards import ShardWriter, shard_stem
from pipelines.engine.source import Reading
from pipelines.engine.stage import Block, load_arrays
from pipelines.engine.steps import Steps
from pipelines.engine.tally import Stopwatch, Tally
from pipelines.engine.tasks import run_each, run_once
from pipelines.runners import Runner


class Outputs(Protocol):
    def __call__(self, table: pa.Table) -> Iterator[tuple[Mapping[str, Any], pa.Table]]:
        """Cut a finished block into tables, each with the `kind` and `domain` of the shards that it goes to."""

    def writer(self, folder: str, stem: str, limit: int, **labels: Any) -> Any:
        """It works as a `ShardWriter` does."""


# Filtering and zstd together shrink extracted text about this many times, so a part fills about one shard.
_SHRINKAGE = 6
_BYTES_A_ROW = 500


def read_blocks(runner: Runner, reading: Reading, tasks: Sequence[ReadTask], title: str) -> tuple[list[Block], Tally]:
    """The blocks are in the order of the tasks."""
    tally = run_each(runner, title, reading.folder, tasks, reading)
    order, sizes = {task.name: number for number, task in enumerate(tasks)}, tally.pop("blocks", {})
    found = sorted((order[name.rpartition("-")[0]], name) for name in sizes)
    return [
        Block(index, name, **sizes[name], is_earlier=bool(tasks[task].earlier))
        for index, (task, name) in enumerate(found)
    ], tally


@dataclass(frozen=True)
class _Part:
    number: int
    blocks: list[Block]


def write_output(
    runner: Runner, steps: Steps, blocks: Sequence[Block], outputs: Outputs, folder: str, shard_bytes: int
) -> tuple[list[Shard], Tally]:
    """Write the shards and the stages' own reports into `folder`. Each block is read once."""
    sizes = {block: block.size + _BYTES_A_ROW * block.rows for block in blocks if not block.is_earlier}
    parts = [_Part(*numbered) for numbered in enumerate(pack(sizes, _SHRINKAGE * shard_bytes))]
    scratch = storage.join(steps.steps[-1].folder, "output")
    storage.remove(scratch)

    def write(part: _Part) -> tuple[Tally, list[tuple[str, np.ndarray]]]:
        tally: Tally = {}
        watch, writers, sets = Stopwatch(tally), dict[str, ShardWriter](), dict[str, np.ndarray]()
        with ExitStack() as stack:
            for block in part.blocks:
                table = steps.table(block, set(steps.schema.names) - set(steps.source.originals))[0]
                for labels, rows in outputs(table):
                    if len(rows) and (stem := shard_stem(part.number, **labels)) not in writers:
                        writers[stem] = stack.enter_context(outputs.writer(folder, stem, shard_bytes, **labels))
                    if len(rows):
                        writers[stem].write(rows)
                for number, step in enumerate(steps.steps):
                    for name, members in step.stage.collect(table).items():
                        sets[f"{number}-{name}"] = np.union1d(members, sets.get(f"{number}-{name}", members[:0]))
                # The writers' small pieces lie between the blocks' large buffers, and would keep the heap growing.
                pa.default_memory_pool().release_unused()
                progress.advance(block.rows)
        watch.charge("write")
        shards = {shard.path: [shard.model_dump_json()] for writer in writers.values() for shard in writer.shards}
        return tally | {"shards": shards, "sets": dict.fromkeys(sets, 1)}, list(sets.items())

    def lay_out(tasks: beam.PCollection) -> beam.PCollection:
        written = tasks | "Write" >> beam.Map(write)
        written | beam.FlatMap(lambda result: result[1]) | SaveCombined(np.union1d, scratch, steps.spills)
        return written | beam.Keys()

    rows = sum(block.rows for block in sizes)
    tally = run_once(runner, "Write shards", storage.join(scratch, "job.json"), parts, lay_out, rows)
    shards = [Shard.model_validate_json(each) for [each] in tally.pop("shards", {}).values()]
    names = tally.pop("sets", {})
    for number, step in enumerate(steps.steps):
        own = {name.partition("-")[2]: name for name in names if name.startswith(f"{number}-")}
        sets = {key: load_arrays(storage.join(scratch, f"{name}.npz"))["array"] for key, name in own.items()}
        tally |= step.stage.report(sets, folder)
    return shards, tally
