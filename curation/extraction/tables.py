"""Which column each cell of a table stands in."""

from selectolax.lexbor import LexborNode

# Authors write a larger span to mean "all the rest".
_WIDEST_SPAN, _MOST_COLUMNS = 50, 200


def find_gaps(section: LexborNode) -> dict[int, int]:
    """Return how many places before a cell are covered by other cells' spans, by the cell's `mem_id`.

    `section` is a `thead`, `tbody` or `tfoot`, at whose end all spans stop.
    """
    gaps: dict[int, int] = {}
    covered_until = [0.0] * (_MOST_COLUMNS + _WIDEST_SPAN)
    for number, row in enumerate(row for row in section.iter() if row.tag == "tr"):
        column = written = 0
        for cell in row.iter():
            while column < _MOST_COLUMNS and covered_until[column] > number:
                column += 1
            if cell.tag not in ("td", "th") or column >= _MOST_COLUMNS:
                continue
            if column > written:
                gaps[cell.mem_id] = column - written
            attributes = cell.attributes
            width, height = _read_span(attributes.get("colspan")), _read_span(attributes.get("rowspan"))
            width = width if 0 < width <= _WIDEST_SPAN else 1
            covered_until[column : column + width] = [number + (height or float("inf"))] * width
            column, written = column + width, column + 1
    return gaps


def _read_span(value: str | None) -> int:
    digits = (value or "").strip()[:9]
    return int(digits) if digits.isdecimal() else 1
