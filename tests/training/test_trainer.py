import json
import math
import os
import shutil
import signal

import numpy as np
import pytest
import torch

from benchmarks.made_up_corpus import write_tokenizer
from fodder_core.errors import FodderError
from mixes.recipe import load_recipe
from training.evaluation.measures import evaluate_sources
from training.inference.language_model import load_model
from training.outputs import folders
from training.outputs.records import Diverged, MetricsLog, Terminated, read_metrics, read_summary
from training.pretrain import plan_pretraining, train


def test_a_run_learns_and_records_what_it_drew(unbroken, recipe):
    summary, metrics = read_summary(unbroken), read_metrics(unbroken)
    assert (summary.status, summary.tokens) == ("finished", 1500 + 777)
    assert {name: use.drawn_tokens for name, use in summary.sources.items()} == {"web": 1050 + 155, "code": 450 + 622}
    assert summary.sources["code"].epochs == 1072 / recipe.sources["code"].unique_tokens
    assert metrics[0].loss == pytest.approx(math.log(101), abs=0.4)
    assert metrics[-1].loss < metrics[0].loss - 0.5
    assert [step.step for step in metrics if step.validation] == [5, 10, 15, 20]


def test_the_export_generates_text_in_transformers(unbroken):
    import transformers

    tokenizer = transformers.AutoTokenizer.from_pretrained(unbroken / "model")
    model = transformers.AutoModelForCausalLM.from_pretrained(unbroken / "model")
    output = model.generate(**tokenizer("w5 w6", return_tensors="pt"), min_new_tokens=3, max_new_tokens=3)[0]
    assert len(tokenizer.decode(output).split()) == 5
    ours = load_model(unbroken, "cpu")
    assert ours.score([ours.continuation(output[:2].numpy(), output[2:].numpy())])[1].all()


def test_whoever_may_read_a_plain_file_may_read_the_weights(unbroken, tmp_path):
    (tmp_path / "plain").touch()
    assert {path.stat().st_mode for path in unbroken.rglob("*.safetensors")} == {(tmp_path / "plain").stat().st_mode}


def test_a_validation_loss_that_is_not_finite_leaves_the_log_readable(unbroken, tmp_path):
    log = MetricsLog(tmp_path, 0, tensorboard=False)
    log.write(read_metrics(unbroken)[0].model_copy(update={"validation": {"web": math.nan, "code": math.inf}}))
    log.close()
    losses = read_metrics(tmp_path)[0].validation
    assert math.isnan(losses["web"]) and losses["code"] == math.inf


def test_the_export_is_the_mean_of_the_annealing_checkpoints(recipe, settings, tmp_path):
    train(recipe, tmp_path, settings("checkpoints={every_steps: 4, keep: 3}", "optimizer.averaged_checkpoints=2"))
    assert [path.name for path in folders.list_checkpoints(tmp_path)] == [f"step-000000{step}" for step in (16, 20, 24)]
    at_20, at_24 = (load_model(folders.checkpoint_path(tmp_path, step), "cpu").network.head() for step in (20, 24))
    assert not torch.allclose(at_20, at_24)
    torch.testing.assert_close(load_model(tmp_path, "cpu").network.head(), (at_20 + at_24) / 2)


def test_smaller_passes_and_recomputation_give_the_same_run(recipe, settings, tmp_path, assert_same_run):
    train(recipe, tmp_path, settings("hardware={micro_batch_tokens: 62, activation_checkpointing: true}"))
    assert_same_run(tmp_path, 1e-4)


def test_a_run_stopped_twice_equals_an_unbroken_one(recipe, settings, tmp_path, assert_same_run):
    from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

    logged = settings("tensorboard=true", "hardware.peak_tflops=1")
    assert train(recipe, tmp_path, logged, stop_at_tokens=500).status == "stopped"
    assert train(recipe, tmp_path, logged, stop_at_tokens=2000).step == 22
    train(recipe, tmp_path, logged)
    assert_same_run(tmp_path)
    metrics = read_metrics(tmp_path)
    board = EventAccumulator(str(tmp_path / "tensorboard")).Reload()
    assert [event.value for event in board.Scalars("train/loss")] == pytest.approx([step.loss for step in metrics])
    flops = sum(step.mfu * 1e12 * step.batch_tokens / step.tokens_per_second for step in metrics)
    assert flops == pytest.approx(read_summary(tmp_path).flops)


@pytest.mark.parametrize(("sent", "code"), [(signal.SIGTERM, 143), (signal.SIGINT, 130)])
def test_a_signal_saves_first(recipe, settings, tmp_path, assert_same_run, request, sent, code):
    handler = signal.signal(sent, signal.default_int_handler)
    request.addfinalizer(lambda: signal.signal(sent, handler))
    with pytest.raises(Terminated) as stop:
        train(recipe, tmp_path, settings(), observe=lambda run, _: run.step == 7 and os.kill(os.getpid(), sent))
    assert stop.value.code == code
    assert signal.getsignal(sent) is signal.default_int_handler
    assert read_summary(folders.find_checkpoint(tmp_path)).step == 7
    train(recipe, tmp_path, settings())
    assert_same_run(tmp_path)


def test_what_a_kill_leaves_half_written_is_passed_over(recipe, settings, tmp_path, assert_same_run):
    train(recipe, tmp_path, settings("checkpoints.every_minutes=1e-9"), stop_at_tokens=400)
    newest = folders.find_checkpoint(tmp_path)
    newest.rename(folders.partial(newest))
    folders.partial(tmp_path / "model").mkdir()
    with (tmp_path / "metrics.jsonl").open("a") as file:
        file.write('{"step": 6, "lo')
    steps = []
    train(recipe, tmp_path, settings(), observe=lambda run, _: steps.append(run.step))
    assert steps[0] == 4
    assert_same_run(tmp_path)
    assert not list(tmp_path.rglob("*.partial"))


def test_a_finished_run_is_not_trained_again_and_a_lost_export_comes_back(
    unbroken, recipe, settings, tmp_path, assert_same_run
):
    copy = shutil.copytree(unbroken, tmp_path / "run")
    assert train(recipe, copy, settings(), observe=lambda *_: pytest.fail("it trained")).status == "finished"
    shutil.rmtree(copy / "model")
    train(recipe, copy, settings())
    assert_same_run(copy)


def test_a_non_finite_loss_stops_the_run_and_keeps_the_last_good_checkpoint(recipe, settings, tmp_path, monkeypatch):
    monkeypatch.setattr("training.loop.schedule.Schedule.rate", lambda _, step: 1e30 if step == 3 else 0.001)
    with pytest.raises(Diverged, match=r"at step 4.*last good checkpoint is .*step-00000002"):
        train(recipe, tmp_path, settings("checkpoints.every_steps=1"))
    assert read_summary(tmp_path).status == "diverged"
    assert not (tmp_path / "model").exists()
    kept = folders.find_checkpoint(tmp_path)
    assert math.isfinite(evaluate_sources(load_model(kept, "cpu"), recipe.sources)["web"].loss)


def test_a_run_that_diverged_may_resume_with_another_rate(recipe, settings, tmp_path, monkeypatch):
    train(recipe, tmp_path, settings(), stop_at_tokens=300)
    with monkeypatch.context() as patch, pytest.raises(Diverged, match="step 5"):
        patch.setattr("training.loop.learner.Learner.measure_step", lambda *_: ({"loss": 1.0}, math.nan))
        train(recipe, tmp_path, settings())
    assert train(recipe, tmp_path, settings("optimizer.learning_rate=0.001")).peak_rate == 0.001


def test_annealing_from_another_run_takes_over_its_state_rate_and_place_in_the_data(
    recipe, settings, tmp_path, unbroken
):
    main, anneal = (recipe.model_copy(update={"stages": [stage]}) for stage in recipe.stages)
    train(main, tmp_path / "main", settings())
    train(anneal, tmp_path / "anneal", settings(), start_from=tmp_path / "main")
    assert [step.loss for step in read_metrics(tmp_path / "anneal")] == [
        step.loss for step in read_metrics(unbroken)[16:]
    ]


def test_training_can_start_from_an_export_with_the_same_vocabulary(recipe, settings, tmp_path, unbroken):
    train(recipe, tmp_path / "a", settings(), start_from=unbroken / "model", stop_at_tokens=1)
    assert read_metrics(tmp_path / "a")[0].loss < read_metrics(unbroken)[0].loss - 0.3
    other = recipe.model_copy(update={"tokenizer": write_tokenizer(tmp_path / "tokenizer", 102)})
    for start in (unbroken, unbroken / "model"):
        with pytest.raises(FodderError, match="another tokenizer"):
            train(other, tmp_path / "b", settings(), start_from=start)


def test_starting_from_a_finished_run_takes_its_end_and_not_an_earlier_checkpoint(recipe, settings, tmp_path, unbroken):
    copy = shutil.copytree(unbroken, tmp_path / "run")
    shutil.rmtree(copy / "checkpoints")
    train(recipe, tmp_path / "early", settings(), stop_at_tokens=1)
    shutil.copytree(tmp_path / "early" / "checkpoints", copy / "checkpoints")
    plan = plan_pretraining(recipe, settings(), start_from=copy)
    assert (plan.checkpoint, plan.pretrained) == (None, copy / "model")


@pytest.mark.parametrize("change", ["seed=1", "batch.tokens=64", "optimizer.learning_rate=0.1", "model.shape.layers=3"])
def test_a_folder_is_not_resumed_with_other_settings(unbroken, recipe, settings, change):
    with pytest.raises(FodderError, match=change.partition("=")[0]):
        train(recipe, unbroken, settings(change))


def test_a_folder_is_not_resumed_with_another_recipe_but_its_files_may_move(
    unbroken, recipe, settings, corpus_folder, tmp_path
):
    with pytest.raises(FodderError, match="another recipe"):
        train(recipe.model_copy(update={"stages": recipe.stages[:1]}), unbroken, settings())
    moved = shutil.copytree(corpus_folder, tmp_path / "moved")
    assert train(load_recipe(str(moved / "recipe.json")), unbroken, settings()).status == "finished"


@pytest.mark.parametrize("file", ["web-train.bin", "tokenizer/tokenizer.json"])
def test_a_recipe_whose_files_changed_is_refused_before_anything_is_written(
    recipe, settings, corpus_folder, tmp_path, file
):
    copy = shutil.copytree(corpus_folder, tmp_path / "copy")
    np.fromfile(copy / file, np.uint8)[::-1].tofile(copy / file)
    with pytest.raises(FodderError, match=file):
        train(load_recipe(str(copy / "recipe.json")), tmp_path / "run", settings())
    assert not (tmp_path / "run").exists()


def test_a_folder_in_use_or_with_another_model_is_left_alone(recipe, settings, tmp_path):
    with folders.claim(tmp_path), pytest.raises(FodderError, match="Another run"):
        train(recipe, tmp_path, settings())
    (tmp_path / "model").mkdir()
    with pytest.raises(FodderError, match="holds a model"):
        train(recipe, tmp_path, settings())


@pytest.mark.parametrize("harm", [os.remove, lambda path: os.truncate(path, 5000)])
def test_a_damaged_checkpoint_is_named(recipe, settings, tmp_path, harm):
    train(recipe, tmp_path, settings(), stop_at_tokens=1)
    harm(next(folders.find_checkpoint(tmp_path).glob("*.safetensors")))
    with pytest.raises(FodderError, match="step-00000001 is damaged"):
        train(recipe, tmp_path, settings())


def test_a_checkpoint_that_cannot_be_written_stops_the_run(recipe, settings, tmp_path):
    def block(*_):
        (tmp_path / "checkpoints").write_text("a file where the folder should be")

    with pytest.raises(FodderError, match="Can't write"):
        train(recipe, tmp_path, settings("checkpoints.every_steps=1"), observe=block)


def test_a_run_of_a_newer_format_is_refused(recipe, settings, tmp_path):
    (tmp_path / "run.json").write_text(json.dumps({"format_version": 99}))
    with pytest.raises(FodderError, match="newer Fodder"):
        train(recipe, tmp_path, settings())
