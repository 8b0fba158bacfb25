from types import SimpleNamespace

import pytest

from fodder.reports import write_report
from tests.fodder.reports.pages import parse, text_of
from training.loop.learner import Learner
from training.outputs.events import read_events
from training.outputs.records import read_summary
from training.pretrain import train


def test_effective_time_counts_failures_against_a_run_and_pauses_not(recipe, settings, tmp_path, monkeypatch):
    """Every step takes ten seconds, and nothing else takes any."""
    now = [0.0]
    for module in ("training.outputs.time_use", "training.loop.trainer"):
        monkeypatch.setattr(f"{module}.time", SimpleNamespace(time=lambda: now[0]))

    def start_step(*arguments, start_step=Learner.start_step):
        now[0] += 10
        return start_step(*arguments)

    def attempt(killed_after=None, **options):
        def kill(summary, _):
            if summary.step == killed_after:
                raise KeyboardInterrupt

        train(recipe, tmp_path, settings("checkpoints.every_steps=5"), observe=kill, **options)

    monkeypatch.setattr(Learner, "start_step", start_step)
    with pytest.raises(KeyboardInterrupt):
        attempt(killed_after=3)
    now[0] += 100
    attempt(stop_at_tokens=4 * 93)
    now[0] += 5000
    with pytest.raises(KeyboardInterrupt):
        attempt(killed_after=9)
    now[0] += 200
    attempt()

    time = read_summary(tmp_path).time
    assert time.paused == 5000
    assert time.elapsed == now[0] - 5000 == 10 * (3 + 4 + 5 + 19) + 300
    assert (time.starting, time.training, time.saving, time.lost) == (30, 10 * (3 + 18), 0, 30 + 100 + 40 + 200)
    assert [event.step for event in read_events(tmp_path) if event.kind == "restart"] == [0, 5]
    write_report(tmp_path)
    assert text_of(parse(tmp_path).css(".tile b")[-1]) == f"{210 / 610:.1%}"
