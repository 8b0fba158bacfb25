"""The line of tokens that the fastText models of `fodder classifier train` read in place of raw text.

fastText averages its input, so raw text drowns a page's subject in its commonest words. This line gives each word
roughly the logarithm of its count, adds the page's shape, and is padded so that the average divides by the square
root of the length, as cosine normalisation does.
"""

import math
import re
import string
from collections import Counter

FORMAT_TOKEN = "_fodder_1"
"""In the vocabulary of every model that reads this line. The number changes whenever the line does."""
PADDING = "_pad"

_HEAD_CHARS, _MIDDLE_CHARS, _TITLE_CHARS = 3500, 1500, 120
_FULL_LENGTH = 900

# Letters, with the vowel signs of Indic scripts and Thai; a TeX command keeps its backslash.
_WORD = re.compile(r"\\?[a-z\u00c0-\u1fff\uac00-\ud7a3]{2,24}|[\u3040-\u9fff]{1,2}")
_SYMBOL = re.compile(r"[!-/:-@\[-^`{-~]{1,2}|[_\u2200-\u22ff×÷±²³]")
_STEM_CHARS = 7
_CHARACTER_CLASSES = {
    "digits": string.digits.encode(),
    "capitals": string.ascii_uppercase.encode(),
    "brackets": b"(){}[];_",
    "operators": b"=+^\\$<>",
    "commas": b",",
    "stops": b".",
    "spaces": b" \t",
    "lines": b"\n",
}


def feature_line(text: str, language: str) -> str:
    """The cost is bounded: only the start and the middle of a long text are read."""
    sample = _sample(text)
    lowered = sample.lower()
    counts = Counter([word[:_STEM_CHARS] for word in _WORD.findall(lowered)] + _SYMBOL.findall(lowered))
    tokens = repeated = list(counts)
    for least in (2, 4, 8):
        repeated = [token for token in repeated if counts[token] >= least]
        tokens = tokens + repeated
    tokens += [word[:_STEM_CHARS] for word in _WORD.findall(lowered[:_TITLE_CHARS])]
    tokens += [language_token(language), *_shape(sample, len(text))]
    padding = max(0, round(math.sqrt(len(tokens) * _FULL_LENGTH)) - len(tokens))
    return " ".join(tokens) + f" {PADDING}" * padding


def language_token(language: str) -> str:
    return f"_language_{language}"


def _sample(text: str) -> str:
    middle = max(_HEAD_CHARS, (len(text) - _MIDDLE_CHARS) // 2)
    return text[:_HEAD_CHARS] + text[middle : middle + _MIDDLE_CHARS]


def _shape(sample: str, length: int) -> list[str]:
    """Each measure on a scale of doublings, at two offsets so that neighbouring values share a token."""
    raw = sample.encode(errors="replace")
    measures = {"length": min(length, 50_000) / 50, "indents": 2000 * raw.count(b"\n  ") / (len(sample) + 1)}
    for name, members in _CHARACTER_CLASSES.items():
        measures[name] = 1000 * (len(raw) - len(raw.translate(None, members))) / (len(sample) + 1)
    levels = {name: math.log2(1 + value) for name, value in measures.items()}
    return [token for name, level in levels.items() for token in (f"_{name}_{int(level)}", f"_{name}~{round(level)}")]
