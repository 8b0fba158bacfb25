"""The shuffle of key rows: questions go to the partition of their key, and answers to the block that asked."""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import apache_beam as beam
import numpy as np
from apache_beam.transforms.window import GlobalWindows

from curation.hashing import scramble

_PARTITION_BYTES = 128 << 20
_MIN_PARTITIONS = 8
_BUFFER_BYTES = 16 << 20
# Answers travel to groups of blocks, as an element for each pair of partition and block would be too many.
_BLOCK_GROUPS = 8192

Part = tuple[bytes, bytes]


def partitions_for(rows: float, dtype: np.dtype) -> int:
    return max(_MIN_PARTITIONS, math.ceil(rows * dtype.itemsize / _PARTITION_BYTES))


class GroupRows(beam.PTransform):
    """From arrays with a `key` field to one array for each partition, which has all the rows of its keys."""

    def __init__(self, dtype: np.dtype, partitions: int) -> None:
        super().__init__()
        self._dtype = dtype
        self._partitions = partitions

    def expand(self, arrays: beam.PCollection) -> beam.PCollection:
        dtype, partitions = self._dtype, np.uint64(self._partitions)
        return (
            arrays
            | beam.ParDo(_Scatter(lambda rows: scramble(rows["key"]) % partitions)).with_output_types(Part)
            | beam.GroupByKey()
            | beam.MapTuple(lambda partition, parts: np.frombuffer(b"".join(parts), dtype))
        )


class Deliver(beam.PTransform):
    """From blocks, and arrays with a `block` field, to the result of `apply(block, its rows)` for every block."""

    def __init__(self, dtype: np.dtype, apply: Callable[[Any, np.ndarray], Any]) -> None:
        super().__init__()
        self._dtype = dtype
        self._apply = apply

    def expand(self, inputs: tuple[beam.PCollection, beam.PCollection]) -> beam.PCollection:
        blocks, answers = inputs
        blocks |= beam.Map(lambda block: (_key(block.index % _BLOCK_GROUPS), block)).with_output_types(
            tuple[bytes, Any]
        )
        answers |= beam.ParDo(_Scatter(lambda rows: rows["block"] % _BLOCK_GROUPS)).with_output_types(tuple[bytes, Any])
        return (blocks, answers) | beam.Flatten() | beam.GroupByKey() | beam.FlatMap(_deliver, self._dtype, self._apply)


def _deliver(group: tuple[bytes, Iterable[Any]], dtype: np.dtype, apply: Callable[..., Any]) -> Iterator[Any]:
    values = list(group[1])
    rows = np.frombuffer(b"".join(value for value in values if isinstance(value, bytes)), dtype)
    for block in values:
        if not isinstance(block, bytes):
            yield apply(block, rows[rows["block"] == block.index])


class _Scatter(beam.DoFn):
    """Pools a bundle's rows before it splits them, so that elements stay large when partitions are many."""

    def __init__(self, destinations: Callable[[np.ndarray], np.ndarray]) -> None:
        self._destinations = destinations

    def start_bundle(self) -> None:
        self._arrays: list[np.ndarray] = []
        self._bytes = 0

    def process(self, rows: np.ndarray) -> Iterator[Part]:
        self._arrays.append(rows)
        self._bytes += rows.nbytes
        if self._bytes >= _BUFFER_BYTES:
            yield from self._flush()

    def finish_bundle(self) -> Iterator[Any]:
        yield from map(GlobalWindows.windowed_value, self._flush())

    def _flush(self) -> Iterator[Part]:
        if self._bytes:
            rows = np.concatenate(self._arrays)
            destinations = self._destinations(rows)
            order = np.argsort(destinations, kind="stable")
            numbers, starts = np.unique(destinations[order], return_index=True)
            for number, part in zip(numbers.tolist(), np.split(rows[order], starts[1:]), strict=True):
                yield _key(number), part.tobytes()
        self.start_bundle()


def _key(number: int) -> bytes:
    return number.to_bytes(4)
