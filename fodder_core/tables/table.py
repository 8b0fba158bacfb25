"""A table's rows, and its columns however they are spelled."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from typing import Any

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.tables.numbers import readings_of


@dataclass(frozen=True, slots=True)
class Row:
    path: str
    line: int
    """Counted from 1: the line on which the row starts or, in Parquet and JSON arrays, its position."""
    values: dict[str, Any]
    """By column, as the file spells it. The cells of a CSV file are strings."""
    unit: str = "line"

    @property
    def place(self) -> str:
        """The start of an error message, such as `runs.csv, line 7`."""
        return f"{self.path}, {self.unit} {self.line}"

    @property
    def short_place(self) -> str:
        """The same without the folder, for warnings, which are stored."""
        return f"{storage.name(self.path)}, {self.unit} {self.line}"

    def get(self, name: str) -> Any:
        """The value of a column however its name is spelled, or None."""
        column = name if name in self.values else _find(self.values, [name])
        return None if column is None else self.values[column]


@dataclass(frozen=True)
class Table:
    path: str
    columns: list[str]
    rows: list[Row]
    warnings: list[str] = field(default_factory=list)
    """Each names a row that was left out."""

    def find(self, *names: str) -> str | None:
        """The file's own spelling of the first of `names` that it has."""
        return _find(self.columns, names)

    def require(self, *names: str) -> str:
        column = self.find(*names)
        if column is None:
            wanted = " or ".join(f'"{name}"' for name in names)
            raise FodderError(f"{self.path} has no column {wanted}. Its columns are: {', '.join(self.columns)}.")
        return column

    def number(self, row: Row, column: str) -> float:
        """A cell as a finite number. Reads `1,234.5`, `1.234,5`, `3e18`, `25%` and `7B`."""
        value = row.get(column)
        if value is None or not str(value).strip():
            raise FodderError(f'{row.place}: "{column}" is empty. Fill it in, or remove the row.')
        readings = readings_of(value) if isinstance(value, str) else readings_of(repr(value), ".")
        if len(set(readings.values())) > 1:
            mark = self._decimal_mark or ("." if "." in value else None)
            if mark is None:
                raise FodderError(
                    f'{row.place}: "{column}" is {value}, which could be {readings["."]:g} or {readings[","]:g}. '
                    "Write it without a thousands separator, and with a decimal point."
                )
            return readings[mark]
        if not readings:
            raise FodderError(
                f'{row.place}: "{column}" is "{value!s:.40}", not a finite number. Mend it, or remove the row.'
            )
        return next(iter(readings.values()))

    def numbers(self, column: str) -> list[float]:
        column = self.require(column)
        return [self.number(row, column) for row in self.rows]

    @cached_property
    def _decimal_mark(self) -> str | None:
        """The mark used by most of the cells that can be read in only one way."""
        cells = (readings_of(cell) for row in self.rows for cell in row.values.values() if isinstance(cell, str))
        votes = Counter(mark for readings in cells if len(readings) == 1 for mark in readings)
        return votes.most_common(1)[0][0] if votes else None


@lru_cache(maxsize=4096)
def column_key(name: str) -> str:
    """What two spellings of one column share: `Unique Tokens ` and `unique-tokens` give `unique_tokens`."""
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def _find(columns: Iterable[str], names: Iterable[str]) -> str | None:
    spellings = _spellings(tuple(columns))
    return next((spellings[key] for name in names for key in (name, column_key(name)) if key in spellings), None)


@lru_cache(maxsize=256)
def _spellings(columns: tuple[str, ...]) -> dict[str, str]:
    return {column_key(column): column for column in columns} | {column: column for column in columns}
