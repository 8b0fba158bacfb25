import os
import signal
import subprocess
import sys
import time

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import ttest_rel

from fodder.experiments import proxy
from fodder.experiments.comparison import compare
from fodder.experiments.jobs import Result, load_job
from fodder.experiments.leaks import LeakFilter
from fodder.experiments.settings import AblationSettings
from fodder.experiments.summaries import load_summary
from fodder.experiments.workers import assign_devices
from fodder_core.errors import FodderError
from mixes.documents import Documents
from training.outputs.records import read_metrics


def results(losses):
    return [
        Result(
            name="a",
            status="finished" if loss else "diverged",
            seed=seed,
            params=1,
            tokens=1,
            weights={},
            losses={"x": loss},
        )
        for seed, loss in enumerate(losses)
    ]


def test_two_arms_get_the_paired_t_interval_over_the_seeds_that_both_finished():
    before, after = [3.0, 3.2, 3.1, 3.3], [2.9, 3.15, 2.98, 0]
    change = compare({"before": results(before), "after": results(after)}, "before", {"x": 1}).arms["after"].change
    assert change.interval == pytest.approx(tuple(ttest_rel(after[:3], before[:3]).confidence_interval()))
    assert change.verdict == "better"
    assert compare({"a": results([3]), "b": results([2])}, "a", {"x": 1}).arms["b"].change.verdict == "unknown"


def test_equal_arms_are_told_apart_one_time_in_twenty():
    random, verdicts = np.random.default_rng(0), []
    for _ in range(400):
        losses = 3 + random.normal(0, 0.1, 3) + random.normal(0, 0.01, (4, 3))
        verdicts.append(
            compare(dict(zip("abcd", map(results, losses), strict=True)), "a", {"x": 1}).arms["b"].change.verdict
        )
    assert 0.92 < verdicts.count("noise") / 400 < 0.98


@given(st.integers(0, 40), st.integers(0, 40), st.integers(0, 60))
def test_a_document_leaks_if_it_shares_half_of_a_passage_or_of_itself(start, length, padding):
    passage = np.arange(100, 140)
    document = np.concatenate([np.arange(padding), passage[start : start + length]])
    ours, theirs = ({tuple(tokens[at : at + 8]) for at in range(len(tokens) - 7)} for tokens in (document, passage))
    expected = len(ours & theirs) >= max(6, min(len(ours), len(theirs)) / 2)
    assert LeakFilter([passage, np.arange(500, 900)]).leaks(document) == expected


@pytest.mark.parametrize(("asked", "used"), [("auto", "ignore"), ("skip", "skip")])
def test_a_proxy_skips_loss_spikes_only_if_asked(fodder, recipe, corpus, quick, tmp_path, monkeypatch, asked, used):
    def stop(objective, folder, settings, **options):
        raise FodderError(f"spikes: {settings.reliability.spikes}")

    monkeypatch.setattr(proxy, "train_objective", stop)
    options = ("--size", "12K", "--tokens", "24K", "--set", f"training.reliability.spikes={asked}", *quick)
    assert f"spikes: {used}" in fodder("mix", "anneal", recipe, corpus, *options, "--output", tmp_path / "out").err


def test_a_useful_set_helps_its_target_and_its_shuffled_words_do_not(fodder, recipe, made_up, quick, tmp_path):
    documents = made_up.language(1, 300, seed=1)
    useful = made_up.write_corpus(tmp_path / "useful", code=documents)
    scrambled = made_up.write_corpus(tmp_path / "scrambled", code=made_up.shuffled(documents))
    command = ("mix", "anneal", recipe, useful, scrambled, *quick, "--anneal-tokens", "5K", "--output")
    run = fodder(*command, tmp_path / "out", "--size", "12K", "--tokens", "24K")
    assert run.code == 0, run.err
    arms = load_summary(tmp_path / "out").comparison.arms
    assert arms["useful"].changes["code"].verdict == "better"
    assert arms["scrambled"].changes["code"].verdict != "better"

    (folder,) = (tmp_path / "out/runs").glob("useful-seed0-*")
    assert load_job(folder).recipe.stages[0].weights == pytest.approx({"general": 0.63, "code": 0.07, "useful": 0.3})
    (half,) = (tmp_path / "out/runs").glob("first-half-*/train")
    rates, last = [step.learning_rate for step in read_metrics(folder / "train")], read_metrics(half)[-1]
    assert last.tokens == pytest.approx(12_000, abs=256)
    assert rates == pytest.approx(np.linspace(last.learning_rate, 0, len(rates) + 1)[:-1])

    assert fodder(*command, tmp_path / "given", "--checkpoint", half, "--seeds", 1).code == 0
    assert load_summary(tmp_path / "given").comparison.arms["useful"].changes["code"].change < 0


@pytest.fixture
def ablation(made_up, quick, tmp_path):
    """Half of the dirty corpus is noise, and it holds the target itself."""
    good, target = made_up.language(0, 200), made_up.language(0, 6, seed=5)
    clean = made_up.write_corpus(tmp_path / "clean", general=good)
    dirty = made_up.write_corpus(tmp_path / "dirty", general=target + made_up.shuffled(good) + good[::-1][:100])
    text = made_up.write_texts(tmp_path / "target.csv", target)
    return [
        "ablate",
        dirty,
        f"filtered={clean}",
        "--text",
        text,
        "--size",
        "12K",
        "--tokens",
        "10K",
        *quick,
        "--output",
    ]


def test_the_cleaner_corpus_wins_and_no_target_is_trained_on(fodder, ablation, made_up, tmp_path):
    run = fodder(*ablation, tmp_path / "out")
    summary = load_summary(tmp_path / "out")
    assert summary.targets == {"held_out_dirty": 0, "held_out_filtered": 0, "target": 1}
    assert summary.comparison.arms["filtered"].change.verdict == "better"
    assert {result.tokens for result in summary.runs} == {10_000, 5000}
    assert summary.tokens_needed["filtered"].tokens < 10_000
    text = (tmp_path / "target.csv").read_text().splitlines()[1:]
    bits = summary.comparison.arms["filtered"].loss * 64 * len(text) / np.log(2) / len("".join(text))
    for shown in (run.out, (tmp_path / "out/report.html").read_text()):
        assert all(words in shown for words in (f"{bits:.4f}", "bits per byte", "could detect", "filtered needs"))
    assert run.out.index("expect to detect") < run.out.index("could detect")
    rates = [step.learning_rate for step in read_metrics(next((tmp_path / "out/runs").glob("dirty-seed0-*/train")))]
    assert rates == pytest.approx([*np.linspace(0, 0.02, 12)[1:], *np.linspace(0.02, 0, 29)[:-1]])
    assert "kept out of training" in run.err
    files = [path for path in (tmp_path / "out").rglob("*") if path.is_file()]
    assert [path for path in files if bytes(tmp_path.parent) in path.read_bytes()] == []
    for folder in (tmp_path / "out/runs").iterdir():
        job = load_job(folder)
        targets = [*made_up.language(0, 6, seed=5), *job.targets.validation_passages()]
        trained_on = {tuple(document) for source in job.recipe.sources.values() for document in Documents(source.files)}
        assert not trained_on & set(map(tuple, targets))


def test_runs_that_really_diverge_are_reported(fodder, ablation, tmp_path):
    run = fodder(
        *ablation, tmp_path / "out", "--set", "training.optimizer.learning_rate=1000", "--seeds", 1, "--tokens", "2K"
    )
    assert "Too many runs diverged" in run.err


def test_a_killed_experiment_leaves_no_worker_and_resumes_to_the_same_result(fodder, ablation, tmp_path):
    arguments = [*ablation, tmp_path / "out", "--tokens", "4K", "--workers", "2"]
    driver = subprocess.Popen([sys.executable, "-m", "fodder", *map(str, arguments)], stdout=subprocess.PIPE)
    while driver.poll() is None and not list((tmp_path / "out").glob("runs/*/result.json")):
        time.sleep(0.02)
    os.kill(driver.pid, signal.SIGKILL)
    driver.communicate(timeout=120)  # The workers share the driver's output, which closes when the last has ended.
    assert not (tmp_path / "out/experiment.json").exists()
    for name in ("out", "whole"):
        assert fodder(*ablation, tmp_path / name, "--tokens", "4K").code == 0
    resumed, whole = (load_summary(tmp_path / name).comparison.arms["filtered"] for name in ("out", "whole"))
    assert resumed.seed_losses == pytest.approx(whole.seed_losses, rel=1e-4)


def test_several_runs_can_share_each_gpu():
    assert assign_devices("cuda:0,CUDA:2", 5) == ["cuda:0", "cuda:2", "cuda:0", "cuda:2", "cuda:0"]
    assert assign_devices("cuda:0,cuda:2", None) == ["cuda:0", "cuda:2"]


def test_experiments_on_token_folders_load_neither_beam_nor_fasttext():
    modules = ", ".join(
        f"fodder.experiments.{name}" for name in ("mix_sweep", "scaling_sweep", "anneal", "ablation", "corpora")
    )
    code = f"import sys, fodder.cli.main, {modules}; print({{'apache_beam', 'fasttext', 'torch'}} & sys.modules.keys())"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout == "set()\n"


def test_a_target_whose_file_name_is_not_utf8_gets_a_name_that_json_keeps():
    settings = AblationSettings(texts=["/data/caf\udce9.txt"])
    assert settings.texts == {r"caf\xe9": "/data/caf\udce9.txt"}
    assert settings.recorded()["texts"] == {r"caf\xe9": r"caf\xe9.txt"}
