"""Rows of totals and averages, which spreadsheets put among the data."""

import math
import re
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import NamedTuple

from fodder_core.errors import FodderError
from fodder_core.tables.numbers import readings_of
from fodder_core.tables.table import Row, Table

_WORD = (
    r"(?:sub-?)?totals?|sums?|summary|means?|averages?|avg|median|min(?:imum)?|max(?:imum)?|count|overall|all"
    r"|std?\.? ?(?:dev)?|standard deviation|summe|gesamt\w*|ergebnis|mittelwert|durchschnitt|somme|moyenne|totale|suma"
    r"|soma|promedio|totaal|итого|всего|среднее|合计|总计|合計|総計|平均|합계|평균|Σ|∑"
)
_QUALIFIER = r"grand|sub|column|weighted|général|general|of|the|rows?|runs?|\d+"
_MENTION = re.compile(rf"(?<!\w)(?:{_WORD})(?!\w)", re.IGNORECASE)
_NAME = re.compile(rf"\W*(?:(?:{_WORD}|{_QUALIFIER})(?!\w)\W*){{1,5}}", re.IGNORECASE)
_MAX_NAME_CHARACTERS = 40
_ROWS_FOR_A_SUBTOTAL = 20
_FEWEST_ROWS_OF_A_NAMELESS_TOTAL = 5


def without_summary_rows(table: Table) -> Table:
    """A row is left out if both its name and its numbers say that it is a summary. If it may be one, it is refused."""
    names = {at: name for at, row in enumerate(table.rows) if (name := _summary_name(table, row))}
    plain = [at for at in range(len(table.rows)) if at not in names]
    if not plain:
        return table
    # "Total eclipse" only mentions a total. A name that many rows share is a class, as "Average" is beside "Poor".
    uses, most = Counter(names.values()), max(1, len(table.rows) // _ROWS_FOR_A_SUBTOTAL)
    outright = {at for at, name in names.items() if uses[name] <= most and _NAME.fullmatch(name)}
    whole = group = _Columns(table, [table.rows[at] for at in plain])
    left_out, start = {}, 0
    for at, name in names.items():
        row, cells = table.rows[at], _numbers(table, table.rows[at])
        group, start = _Columns(table, table.rows[start:at]) if start < at else group, at + 1
        is_apart = not plain[0] < at < plain[-1] or at - 1 in outright
        if (at in outright or len(_texts(row)) == 1) and whole.lack(cells) and (whole.give(cells) or group.give(cells)):
            left_out[at] = f'{row.short_place}: left out "{name}", which sums up other rows.'
        elif at in outright and (is_apart or whole.fall_short_of(cells)):
            raise FodderError(
                f'{row.place}: "{name}" looks like a row of totals or averages. '
                "Remove it or, if it is data, give it another name."
            )
    kept = [row for at, row in enumerate(table.rows) if at not in left_out]
    _refuse_nameless_total(table, kept)
    return replace(table, rows=kept, warnings=list(left_out.values()))


class _Column(NamedTuple):
    values: set[float]
    total: float
    mean: float
    largest: float


class _Columns:
    """The numbers of some rows, against which the cells of another row are checked."""

    def __init__(self, table: Table, rows: list[Row]) -> None:
        self._table, self._rows = table, rows
        self._column = cache(self._read)

    def give(self, cells: dict[str, float]) -> bool:
        """Whether each cell is its column's sum or mean, or the count of the rows."""
        return len(self._rows) > 1 and all(
            cell == len(self._rows) or any(_is_rounded(cell, exact) for exact in (column.total, column.mean))
            for cell, column in self._beside(cells)
        )

    def add_up_to(self, cells: dict[str, float]) -> bool:
        return all(_is_rounded(cell, column.total) for cell, column in self._beside(cells))

    def lack(self, cells: dict[str, float]) -> bool:
        return any(cell not in column.values for cell, column in self._beside(cells))

    def fall_short_of(self, cells: dict[str, float]) -> bool:
        return any(abs(cell) > column.largest for cell, column in self._beside(cells))

    def _beside(self, cells: dict[str, float]) -> Iterator[tuple[float, _Column]]:
        return ((cell, self._column(name)) for name, cell in cells.items())

    def _read(self, name: str) -> _Column:
        values = [value for row in self._rows if (value := _number(self._table, row, name)) is not None]
        return _Column(set(values), sum(values), sum(values) / max(1, len(values)), max(map(abs, values), default=0))


def _refuse_nameless_total(table: Table, rows: list[Row]) -> None:
    """The last row may be a total in any language, or with no name at all."""
    cells, above = _numbers(table, rows[-1]), _Columns(table, rows[:-1])
    if len(rows) > _FEWEST_ROWS_OF_A_NAMELESS_TOTAL and above.add_up_to(cells) and above.fall_short_of(cells):
        raise FodderError(
            f"{rows[-1].place}: each number here is the sum of those above, so this looks like a row of totals. "
            "Remove it or, if it is data, move it up."
        )


def _summary_name(table: Table, row: Row) -> str | None:
    """The cell that speaks of a total or an average, in a row of numbers and short notes."""
    for cell in row.values.values():
        if isinstance(cell, list | dict) or (isinstance(cell, str) and len(cell.strip()) > _MAX_NAME_CHARACTERS):
            return None
    name = next(filter(_MENTION.search, _texts(row)), None)
    return name if name and _numbers(table, row) else None


def _texts(row: Row) -> list[str]:
    cells = (cell.strip() for cell in row.values.values() if isinstance(cell, str))
    return [cell for cell in cells if cell.strip("-–—") and not readings_of(cell)]


def _numbers(table: Table, row: Row) -> dict[str, float]:
    return {column: value for column in row.values if (value := _number(table, row, column)) is not None}


def _number(table: Table, row: Row, column: str) -> float | None:
    with suppress(FodderError):
        return table.number(row, column)
    return None


def _is_rounded(cell: float, exact: float) -> bool:
    return any(math.isclose(cell, float(f"{exact:.{digits}g}"), rel_tol=1e-7) for digits in range(2, 10))
