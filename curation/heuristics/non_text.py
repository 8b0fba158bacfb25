"""Measures of pages that are not text at all: data dumps, minified scripts, menus, filler and broken encodings."""

from itertools import compress

import numpy as np

from curation.heuristics.judged_text import JudgedText
from curation.heuristics.tokens import SIGN
from curation.words import DIGIT, LETTER, MARK, PUNCTUATION, UNSPACED

_MINIFIED_LINE = 1000
_LONGEST_FRAGMENT = 3
_PLACEHOLDER_WORDS = (
    "lorem ipsum dolor amet consectetur adipiscing elit eiusmod tempor incididunt labore dolore aliqua veniam nostrud "
    "ullamco laboris aliquip commodo consequat duis aute irure voluptate cillum fugiat pariatur excepteur occaecat "
    "cupidatat proident deserunt mollit laborum vestibulum pellentesque maecenas phasellus suspendisse curabitur "
    "vivamus aliquam aenean nullam donec fusce praesent morbi mauris eget nunc nulla vitae quis sed sit"
)


def measure_non_text(judged: JudgedText) -> dict[str, float]:
    """Return the signals. The first two see code too: an array of numbers is no better for being code."""
    counts = np.bincount(judged.words.classes, minlength=PUNCTUATION + 1).tolist()
    letters = counts[LETTER] + counts[UNSPACED] + counts[MARK]
    protected = compress(judged.lines, judged.is_protected.tobytes())
    line_words = np.bincount(judged.tokens.lines[judged.tokens.kinds != SIGN])
    words = max(int(line_words.sum()) + judged.protected_words, 1)
    return {
        "letters": letters / max(letters + counts[DIGIT] + sum(counts[PUNCTUATION:]), 1),
        "minified_code": judged.share_of_characters(sum(len(line) for line in protected if len(line) > _MINIFIED_LINE)),
        "fragments": int(line_words[line_words <= _LONGEST_FRAGMENT].sum()) / words,
        "placeholder_words": int(judged.count_each(_PLACEHOLDER_WORDS).sum()) / words if "ipsum" in judged.prose else 0,
        "undecodable_characters": judged.share_of_characters(judged.text.count("\ufffd")),
    }
