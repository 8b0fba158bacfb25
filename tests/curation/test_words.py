import unicodedata

import pytest
import regex
from hypothesis import given
from hypothesis import strategies as st

from curation.words import split_lines, split_words


def spelled(text):
    words = split_words(text)
    return [text[start:end] for start, end in zip(words.starts, words.ends, strict=True)]


def hashes(text):
    return split_words(text).hashes.tolist()


def test_punctuation_parts_words_and_is_left_out():
    assert spelled("It's 3.5 km, (roughly) x_1!") == ["It", "s", "3", "5", "km", "roughly", "x", "1"]


def test_scripts_without_spaces_give_a_unit_for_each_character_with_its_marks():
    assert spelled("我用GPU跑2次。ที่นี่ 한국어 हिन्दी") == ["我", "用", "GPU", "跑", "2", "次", "ที่", "นี่", "한국어", "हिन्दी"]


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("Straße, ΟΔΟΣ!", "STRASSE οδος"),
        ("café が 한", unicodedata.normalize("NFD", "café が 한")),
        ("ＧＰＵ１２ ﬁne", "gpu12 fine"),
        ("hy\u00adphen\ufeff", "hyphen"),
    ],
)
def test_spellings_of_the_same_words_hash_alike(one, other):
    assert hashes(one) == hashes(other)


@pytest.mark.parametrize(
    ("one", "other"), [("room 101", "room 102"), ("कि", "की"), ("ไม้", "ไม่"), ("10²", "102"), ("ab", "ba"), ("é", "e")]
)
def test_numbers_and_vowel_signs_keep_words_apart(one, other):
    assert hashes(one) != hashes(other)


def test_hashes_follow_their_definition_so_stored_keys_stay_valid():
    value = 1
    for character in "fodder":
        value = (value * 0x9E3779B97F4A7C15 + ord(character)) % 2**64
    value = (value ^ value >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    value = (value ^ value >> 27) * 0x94D049BB133111EB % 2**64
    assert hashes("Fodder") == [value ^ value >> 31]


@given(st.text("aB1é\u0301कि中ก\u0e48 \n\r.,-$😀\ud800"))
def test_words_and_their_lines_match_a_regular_expression(text):
    found = list(regex.finditer(r"[中ก]\p{M}*|[aB1éक][aB1éक\p{M}]*", text))
    words = split_words(text)
    assert list(zip(words.starts, words.ends, strict=True)) == [match.span() for match in found]
    assert words.lines.tolist() == [text.count("\n", 0, match.start()) for match in found]


@pytest.mark.parametrize("end", ["", "\n", "x" * 300_000])
def test_a_long_text_is_split_into_lines_that_share_their_strings(end):
    text = "ab\n\ncd\n" * 100_000 + end
    lines = split_lines(text)
    assert lines == text.split("\n")
    assert len(set(map(id, lines))) < 20
