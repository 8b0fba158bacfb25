import json
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

# Another CPU rounds differently.
ROUNDING = 1e-4


def load(path):
    return json.loads(Path(path).read_text())


def losses(folder):
    return [json.loads(line)["loss"] for line in Path(folder, "metrics.jsonl").read_text().splitlines()]


def redrawn_report(run, folder):
    Path(folder, "report.html").unlink()
    run(f"report {folder}")
    return Path(folder, "report.html").read_text()


@pytest.mark.parametrize(("folder", "steps"), [("stopped", 16), ("annealing", 28)])
def test_a_stopped_run_resumes_to_the_model_of_the_unbroken_one(run, folder, steps):
    before = losses(folder)
    run(f"train recipe.json --config inputs/training.yaml --output {folder}")
    assert (len(before), losses(folder)[:steps]) == (steps, before)
    assert losses(folder) == pytest.approx(losses("finished"), abs=ROUNDING)
    got, released = (load_file(f"{name}/model/model.safetensors") for name in (folder, "finished"))
    for name, weights in released.items():
        np.testing.assert_allclose(got[name], weights, rtol=0, atol=ROUNDING, err_msg=name)


@pytest.mark.parametrize(("model", "answer"), [("stopped", "eval-stopped"), ("finished/model", "eval-finished")])
def test_a_checkpoint_and_an_exported_model_evaluate_as_they_did(run, model, answer):
    got = json.loads(run(f"eval {model} --recipe recipe.json --text inputs/pages.jsonl --json"))
    released = load(f"answers/{answer}.json")
    for kind, name in [("texts", "inputs/pages.jsonl"), ("sources", "general"), ("sources", "code")]:
        for figure in ("tokens", "loss", "bits_per_byte"):
            assert got[kind][name][figure] == pytest.approx(released[kind][name][figure], abs=ROUNDING), name


def test_a_runs_report_is_drawn_again(run):
    page = redrawn_report(run, "finished")
    assert "best-reasoning" in page
    assert f"{load('finished/run.json')['sources']['multilingual']['validation_loss']:.4f}" in page


@pytest.mark.parametrize("folder", ["sweep", "ablation", "anneal"])
def test_an_experiments_report_is_drawn_again(run, folder):
    arms = load(f"{folder}/experiment.json")["comparison"]["arms"]
    page = redrawn_report(run, folder)
    assert len(arms) > 1
    for arm in arms.values():
        assert f"{arm['loss']:.4f}" in page


def test_a_sweep_goes_on_without_training_its_proxies_again(run):
    def proxies():
        return {path: path.read_text() for path in Path("sweep/runs").glob("*-proxy*/result.json")}

    before, released = proxies(), load("sweep/experiment.json")["optimum"]
    run(
        "mix sweep tokens --tokens 8K --params 12K --proxy 10K:1100 --proxy 10K:1500 --confirm 10K:2K --mixes 4 "
        "--rounds 0 --seeds 2 --set sequence_length=32 --set proxy_sequence_length=32 --set evaluation_tokens=300 "
        "--set training.batch.tokens=256 --device cpu --workers 1 --output sweep"
    )
    assert len(before) == 8
    assert proxies() == before
    assert load("sweep/experiment.json")["optimum"]["weights"] == pytest.approx(released["weights"], abs=0.01)


def test_a_sweeps_law_gives_its_mix_again(run):
    got = json.loads(run("mix optimize sweep/law.json tokens --tokens 8K --params 12K --output best.json --json"))
    released = load("sweep/experiment.json")["optimum"]
    assert got["weights"] == pytest.approx(released["weights"], abs=0.01)
    assert got["loss"] == pytest.approx(released["loss"], abs=1e-3)
