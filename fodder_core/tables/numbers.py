"""Numbers as people and spreadsheets write them."""

import math
import re

_MULTIPLES = {"": 1.0, "%": 0.01, "k": 1e3, "m": 1e6, "b": 1e9, "t": 1e12}
_NUMBERS = {
    mark: re.compile(rf"([+-]?(?:[1-9]\d{{0,2}}(?:\{group}\d{{3}})+|\d*)(?:\{mark}\d*)?(?:e[+-]?\d+)?)([%kmbt]?)")
    for mark, group in (".,", ",.")
}


def parse_number(text: str) -> float | None:
    """A number as typed on a command line, such as `3e18`, `25%` or `7B`, or None if it is not one."""
    return readings_of(text, ".").get(".")


def readings_of(text: str, marks: str = ".,") -> dict[str, float]:
    """The value of `text` under each decimal mark that makes it a finite number."""
    text = re.sub(r"(?<=\d)[\s'’_](?=\d{3}|[%kmbt]$)", "", text.strip().lower().replace("−", "-"))
    readings = {}
    for mark in marks:
        match = _NUMBERS[mark].fullmatch(text)
        if match and re.match(r"[+-]?[.,]?\d", text):
            value = float(match[1].replace("," if mark == "." else ".", "").replace(",", ".")) * _MULTIPLES[match[2]]
            if math.isfinite(value):
                readings[mark] = value
    return readings
