"""CSV and TSV, parsed by the csv module. The header is found by its names, and it gives the separator.

Nothing is guessed from the data: on titles, ragged rows and decimal commas, `csv.Sniffer` gives up, and DuckDB's
sniffer skips rows of data without a word.
"""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterator
from typing import TextIO

from fodder_core.errors import FodderError
from fodder_core.tables.table import Row, column_key

_HEADER_SEARCH_LINES = 100
_MAX_CELL_CHARACTERS = 2**30
# The first is in no text, so a header without any separator leaves each line whole.
_SEPARATORS = "\x1f\t;,|"
_USUAL_COLUMN = re.compile(
    r"id|text|content|label|score|topic|question|query|prompt|problem|input|answer|url|domain|source"
    r"|run|params|(unique_)?tokens|flops|loss|(w|loss|acc)_\w+"
)
_NUMBER_OR_SENTENCE = re.compile(r"[\d.,]+|.{60,}|.*[.?!]")


def delimited_rows(path: str, text: TextIO, names: Collection[str]) -> Iterator[Row]:
    csv.field_size_limit(_MAX_CELL_CHARACTERS)
    start = list(itertools.islice(text, _HEADER_SEARCH_LINES))
    if not start:
        return
    above = max(range(len(start)), key=lambda number: _rank_as_header(start, number, names))
    separator = _separator(start[above])
    reader = csv.reader(itertools.chain(start[above:], text), delimiter=separator, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        first = next(reader)
        header = _column_names(f"{path}, line {line}", first)
        line = above + reader.line_num + 1
        for cells in reader:
            if any(map(str.strip, cells[len(header) :])):
                raise FodderError(
                    f"{path}, line {line}: {len(cells)} cells under {len(header)} column names. "
                    f"Put quotes around a cell that holds {separator!r}, and remove any title above the header."
                )
            # Files that were joined end to end repeat their header.
            if any(map(str.strip, cells)) and cells != first:
                pairs = itertools.zip_longest(header, cells, fillvalue="")
                yield Row(path, line, {name: cell for name, cell in pairs if name})
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise FodderError(f"{path}, line {line}: a quote is misplaced or never closed ({error}).") from error


def _rank_as_header(lines: list[str], number: int, names: Collection[str]) -> tuple[int, int]:
    """The first line that names most of the columns that Fodder reads wins, or else the first with two cells."""
    if sum(line.count('"') for line in lines[:number]) % 2:
        return 0, 0  # It is inside a cell of several lines.
    cells = next(csv.reader([lines[number]], delimiter=_separator(lines[number]), skipinitialspace=True))
    keys = {column_key(cell) for cell in cells} - {""}
    named = {key for key in keys if _USUAL_COLUMN.fullmatch(key) or key in map(column_key, names)}
    if len(named) == 1 and any(map(_NUMBER_OR_SENTENCE.fullmatch, keys)):
        named = set()  # A row of data can hold such a word too.
    return len(named), min(len(keys), 2)


def _separator(line: str) -> str:
    return max(_SEPARATORS, key=re.sub(r'"[^"]*"', "", line).count)


def _column_names(place: str, cells: list[str]) -> list[str]:
    """A name may be blank, as pandas leaves that of its index. Those at the end are no columns."""
    names = [cell.strip() for cell in cells]
    while names and not names[-1]:
        names.pop()
    for key, count in Counter(map(column_key, filter(None, names))).items():
        if count > 1:
            raise FodderError(f'{place}: the header names "{key}" {count} times. Keep one.')
    return names
