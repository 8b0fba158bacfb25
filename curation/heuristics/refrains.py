"""Repetition that is part of the writing: a song's refrain, a litany's response, a statute's formula.

Junk repeats itself with nothing, or only a name or a number, in between. Writing says something new before each return.
"""

import re

import numpy as np
from numpy.typing import NDArray

from curation.heuristics.judged_text import JudgedText
from curation.heuristics.languages import STOP_WORDS, WITHOUT_SPACES
from curation.heuristics.repetition import first_occurrences, gram_hashes
from curation.heuristics.tokens import NUMBER, SIGN, WORD, Tokens
from curation.words import split_words

_GRAM = 4
_TOKENS_READ = 20_000
_MOST_NUMBERS, _MOST_NUMBERS_IN_VERSE = 0.12, 0.03
_MOST_NAMES = 0.25
_FEWEST_STOP_WORDS = 0.12
_FEWEST_VERSES, _VERSE_WORDS, _VERSE_SHARE = 8, (2, 16), 0.75
_SENTENCE_SHARE = 0.7
_FEWEST_REPEATED = 0.25
_FEWEST_NEW_WORDS = 3
_LONGEST_RESPONSE = 14
# The share of repeats that must follow new words. A chorus is often sung twice over.
_EARNED_IN_PROSE, _EARNED_IN_VERSE = 0.35, 0.2
# A refrain returns within this many tokens. After as many, a word is new again.
_MEMORY = 400
_INNER_WORD = re.compile(r"(?<=[^\W\d] )[^\W\d_a-z]\w+")
_CLAUSE_END = re.compile(r"(?:(?<!\.)\.|[,;:!?—。，；：！？।॥؟،۔։።]|[;,] \w{1,4})[\"'”’»)」]*\s*\Z")


def has_refrain(judged: JudgedText) -> bool:
    """Whether the prose is verse or sentences, and its repeats have new words between them."""
    # Evenly spaced stretches would cut refrains apart, so a long text is judged by its start and by its end.
    count = len(judged.tokens.hashes)
    stretches = [slice(0, _TOKENS_READ), slice(-_TOKENS_READ, None)][: 1 + (count > _TOKENS_READ)]
    return count > _GRAM and all(
        _has_refrain(judged, Tokens._make(column[stretch] for column in judged.tokens)) for stretch in stretches
    )


def _has_refrain(judged: JudgedText, tokens: Tokens) -> bool:
    numbers, line_of_token = np.unique(tokens.lines, return_inverse=True)
    lines = [judged.lines[number] for number in numbers.tolist()]
    is_word = tokens.kinds == WORD
    line_words, words = np.bincount(line_of_token, is_word), max(int(is_word.sum()), 1)
    has_spaces = judged.language not in WITHOUT_SPACES
    is_name = np.isin(tokens.hashes, _names(lines, judged.language))
    number_share = np.count_nonzero(tokens.kinds == NUMBER) / words
    if (
        not is_word.any()
        or number_share > _MOST_NUMBERS
        or is_name.sum() > _MOST_NAMES * words
        or _lacks_grammar(judged)
    ):
        return False

    ends_clause = np.array([bool(_CLAUSE_END.search(line[-12:])) for line in lines])
    is_first_in_line = first_occurrences(tokens.hashes + tokens.lines.astype(np.uint64)) == np.arange(len(is_word))
    different_words = np.bincount(line_of_token, is_word & is_first_in_line)
    is_verse_line = (different_words >= _VERSE_WORDS[0]) & (different_words <= _VERSE_WORDS[1])
    is_verse = bool(
        is_verse_line.sum() >= _FEWEST_VERSES
        and line_words[is_verse_line].sum() >= _VERSE_SHARE * words
        and number_share <= _MOST_NUMBERS_IN_VERSE
    )
    if not is_verse and line_words[ends_clause].sum() < _SENTENCE_SHARE * words:
        return False
    return _repeats_are_earned(tokens, is_word & ~is_name, is_verse, has_spaces)


def _names(lines: list[str], language: str) -> NDArray[np.uint64]:
    """Words with a capital inside a sentence. German gives every noun one."""
    found = set() if language == "de" else {word[0] for line in lines for word in _INNER_WORD.finditer(line)}
    return split_words(" ".join(word for word in found if word.istitle())).hashes


def _lacks_grammar(judged: JudgedText) -> bool:
    listed = STOP_WORDS.get(judged.language)
    if not listed or judged.is_romanized:
        return False
    if judged.language in WITHOUT_SPACES:
        count = sum(map(judged.prose.count, listed.split()))
    else:
        count = int(judged.count_each(listed).sum())
    return bool(count < _FEWEST_STOP_WORDS * np.count_nonzero(judged.tokens.kinds == WORD))


def _repeats_are_earned(tokens: Tokens, can_be_new: NDArray[np.bool_], is_verse: bool, has_spaces: bool) -> bool:
    hashes = np.where(tokens.kinds == NUMBER, np.uint64(1), tokens.hashes)
    firsts = first_occurrences(gram_hashes(hashes, _GRAM))
    previous, times = _previous_occurrences(firsts), np.bincount(firsts)[firsts]
    repeats = np.flatnonzero(previous >= 0)
    if is_verse:
        repeats = repeats[tokens.lines[repeats] != tokens.lines[previous[repeats]]]
    # In prose, a passage that stands only twice is a teaser or a copy.
    if not len(repeats) or (not is_verse and np.mean(times[repeats] > 2) < 0.5):
        return False
    is_repeated = np.convolve(times > 1, np.ones(_GRAM)) > 0
    if np.mean(is_repeated[tokens.kinds == WORD]) < _FEWEST_REPEATED or _share_at_boundaries(tokens, is_repeated) < 0.5:
        return False

    word_before = _previous_occurrences(first_occurrences(hashes))
    is_new = can_be_new & ((word_before < 0) | (np.arange(len(hashes)) - word_before > _MEMORY))
    is_new &= np.convolve(previous >= 0, np.ones(_GRAM)) == 0
    # Before a passage's second appearance, its own words are new too, and must not count.
    new_so_far, unrepeated_so_far = np.cumsum(is_new), np.cumsum(is_new & ~is_repeated)
    last = previous[repeats]
    between: NDArray[np.int64] = new_so_far[repeats] - new_so_far[last]
    is_second = previous[last] < 0
    between[is_second] = (unrepeated_so_far[repeats] - unrepeated_so_far[last])[is_second]
    distance = repeats - last
    is_earned = (between >= _FEWEST_NEW_WORDS) & (between >= 0.03 * distance) & (distance <= _MEMORY)
    if is_verse and has_spaces:  # A litany's lines are short. Without spaces, two tokens may be one name.
        is_earned |= (between >= 2) & (distance <= _LONGEST_RESPONSE)
    return bool(np.mean(is_earned) >= (_EARNED_IN_VERSE if is_verse else _EARNED_IN_PROSE))


def _previous_occurrences(firsts: NDArray[np.int32]) -> NDArray[np.int64]:
    """For each item, the index of the last equal one before it, or -1."""
    order = np.argsort(firsts, kind="stable")
    is_same = firsts[order[1:]] == firsts[order[:-1]]
    previous = np.full(len(firsts), -1)
    previous[order[1:][is_same]] = order[:-1][is_same]
    return previous


def _share_at_boundaries(tokens: Tokens, is_repeated: NDArray[np.bool_]) -> float:
    """The share of repeated tokens in runs that reach punctuation or a line's end, which stuffed keywords don't."""
    breaks = tokens.lines[1:] != tokens.lines[:-1]
    is_boundary = (tokens.kinds == SIGN) | np.append(breaks, True) | np.append(True, breaks)
    runs = np.cumsum(~is_repeated)[is_repeated]
    return float(np.mean(np.bincount(runs, is_boundary[is_repeated])[runs] > 0))
