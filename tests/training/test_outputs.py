"""A run's folder gives no path away, can move, and outlives a run that fails."""

import json
import math
import shutil
from pathlib import Path

import pytest
import torch
from safetensors import SafetensorError

from fodder_core.errors import FodderError
from mixes.recipe import load_recipe
from training.evaluation.scorecard import name_files
from training.huggingface.weights import export_model
from training.inference.language_model import load_model
from training.outputs import folders
from training.outputs.records import Diverged, read_metrics, read_summary
from training.pretrain import train

FORMAT_1 = Path(__file__).with_name("format_1")


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def fail_with(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture
def project(recipe, corpus_folder, unbroken, tmp_path):
    shutil.copytree(unbroken / "model", tmp_path / "project" / "base")
    return shutil.copytree(corpus_folder, tmp_path / "project" / "tokens").parent


def test_a_run_holds_no_path_and_moves_with_its_tokens(fodder, train_arguments, project, tmp_path):
    def arguments(home):
        options = ["--output", home / "run", "--start-from", home / "base", "--set=tensorboard=true"]
        return ["train", home / "tokens" / "recipe.json", *train_arguments[2:], *options]

    assert fodder(*arguments(project), "--stop-at=2K").code == 0
    written = contents(project / "run")
    moved = project.rename(tmp_path / "moved")
    assert "resuming after step 22" in fodder(*arguments(moved)).out
    assert read_summary(moved / "run").started_from == "base"
    (moved / "own.txt").write_text("w5 w6")
    cards = [
        fodder("eval", moved / "run", "--json").out,
        fodder("eval", moved / "run" / "checkpoints" / "step-00000022", "--json").out,
        fodder("eval", moved / "run", "--text", moved / "own.txt", "--json").out,
    ]
    assert [list(card["sources"] | card["texts"]) for card in map(json.loads, cards)] == [
        *[["web", "code"]] * 2,
        ["own.txt"],
    ]
    for content in (*written.values(), *contents(moved / "run").values(), *map(str.encode, cards)):
        assert tmp_path.name.encode() not in content


def test_a_run_that_moved_alone_knows_its_start_from_another_of_that_name(project, recipe, settings, tmp_path):
    train(recipe, project / "run", settings(), start_from=project / "base", stop_at_tokens=1)
    moved = (project / "run").rename(tmp_path / "run")
    other = shutil.copytree(project / "base", tmp_path / "other" / "base")
    with pytest.raises(FodderError, match="did not start from"):
        train(recipe, moved, settings(), start_from=other)
    assert train(recipe, moved, settings(), start_from=project / "base", stop_at_tokens=100).step == 2


def test_a_checkpoint_opens_without_its_run_or_tokens(project, settings, tmp_path):
    train(load_recipe(str(project / "tokens" / "recipe.json")), project / "run", settings(), stop_at_tokens=1)
    alone = folders.find_checkpoint(project / "run").rename(tmp_path / "checkpoint")
    shutil.rmtree(project)
    assert load_model(alone, "cpu").encode(["w5 w6"])[0].tolist() == [5, 6]


def test_files_in_a_scorecard_have_distinct_names_and_no_absolute_path():
    paths = ["/home/ann/a/test.csv", "/home/ann/b/test.csv", "/home/ann/own.txt", "data/quiz.csv", "/srv/data/quiz.csv"]
    names = ["a/test.csv", "b/test.csv", "own.txt", "data/quiz.csv", "srv/data/quiz.csv"]
    assert list(name_files(paths).values()) == names
    assert list(name_files(["https://ann:secret@example.com/a.csv"]).values()) == ["https://example.com/a.csv"]


def test_a_run_of_format_1_evaluates_and_resumes_in_another_place(fodder, tmp_path):
    """Fodder 0.1.0 wrote the sample, and expected.json: the figures with which it went on from there."""
    copy = shutil.copytree(FORMAT_1, tmp_path / "copy")
    expected = json.loads((copy / "expected.json").read_text())
    assert json.loads(fodder("eval", copy / "run", "--json").out)["sources"]["web"]["loss"] == pytest.approx(
        expected["eval"], rel=1e-5
    )
    assert fodder("report", copy / "run").code == 0
    assert "started from base." in (copy / "run" / "report.html").read_text()
    resumed = fodder("train", copy / "recipe.json", "--config", copy / "settings.yaml", "--output", copy / "run")
    assert "resuming after step 2" in resumed.out
    assert [step.loss for step in read_metrics(copy / "run")] == pytest.approx(expected["losses"], rel=1e-5)
    assert "/tmp/sample" not in (copy / "run" / "run.json").read_text()


def test_a_run_that_cannot_take_a_step_leaves_the_folder_as_it_was(fodder, train_arguments, tmp_path, monkeypatch):
    assert fodder(*train_arguments, "--output", tmp_path, "--stop-at=300").code == 0
    before = contents(tmp_path)
    monkeypatch.setattr("training.loop.learner.Learner.start_step", fail_with(torch.OutOfMemoryError()))
    result = fodder(*train_arguments, "--output", tmp_path, "--set=hardware.micro_batch_tokens=1M")
    assert "ran out of memory" in result.err
    assert contents(tmp_path) == before


def test_a_run_that_diverges_deletes_no_earlier_checkpoint(recipe, settings, tmp_path, monkeypatch):
    train(recipe, tmp_path, settings("checkpoints.every_steps=1"), stop_at_tokens=300)
    before = contents(tmp_path / "checkpoints")
    monkeypatch.setattr("training.loop.learner.Learner.measure_step", lambda *_: ({"loss": math.nan}, 1.0))
    with pytest.raises(Diverged, match="step-00000004 holds the weights that failed"):
        train(recipe, tmp_path, settings())
    assert contents(tmp_path / "checkpoints") == before


def test_an_export_that_fails_leaves_the_one_before(unbroken, recipe, tmp_path, monkeypatch):
    export, model = shutil.copytree(unbroken / "model", tmp_path / "model"), load_model(unbroken, "cpu").network
    (export / "notes.txt").touch()
    before = contents(export)
    with monkeypatch.context() as patch, pytest.raises(FodderError, match="No space left"):
        patch.setattr("training.huggingface.weights.save_file", fail_with(SafetensorError("No space left")))
        export_model(model, recipe.tokenizer, export)
    assert contents(export) == before
    folders.clear_partials(tmp_path)
    export_model(model, recipe.tokenizer, export)
    assert contents(tmp_path) == {"model" / name: content for name, content in contents(unbroken / "model").items()}


def test_a_finished_run_without_its_weights_is_not_overwritten_by_another(unbroken, recipe, settings, tmp_path):
    copy = shutil.copytree(unbroken, tmp_path / "run", ignore=shutil.ignore_patterns("model", "checkpoints"))
    with pytest.raises(FodderError, match="seed is 0"):
        train(recipe, copy, settings("seed=1"))


@pytest.mark.parametrize("part", ["model", "checkpoints/step-00000024"])
def test_a_model_or_a_checkpoint_is_not_trained_into(unbroken, recipe, settings, tmp_path, part):
    copy = shutil.copytree(unbroken / part, tmp_path / "copy")
    with pytest.raises(FodderError, match="--start-from"):
        train(recipe, copy, settings())
    assert contents(copy) == contents(unbroken / part)


def test_a_folder_whose_name_is_not_utf8_is_refused_before_training(recipe, settings, tmp_path):
    with pytest.raises(FodderError, match="not UTF-8"):
        train(recipe, tmp_path / "caf\udce9", settings())
    assert contents(tmp_path) == {}
