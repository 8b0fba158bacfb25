import tracemalloc

import pytest

from curation.heuristics import FINEWEB_HEURISTICS, HeuristicsSettings, apply_heuristics
from curation.words import split_words


@pytest.mark.parametrize("settings", [{}, FINEWEB_HEURISTICS], ids=["default", "fineweb"])
def test_a_million_short_lines_are_refused_in_little_memory(settings):
    text, kinds = "ab\n" * 1_000_000, bytes(1_000_000) + b"\1"
    split_words(text[:9])
    tracemalloc.start()
    words = split_words(text)
    outcome = apply_heuristics(words, kinds, "en", "general", HeuristicsSettings(**settings))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (outcome.drop.reason, outcome.signals) == ("too_many_words", {"words": 1_000_000})
    assert peak < 30 * len(text)


def test_a_long_text_within_the_limit_meets_every_rule():
    text = "well-known " * 60_000
    outcome = apply_heuristics(split_words(text), bytes(1), "de", "general", HeuristicsSettings(**FINEWEB_HEURISTICS))
    assert outcome.signals["words"] == 60_000
    assert outcome.drop.reason == "top_2_gram"
