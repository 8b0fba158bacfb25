"""What a text looks like, whatever its language: junk has short lines, few sentences and much repetition."""

import zlib

import numpy as np
from numba import njit
from numpy.typing import NDArray

from curation.words import DIGIT, LETTER, MARK, NEWLINE, PUNCTUATION, SPACE, SYMBOL, UNSPACED, Words

_STOPS = np.array(sorted(map(ord, ".!?。！？।॥۔؟።։။។")), np.uint32)
_COMMAS = np.array(sorted(map(ord, ",;，、；،؛")), np.uint32)
_DIVIDERS = np.array(sorted(map(ord, "|/>»·•｜_-–—")), np.uint32)
_CLOSERS = np.array(sorted(map(ord, "\"'”’»)]」』） ")), np.uint32)
_CODE_SIGNS = np.array(sorted(map(ord, "{}=<>()[];\\$#*")), np.uint32)
_LINE_WIDTHS = np.array([12, 30, 60, 120, 250, 500])
_FIRST_IDEOGRAPHIC, _IDEOGRAPH_WIDTH = 0x3000, 2.5
_COMPRESSED_BYTES, _VARIETY_WORDS = 2000, 150


def measure_shape(words: Words) -> NDArray[np.float32]:
    """Measures that lie mostly between 0 and 1. A Han character counts as the letters that it stands for."""
    start = words.text[:_COMPRESSED_BYTES].encode(errors="replace")[:_COMPRESSED_BYTES]
    compressed = len(zlib.compress(start, 1, wbits=-11)) / (len(start) + 1)
    parts = (
        _characters(words.characters, words.classes),
        _lines(words.characters, words.classes),
        _repetition(words.hashes, words.lines),
        _word_forms(words.characters, words.classes, words.starts, words.ends),
    )
    return np.sqrt(np.concatenate([*parts, [compressed]], dtype=np.float32))


@njit(cache=True, inline="always")
def _is_in(character: int, members: NDArray) -> bool:
    place = np.searchsorted(members, character)
    return bool(place < len(members) and members[place] == character)


@njit(cache=True, inline="always")
def _width(character: int, kind: int) -> float:
    return _IDEOGRAPH_WIDTH if kind == UNSPACED and character >= _FIRST_IDEOGRAPHIC else 1.0


@njit(cache=True)
def _characters(characters: NDArray, classes: NDArray) -> NDArray:
    """The share of each class of characters, and of some signs."""
    counts, total = np.zeros(SYMBOL + 10), 1.0
    for at, character in enumerate(characters):
        kind = classes[at]
        total += _width(character, kind)
        counts[kind] += _width(character, kind)
        counts[0] += kind == LETTER and character < 128
        counts[SYMBOL + 1] += 65 <= character <= 90 or 0x410 <= character <= 0x42F
        if kind >= PUNCTUATION:
            follows = classes[at + 1] if at + 1 < len(classes) else NEWLINE
            is_stop = _is_in(character, _STOPS) and (character > 127 or follows in (SPACE, NEWLINE))
            counts[SYMBOL + 2] += is_stop
            counts[SYMBOL + 3] += _is_in(character, _COMMAS)
            counts[SYMBOL + 4] += _is_in(character, _DIVIDERS)
            counts[SYMBOL + 5] += _is_in(character, _CODE_SIGNS)
            counts[SYMBOL + 6] += character in (0x3A, 0xFF1A)
            counts[SYMBOL + 7] += character in (0x21, 0xFF01)
            counts[SYMBOL + 8] += character == 0x2026 or (at > 1 and character == characters[at - 1] == 0x2E)
            counts[SYMBOL + 9] += character == 0xFFFD or (character == 0x3F and follows not in (SPACE, NEWLINE))
    return counts / total


@njit(cache=True)
def _lines(characters: NDArray, classes: NDArray) -> NDArray:
    """How the text and its lines divide by the lines' width, and by how they end."""
    kinds = len(_LINE_WIDTHS) + 4
    text, lines, start, width, total, count, widest = np.zeros(kinds), np.zeros(kinds), 0, 0.0, 1.0, 0.0, 0.0
    for at in range(len(characters) + 1):
        if at < len(characters) and classes[at] != NEWLINE:
            width += _width(characters[at], classes[at])
            continue
        last = at - 1
        while last >= start and _is_in(characters[last], _CLOSERS):
            last -= 1
        if last >= start:
            is_cut = characters[last] == 0x2026 or (last > start and characters[last] == characters[last - 1] == 0x2E)
            is_sentence = _is_in(characters[last], _STOPS) and not is_cut
            endings = (is_sentence, is_cut, classes[last] == DIGIT, classes[start] >= PUNCTUATION)
            for kind in range(kinds):
                if width < _LINE_WIDTHS[kind] if kind < len(_LINE_WIDTHS) else endings[kind - len(_LINE_WIDTHS)]:
                    text[kind] += width
                    lines[kind] += 1
            total, count, widest = total + width, count + 1, max(widest, width)
        start, width = at + 1, 0.0
    sizes = np.log1p(np.array([total, count, widest, total / max(count, 1)])) / 8
    return np.concatenate((text / total, lines / max(count, 1), sizes**2))


@njit(cache=True)
def _repetition(hashes: NDArray, lines: NDArray) -> NDArray:
    """The share of repeats among n-grams, lines, and lines' first and last words; and of the commonest n-grams."""
    measures, grams = np.zeros(12), hashes.copy()
    if len(hashes) == 0:
        return measures
    measures[0] = _repeats(hashes[:_VARIETY_WORDS])[0]
    for order in range(4):  # Of 1, 2, 4 and 8 words.
        measures[1 + 2 * order], measures[2 + 2 * order] = _repeats(grams)
        grams = grams[: -(1 << order)] * np.uint64(0x9E3779B97F4A7C15 + 2 * order) + grams[1 << order :]
    firsts = np.concatenate((np.zeros(1, np.int64), np.flatnonzero(lines[1:] != lines[:-1]) + 1))
    lasts = np.concatenate((firsts[1:], np.full(1, len(hashes)))) - 1
    sums = np.cumsum(hashes)
    measures[9], measures[10] = _repeats(hashes[firsts])[0], _repeats(hashes[lasts])[0]
    measures[11] = _repeats(sums[lasts] - sums[firsts] + hashes[firsts])[0]
    return measures


@njit(cache=True)
def _repeats(values: NDArray) -> tuple[float, float]:
    """The share of values that are repeats, and that of the commonest value's repeats."""
    size = 1 << int(np.log2(4 * len(values) + 2))
    keys, counts, repeats, most = np.zeros(size, np.uint64), np.zeros(size, np.int32), 0, 0
    for value in values:
        slot = np.int64(value >> np.uint64(40)) & (size - 1)
        while counts[slot] and keys[slot] != value:
            slot = (slot + 1) & (size - 1)
        repeats, most = repeats + (counts[slot] > 0), max(most, counts[slot])
        keys[slot] = value
        counts[slot] += 1
    return repeats / (len(values) + 1), most / (len(values) + 1)


@njit(cache=True)
def _word_forms(characters: NDArray, classes: NDArray, starts: NDArray, ends: NDArray) -> NDArray:
    """The share of words that are capitalised, numbers, of one letter, long, or mixed; and of changes of script."""
    counts = np.zeros(7)
    for word, start in enumerate(starts):
        first, length = characters[start], ends[word] - start
        counts[0] += 65 <= first <= 90 or 0x410 <= first <= 0x42F
        counts[1] += classes[start] == DIGIT
        counts[2] += classes[start] == LETTER and length == 1
        counts[3] += classes[start] == LETTER and length <= 3
        counts[4] += length > 14
        counts[5] += classes[start] != classes[ends[word] - 1] and classes[ends[word] - 1] != MARK
        counts[6] += word > 0 and (first > 0x24F) != (characters[starts[word - 1]] > 0x24F)
    return counts / (len(starts) + 1)
