import csv
import re
import shutil
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from classifiers import Encoders, FastTier, QualitySettings, Reading, resolve_models
from classifiers.features import feature_line
from classifiers.fitting import evaluation
from classifiers.fitting.examples import read_examples
from fodder_core.errors import FodderError

FORMS = ("NFD", "NFC")


def measured(output, metric):
    return float(re.search(rf"{metric}\s+\| ([\d.]+)", output)[1])


def test_fasttext_learns_a_scale_and_then_replaces_ours(fodder, labelled_file, tmp_path):
    model = tmp_path / "mine.ftz"
    run = fodder("classifier", "train", labelled_file, "--output", model, "--credit", "Ours", "--licence", "CC0")
    assert measured(run.out, "Spearman") > 0.9
    card = (tmp_path / "mine.ftz.md").read_text()
    assert all(part in card for part in ("labels.jsonl", "Ours", "CC0", "Spearman", "Threshold"))
    again = fodder("classifier", "eval", model, labelled_file, "--held-out")
    assert again.out.strip() in run.out

    tier = FastTier(resolve_models(QualitySettings(encoder=False, models={"quality": str(model)})))
    assert tier.score(Reading("rose soil tulip seed lawn of the", "en")).quality_score > 4
    assert tier.score(Reading("ship anchor tide quay sail of the", "en")).quality_score < 1


def test_fasttext_learns_classes_with_spaces_and_is_repeatable(fodder, labelled_file, tmp_path):
    for name in ("a.ftz", "b.ftz"):
        run = fodder("classifier", "train", labelled_file, "--label", "place", "--output", tmp_path / name)
    assert measured(run.out, "Accuracy") > 0.85
    assert (tmp_path / "a.ftz").read_bytes() == (tmp_path / "b.ftz").read_bytes()
    tier = FastTier(resolve_models(QualitySettings(encoder=False, models={"topic": str(tmp_path / "a.ftz")})))
    assert tier.score(Reading("rose soil tulip seed lawn", "en")).topic == "In the garden"


@pytest.mark.parametrize(("method", "rate"), [("heads", 0.05), ("lora", 0.01), ("full", 0.003)])
def test_an_encoder_learns_by_each_method(fodder, labelled_file, tiny_model, tmp_path, method, rate):
    model = tmp_path / "mine.safetensors"
    options = ["--base", tiny_model("BertModel"), "--method", method, "--epochs", 25, "--learning-rate", rate]
    run = fodder("classifier", "train", labelled_file, "--output", model, *options)
    assert measured(run.out, "Spearman") > 0.8
    encoders = Encoders(resolve_models(QualitySettings(encoder=False, models={"garden": str(model)})))
    high, low = encoders.score(
        [Reading("rose soil tulip seed lawn", "en"), Reading("ship anchor tide quay sail", "en")]
    )
    assert high["garden"] > 3.5 > 1.5 > low["garden"]


def test_a_summary_row_is_no_label(fodder, labelled_rows, tmp_path):
    lines = [f"{row['text']},{int(row['score'] > 2)}\n" for row in labelled_rows]
    (tmp_path / "labels.csv").write_text("Labels, March\ntext,label\n" + "".join(lines) + "Total,120\n")
    run = fodder("classifier", "train", tmp_path / "labels.csv", "--output", tmp_path / "m.ftz")
    assert "a score from 0 to 1." in run.out
    assert 'line 243: left out "Total"' in run.err


def test_a_model_is_not_measured_on_the_rows_that_it_was_trained_on(fodder, labelled_file, tmp_path):
    trained = fodder("classifier", "train", labelled_file, "--output", tmp_path / "m.ftz")
    run = fodder("classifier", "eval", tmp_path / "m.ftz", labelled_file)
    assert run.out.strip() in trained.out
    assert "only the held-out fifth" in run.err


def test_training_that_fails_leaves_the_earlier_model(fodder, labelled_file, tmp_path, monkeypatch):
    fodder("classifier", "train", labelled_file, "--output", tmp_path / "m.ftz")
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}

    def fail(*arguments):
        raise OSError("No space left on device")

    monkeypatch.setattr("classifiers.fitting.own_models.write_card", fail)
    assert fodder("classifier", "train", labelled_file, "--label", "place", "--output", tmp_path / "m.ftz").code == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_an_encoder_names_no_local_path_and_moves_with_its_base(fodder, labelled_file, tiny_model, tmp_path):
    base = shutil.copytree(tiny_model("BertModel"), tmp_path / "here" / "base")
    model = tmp_path / "here" / "models" / "m.safetensors"
    trained = fodder("classifier", "train", labelled_file, "--output", model, "--base", base, "--epochs", 1)
    assert not [path for path in model.parent.iterdir() if bytes(tmp_path) in path.read_bytes()]
    moved = (tmp_path / "here").rename(tmp_path / "there")
    run = fodder("classifier", "eval", moved / "models" / "m.safetensors", labelled_file)
    assert (run.code, run.out.strip() in trained.out) == (0, True)
    shutil.rmtree(moved / "base")
    assert "base model at ../base" in fodder("classifier", "eval", moved / "models/m.safetensors", labelled_file).err


def test_examples_are_normalised_as_a_corpus_is(tmp_path, write_jsonl):
    rows = [{"text": unicodedata.normalize(form, "Café"), "label": unicodedata.normalize(form, "é")} for form in FORMS]
    examples = read_examples([str(write_jsonl(tmp_path / "l.jsonl", rows))], None, None)
    assert (examples.texts, examples.labels) == (["Caf\u00e9"] * 2, ["\u00e9"] * 2)


def test_a_saved_adapter_scores_as_the_model_that_was_trained(tiny_model, labelled_file, tmp_path):
    from classifiers.encoder import load_transformer
    from classifiers.fitting.encoder_fit import Plan, new_encoder, save_adapter, train_encoder
    from classifiers.models import Model

    examples, base = read_examples([str(labelled_file)], None, None), str(tiny_model("BertModel"))
    plan, path = Plan(epochs=2, learning_rate=0.02), str(tmp_path / "adapter.safetensors")
    trained = new_encoder(base, {"score": ["0", "5"]}, plan, "cpu")
    rows = trained.tokenize(examples.texts)
    train_encoder(trained, rows, {"score": examples.targets()}, plan, lambda epoch, loss: None)
    save_adapter(trained, path, base, None)
    loaded = load_transformer(Model("adapter", path, "", base=base), "cpu")
    np.testing.assert_allclose(loaded.outputs(rows[:20])["score"], trained.outputs(rows[:20])["score"], atol=2e-3)


def test_eval_takes_any_fasttext_file(fodder, plain_fasttext, labelled_file):
    assert "--positive" in fodder("classifier", "eval", plain_fasttext, labelled_file).err
    run = fodder("classifier", "eval", plain_fasttext, labelled_file, "--positive", "hq")
    assert measured(run.out, "Spearman") > 0.9


def test_a_spreadsheets_table_reads_as_a_clean_one(tmp_path):
    path = tmp_path / "labels.csv"
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        rows = [["Text", "Label", "Kind"], ["a\nb", "2,5", "News"], [], ["c", "1", "news "], ["d", "", "Blog"]]
        csv.writer(file, delimiter=";").writerows(rows)
    scores = read_examples([str(path)], None, None)
    assert (scores.texts, scores.labels, scores.skipped) == (["a\nb", "c"], [2.5, 1.0], 1)
    assert read_examples([str(path)], None, "kind").labels == ["News", "News", "Blog"]


def test_a_stray_word_among_numbers_is_refused_with_its_line(tmp_path, write_jsonl):
    path = str(write_jsonl(tmp_path / "l.jsonl", [{"text": "t", "label": label} for label in (1, True, "n/a", "No")]))
    with pytest.raises(FodderError, match=r"line 3.*--classes"):
        read_examples([path], None, None)
    assert read_examples([path], None, None, as_classes=True).labels == ["1", "True", "n/a", "No"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", "m.txt"], ".ftz"),
        (["--output", "m.ftz", "--epochs", 2], "--epochs is for encoders"),
        (["--output", "m.ftz", "--label", "grade"], "Its columns are: text, score, place"),
    ],
)
def test_a_wrong_option_is_explained(fodder, labelled_file, options, message):
    run = fodder("classifier", "train", labelled_file, *options)
    assert run.code == 1
    assert message in run.err


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0.2, 0.5, 0.7, 1]))))
def test_metrics_equal_scikit_learns(pairs):
    labels, scores = np.array([*pairs, (True, 0.9), (False, 0.1)], float).T
    assert evaluation.roc_area(labels, scores) == pytest.approx(metrics.roc_auc_score(labels, scores))
    for ours, theirs in [("f1", "f1_score"), ("precision", "precision_score"), ("recall", "recall_score")]:
        assert getattr(evaluation, ours)(labels, scores) == pytest.approx(
            getattr(metrics, theirs)(labels, scores > 0.5)
        )


def test_the_interval_of_an_accuracy_is_the_binomial_one():
    found = evaluation.evaluate(["a"] * 400, ["a"] * 320 + ["b"] * 80)["Accuracy"]
    assert (found.value, found.low, found.high) == pytest.approx((0.8, 0.8 - 0.039, 0.8 + 0.039), abs=0.008)


def test_a_cut_says_what_its_threshold_keeps():
    cuts = evaluation.cuts([0, 0, 1, 1], [0.1, 0.2, 0.3, 0.4])
    assert [(cut.threshold, cut.kept_share) for cut in cuts] == [(0.1, 1), (0.2, 0.75), (0.3, 0.5)]
    assert [cut.mean_label for cut in cuts] == pytest.approx([0.5, 2 / 3, 1])


@given(st.text(), st.integers(1, 2000))
def test_the_feature_line_is_one_bounded_line_without_labels(text, repeats):
    line = feature_line((text + " __label__1 </s>\n") * repeats, "en")
    assert "\n" not in line
    assert len(line) < 40_000
    assert not {"__label__1", "</s>"} & set(line.split())
