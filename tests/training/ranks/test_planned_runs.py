"""`hardware.layout=auto` and long-context stages, on several ranks."""

from functools import partial

import pytest

from tests.training.test_long_context import WAITING, staged  # noqa: F401
from training.outputs.records import read_metrics, read_summary
from training.pretrain import train
from training.settings import HardwareSettings
from training.tune import tune

AUTO = "hardware.layout=auto"


def losses(folder):
    return [step.loss for step in read_metrics(folder)]


def test_auto_keeps_a_given_degree_and_resumes_on_other_ranks(ranks, recipe, settings, assert_same_run, tmp_path):
    ranks(2).run(partial(train, stop_at_tokens=500), recipe, tmp_path, settings(AUTO, "hardware.tensor_parallel=2"))
    assert read_summary(tmp_path).settings["hardware"]["tensor_parallel"] == 2
    ranks(2).run(train, recipe, tmp_path, settings(AUTO))
    assert_same_run(tmp_path, 1e-4)


def test_auto_leaves_no_rank_idle_when_a_step_has_one_row(ranks, base, ranked_rows, write_rows, tuning, tmp_path):
    rows, overrides = [write_rows(ranked_rows[:4])], ("batch.tokens=1", "data.epochs=1")
    summary = ranks(2).run(tune, "sft", rows, base, tmp_path / "two", tuning(AUTO, *overrides))[0]
    assert HardwareSettings(**summary.settings["hardware"]).degrees(2)[:2] == (1, 1)
    tune("sft", rows, base, tmp_path / "one", tuning(*overrides))
    assert losses(tmp_path / "two") == pytest.approx(losses(tmp_path / "one"), rel=1e-4)


def test_a_stage_is_scaled_and_waits_as_on_one_rank(ranks, staged, settings, tmp_path):  # noqa: F811
    overrides = (*WAITING, "long_context.max_waits=9")
    stop = partial(train, stop_at_tokens=800)
    split = settings(*overrides, "hardware={pipeline_parallel: 2, context_parallel: 2}")
    got = ranks(4).run(stop, staged, tmp_path / "four", split)[0].long_context
    wanted = stop(staged, tmp_path / "one", settings(*overrides)).long_context
    assert losses(tmp_path / "four") == pytest.approx(losses(tmp_path / "one"), rel=1e-5)
    assert got.short_loss == pytest.approx(wanted.short_loss, rel=1e-5)
    assert [(check.step, check.passed) for check in got.checks] == [(7, False), (9, False)]
    for check, other in zip(got.checks, wanted.checks, strict=True):
        assert (check.needles, check.short_loss) == pytest.approx((other.needles, other.short_loss), rel=1e-5)
