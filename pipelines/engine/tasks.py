"""Hands out tasks, and brings a small result back to the driver.

A receipt is the tally that a task or a job writes last. Work that has one is not done again.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import apache_beam as beam
from apache_beam.transforms.core import CallableWrapperCombineFn
from pydantic import TypeAdapter

from fodder_core import storage
from fodder_core.storage.store import in_parallel
from pipelines import progress
from pipelines.engine.cache_keys import fingerprint
from pipelines.engine.tally import Tally, merge_tallies, read_tally, write_tally
from pipelines.runners import Runner


class Spread(beam.PTransform):
    """Deals tasks, which are dataclasses of one type, over the workers in the order given. Put the largest first.

    The tasks travel through the file at `path`, as a crawl has too many to fit in a job's graph.
    """

    def __init__(self, tasks: Sequence[Any], path: str) -> None:
        super().__init__()
        self._kind = type(tasks[0])
        self._path = path
        adapter = TypeAdapter(self._kind)
        storage.write_bytes(path, b"\n".join(adapter.dump_json(task) for task in tasks))

    def expand(self, pipeline: Any) -> beam.PCollection:
        return (
            pipeline
            | beam.Impulse()
            | beam.FlatMap(_number_lines, self._path).with_output_types(tuple[bytes, bytes])
            | beam.GroupByKey()
            | beam.FlatMap(_parse_tasks, self._kind).with_output_types(Any)
        )


def _number_lines(impulse: bytes, path: str) -> Iterator[tuple[bytes, bytes]]:
    for number, line in enumerate(storage.read_bytes(path).splitlines()):
        yield number.to_bytes(4), line


def _parse_tasks(numbered: tuple[bytes, Iterable[bytes]], kind: type) -> Iterator[Any]:
    yield from map(TypeAdapter(kind).validate_json, numbered[1])


def run_once(
    runner: Runner,
    title: str,
    receipt: str,
    tasks: Sequence[Any],
    work: Callable[[beam.PCollection], beam.PCollection],
    total: float | None = None,
    home: str = "",
) -> Tally:
    """Run the job that turns tasks into tallies, and merge them, unless an earlier run left the receipt."""

    def build(pipeline: beam.Pipeline) -> None:
        (
            work(pipeline | Spread(tasks, f"{receipt}.tasks"))
            | beam.CombineGlobally(CallableWrapperCombineFn(merge_tallies, buffer_size=2)).without_defaults()
            | beam.Map(write_tally, receipt)
        )

    return _once(receipt, lambda: runner.run(title, build, total) if tasks else {}, home)


def run_each(
    runner: Runner,
    title: str,
    folder: str,
    tasks: Sequence[Any],
    work: Callable[..., Tally],
    deal: Callable[[Callable[..., Tally]], beam.PTransform] = beam.Map,
    home: str = "",
) -> Tally:
    """Do each task that has no receipt in `folder`, and merge the tallies of all. A task has a `name` and a `size`.

    `deal` makes the transform that calls a function with each task, and with anything more that `work` takes.
    """

    def do(task: Any, *more: Any) -> Tally:
        receipt = storage.join(folder, f"{task.name}.json")
        if storage.is_file(receipt):
            progress.advance(task.size)
        return _once(receipt, lambda: work(task, *more), home)

    receipt = storage.join(folder, f"job-{fingerprint([task.name for task in tasks])}.json")
    largest_first, size = sorted(tasks, key=lambda task: -task.size), sum(task.size for task in tasks)
    return run_once(runner, title, receipt, largest_first, lambda tasks: tasks | "Task" >> deal(do), size, home)


def _once(receipt: str, work: Callable[[], Tally | None], home: str) -> Tally:
    """Work that returns None writes the receipt itself.

    A tally may list `files` below the folder `home`, each as `path: [size]`. If one is gone, the work is done again.
    """

    def is_there(path: str) -> bool:
        return storage.is_file(file := storage.join(home, path)) and [storage.stat(file).size] == tally["files"][path]

    if storage.is_file(receipt) and all(in_parallel(is_there, list((tally := read_tally(receipt)).get("files", ())))):
        return tally
    if (result := work()) is not None:
        write_tally(result, receipt)
    return read_tally(receipt)
