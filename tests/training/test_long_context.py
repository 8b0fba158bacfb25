import json
from itertools import pairwise

import numpy as np
import pytest

from benchmarks.made_up_corpus import write_source
from fodder_core.errors import FodderError
from mixes.recipe import Recipe, build_stage
from mixes.tokenizer_training import train_tokenizer
from training.batches import Piece
from training.evaluation.scorecard import score_model
from training.inference.language_model import load_model
from training.loop.long_context import NotRecovered
from training.loop.waits import Check, add_waits
from training.outputs.folders import find_checkpoint
from training.outputs.records import read_metrics, read_summary, write_summary
from training.pretrain import plan_pretraining, train

SCALED = "model.rope_scaling={original_max_position_embeddings: 32}"
WAITING = (SCALED, "long_context={wait: true, wait_share: 0.5, max_waits: 1}")


@pytest.fixture(scope="module")
def staged(tmp_path_factory):
    """Three steps of 32 tokens a sequence, four of 96, and two to anneal."""
    folder = tmp_path_factory.mktemp("staged")
    tokenizer = train_tokenizer(["The secret number of the harbour is"] * 9, 290).save(str(folder / "tokenizer"))
    sources = {"web": write_source(folder / "web", [70, 30, 120, 50] * 5, tokenizer.vocab_size)}
    stages = [
        build_stage(sources, {"web": 1}, 288, 32),
        build_stage(sources, {"web": 1}, 384, 96, "long", "long_context"),
        build_stage(sources, {"web": 1}, 192, 96, "anneal", "anneal"),
    ]
    return Recipe(tokenizer=tokenizer, sources=sources, stages=stages)


@pytest.fixture(scope="module")
def scaled(staged, settings, tmp_path_factory):
    folder = tmp_path_factory.mktemp("scaled")
    train(staged, folder, settings(SCALED))
    return folder


def losses(folder):
    return [step.loss for step in read_metrics(folder)]


def test_scaling_starts_with_the_long_stage_and_is_exported(staged, settings, scaled, tmp_path):
    train(staged, tmp_path, settings("model.rope_scaling=null"))
    assert losses(scaled)[:3] == losses(tmp_path)[:3]
    assert losses(scaled)[3] != losses(tmp_path)[3]
    config = json.loads((scaled / "model" / "config.json").read_text())
    assert (config["rope_scaling"]["factor"], config["max_position_embeddings"]) == (8, 96)
    card = score_model(load_model(scaled, "cpu"), staged, {}, {}, [], 262_144, None, None)
    assert card.sources["web"].loss == pytest.approx(read_summary(scaled).sources["web"].validation_loss, rel=1e-6)


def test_a_checkpoint_is_scaled_only_once_it_was_trained_so(staged, settings, scaled, tmp_path):
    for tokens, context, is_scaled in ((288, 32, False), (289, 96, True)):
        train(staged, tmp_path, settings(SCALED), stop_at_tokens=tokens)
        architecture = load_model(tmp_path, "cpu").network.architecture
        assert (architecture.context_length, bool(architecture.rope_scaling)) == (context, is_scaled)
    train(staged, tmp_path, settings(SCALED))
    assert losses(tmp_path) == losses(scaled)


def test_a_run_that_was_scaled_from_its_first_step_resumes_so(staged, settings, scaled, tmp_path):
    """As runs were that know nothing of `long_context`."""
    train(staged, tmp_path, settings(SCALED), stop_at_tokens=1)
    summary = read_summary(checkpoint := find_checkpoint(tmp_path))
    summary.architecture, summary.long_context.architecture = summary.long_context.architecture, None
    write_summary(checkpoint, summary)
    assert train(staged, tmp_path, settings(SCALED), stop_at_tokens=97).architecture.rope_scaling
    assert losses(tmp_path)[1] != losses(scaled)[1]


def test_a_second_run_measures_its_parent_unscaled_and_then_scales_it(staged, settings, tmp_path):
    first, second = (staged.model_copy(update={"stages": staged.stages[at : at + 1]}) for at in (0, 1))
    train(first, tmp_path / "first", settings())
    plan = plan_pretraining(second, settings(SCALED), tmp_path / "first")
    assert plan.summary.architecture == read_summary(tmp_path / "first").architecture
    assert plan.summary.long_context.architecture.rope_scaling


def test_a_stage_waits_then_stops_and_goes_on_once_it_passes(staged, settings, scaled, tmp_path):
    with pytest.raises(NotRecovered, match=r'"long" at step 9: needle accuracy is .*long_context.max_waits'):
        train(staged, tmp_path, settings(*WAITING))
    stopped = read_summary(tmp_path)
    assert (stopped.status, stopped.step, stopped.planned_steps) == ("stopped", 9, 11)
    assert [(check.step, check.added_tokens) for check in stopped.long_context.checks] == [(7, 192), (9, 0)]

    lenient = "long_context={needle_accuracy: 0, loss_tolerance: 1}"
    finished = train(staged, tmp_path, settings(*WAITING, lenient))
    assert [check.passed for check in finished.long_context.checks] == [False, True]
    assert finished.tokens == finished.planned_tokens == 288 + 384 + 192 + 192
    rates = [step.learning_rate for step in read_metrics(scaled)]
    assert [step.learning_rate for step in read_metrics(tmp_path)] == [*rates[:7], rates[6], rates[6], *rates[7:]]


def test_needle_accuracy_is_the_share_of_their_tokens_that_are_likeliest(staged, settings, tmp_path, monkeypatch):
    """So short a run learns no number, so the needles here are pairs of tokens, of which it gets some right."""
    pairs = [Piece(np.array([token]), np.array([token + token % 2])) for token in range(1, 100)]
    monkeypatch.setattr("training.loop.long_context.hide_needles", lambda model, length: {0.0: pairs})
    with pytest.raises(NotRecovered):
        train(staged, tmp_path, settings(*WAITING, "long_context.max_waits=0", "model.shape.tied_embeddings=true"))
    share = load_model(tmp_path, "cpu").score(pairs)[1].mean()
    assert 0 < share < 1
    assert read_summary(tmp_path).long_context.checks[0].needles == pytest.approx(share)


def test_a_stage_waits_for_the_short_context_loss(staged, settings, tmp_path):
    only_loss = settings(*WAITING, "long_context={needle_accuracy: 0, max_waits: 0}")
    before = train(staged, tmp_path, only_loss, stop_at_tokens=288)
    baseline = score_model(load_model(tmp_path, "cpu"), staged, {}, {}, [], 262_144, None, None).sources["web"].loss
    summary = train(staged, tmp_path, only_loss, stop_at_tokens=before.tokens + 1)
    assert summary.long_context.short_loss == pytest.approx(baseline, rel=1e-6)
    summary.long_context.short_loss = 1.0
    write_summary(find_checkpoint(tmp_path), summary)
    with pytest.raises(NotRecovered, match=r"from 1\.0000"):
        train(staged, tmp_path, only_loss)


def test_a_test_that_cannot_be_taken_stops_the_run_before_its_first_step(recipe, settings, tmp_path):
    stages = [recipe.stages[0], build_stage(recipe.sources, {"web": 1}, 96, 96, "long", "long_context")]
    with pytest.raises(FodderError, match="can't spell digits"):
        train(recipe.model_copy(update={"stages": stages}), tmp_path, settings(*WAITING))
    assert not (tmp_path / "metrics.jsonl").exists()


def test_waits_neither_repeat_nor_skip_a_token(recipe, settings):
    phases = plan_pretraining(recipe, settings()).schedule.phases
    for sizes in np.random.default_rng(0).integers(1, 900, (20, 3)).tolist():
        checks = [Check(step=0, stage="main", needles=0, short_loss=0, passed=False, added_tokens=n) for n in sizes]
        longer = add_waits(phases, checks)
        assert [phase.tokens for phase in longer] == pytest.approx([1500, *sizes, 777], abs=2)
        for one, other in pairwise(longer):
            assert other.drawn_before == {name: one.drawn_before[name] + n for name, n in one.draws.items()}
