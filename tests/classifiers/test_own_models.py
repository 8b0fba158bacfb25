"""Users' models, replacing or joining ours."""

import json
import pickle
import shutil

import numpy as np
import pytest

from classifiers import Encoders, FastTier, QualitySettings, Reading, apply_encoded, check_quality, resolve_models
from curation.document import Drop
from fodder_core.errors import FodderError

TEXTS = ["rose soil and seed", "ship", "the quay of some cargo " * 300, "", "mast \ud800 sail"]


def only(**models):
    return QualitySettings(encoder=False, models=models)


def test_a_fasttext_file_joins_with_its_own_threshold(plain_fasttext):
    import fasttext

    settings = only(dclm={"path": str(plain_fasttext), "label": "__label__hq", "min_score": 0.5})
    tier = FastTier(resolve_models(settings))
    scores = tier.score(Reading("ship anchor\ntide rose", "en"))
    expected = dict(zip(*fasttext.load_model(str(plain_fasttext)).predict("ship anchor tide rose", k=2), strict=True))
    assert scores.extra["dclm"] == pytest.approx(expected["__label__hq"], abs=1e-4)
    scores = apply_encoded(scores, {"quality": 5.0, "junk": 0.0})
    assert check_quality(scores, "general", "en", settings) == Drop("low_dclm_score", scores.extra["dclm"])
    assert "dclm" not in tier.score(Reading("ship anchor", "de")).extra


def test_a_fasttext_file_replaces_our_score(plain_fasttext):
    tier = FastTier(resolve_models(only(quality={"path": str(plain_fasttext), "label": "hq"})))
    assert tier.score(Reading("rose soil tulip", "en")).quality_score > 4.5
    assert tier.score(Reading("ship anchor tide", "en")).quality_score < 0.5


def test_a_missing_or_wrong_label_is_refused_before_the_run(plain_fasttext, tiny_model):
    with pytest.raises(FodderError, match=r"labels cc, hq.*quality\.models\.dclm\.label"):
        resolve_models(only(dclm=str(plain_fasttext)))
    folder = tiny_model("BertForSequenceClassification", id2label={0: "bad", 1: "good"})
    with pytest.raises(FodderError, match="labels bad, good"):
        resolve_models(only(tone={"path": str(folder), "label": "great"}))


@pytest.mark.parametrize("labels", [{0: "LABEL_0"}, {0: "bad", 1: "good"}])
def test_a_sequence_classifier_scores_as_transformers_does(tiny_model, labels):
    import transformers

    folder = str(tiny_model("BertForSequenceClassification", id2label=labels))
    is_regression = len(labels) == 1
    models = resolve_models(only(edu={"path": folder, "label": None if is_regression else "good"}))
    results = Encoders(models).score([*(Reading(text, "en") for text in TEXTS), Reading("rose", "de")])
    reference = transformers.pipeline("text-classification", folder, device="cpu", top_k=None, truncation=True)
    for text, result in zip(TEXTS[:3], results, strict=False):
        said = reference([text], max_length=512, function_to_apply="none" if is_regression else "softmax")[0]
        assert result["edu"] == pytest.approx(next(x["score"] for x in said if x["label"] != "bad"), abs=1e-4)
    assert all("edu" in result for result in results[:-1])
    assert results[-1] == {}
    assert json.loads(json.dumps(results)) == results


def test_padded_batches_score_as_single_texts_do(tiny_model, monkeypatch):
    from classifiers.fitting.encoder_fit import Plan, new_encoder

    model = new_encoder(str(tiny_model("BertModel")), {"place": ["a", "b", "c"]}, Plan(), "cpu")
    rows = model.tokenize(TEXTS)
    alone = model.outputs(rows)["place"]
    monkeypatch.setattr(model, "_batches", lambda rows: [[2, 4, 0], [3, 1]])
    np.testing.assert_allclose(model.outputs(rows)["place"], alone, atol=1e-5)


def test_an_encoder_without_a_trained_head_is_refused(tiny_model):
    models = resolve_models(only(edu={"path": str(tiny_model("BertModel")), "label": "LABEL_1"}))
    with pytest.raises(FodderError, match="no trained classification head"):
        Encoders(models).score([Reading("rose", "en")])


def test_a_pickled_model_is_not_loaded(tmp_path):
    (tmp_path / "config.json").write_text("{}")
    (tmp_path / "pytorch_model.bin").write_bytes(b"")
    with pytest.raises(FodderError, match="safetensors"):
        resolve_models(only(edu=str(tmp_path)))


@pytest.mark.parametrize("name", ["cut.bin", "cut.safetensors"])
def test_a_damaged_model_is_refused(plain_fasttext, tmp_path, name):
    (tmp_path / name).write_bytes(plain_fasttext.read_bytes()[:200])
    with pytest.raises(FodderError, match=name):
        resolve_models(only(mine=str(tmp_path / name)))


def test_hashes_follow_content_and_labels_but_not_paths_or_thresholds(plain_fasttext, tmp_path):
    def hashes(path, label="hq", **more):
        return resolve_models(only(dclm={"path": str(path), "label": label, **more})).hashes

    copy = shutil.copy(plain_fasttext, tmp_path)
    assert hashes(plain_fasttext) == hashes(copy, min_score=0.3)
    assert hashes(plain_fasttext) != hashes(copy, "cc")
    assert hashes(plain_fasttext) != hashes(copy, languages=["de"])


def test_models_can_be_pickled_and_moved(tmp_path):
    models = resolve_models(only())
    moved = pickle.loads(pickle.dumps(models)).relocated(lambda path: shutil.copy(path, tmp_path))
    assert all(model.path.startswith(str(tmp_path)) for model in moved.by_role.values())
    assert FastTier(moved).score(Reading(TEXTS[0], "en")) == FastTier(models).score(Reading(TEXTS[0], "en"))


def test_a_failed_download_names_the_fast_preset(monkeypatch, tmp_path):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    with pytest.raises(FodderError, match=r"MiniLM-L12-v2.*can't be downloaded.*--config fast"):
        resolve_models(QualitySettings())
