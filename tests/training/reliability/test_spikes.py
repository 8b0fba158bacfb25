import json
from collections import Counter

import numpy as np
import pytest
from safetensors.numpy import load_file

from fodder.reports import write_report
from mixes.documents import Documents
from tests.fodder.reports.pages import parse, text_of
from training.loop.learner import Learner
from training.loop.optimizer import AdamW
from training.loop.schedule import Phase, Schedule, Step
from training.outputs import folders
from training.outputs.events import read_events
from training.outputs.records import SpikeHistory, read_metrics, read_summary
from training.parallelism.batch_split import Split
from training.pretrain import plan_pretraining, train
from training.reliability.settings import ReliabilitySettings
from training.reliability.spikes import judge_loss
from training.tune import tune

SKIP, ROLL_BACK = "reliability.spikes=skip", "reliability.spikes=roll_back"
NOISY_STEP, HARMFUL_STEP = 36, 50


def actions(losses, batch_tokens=2**18, pretrains=True, first_steps=(1,), **settings):
    phase, history = Phase("main", "main", 1, 1, 1024, batch_tokens // 1024), SpikeHistory()
    steps = ((number, Step(phase, range(number not in first_steps, 2))) for number in range(1, len(losses) + 1))
    verdicts = {
        number: judge_loss(losses[number - 1], number, step, history, ReliabilitySettings(**settings), pretrains)
        for number, step in steps
    }
    return {number: verdict.action for number, verdict in verdicts.items() if verdict.action != "train"}


def losses_of(folder):
    return [step.loss for step in read_metrics(folder)]


def weights_of(folder):
    return {name: weight.tobytes() for name, weight in load_file(folder / "model" / "model.safetensors").items()}


def drop_updates(monkeypatch, steps):
    def update(self, rate, norm, earlier, update=AdamW.update):
        if earlier + 1 not in steps:
            update(self, rate, norm, earlier)
        for weight in self.weights.values():
            weight.grad = None

    monkeypatch.setattr(AdamW, "update", update)


@pytest.mark.parametrize("noise", [0, 0.01, 0.3])
def test_a_falling_noisy_loss_has_no_spike(noise):
    losses = 2 + 8 * np.arange(1, 3001) ** -0.5 + np.random.default_rng(0).normal(0, noise, 3000)
    assert actions(losses.tolist()) == {}


def test_by_default_only_pretraining_with_large_batches_skips():
    losses = [2.0] * 30 + [3.0] + [2.0] * 5
    assert actions(losses) == {31: "skip"}
    assert actions(losses, batch_tokens=2**17) == actions(losses, pretrains=False) == {}
    assert actions(losses, batch_tokens=1024, spikes="report") == {31: "report"}
    assert actions(losses, spikes=False) == {}  # YAML's `off`.


def test_a_loss_that_stays_high_becomes_the_new_level_and_a_new_stage_has_its_own():
    losses = [2.0] * 30 + [3.0] * 30
    assert actions(losses) == dict.fromkeys(range(31, 36), "skip") | {36: "accept"}
    assert actions(losses, first_steps=(1, 31)) == {}


def test_a_skipped_spike_names_its_document_and_resumes_exactly(spiky, settings, tmp_path, monkeypatch, capfd):
    train(spiky, tmp_path / "run", settings(SKIP), stop_at_tokens=96 * (NOISY_STEP - 1))
    train(spiky, tmp_path / "run", settings(SKIP))
    assert f"Step {NOISY_STEP} is a loss spike" in capfd.readouterr().err
    assert [step.step for step in read_metrics(tmp_path / "run") if step.skipped] == [NOISY_STEP]
    listed = json.loads((tmp_path / "run" / "spikes" / f"step-000000{NOISY_STEP}.json").read_text())["documents"]
    assert {"source": "noise", "file": "noise", "document": 0, "tokens": 32} in listed
    assert sum(document["tokens"] for document in listed) == 96
    write_report(tmp_path / "run")
    assert "32 of noise" in text_of(parse(tmp_path / "run").css_first("#reliability"))

    drop_updates(monkeypatch, [NOISY_STEP])
    train(spiky, tmp_path / "plain", settings())
    assert not read_events(tmp_path / "plain")
    assert losses_of(tmp_path / "run") == losses_of(tmp_path / "plain")
    assert weights_of(tmp_path / "run") == weights_of(tmp_path / "plain")


@pytest.fixture
def harmful_step(monkeypatch):
    monkeypatch.setattr(Schedule, "rate", lambda _, step: 10 if step == HARMFUL_STEP else 0.006)


def test_a_rollback_gives_the_run_without_the_steps_before_the_spike_wherever_it_was_saved_or_killed(
    spiky, settings, harmful_step, tmp_path, monkeypatch
):
    def kill_on_the_way_back(summary, metrics):
        if summary.spikes.rollbacks and summary.step == 42:
            raise KeyboardInterrupt

    train(spiky, tmp_path / "early", settings(ROLL_BACK))
    often = settings(ROLL_BACK, "checkpoints={every_steps: 13, keep: 1}")
    with pytest.raises(KeyboardInterrupt):
        train(spiky, tmp_path / "often", often, observe=kill_on_the_way_back)
    train(spiky, tmp_path / "often", often)
    drop_updates(monkeypatch, [NOISY_STEP, *range(41, 51)])
    train(spiky, tmp_path / "plain", settings())

    for name, back_to in (("early", 1), ("often", 39)):
        assert losses_of(tmp_path / name) == losses_of(tmp_path / "plain")
        assert weights_of(tmp_path / name) == weights_of(tmp_path / "plain")
        (event,) = (event for event in read_events(tmp_path / name) if event.kind == "rollback")
        assert f"back to step {back_to}, and will leave out steps 41 to 50" in event.message
        assert (tmp_path / name / "spikes" / f"step-000000{HARMFUL_STEP}.json").exists()
    assert [folders.checkpoint_step(path) for path in folders.list_checkpoints(tmp_path / "often")] == [52, 65, 70]


def test_a_spike_that_comes_back_is_not_rolled_back_again(spiky, settings, tmp_path, monkeypatch):
    def measure(learner, work, started, measure=Learner.measure_step):
        means, norm = measure(learner, work, started)
        return {"loss": means["loss"] + 9 * (seen[-1] >= 50)}, norm

    seen = []
    monkeypatch.setattr(Learner, "measure_step", measure)
    train(
        spiky, tmp_path, settings(ROLL_BACK, "checkpoints.every_steps=20"), observe=lambda run, _: seen.append(run.step)
    )
    assert read_summary(tmp_path).spikes.rollbacks == [51]
    assert "new level" in read_events(tmp_path)[-1].message


def test_the_origins_of_a_step_are_the_documents_that_its_tokens_come_from(recipe, settings):
    plan = plan_pretraining(recipe, settings())
    for number in range(1, 25):
        work = plan.work(number, Split())
        targets = np.concatenate([batch.targets[batch.targets >= 0] for batch in work.batches]).tolist()
        drawn = Counter()
        for source, file, document, tokens in work.origins:
            piece, targets = bytes(targets[:tokens]), targets[tokens:]
            assert file == f"{source}-train"
            assert piece in bytes(Documents(recipe.sources[source].files)[document].tolist())
            drawn[source] += tokens
        assert drawn == work.drawn


def test_a_spike_in_tuning_names_the_line_of_its_dialogue(base, tuning, write_rows, tmp_path):
    def row(answer):
        return {"messages": [{"role": "user", "content": "cat"}, {"role": "assistant", "content": answer}]}

    rows = [row("dog sat")] * 60
    rows[17] = row("zqxjkvwzqxjkvw")
    options = ("data.held_out=0", "batch.tokens=1", "optimizer.learning_rate=0.01", "seed=1", SKIP)
    tune("sft", [write_rows(rows)], base, tmp_path, tuning(*options))
    assert [[origin[:3] for origin in event.documents] for event in read_events(tmp_path)] == [
        [("rows.jsonl", "rows.jsonl", "rows.jsonl:18")]
    ]
