"""Lists that are tables, such as `url,added`. Feeds often have no header, or give it in a comment."""

import csv
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, zip_longest

from curation.safety.addresses import split_address
from curation.safety.list_lines import is_adblock_rule, parse_entry, parse_line
from curation.safety.ut1 import is_ut1_list
from fodder_core.errors import FodderError
from fodder_core.tables import column_key

_SAMPLE_LINES, _MOST_SAMPLE_LINES = 100, 1000
_SEPARATORS = "\t;,|"
# The narrowest first: a feed that gives a page and its host means the page.
_COLUMNS = ("url", "urls", "uri", "link", "domain", "domains", "host", "hostname", "site", "website", "address", "ip")
_NAME_OR_IPV4 = re.compile(r".+\.(?:[a-z]{2,}|xn--.+)|\d{1,3}(?:\.\d{1,3}){3}")
_DATE = re.compile(r"\d{1,4}[-/.]\d\d?[-/.]\d{1,4}(?:[ T].*)?")
_END_OF_A_URL = re.compile(r"\S*[/=]\S*|\S+\.(?:s?html?|php|aspx?)")


def address_lines(name: str, lines: Iterable[str]) -> Iterator[str]:
    """Of a table, each row's address. Of any other list, the lines. Titles and headers become empty lines."""
    lines = iter(lines)
    start = list(islice(lines, _SAMPLE_LINES))
    while start and start[-1].startswith("#") and len(start) < _MOST_SAMPLE_LINES and (more := next(lines, None)):
        start += [more, *islice(lines, _SAMPLE_LINES)]
    data = [number for number, line in enumerate(start) if _is_data(line)]
    # UT1's lists are no tables, and a short one may have a comma in every URL.
    for find in (_columns_by_header,) if is_ut1_list(name) else (_columns_by_header, _columns_by_content):
        for separator in _SEPARATORS:
            above, columns = find(start, [_cells(line, separator) for line in start], data)
            if find is _columns_by_content and len(columns) > 1:
                raise FodderError(
                    f"{name} has addresses in {len(columns)} columns. "
                    'Give one a line, or head their column "url" or "domain".'
                )
            if columns:
                return _read_columns(name, chain([""] * above, start[above:], lines), separator, columns)
    for number, line in enumerate(start):
        if column_key(line.strip().strip('"')) in _COLUMNS:
            return chain([""] * (number + 1), start[number + 1 :], lines)
        if (rule := parse_line(line)) and rule.entries:
            break
    return chain(start, lines)


def _columns_by_header(lines: list[str], rows: list[list[str]], data: list[int]) -> tuple[int, list[int]]:
    """How many lines precede the data, and the columns to take an address from, best first."""
    for number, row in enumerate(rows):
        keys = [column_key(cell.lstrip("# ")) for cell in row]
        named = [keys.index(key) for key in _COLUMNS if key in keys]
        if not named or len(row) < 2 or any(map(_is_address, row)):
            continue
        below = [rows[later] for later in data if later > number]
        columns = [column for column in named if column in _address_columns(below)]
        if columns and (number in data or _are_as_wide(row, below)):
            return number + 1, columns
    return 0, []


def _columns_by_content(lines: list[str], rows: list[list[str]], data: list[int]) -> tuple[int, list[int]]:
    first = next((number for number in data if any(map(_is_address, rows[number]))), len(lines))
    body = [rows[number] for number in data if number >= first]
    is_table = body and _are_as_wide(body[0], body) and _is_table(lines[first], body)
    return first, _address_columns(body) if is_table else []


def _cells(line: str, separator: str) -> list[str]:
    return [cell.strip() for cell in next(csv.reader([line[:10_000]], delimiter=separator, skipinitialspace=True), [])]


def _is_data(line: str) -> bool:
    line = line.strip()
    return bool(line.strip(_SEPARATORS)) and not line.startswith(("#", "!", "[", "{")) and not is_adblock_rule(line)


def _are_as_wide(row: list[str], rows: list[list[str]]) -> bool:
    return len(row) > 1 and 2 * sum(len(each) == len(row) for each in rows) > len(rows)


def _is_table(line: str, rows: list[list[str]]) -> bool:
    """Without a header, a tab may be a hosts file's, and a comma part of a URL."""
    if len(line.split()) > 1:
        return parse_line(line) is None or any(map(_DATE.fullmatch, rows[0]))
    return not all("/" in row[0] for row in rows) or not any(
        _END_OF_A_URL.fullmatch(row[-1]) and not _DATE.fullmatch(row[-1]) and "://" not in row[-1]
        for row in rows
        if len(row) > 1
    )


def _address_columns(rows: list[list[str]]) -> list[int]:
    columns = (list(filter(None, cells)) for cells in zip_longest(*rows))
    return [number for number, cells in enumerate(columns) if cells and 2 * sum(map(_is_address, cells)) >= len(cells)]


def _is_address(cell: str) -> bool:
    address = split_address(entries[0]) if " " not in cell and (entries := parse_entry(cell)) else None
    return bool(address and _NAME_OR_IPV4.fullmatch(address.host))


def _read_columns(name: str, lines: Iterable[str], separator: str, columns: list[int]) -> Iterator[str]:
    uncommented = ("" if line.startswith("#") else line for line in lines)
    reader = csv.reader(uncommented, delimiter=separator, skipinitialspace=True, strict=True)
    done = 0
    try:
        for row in reader:
            cell = next((cell for column in columns if column < len(row) and (cell := row[column].strip())), "")
            yield "" if column_key(cell) in _COLUMNS else cell.replace(" ", "%20")
            yield from [""] * (reader.line_num - done - 1)  # A cell of several lines.
            done = reader.line_num
    except csv.Error as error:
        raise FodderError(f"{name}, line {done + 1}: a quote is misplaced or never closed ({error}).") from error
