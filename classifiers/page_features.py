"""All that the fast tier reads of a page: its n-grams, its shape, its listed terms and the extractor's evidence."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from classifiers.ngrams import count_ngrams
from classifiers.shape import measure_shape
from curation.document import CODE, MATH
from curation.extraction import EVIDENCE
from curation.safety import count_terms
from curation.words import split_words

_HEAD_CHARS, _WINDOW_CHARS = 2500, 1250
_MARKED_LINES = 2000
_TELLING_SHARE = 0.1


class PageFeatures(NamedTuple):
    buckets: NDArray[np.uint32]
    counts: NDArray[np.float32]
    measures: NDArray[np.float32]
    marked: tuple[float, float]
    """The share of the text in lines that are marked as code, and as math."""


def read_features(text: str, language: str, line_kinds: bytes, evidence: Mapping[str, float]) -> PageFeatures:
    """The cost is bounded: of a long text, only the start and two later windows are read."""
    words = split_words(_sample(text))
    marked = _marked_share(text, line_kinds, CODE), _marked_share(text, line_kinds, MATH)
    terms = count_terms(words, language)
    more = [math.log1p(min(len(text), 100_000)) / 10, *(min(1, share / _TELLING_SHARE) for share in marked), *marked]
    more += [math.log1p(300 * density) for density in (terms.adult_density, terms.mild_density, terms.gambling_density)]
    more += [math.log1p(terms.adult_terms), math.log1p(terms.gambling_terms)]
    more += [EVIDENCE[0] in evidence, *(math.sqrt(evidence.get(name, 0)) for name in EVIDENCE)]
    return PageFeatures(*count_ngrams(words), np.concatenate([measure_shape(words), more], dtype=np.float32), marked)


def _sample(text: str) -> str:
    spare = len(text) - _HEAD_CHARS - 2 * _WINDOW_CHARS
    if spare <= 0:
        return text
    starts = (_HEAD_CHARS + spare // 3, _HEAD_CHARS + _WINDOW_CHARS + 2 * spare // 3)
    return " ".join([text[:_HEAD_CHARS], *(text[start : start + _WINDOW_CHARS] for start in starts)])


def _marked_share(text: str, line_kinds: bytes, kind: int) -> float:
    if kind not in line_kinds[:_MARKED_LINES]:
        return 0.0
    lengths = [len(line) for line in text.split("\n", _MARKED_LINES)[:_MARKED_LINES]]
    marked = sum(length for length, line_kind in zip(lengths, line_kinds, strict=False) if line_kind == kind)
    return marked / max(1, sum(lengths))
