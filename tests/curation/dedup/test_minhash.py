import random

import numpy as np
import pytest
from datasketch import MinHash

from curation.dedup import MinHashSettings
from curation.dedup.minhash import band_keys, shingles, signature
from curation.words import split_words

SETTINGS = MinHashSettings()


def match(one, other, languages=("en", "en")):
    keys = [band_keys(hashes, language, SETTINGS) for hashes, language in zip((one, other), languages, strict=True)]
    return bool(((keys[0] == keys[1]) & (keys[0] != 0)).any())


def jaccard(one, other):
    first, second = (
        {tuple(words[i : i + 5]) for i in range(len(words) - 4)} for words in (one.tolist(), other.tolist())
    )
    return len(first & second) / len(first | second)


@pytest.mark.parametrize("count", [1, 300, 5000])
def test_signatures_equal_datasketch(count):
    hashes = np.random.default_rng(count).integers(0, 2**32, count, dtype=np.uint32)
    reference = MinHash(num_perm=112, seed=1, hashfunc=int, scheme="affine32")
    reference.update_batch(hashes.tolist())
    assert signature(hashes, 112).tolist() == reference.hashvalues.tolist()


def test_shingles_depend_on_word_order():
    words = np.array([11, 22, 33, 44, 55, 11, 22, 33, 44, 55, 44, 33, 22, 11], np.uint64)
    found = shingles(words, 5)
    assert found[0] == found[5]
    assert len(set(found.tolist())) == len(found) - 1


@pytest.mark.parametrize("changed_words", [1, 4, 7, 10, 14, 25, 60])
def test_share_of_matches_follows_the_curve_of_true_jaccard_similarity(changed_words):
    rng, pairs = np.random.default_rng(changed_words), 400
    found = expected = variance = 0
    for _ in range(pairs):
        one = rng.integers(0, 2**63, 200, dtype=np.uint64)
        other = one.copy()
        other[rng.choice(200, changed_words, replace=False)] += np.uint64(1)
        chance = 1 - (1 - jaccard(one, other) ** 8) ** 14
        found, expected, variance = found + match(one, other), expected + chance, variance + chance * (1 - chance)
    assert abs(found - expected) <= 3.5 * variance**0.5 + 0.5


def test_languages_never_share_a_band():
    words = np.arange(50, dtype=np.uint64)
    assert match(words, words)
    assert not match(words, words, ("en", "de"))


def test_texts_shorter_than_a_shingle_match_nothing():
    assert not match(split_words("one two").hashes, split_words("three four").hashes)


def test_texts_that_differ_only_in_their_numbers_stay_different():
    one, other = (" ".join(f"Room {n * step} costs {n + step} euros." for n in range(1, 40)) for step in (3, 7))
    assert not match(split_words(one).hashes, split_words(other).hashes)


@pytest.mark.parametrize("first", [0x4E00, 0x0E01])
def test_near_copies_match_in_scripts_without_spaces(first):
    rng = random.Random(first)
    text, unrelated = ("".join(chr(first + rng.randrange(40)) for _ in range(400)) for _ in range(2))
    assert match(split_words(text).hashes, split_words(text[:200] + text[202:]).hashes)
    assert not match(split_words(text).hashes, split_words(unrelated).hashes)


@pytest.mark.parametrize("threshold", [0.5, 0.7, 0.9])
def test_a_threshold_gives_bands_whose_chance_of_a_match_is_about_even_there(threshold):
    settings = MinHashSettings(threshold=threshold)

    def chance(similarity):
        return 1 - (1 - similarity**settings.band_size) ** settings.bands

    assert chance(threshold - 0.08) < 0.5 < chance(threshold + 0.08)
    assert MinHashSettings.model_validate(settings.model_dump()) == settings
    with pytest.raises(ValueError, match="not both"):
        MinHashSettings(threshold=threshold, bands=3)
