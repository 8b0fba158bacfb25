"""The part of a text that a language model reads: a bounded sample of its prose, as lower-case words."""

import re
import unicodedata

import numpy as np

from curation.document import PROSE
from curation.words import INVISIBLE, LETTER, MARK, UNSPACED, classify_characters, split_lines

_WINDOWS = 8
_LONGEST_CUT_WORD = 20
# Formulas, TeX commands and addresses are in no language.
_NOT_LANGUAGE = re.compile(r"\$[^$\n\s][^$\n]{0,200}\$(?!\d)|\\[a-zA-Z]+|https?://\S+|www\.\S+")
_IS_SPELLING = np.isin(np.arange(256), (LETTER, UNSPACED, MARK, INVISIBLE))
# Apostrophes, hyphens, Catalan's middle dot and Tibetan's syllable mark are part of how words are spelled.
_SPELLING_PUNCTUATION = np.isin(np.arange(0x1000), [ord(mark) for mark in "'-·་"])
# Everything from here up is Chinese, Japanese, Korean or as dense: a character says as much as several letters.
_NOT_DENSE = re.compile(r"[^\u3000-\U0003ffff]+")
_DENSE_SHARE = 0.2
_PLAIN_SHARE = 0.98


def prose_of(text: str, line_kinds: bytes) -> str:
    """Return the text without its lines of code and math."""
    if not any(line_kinds):
        return text
    return "\n".join(line for line, kind in zip(split_lines(text), line_kinds, strict=True) if kind == PROSE)


def spread_sample(text: str, size: int) -> str:
    """Return about `size` characters from evenly spaced places, so that no menu or quotation decides alone."""
    if len(text) <= size * 1.25:
        return text
    width = size // _WINDOWS
    middles = (len(text) * (2 * window + 1) // (2 * _WINDOWS) for window in range(_WINDOWS))
    return "\n".join(text[_word_edge(text, at - width // 2) : _word_edge(text, at + width // 2)] for at in middles)


def _word_edge(text: str, position: int) -> int:
    return max(position, text.find(" ", position, position + _LONGEST_CUT_WORD))


def spelled_words(text: str) -> str:
    """Return the words in lower case, with single spaces in place of digits, symbols, formulas and addresses."""
    text = unicodedata.normalize("NFKC", _NOT_LANGUAGE.sub(" ", text)).replace("’", "'").replace("İ", "i").lower()
    characters = np.frombuffer(text.encode("utf-32-le", "replace"), np.uint32)
    kept = _IS_SPELLING.take(classify_characters(characters))
    kept[1:] |= kept[:-1] & _SPELLING_PUNCTUATION.take(characters[1:], mode="clip")
    return " ".join(np.where(kept, characters, np.uint32(32)).tobytes().decode("utf-32-le").split())


def is_plain_latin(words: str) -> bool:
    """Whether nearly every letter is one of the 26 that people use to type languages of other scripts."""
    return len(words.encode("ascii", "ignore")) >= _PLAIN_SHARE * len(words)


def without_borrowed_terms(words: str) -> str:
    """Leave out the Latin words of a Chinese, Japanese or Korean text, which would outvote it by their length."""
    if words.isascii():
        return words
    dense = _NOT_DENSE.sub(" ", words)
    return dense if len(dense) - dense.count(" ") > _DENSE_SHARE * (len(words) - words.count(" ")) else words
