import math
import random
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from classifiers import Reading
from classifiers.ngrams import BUCKETS, _hash, count_ngrams
from classifiers.shape import _repetition
from curation.words import split_words
from tools.classifiers.ridge import solve_ridge

TEXTS = st.lists(st.sampled_from(["a", "Word", "words", "12", "字", "ก", "ै", " ", "\n", ".", "…", "»", "😀"])).map(
    "".join
)


@given(TEXTS | st.text())
def test_any_text_has_finite_features_of_one_length(text):
    page, usual = Reading(text, "en").features(), Reading("A sentence.", "en").features()
    assert page.measures.shape == usual.measures.shape
    assert np.isfinite(page.measures).all()
    assert len(set(page.buckets.tolist())) == len(page.counts)
    assert (page.buckets < BUCKETS).all()


@given(TEXTS)
def test_buckets_are_counted_as_a_counter_counts_them(text):
    words = split_words(text)
    grams = _hash(words.characters, words.classes, words.hashes, words.starts, words.ends, words.lines)
    expected = Counter(gram * BUCKETS >> 64 for gram in grams.tolist())
    found = dict(zip(*(part.tolist() for part in count_ngrams(words)), strict=True))
    assert found == pytest.approx({bucket: 1 + math.log(min(count, 255)) for bucket, count in expected.items()})


@given(st.lists(st.sampled_from("abc"), min_size=1, max_size=40))
def test_repeats_are_those_of_the_words(letters):
    words = split_words(" ".join(letters))
    measures = _repetition(words.hashes, words.lines)
    for order, length in enumerate((1, 2, 4, 8)):
        grams = Counter(tuple(letters[at : at + length]) for at in range(len(letters) - length + 1))
        repeats, most = grams.total() - len(grams), max(grams.values(), default=1) - 1
        assert measures[1 + 2 * order : 3 + 2 * order] * (grams.total() + 1) == pytest.approx([repeats, most])


def test_ridge_regression_agrees_with_its_closed_form():
    choose = np.random.default_rng(0)
    features = choose.normal(size=(60, 200)) * (choose.random((60, 200)) < 0.2)
    features /= np.linalg.norm(features, axis=1, keepdims=True)
    targets, weights = (
        choose.normal(size=(60, 2)),
        np.array(random.Random(0).choices([0, 0.5, 2], k=120)).reshape(60, 2),
    )
    found = solve_ridge(sparse.csr_matrix(features, dtype=np.float32), targets, weights)
    for output in range(2):
        weighted = features.T * weights[:, output]
        exact = np.linalg.solve(weighted @ features + np.eye(200), weighted @ targets[:, output])
        assert found[:, output] == pytest.approx(exact, abs=0.01)
