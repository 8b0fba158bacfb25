"""Real processes: several ranks over gloo, and SIGKILL."""

import os
import shutil
import signal
import subprocess
import sys

import pytest
import torch
import torch.distributed as dist
from transformers import AutoModelForCausalLM

from benchmarks.made_up_corpus import write_source, write_tokenizer
from fodder_core.errors import FodderError
from mixes.recipe import Recipe, build_stage
from tests.training.ranks.group import LOOPBACK, Ranks, run_fodder
from tests.training.rating import Rating
from training.huggingface.config import read_architecture
from training.huggingface.tokenizer import describe_tokenizer
from training.huggingface.weights import export_model, import_weights
from training.inference.language_model import load_model
from training.loop.trainer import train_objective
from training.model.llama import Llama
from training.outputs import folders
from training.outputs.records import read_metrics, read_summary
from training.parallelism.cluster import join_cluster
from training.parallelism.hardware import Meter
from training.parallelism.layout import deal_layers
from training.parallelism.model_split import split_model
from training.pretrain import train
from training.settings import HardwareSettings

TENSOR = "--set=hardware.tensor_parallel=2"


@pytest.fixture(scope="module")
def command(train_arguments):
    return lambda folder, *options: (run_fodder, *train_arguments, "--output", folder, *options)


@pytest.fixture(scope="module")
def late(recipe, settings, tmp_path_factory):
    """A run of one rank, stopped in its annealing stage."""
    folder = tmp_path_factory.mktemp("late")
    train(recipe, folder, settings(), stop_at_tokens=1800)
    return folder


@pytest.fixture(scope="module")
def terminated(late, command, tmp_path_factory):
    folder = shutil.copytree(late, tmp_path_factory.mktemp("terminated") / "run")
    with Ranks(2) as group:
        group.run(terminate_the_last_rank_after_a_step)
        group.start(*command(folder))
        assert group.exit_codes() == [143, 143]
    return folder


def terminate_the_last_rank_after_a_step():
    if dist.get_rank() == dist.get_world_size() - 1:
        Meter.lap = lambda *given, lap=Meter.lap: signal.raise_signal(signal.SIGTERM) or lap(*given)


def die_while_writing_step_21():
    publish = folders.publish
    folders.publish = lambda path: signal.raise_signal(9) if path.name.endswith("21") else publish(path)


def read_timeouts():
    with join_cluster(HardwareSettings(device="cpu", context_parallel=2)) as cluster:
        groups = *cluster.mesh.get_all_groups(), *cluster.weight_mesh.get_all_groups()
        backends = [group._get_backend(cluster.device) for group in groups]
        return {backend.options._timeout.total_seconds() for backend in backends}


def copy_model(source, target):
    with join_cluster(HardwareSettings(device="cpu", pipeline_parallel=2)) as cluster:
        model = Llama(architecture := read_architecture(source))
        split_model(model, cluster, deal_layers(architecture.layers, 4), compiled=False)
        import_weights(model, source, cluster.device)
        tokenizer = describe_tokenizer(source, architecture.vocab_size)
        export_model(model, tokenizer, target, writes=cluster.leads, file_bytes=20_000)


def rate(tokenizer, folder, settings):
    train_objective(Rating(tokenizer), folder, settings)


def test_fsdp_under_torchrun_gives_the_run_of_one_rank_beside_a_users_modules_with_our_names(
    tmp_path, train_arguments, assert_same_run
):
    (tmp_path / "pipelines").mkdir()
    for name in ("training.py", "classifiers.py", "mixes.py", "tokenizers.py", "pipelines/__init__.py"):
        (tmp_path / name).write_text("raise SystemExit('This is not Fodder')")
    torchrun = [sys.executable, "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1"]
    command = [*torchrun, "--nproc-per-node=2", "-m", "fodder", *train_arguments, "--output", tmp_path]
    printed = subprocess.check_output(
        [*command, "--set=validation.every_steps=9"], env=os.environ | LOOPBACK, text=True, cwd=tmp_path
    )
    assert printed.count("Training on 2 x CPU") == printed.count("The model is in") == 1
    assert_same_run(tmp_path, 1e-4)


def test_tensor_parallelism_gives_the_run_of_one_rank(ranks, command, assert_same_run, tmp_path):
    ranks(2).run(*command(tmp_path, TENSOR, "--set=validation.every_steps=9"))
    assert read_summary(tmp_path).ranks == 2
    assert_same_run(tmp_path, 1e-4)


def test_resuming_on_more_ranks_gives_the_run_of_one(ranks, late, command, assert_same_run, tmp_path):
    copy = shutil.copytree(late, tmp_path / "run")
    ranks(2).run(*command(copy, "--set=hardware.activation_checkpointing=true"))
    assert read_summary(copy).ranks == 2
    assert_same_run(copy, 1e-4)


@pytest.mark.parametrize("kind", ["tensor", "context", "pipeline"])
def test_another_objective_gives_the_run_of_one_rank(ranks, recipe, settings, assert_same_rating, tmp_path, kind):
    ranks(2).run(rate, recipe.tokenizer, tmp_path, settings(f"hardware.{kind}_parallel=2"))
    assert read_summary(tmp_path).ranks == 2
    assert_same_rating(tmp_path, 1e-4)


def test_a_vocabulary_that_the_ranks_do_not_divide_gives_the_run_of_one_rank(ranks, settings, tmp_path):
    # Split in two and then in three, 97 rows end in parts of 15 and 16, where an even split has 16 and 15.
    sources = {"web": write_source(tmp_path / "web", [40] * 9, 97)}
    stages = [build_stage(sources, {"web": 1}, 288, 32)]
    uneven = Recipe(tokenizer=write_tokenizer(tmp_path / "tokenizer", 97), sources=sources, stages=stages)
    runs = [tmp_path / "six", tmp_path / "one"]
    ranks(6).run(train, uneven, runs[0], settings("hardware.tensor_parallel=2"))
    train(uneven, runs[1], settings())
    losses = [[m.loss for m in read_metrics(run)] + [read_summary(run).sources["web"].validation_loss] for run in runs]
    assert losses[0] == pytest.approx(losses[1], rel=1e-4)
    for saved in (runs[0] / "model", folders.find_checkpoint(runs[0])):
        weights = (load_model(model, "cpu").network.state_dict() for model in (saved, runs[1]))
        torch.testing.assert_close(*weights, rtol=0, atol=1e-4)


def test_every_group_of_the_mesh_waits_two_hours(ranks):
    assert ranks(4).run(read_timeouts) == [{7200}] * 4


def test_sigterm_to_one_rank_makes_all_save_and_one_rank_can_go_on(
    terminated, recipe, settings, assert_same_run, tmp_path
):
    copy = shutil.copytree(terminated, tmp_path / "run")
    assert read_summary(folders.find_checkpoint(copy)).step == 21
    train(recipe, copy, settings())
    assert_same_run(copy, 1e-4)


@pytest.mark.parametrize("shard", [0, 1])
def test_a_checkpoint_that_lost_one_ranks_file_is_refused(terminated, recipe, settings, tmp_path, shard):
    copy = shutil.copytree(terminated, tmp_path / "run")
    sorted(folders.find_checkpoint(copy).glob("*.safetensors"))[shard].unlink()
    with pytest.raises(FodderError, match="is damaged"):
        train(recipe, copy, settings())


def test_a_run_passes_from_fsdp_with_tensor_parallelism_to_hybrid_sharding_to_one_rank(
    ranks, command, recipe, settings, assert_same_run, tmp_path
):
    ranks(4).run(*command(tmp_path, TENSOR, "--stop-at=300"))
    ranks(4).run(
        *command(tmp_path, "--set=hardware.replicas=2", "--set=hardware.micro_batch_tokens=1", "--stop-at=600")
    )
    train(recipe, tmp_path, settings())
    assert_same_run(tmp_path, 1e-4)


def test_a_run_passes_through_pipelines_and_context_parallelism_and_ends_as_that_of_one_rank(
    ranks, command, recipe, settings, assert_same_run, tmp_path
):
    """The last checkpoint lies in the annealing stage, so it holds a part of the average."""
    pipeline, context = "--set=hardware.pipeline_parallel=2", "--set=hardware.context_parallel=2"
    ranks(4).run(*command(tmp_path, "--set=hardware.pipeline_parallel=4", "--stop-at=200"))
    ranks(2).run(*command(tmp_path, TENSOR, "--stop-at=300"))
    ranks(2).run(*command(tmp_path, context, "--stop-at=500"))
    train(recipe, tmp_path, settings(), stop_at_tokens=1600)
    ranks(4).run(*command(tmp_path, pipeline, "--set=hardware.pipeline_stages=1", "--stop-at=2000"))
    ranks(4).run(*command(tmp_path, pipeline, context, "--set=hardware.micro_batch_tokens=1"))
    assert_same_run(tmp_path, 1e-4)


def test_a_pipeline_with_tied_embeddings_imports_and_exports_a_model_in_several_files(ranks, tied_base, tmp_path):
    ranks(4).run(copy_model, tied_base, tmp_path / "copy")
    assert len(list((tmp_path / "copy").glob("*.safetensors"))) > 2
    weights = (AutoModelForCausalLM.from_pretrained(folder).state_dict() for folder in (tied_base, tmp_path / "copy"))
    torch.testing.assert_close(*weights, rtol=0, atol=0)


def test_a_run_killed_while_it_writes_a_checkpoint_resumes_with_the_same_losses(
    command, recipe, settings, assert_same_run, tmp_path
):
    with Ranks(1) as group:
        group.run(die_while_writing_step_21)
        group.start(*command(tmp_path, "--set=checkpoints.every_steps=3"))
        assert group.exit_codes() == [-9]
    assert read_summary(folders.find_checkpoint(tmp_path)).step == 18
    train(recipe, tmp_path, settings())
    assert_same_run(tmp_path)
