"""The shuffle of key rows: questions go to the partition of their key, and answers to the block that asked.

A cluster shuffles the rows itself. Beam's local runner would hold them all in the driver, so there the rows go to
files in the folder `spills`, and Beam shuffles only the names of the files.
"""

import functools
import math
import uuid
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import GlobalWindows

from curation.hashing import scramble
from fodder_core import storage
from pipelines.engine.stage import load_arrays, save_arrays

# Deciding takes about five times a partition's size. A cluster would pay for more partitions with smaller elements.
_PARTITION_BYTES, _SPILLED_PARTITION_BYTES = 128 << 20, 16 << 20
_MIN_PARTITIONS = 8
_BUFFER_BYTES = 16 << 20
# Answers travel to groups of blocks, as an element for each pair of partition and block would be too many.
_BLOCK_GROUPS = 8192

Part = tuple[bytes, bytes]


@beam.ptransform_fn
def GroupRows(inputs: tuple, dtype: np.dtype, count: float | None, spills: str) -> beam.PCollection:
    """From arrays with a `key` field to one array for each partition, which has all the rows of its keys.

    It takes a tuple of collections, as the local runner would flatten them in the driver.
    `count` is about the number of rows. With None they all meet in one partition.
    """
    size = _SPILLED_PARTITION_BYTES if spills else _PARTITION_BYTES
    partitions = 1 if count is None else max(_MIN_PARTITIONS, math.ceil(count * dtype.itemsize / size))
    scatter = _Scatter(lambda rows: scramble(rows["key"]), partitions, spills)
    return (
        [each | f"Scatter {at}" >> beam.ParDo(scatter).with_output_types(Part) for at, each in enumerate(inputs)]
        | beam.Flatten()
        | beam.GroupByKey()
        | beam.MapTuple(lambda key, parts: _gather(key, parts, dtype, spills))
    )


@beam.ptransform_fn
def Deliver(inputs: Any, dtype: np.dtype, apply: Callable[[Any, np.ndarray], Any], spills: str) -> beam.PCollection:
    """From blocks, and arrays with a `block` field, to the result of `apply(block, its rows)` for every block."""

    def deliver(key: bytes, group: Iterable[Any]) -> Iterator[Any]:
        values = list(group)
        rows = _gather(key, (value for value in values if isinstance(value, bytes)), dtype, spills)
        yield from (apply(each, rows[rows["block"] == each.index]) for each in values if not isinstance(each, bytes))

    blocks, answers = inputs
    blocks |= beam.Map(lambda block: (_key(block.index % _BLOCK_GROUPS), block)).with_output_types(tuple[bytes, Any])
    scatter = _Scatter(lambda rows: rows["block"], _BLOCK_GROUPS, spills)
    answers |= beam.ParDo(scatter).with_output_types(tuple[bytes, Any])
    return (blocks, answers) | beam.Flatten() | beam.GroupByKey() | beam.FlatMapTuple(deliver)


@beam.ptransform_fn
def SaveCombined(named: beam.PCollection, combine: Callable[..., Any], folder: str, spills: str) -> beam.PCollection:
    """Combines the arrays of each name, two at a time, and saves the result as `NAME.npz`."""
    return (
        named
        | beam.Map(lambda pair: pair).with_output_types(tuple[str, Any])
        | beam.CombinePerKey(_Fold(combine, spills))
        | beam.MapTuple(lambda name, array: save_arrays(storage.join(folder, f"{name}.npz"), array=array))
    )


class _Fold(beam.CombineFn):
    """An accumulator is None, an array or, on its way through the shuffle, the address of a spilled one."""

    def __init__(self, combine: Callable[..., Any], spills: str) -> None:
        self._combine, self._spills = combine, spills

    def create_accumulator(self) -> None:
        return None

    def add_input(self, total: Any, array: Any) -> Any:
        return self.merge_accumulators([total, array])

    def merge_accumulators(self, totals: Iterable[Any]) -> Any:
        return functools.reduce(self._combine, (self.extract_output(each) for each in totals if each is not None))

    def compact(self, total: Any) -> Any:
        if not self._spills or not isinstance(total, np.ndarray):
            return total
        save_arrays(address := storage.join(self._spills, uuid.uuid4().hex), array=total)
        return address

    def extract_output(self, total: Any) -> Any:
        return load_arrays(total)["array"] if isinstance(total, str) else total


class _Scatter(beam.DoFn):
    """Pools a bundle's rows and sorts them by destination, so that parts stay large when destinations are many.

    A spill file starts with the offset of each destination's rows. A bundle numbers its files, and at its end tells
    each destination their name and count. So the driver holds one element for each worker and destination.
    """

    def __init__(self, route: Callable[[np.ndarray], np.ndarray], destinations: int, spills: str) -> None:
        self._route, self._destinations, self._spills = route, destinations, spills

    def start_bundle(self) -> None:
        self._arrays: list[np.ndarray] = []
        self._bytes = self._files = 0
        self._name, self._reached = uuid.uuid4().hex, set[int]()

    def process(self, rows: np.ndarray) -> Iterator[Part]:
        self._arrays.append(rows)
        self._bytes += rows.nbytes
        if self._bytes >= _BUFFER_BYTES:
            yield from self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        parts = list(self._flush())
        parts += [(_key(number), f"{self._name} {self._files}".encode()) for number in sorted(self._reached)]
        yield from map(GlobalWindows.windowed_value, parts)

    def _flush(self) -> Iterator[Part]:
        arrays, size, self._arrays, self._bytes = self._arrays, self._bytes, [], 0
        if not size:
            return
        rows = np.concatenate(arrays)
        del arrays
        # NumPy sorts 16-bit numbers by radix.
        targets = (self._route(rows) % self._destinations).astype(np.min_scalar_type(self._destinations))
        rows, counts = rows.take(targets.argsort(kind="stable")), np.bincount(targets, minlength=self._destinations)
        bounds, reached = np.append(0, counts.cumsum()), counts.nonzero()[0].tolist()
        if not self._spills:
            yield from ((_key(number), rows[bounds[number] : bounds[number + 1]].tobytes()) for number in reached)
            return
        with storage.publish(storage.join(self._spills, f"{self._name}-{self._files}")) as file:
            file.write((8 * len(bounds) + rows.itemsize * bounds).astype("<i8").data)
            file.write(rows.view(np.uint8).data)
        self._files += 1
        self._reached.update(reached)


def _gather(key: bytes, parts: Iterable[bytes], dtype: np.dtype, spills: str) -> np.ndarray:
    return np.frombuffer(b"".join(_read_spills(int.from_bytes(key), parts, spills) if spills else parts), dtype)


def _read_spills(destination: int, references: Iterable[bytes], spills: str) -> Iterator[bytes]:
    for name, files in (reference.decode().split() for reference in references):
        for number in range(int(files)):
            with storage.open_read(storage.join(spills, f"{name}-{number}")) as file:
                file.seek(8 * destination)
                start, end = np.frombuffer(file.read(16), "<i8").tolist()
                file.seek(start)
                yield file.read(end - start)


def _key(number: int) -> bytes:
    return number.to_bytes(4)
