import unicodedata

import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from curation.safety import TermCounts, count_terms
from curation.safety.term_lists import Tier, built_in_counter, built_in_lists
from curation.safety.term_matcher import TermMatcher
from curation.words import split_words

WORDS = st.sampled_from(["a", "ab", "abé", "b", "ba", "山", "水"])
TERMS = st.lists(WORDS | st.sampled_from(["a*", "ab*", "b*"]), min_size=1, max_size=3).map(" ".join)


def covered_by(terms, text):
    tiers, weights = np.ones(len(terms), np.uint8), np.ones(len(terms), np.int32)
    return TermMatcher(terms).count(split_words(text), tiers, weights, 2)[0][1]


def write(words):
    return "".join(word if word in ("山", "水") else f" {word} " for word in words)


def fits(parts, words):
    return len(words) >= len(parts) and all(
        word.startswith(part[:-1]) if part.endswith("*") else word == part
        for part, word in zip(parts, words, strict=False)
    )


@settings(max_examples=300)
@given(st.lists(TERMS, min_size=1, max_size=6), st.lists(WORDS, max_size=12), st.sampled_from(["NFC", "NFD"]))
@example(["山 水", "山 ab*"], ["山", "水", "山", "abé"], "NFC")
@example(["a* b* a", "ab"], ["ab", "ba", "a"], "NFC")
def test_the_matcher_agrees_with_trying_every_term_at_every_word(terms, words, form):
    expected = at = 0
    while at < len(words):
        length = max((len(parts) for parts in map(str.split, terms) if fits(parts, words[at:])), default=0)
        expected, at = expected + length, at + max(1, length)
    text = unicodedata.normalize(form, write(words).upper())
    assert covered_by([write(term.split()) for term in terms], text) == expected


@pytest.mark.parametrize(
    ("text", "covered"),
    [("山水", 2), ("山，水", 0), ("tea-pot", 2), ("tea\npot", 0), ("ｔe\u00ada pot", 2), ("水 山", 2), ("", 0)],
)
def test_a_term_stays_within_a_line_and_without_spaces_within_a_clause(text, covered):
    assert covered_by(["山水", "tea pot", "水・山", "!"], text) == covered


def test_counts_of_a_hand_worked_page():
    words = split_words("milf milf hentai sex casino free spins tea tea tea")
    assert count_terms(words, "en") == TermCounts(0.3, 2, 0.1, 0.3, 1)


def test_the_languages_of_most_spam_have_both_lists():
    lists, languages = built_in_lists(), "en zh ja ko ru ar hi th vi id tr cs de fr es pt it pl nl sv uk fa"
    for language in languages.split():
        assert {Tier.EXPLICIT, Tier.MILD, Tier.PROMOTION} <= {tier for tier, _ in lists[language].values()}, language


def test_every_listed_term_finds_itself():
    for language, terms in built_in_lists().items():
        for term in terms:
            words = split_words(term)
            assert sum(built_in_counter().count(words, language)[0]) == len(words) > 0, (language, term)
