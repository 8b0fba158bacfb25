"""About how many tokens the default tokenizer makes of a text, without that tokenizer and at a fraction of its cost.

Each character has a cost, by its range of Unicode. English, which the tokenizer favours, has costs of its own. Any
other language has two factors: on ASCII letters, and on all beyond ASCII. `python -m tools.token_costs` fits them.
"""

import functools
import json
from pathlib import Path

import numpy as np

COSTS = Path(__file__).with_name("token_costs.json")

LETTERS, BEYOND_ASCII, SIGNS = range(3)
"""The kinds of range. No factor applies to the last: digits, punctuation and white space."""
_CODE_POINTS = 0x110000


class TokenEstimator:
    def __init__(self, starts: list[int], costs: list[float], english: list[float], factors: dict[str, list]) -> None:
        """`starts` holds each range's first code point."""
        self._range_of = np.repeat(np.arange(len(starts), dtype=np.uint8), np.diff([*starts, _CODE_POINTS]))
        self.costs = np.array(costs)
        self.kinds = np.array([_kind_of(chr(start)) for start in starts])
        self._by_language = {name: self.costs * np.array([*pair, 1])[self.kinds] for name, pair in factors.items()}
        self._by_language["en"] = np.array(english)

    def count_ranges(self, text: str) -> np.ndarray:
        characters = np.frombuffer(text.encode("utf-32-le", "surrogatepass"), np.uint32)
        return np.bincount(self._range_of.take(characters), minlength=len(self.costs))

    def estimate(self, text: str, language: str | None) -> int:
        """With the token that ends a document."""
        return 1 + round(float((self.count_ranges(text) * self._by_language.get(language or "", self.costs)).sum()))


@functools.cache
def load_estimator() -> TokenEstimator:
    return TokenEstimator(**json.loads(COSTS.read_bytes()))


def _kind_of(character: str) -> int:
    return BEYOND_ASCII if not character.isascii() else LETTERS if character.isalpha() else SIGNS
