"""Column files. Each stage stores, for each block, only the cells that it changed, and who has been dropped so far."""

import json
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
import pyarrow as pa

from curation.document import Drop, Row
from fodder_core import storage
from fodder_core.errors import FodderError
from pipelines.engine.tally import Tally

VERDICT = ("id", "stage", "reason", "detail", "duplicate_of")
_CHANGED = "changed "


class Changes:
    """Gathers what one stage does to a block. With `whole`, every cell is stored."""

    def __init__(self, schema: pa.Schema, whole: bool = False) -> None:
        self._schema = schema
        self._whole = whole
        self._cells: dict[str, list[Any]] = {name: [] for name in (*VERDICT, *schema.names)}
        self._changed: dict[str, list[bool]] = {name: [] for name in schema.names}

    def __len__(self) -> int:
        return len(self._cells["id"])

    def snapshot(self, rows: Sequence[Row]) -> dict[str, list[Any]]:
        """Copies, since a stage may change a list or a dict in place."""
        return {name: [_copy(getattr(row, name, None)) for row in rows] for name in self._changed}

    def record(self, rows: Sequence[Row], before: dict[str, list[Any]] | None = None) -> None:
        for name in VERDICT:
            self._cells[name] += [getattr(row, name) for row in rows]
        for name, after in self.snapshot(rows).items():
            if before is not None:
                changed = [new != old for new, old in zip(after, before[name], strict=True)]
                after = [new if differs else None for new, differs in zip(after, changed, strict=True)]
                self._changed[name] += changed
            self._cells[name] += after

    def write(self, path: str, tally: Tally) -> None:
        types = dict.fromkeys(VERDICT, pa.string()) | dict(zip(self._schema.names, self._schema.types, strict=True))
        columns = {name: _to_array(name, self._cells[name], kind) for name, kind in types.items()}
        if not self._whole:
            columns |= {_CHANGED + name: pa.array(changed, pa.bool_()) for name, changed in self._changed.items()}
        table = pa.table(columns, metadata={"tally": json.dumps(tally)})
        options = pa.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
        with storage.publish(path) as file, pa.ipc.new_file(file, table.schema, options=options) as writer:
            writer.write_table(table)


def read_columns(files: Sequence[tuple[str, pa.Schema]], schema: pa.Schema) -> tuple[pa.Table, Tally]:
    """The verdicts and these columns, with each file's changes laid over the first file. Only they are read."""
    columns: dict[str, pa.Array] = {}
    for number, (path, stored) in enumerate(files, 1):
        names = [name for name in stored.names if name in schema.names]
        if names or number == len(files):
            table = _read(path, [*names, *(_CHANGED + name for name in names), *VERDICT * (number == len(files))])
            for name in names:
                columns[name] = _overlay(columns.get(name), table, name)
    found = {field.name: columns.get(field.name, pa.nulls(len(table), field.type)) for field in schema}
    return pa.table({name: table[name] for name in VERDICT} | found), json.loads(table.schema.metadata[b"tally"])


def to_rows(table: pa.Table, kind: type[Row], unset: Iterable[str] = ()) -> list[Any]:
    """Rows that have these columns and no others. Those in `unset` are None."""
    rows = [kind.__new__(kind) for _ in range(len(table))]
    cells = {name: _to_list(table[name]) for name in table.column_names} | {name: [None] * len(rows) for name in unset}
    drops = zip(cells.pop("reason"), cells.pop("detail"), strict=True)
    cells["drop"] = [reason and Drop(reason, detail or "") for reason, detail in drops]
    for name, values in cells.items():
        for row, value in zip(rows, values, strict=True):
            setattr(row, name, value)
    return rows


def _to_list(column: pa.ChunkedArray) -> list[Any]:
    if pa.types.is_map(column.type):
        # Arrow makes a Python object of each pair on its way, which takes five times as long.
        entries = column.combine_chunks()
        keys, items, ends = entries.keys.to_pylist(), entries.items.to_pylist(), entries.offsets.to_pylist()
        return [dict(zip(keys[a:b], items[a:b], strict=True)) for a, b in pairwise(ends)]
    return column.to_pylist()


def _to_array(name: str, cells: list[Any], kind: pa.DataType) -> pa.Array:
    try:
        return pa.array(cells, kind)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError, UnicodeError) as error:
        raise FodderError(f'A stage gave the column "{name}" a value that is no {kind}: {error}') from error


def _read(path: str, names: list[str]) -> pa.Table:
    with storage.open_read(path) as file:
        fields = [number for number, name in enumerate(pa.ipc.open_file(file).schema.names) if name in names]
        options = pa.ipc.IpcReadOptions(included_fields=fields, use_threads=False)
        return pa.ipc.open_file(file, options=options).read_all()


def _overlay(old: pa.Array | None, table: pa.Table, name: str) -> pa.Array:
    new = table[name].combine_chunks()
    if old is None:
        return new
    changed = table[_CHANGED + name].to_numpy()
    return pa.concat_arrays([old, new]).take(np.arange(len(old)) + len(old) * changed) if changed.any() else old


def _copy(value: Any) -> Any:
    return value.copy() if type(value) in (dict, list) else value
