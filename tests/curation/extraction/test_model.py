import hashlib
import io
from pathlib import Path

import lightgbm
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import curation.extraction
from curation.extraction import ExtractSettings, model_hash
from curation.extraction.layout import first_equal
from curation.extraction.model import Model
from curation.extraction.page import extract_with
from curation.lockstep import run_alone
from fodder_core.errors import FodderError
from tools.extractor.examples import make_example
from tools.extractor.fit import fit_model, to_forest
from tools.extractor.labels import label_by_snippets, label_by_text

SHIPPED = Path(curation.extraction.__file__).with_name("model.npz")


def test_the_shipped_model_is_small_and_named_by_its_content():
    assert SHIPPED.stat().st_size < 1_500_000
    assert model_hash() == hashlib.sha256(SHIPPED.read_bytes()).hexdigest()


def test_a_newer_format_is_refused():
    file = io.BytesIO()
    np.savez(file, format_version=2)
    with pytest.raises(FodderError, match="format 2"):
        Model.from_bytes(file.getvalue())


def test_our_trees_predict_what_lightgbm_does():
    random = np.random.default_rng(0)
    rows = random.normal(size=(1_000, 5)).round(1).astype(np.float32)
    labels = rows[:, 0] * rows[:, 1] + rows[:, 2] > 0
    parameters = {"objective": "cross_entropy", "max_depth": 6, "num_threads": 1, "verbose": -1}
    booster = lightgbm.train(parameters, lightgbm.Dataset(rows, labels), 20)
    assert to_forest(booster).predict(rows.T) == pytest.approx(booster.predict(rows), abs=1e-5)


@given(st.lists(st.integers(-5, 5) | st.integers(-(2**63), 2**63 - 1), min_size=1))
def test_first_equal_agrees_with_a_search(keys):
    assert first_equal(np.array(keys, np.int64)).tolist() == [keys.index(key) for key in keys]


def test_each_word_of_the_truth_labels_one_block():
    blocks = ["Home", "Red kettle for sale", "Red kettle for sale", "It boils water fast. Share this on the", "$20"]
    labels = label_by_text(blocks, "Red kettle for sale\nIt boils water fast.\n\n$20")
    assert labels.tolist() == [0, 0, 1, 0.5, 1]


def test_snippets_overrule_the_other_extractor():
    blocks = ["one two three", "four five six", "seven eight nine"]
    labels, certain = label_by_snippets(blocks, ["eight"], ["two"], "one two three\nfour five six")
    assert (labels.tolist(), certain.tolist()) == ([0, 1, 1], [True, False, True])


def test_training_learns_from_its_labels_and_is_repeatable(prose):
    def row(number):
        """The content is in `keep`, and equally good prose is in `skip`, in either order."""
        parts = {name: [prose(f"{name} {number} {at}", 4) for at in range(6)] for name in ("keep", "skip")}
        boxes = [f'<div class="{name}"><p>{"<p>".join(texts)}</div>' for name, texts in parts.items()]
        html = "".join(boxes[:: 1 if number % 2 else -1]) + '<a href="/">Home</a>'
        truth = "\n".join(parts["keep"])
        return {
            "html": html,
            "url": None,
            "set": "pages",
            "host": f"site{number}",
            "page_type": "product",
            "truth_text": truth,
        }

    examples = [make_example(row(number)) for number in range(60)]
    content = fit_model(examples).to_bytes()
    assert content == fit_model(examples).to_bytes()
    for unseen in (row(100), row(101)):
        assert (
            run_alone(extract_with(Model.from_bytes(content), unseen["html"], None, None, ExtractSettings())).text
            == unseen["truth_text"]
        )
