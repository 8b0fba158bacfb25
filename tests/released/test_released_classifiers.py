import json
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from safetensors import safe_open
from safetensors.numpy import load_file, save_file

from tests.released.judge import scripted_judge


def scores(run, models):
    """The columns of `fodder score` with these models, now and at the release."""
    run(f"score inputs/pages.jsonl --output scores.parquet --config fast --set 'quality.models={models}'")
    return (pq.read_table(path).to_pydict() for path in ("scores.parquet", "answers/scores.parquet"))


def test_fasttext_models_score_as_they_did(run):
    got, released = scores(run, "{garden: classifiers/garden.ftz, topic: classifiers/place.ftz}")
    assert got["garden_score"] == pytest.approx(released["garden_score"], abs=1e-3)
    assert got["topic"] == released["topic"]
    assert set(got["topic"]) == {"Harbour", "In the garden"}
    assert released.keys() - got.keys() == {"adapter_score"}


def test_an_adapter_scores_as_it_did(run):
    # An adapter names a local base model by its absolute path, and this copy of the base lies elsewhere.
    path = "classifiers/adapter.safetensors"
    with safe_open(path, "numpy") as file:
        header = json.loads(file.metadata()["fodder"]) | {"base": str(Path("classifiers/base").resolve())}
    save_file(load_file(path), "moved.safetensors", {"fodder": json.dumps(header)})
    got, released = scores(run, "{adapter: moved.safetensors}")
    assert got["adapter_score"] == pytest.approx(released["adapter_score"], abs=0.02)


def test_annotation_goes_on_from_the_labels(run):
    before = Path("labels.jsonl").read_text().splitlines()
    with scripted_judge() as (endpoint, prompts):
        run(f"annotate inputs/labelled.jsonl --output labels.jsonl --sample 43 --endpoint {endpoint} --model script")
    after = [json.loads(line) for line in Path("labels.jsonl").read_text().splitlines()]
    assert (len(before), len(prompts), len(after)) == (40, 3, 43)
    assert [row["label"] for row in after] == [row["text"].split().count("rose") for row in after]


def test_the_labels_train_a_classifier(run):
    run("classifier train labels.jsonl --output roses.ftz")
    got, _ = scores(run, "{roses: roses.ftz}")
    texts = [json.loads(line)["text"] for line in Path("inputs/pages.jsonl").read_text().splitlines()]
    scored = list(zip(got["roses_score"], texts, strict=True))
    assert "rose" in max(scored)[1]
    assert "rose" not in min(scored)[1]
