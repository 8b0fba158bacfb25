"""`fodder train` draws its page, however the run ends."""

import math
import subprocess
import sys

from tests.fodder.reports.pages import parse, points_of, rows_in, text_of
from tests.training.conftest import corpus_folder, recipe, settings, train_arguments

__all__ = ["corpus_folder", "recipe", "settings", "train_arguments"]


def test_a_machine_without_beam_trains_and_draws_the_page(train_arguments, tmp_path):
    absent = "import sys; sys.modules['apache_beam'] = None"
    program = [sys.executable, "-c", f"{absent}; from fodder.cli.main import main; main()"]
    printed = subprocess.check_output([*program, *train_arguments, "--output", tmp_path], text=True)
    assert f"Report: {tmp_path / 'report.html'}" in printed
    page = parse(tmp_path)
    assert len(points_of(page.css_first("#curves path.line"))) == 24
    assert {row[0]: row[3] for row in rows_in(page, "#sources")} == {"web": "1.2K", "code": "1.07K"}
    assert not page.css(".warnings")


def test_a_stopped_and_a_diverged_run_say_so(fodder, train_arguments, tmp_path, monkeypatch):
    assert fodder(*train_arguments, "--output", tmp_path, "--stop-at", "300").code == 0
    assert "stopped after step 4 of 24" in text_of(parse(tmp_path).css_first(".warnings"))
    monkeypatch.setattr("training.loop.learner.Learner.measure_step", lambda *_: ({"loss": 1.0}, math.nan))
    assert fodder(*train_arguments, "--output", tmp_path).code == 1
    assert "diverged after step 4 of 24" in text_of(parse(tmp_path).css_first(".warnings"))
