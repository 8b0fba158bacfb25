import math
import re
import shlex
import socket
from pathlib import Path
from string import Template

import pytest

from fodder.demo_crawl import write_demo_crawl
from fodder.experiments import demo, workers
from fodder.experiments.summaries import load_summary
from fodder_core.errors import FodderError
from mixes.recipe import load_recipe, save_recipe
from training.evaluation.measures import evaluate_texts
from training.inference.language_model import load_model
from training.outputs.records import read_summary

TUTORIAL = Path(__file__).parents[3] / "docs" / "tutorial.md"
SMALL_SIZES = (
    "CRAWL=crawl/ VOCAB=300 TOKENS=8K MODEL=12K SMALL=10K:1100 MEDIUM=10K:1500 LARGE=10K:2K "
    "MIXES=4 ROUNDS=0 SEEDS=1 ABLATE=2K"
)
UNSEEN = (
    "The ferry left the harbour an hour late, and the passengers who had waited on the quay since morning went "
    "below to find something to eat. Nobody could say when they would reach the island."
)


def leaks(folder, place):
    """The work folders below `folder`, and the files there that name `place`."""
    return [
        path
        for path in folder.rglob("*")
        if (bytes(place) in path.read_bytes() if path.is_file() else path.name.endswith("work"))
    ]


def test_the_tutorials_commands_run(fodder, tmp_path, monkeypatch):
    settings, *blocks = re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
    sizes = dict(pair.split("=") for pair in SMALL_SIZES.split())
    assert re.findall(r"^(\w+)=", settings, re.MULTILINE) == list(sizes)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(workers, "_cores", lambda: 1)
    write_demo_crawl("crawl")
    for line in Template("".join(blocks).replace("\\\n", "")).substitute(sizes).splitlines():
        program, *arguments = shlex.split(line)
        run = fodder(*arguments)
        assert (program, run.code) == ("fodder", 0), f"{line}\n{run.err}"
    assert read_summary("run").tokens == load_recipe("sweep/recipe.json").tokens == 8000
    assert list(load_summary("ablation").comparison.arms) == ["unfiltered", "curated"]
    for output in ("curated", "tokenizer", "tokens", "sweep", "run", "ablation"):
        assert leaks(tmp_path / output, tmp_path) == []


def test_the_demo_leaves_one_model_that_beats_guessing_with_no_network(fodder, tmp_path, monkeypatch):
    shorter = {"proxies": ["20K:600", "20K:1200"], "confirm": "20K:1500", "mixes": 4, "rounds": 0, "seeds": 1}
    monkeypatch.setattr(demo, "_SWEEP", demo._SWEEP | shorter | {"evaluation_tokens": 300})
    monkeypatch.setattr(demo, "_EPOCHS", 1)
    monkeypatch.setattr(workers, "_cores", lambda: 1)
    monkeypatch.setattr(socket, "getaddrinfo", None)
    run = fodder("demo", "--output", tmp_path)
    assert run.code == 0, run.err
    assert "proves the plumbing, not the mix" in run.out
    report, recipe = (Path(line.partition(": ")[2]) for line in run.out.splitlines()[-2:])
    assert (report.name, recipe.name) == ("report.html", "recipe.json")
    assert [path.parent for path in tmp_path.rglob("config.json")] == [tmp_path / "model"]
    loss = evaluate_texts(load_model(tmp_path / "model"), [UNSEEN]).loss
    assert loss < math.log(load_recipe(recipe).tokenizer.vocab_size) - 0.5
    assert leaks(tmp_path, tmp_path) == []


def test_a_demo_that_cannot_train_leaves_the_earlier_recipe(recipe, tmp_path):
    steps = demo.Demo(tmp_path)
    save_recipe(load_recipe(recipe), str(steps.sweep / "recipe.json"))
    (tmp_path / "model").mkdir()
    steps.recipe.write_text("earlier")
    with pytest.raises(FodderError, match="holds a model"):
        steps.train(lambda *_: None)
    assert steps.recipe.read_text() == "earlier"
