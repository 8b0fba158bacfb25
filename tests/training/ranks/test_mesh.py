"""One step under each layout, against the same step on one rank."""

import os
import shutil
import zlib
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
import transformers

from tests.training.ranks.group import Ranks
from training.loop.learner import Learner, lay_out_model
from training.loop.planning import plan_run
from training.model.llama import assign, whole
from training.objectives.pretraining.objective import Pretraining
from training.parallelism.batch_split import Split
from training.parallelism.cluster import join_cluster
from training.settings import HardwareSettings
from training.tune import prepare

NAMES = {"tp": "tensor_parallel", "cp": "context_parallel", "pp": "pipeline_parallel", "stages": "pipeline_stages"}


def read_layout(text):
    """From "tp=2 dp=3", the six ranks and the settings."""
    values = {name: int(value) for name, value in (part.split("=") for part in text.split())}
    count = np.prod([value for name, value in values.items() if name != "stages"], dtype=int)
    return count, {NAMES.get(name, name): value for name, value in values.items() if name != "dp"}


def take_step(make_objective, settings, folder, layout, micro_batch_tokens, recompute=False):
    objective = make_objective()
    plan, hardware = plan_run(objective, settings), HardwareSettings(device="cpu", **layout)
    with join_cluster(hardware) as cluster:
        model = lay_out_model(objective, plan.summary.architecture, hardware, cluster)
        model.recompute = recompute
        model.initialize(cluster.device, seed=0)
        learner = Learner(model, objective, settings.optimizer, cluster)
        split = Split(cluster.data_rank, cluster.data_ranks, micro_batch_tokens, cluster.token_multiple)
        objective.begin(learner, split, folder, plan.summary)
        # Other weights than the reference had, with no adapter or head at zero, so that every gradient counts.
        for name, weight in model.named_parameters():
            assign(weight, 0.2 * torch.randn(weight.shape, generator=torch.manual_seed(zlib.crc32(name.encode()))))
        held_out = dict(objective.validate(learner, split, plan.summary))
        work = plan.work(1, split)
        means, norm = learner.measure_step(work, learner.start_step(work))
        gradients = {name: weight.grad for name, weight in model.named_parameters() if weight.grad is not None}
        return SimpleNamespace(
            figures=[norm, *means.values(), *(value for source in held_out.values() for value in source.values())],
            gradients={name: whole(gradient).numpy() for name, gradient in gradients.items()},
        )


def assert_same_step(results, expected):
    """Each gradient is within 1e-5 of its largest entry."""
    assert {name for result in results for name in result.gradients} == expected.gradients.keys()
    for result in results:
        np.testing.assert_allclose(result.figures, expected.figures, rtol=1e-5)
        for name, gradient in result.gradients.items():
            scale = abs(expected.gradients[name]).max()
            assert scale > 0, name
            np.testing.assert_allclose(gradient, expected.gradients[name], rtol=0, atol=1e-5 * scale, err_msg=name)


@pytest.fixture(scope="module")
def pretrain(recipe, settings, tmp_path_factory):
    """Seven sequences, each a micro-batch, through four layers."""

    def check(group, layout, tied, recompute=False):
        shape = ("model.shape.layers=4", f"model.shape.tied_embeddings={tied}")
        chosen = settings(*shape, "batch.tokens=217", "validation.tokens=100")
        job = partial(take_step, partial(Pretraining, recipe, chosen), chosen, tmp_path_factory.mktemp("step"))
        assert_same_step(group.run(job, layout, 1, recompute), job({}, 2048))

    return check


@pytest.fixture(scope="module")
def tied_base(base, tmp_path_factory):
    folder = shutil.copytree(base, tmp_path_factory.mktemp("tied") / "base")
    config = transformers.AutoConfig.from_pretrained(base, tie_word_embeddings=True)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.fixture(scope="module")
def tune(base, tied_base, ranked_rows, write_rows, tuning, tmp_path_factory):
    """Micro-batches of unlike sizes, whose responses share their prompts."""
    rows = write_rows(ranked_rows[:12])

    def check(group, layout, kind, lora, tied):
        chosen = tuning(f"lora.rank={lora}")
        job = partial(take_step, partial(prepare, kind, [rows], tied_base if tied else base, chosen), chosen)
        results = group.run(job, tmp_path_factory.mktemp("step"), layout, 100)
        assert_same_step(results, job(tmp_path_factory.mktemp("step"), {}, 2048))

    return check


@pytest.mark.parametrize(
    ("layout", "tied"),
    [
        ("dp=2", False),
        ("tp=2", True),
        ("cp=2", False),
        ("cp=4", True),
        ("pp=2 stages=1", False),
        ("pp=2 stages=3", True),
        ("pp=4", True),
        ("tp=2 cp=2", False),
        ("tp=2 pp=2", True),
        ("tp=2 dp=2", False),
        ("cp=2 pp=2 stages=2", False),
        ("cp=2 dp=2", True),
        ("pp=2 dp=2", True),
        ("tp=2 cp=2 pp=2", True),
        ("tp=2 cp=2 dp=2", False),
        ("tp=2 pp=2 dp=2", False),
        ("cp=2 pp=2 dp=2", False),
        ("cp=2 pp=2 replicas=2", True),
    ],
)
def test_a_pretraining_step_is_that_of_one_rank(ranks, pretrain, layout, tied):
    count, layout = read_layout(layout)
    pretrain(ranks(count), layout, tied, recompute=tied and count > 2)


@pytest.mark.parametrize(
    ("layout", "kind", "lora", "tied"),
    [
        ("cp=2 pp=2", "sft", 0, True),
        ("pp=4", "sft", 3, False),
        ("cp=2 pp=2", "reward", 0, True),
        ("pp=2 dp=2", "reward", 3, False),
        ("cp=2 dp=2", "dpo", 0, False),
        ("tp=2 cp=2 pp=2", "dpo", 3, True),
    ],
)
def test_a_tuning_step_is_that_of_one_rank(ranks, tune, layout, kind, lora, tied):
    count, layout = read_layout(layout)
    tune(ranks(count), layout, kind, lora, tied)


@pytest.mark.skipif("FODDER_TEST_16_RANKS" not in os.environ, reason="set FODDER_TEST_16_RANKS=1 to start 16 ranks")
def test_all_four_dimensions_together_give_the_step_of_one_rank(pretrain, tune):
    count, layout = read_layout("tp=2 cp=2 pp=2 dp=2")
    with Ranks(count) as group:
        pretrain(group, layout, tied=True, recompute=True)
        for kind, lora in (("sft", 0), ("reward", 0), ("dpo", 3)):
            tune(group, layout, kind, lora, tied=False)
