"""Measures of whether a page reads like writing: Gopher's and FineWeb's."""

import numpy as np

from curation.heuristics.judged_text import JudgedText
from curation.heuristics.languages import GOPHER_STOP_WORDS, STOP_WORDS, WITHOUT_SPACES
from curation.heuristics.repetition import count_copies
from curation.heuristics.tokens import SIGN, WORD
from curation.words import UNSPACED

_BULLETS = ("•", "-")
_ELLIPSES = ("...", "…")
_SENTENCE_ENDS = tuple(".!?。！？．｡‼⁇⁈⁉।॥؟۔։።፧។៕။")
_SHORT_LINE = 30
_UNSPACED_SHARE = 0.2


def measure_quality(judged: JudgedText, published: bool) -> dict[str, float]:
    """Return Gopher's quality signals, less those that mean nothing for this page."""
    tokens, prose = judged.tokens, judged.prose
    word_lengths = tokens.lengths[tokens.kinds != SIGN]
    lines = [line.strip() for line in judged.prose_lines]
    if not published:
        lines = list(filter(None, lines))
    signals = {
        "words": len(word_lengths) + judged.protected_words,
        "hash_signs": judged.share_of_tokens(prose.count("#")),
        "ellipses": judged.share_of_tokens(sum(map(prose.count, _ELLIPSES))),
        "bullet_lines": judged.share_of_lines(sum(line.startswith(_BULLETS) for line in lines), lines),
        "ellipsis_lines": judged.share_of_lines(sum(line.endswith(_ELLIPSES) for line in lines), lines),
        "alphabetic_words": judged.share_of_tokens(
            int(np.count_nonzero(tokens.kinds == WORD)) + judged.protected_words
        ),
    }
    if len(word_lengths) > judged.protected_words:
        if np.count_nonzero(judged.words.classes == UNSPACED) < _UNSPACED_SHARE * len(judged.words.text):
            signals["word_length"] = int(word_lengths.sum()) / len(word_lengths)
        if judged.language in STOP_WORDS and (published or not judged.is_romanized):
            signals["stop_words"] = _count_stop_words(judged, published)
    return signals


def _count_stop_words(judged: JudgedText, published: bool) -> int:
    listed = GOPHER_STOP_WORDS if published and judged.language == "en" else STOP_WORDS[judged.language]
    if judged.language in WITHOUT_SPACES:
        return sum(word in judged.text for word in listed.split())
    return int(np.count_nonzero(judged.count_each(listed)))


def measure_lines(judged: JudgedText) -> dict[str, float]:
    """Return FineWeb's signals, which tell running text from lists."""
    lines = [line for line in judged.prose_lines if line.strip()]
    punctuated = sum(line.rstrip().endswith(_SENTENCE_ENDS) for line in lines)
    return {
        "punctuated_lines": judged.share_of_lines(punctuated + judged.protected_lines, lines),
        "short_lines": judged.share_of_lines(sum(len(line) <= _SHORT_LINE for line in lines), lines),
        "copied_characters": count_copies(lines)[1] / max(len(judged.text) - judged.text.count("\n"), 1),
        "line_breaks": judged.share_of_tokens(judged.prose.count("\n")),
    }
