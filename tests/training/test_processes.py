"""Real processes: several ranks over gloo, and SIGKILL."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch

from benchmarks.made_up_corpus import write_source, write_tokenizer
from fodder_core.errors import FodderError
from mixes.recipe import Recipe, build_stage, save_recipe
from training.inference.language_model import load_model
from training.outputs import folders
from training.outputs.records import read_metrics, read_summary
from training.pretrain import train

ENVIRONMENT = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo"}
TENSOR = "--set=hardware.tensor_parallel=2"
REPLICAS = "--set=hardware.replicas=2"
RECOMPUTE = "--set=hardware.activation_checkpointing=true"
PASSES = "--set=hardware.micro_batch_tokens=1"


@pytest.fixture(scope="module")
def forked(tmp_path_factory, train_arguments, recipe, settings, corpus_folder):
    folder = tmp_path_factory.mktemp("forked")

    def run(name, *options):
        return [*train_arguments, "--output", str(folder / name), *options]

    train(recipe, folder / "from-one", settings(), stop_at_tokens=1800)
    shutil.copytree(folder / "from-one", folder / "to-one")
    relay = [run("relay", TENSOR, "--stop-at=300"), run("relay", REPLICAS, PASSES, "--stop-at=600")]
    rate = ["rate", str(corpus_folder / "recipe.json"), settings(TENSOR[6:]).model_dump(), str(folder / "rating")]
    # Split in two and then in three, 97 rows end in parts of 15 and 16, where an even split has 16 and 15.
    sources = {"web": write_source(folder / "web", [40] * 9, 97)}
    stages = [build_stage(sources, {"web": 1}, 288, 32)]
    uneven = Recipe(tokenizer=write_tokenizer(folder / "tokenizer", 97), sources=sources, stages=stages)
    save_recipe(uneven, str(folder / "uneven.json"))
    train(uneven, folder / "uneven-one", settings())
    six = ["train", str(folder / "uneven.json"), *run("uneven", TENSOR)[2:]]
    jobs = {
        "uneven": (6, [six, ["write_timeouts", str(folder / "timeouts.json")]], None),
        "two": (2, [run("tensor", TENSOR, "--set=validation.every_steps=9"), run("from-one", RECOMPUTE), rate], None),
        "terminated": (2, [run("to-one")], "SIGTERM to the last rank"),
        "relay": (4, relay, None),
        "killed": (1, [run("killed", "--set=checkpoints.every_steps=3")], "kill while writing step 21"),
    }
    command = [sys.executable, Path(__file__).with_name("forked_runs.py"), json.dumps(jobs)]
    codes = json.loads(subprocess.check_output(command, env=os.environ | ENVIRONMENT))
    return SimpleNamespace(folder=folder, codes=codes)


def test_fsdp_under_torchrun_gives_the_run_of_one_rank_beside_a_users_modules_with_our_names(
    tmp_path, train_arguments, assert_same_run
):
    (tmp_path / "pipelines").mkdir()
    for name in ("training.py", "classifiers.py", "mixes.py", "tokenizers.py", "pipelines/__init__.py"):
        (tmp_path / name).write_text("raise SystemExit('This is not Fodder')")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", "-m", "fodder", *train_arguments, "--output", tmp_path]
    printed = subprocess.check_output(
        [*command, "--set=validation.every_steps=9"], env=os.environ | ENVIRONMENT, text=True, cwd=tmp_path
    )
    assert printed.count("Training on 2 x CPU") == printed.count("The model is in") == 1
    assert_same_run(tmp_path, 1e-4)


@pytest.mark.parametrize("name", ["tensor", "from-one"])
def test_tensor_parallelism_and_resuming_on_more_ranks_give_the_run_of_one(forked, assert_same_run, name):
    assert read_summary(forked.folder / name).ranks == 2
    assert_same_run(forked.folder / name, 1e-4)


def test_another_objective_under_tensor_parallelism_gives_the_run_of_one_rank(forked, assert_same_rating):
    assert read_summary(forked.folder / "rating").ranks == 2
    assert_same_rating(forked.folder / "rating", 1e-4)


def test_a_vocabulary_that_the_ranks_do_not_divide_gives_the_run_of_one_rank(forked):
    assert forked.codes["uneven"] == [0] * 6
    runs = [forked.folder / name for name in ("uneven", "uneven-one")]
    losses = [[m.loss for m in read_metrics(run)] + [read_summary(run).sources["web"].validation_loss] for run in runs]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    for saved in (runs[0] / "model", folders.find_checkpoint(runs[0])):
        weights = (load_model(model, "cpu").network.state_dict() for model in (saved, runs[1]))
        torch.testing.assert_close(*weights, rtol=0, atol=1e-4)


def test_every_group_of_the_mesh_waits_two_hours(forked):
    assert json.loads((forked.folder / "timeouts.json").read_text()) == [7200] * 3


def test_sigterm_to_one_rank_makes_all_save_and_one_rank_can_go_on(forked, recipe, settings, assert_same_run, tmp_path):
    assert forked.codes["terminated"] == [143, 143]
    copy = shutil.copytree(forked.folder / "to-one", tmp_path / "run")
    assert read_summary(folders.find_checkpoint(copy)).step == 21
    train(recipe, copy, settings())
    assert_same_run(copy, 1e-4)


@pytest.mark.parametrize("shard", [0, 1])
def test_a_checkpoint_that_lost_one_ranks_file_is_refused(forked, recipe, settings, tmp_path, shard):
    copy = shutil.copytree(forked.folder / "to-one", tmp_path / "run")
    sorted(folders.find_checkpoint(copy).glob("*.safetensors"))[shard].unlink()
    with pytest.raises(FodderError, match="is damaged"):
        train(recipe, copy, settings())


def test_a_run_passes_from_fsdp_with_tensor_parallelism_to_hybrid_sharding_to_one_rank(
    forked, recipe, settings, assert_same_run
):
    assert forked.codes["relay"] == [0] * 4
    train(recipe, forked.folder / "relay", settings())
    assert_same_run(forked.folder / "relay", 1e-4)


def test_a_run_killed_while_it_writes_a_checkpoint_resumes_with_the_same_losses(
    forked, recipe, settings, assert_same_run
):
    assert forked.codes["killed"] == [-9]
    assert read_summary(folders.find_checkpoint(forked.folder / "killed")).step == 18
    train(recipe, forked.folder / "killed", settings())
    assert_same_run(forked.folder / "killed")
