"""One step under each layout, against the same step on one rank."""

import os
import zlib
from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.distributed.tensor.debug import CommDebugMode

from tests.training.ranks.group import Ranks
from training.loop.learner import Learner, lay_out_model
from training.loop.planning import plan_run
from training.model.llama import assign, whole
from training.objectives.objective import Work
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
    """Seven sequences, each a micro-batch. Tensor parallelism is slow on a CPU, so it gets two layers."""

    def check(group, layout, tied, recompute=False):
        shape = f"model.shape.layers={2 if 'tensor_parallel' in layout else 4}", f"model.shape.tied_embeddings={tied}"
        chosen = settings(*shape, "batch.tokens=217", "validation.tokens=100")
        job = partial(take_step, partial(Pretraining, recipe, chosen), chosen, tmp_path_factory.mktemp("step"))
        assert_same_step(group.run(job, layout, 1, recompute), job({}, 2048))

    return check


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
        ("tp=2 pp=2 dp=2 stages=1", False),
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
        ("tp=2 cp=2", "dpo", 3, True),
        ("pp=2", "dpo", 0, True),
    ],
)
def test_a_tuning_step_is_that_of_one_rank(ranks, tune, layout, kind, lora, tied):
    count, layout = read_layout(layout)
    tune(ranks(count), layout, kind, lora, tied)


def step_in_bf16(recipe, settings, micro_batches):
    """The gradients of one batch taken many times, and how often FSDP's two collectives were called."""
    objective = Pretraining(recipe, settings)
    plan = plan_run(objective, settings)
    with join_cluster(settings.hardware) as cluster:
        model = lay_out_model(objective, plan.summary.architecture, settings.hardware, cluster)
        model.initialize(cluster.device, seed=0)
        learner = Learner(model, objective, settings.optimizer, cluster)
        batch = plan.work(1, Split(cluster.data_rank, cluster.data_ranks, 1)).batches[0]
        with CommDebugMode() as calls:
            learner.start_step(Work([batch] * micro_batches, 1))
        gradients = {name: weight.grad.to_local().numpy() for name, weight in model.named_parameters()}
        counts = {str(call): count for call, count in calls.get_comm_counts().items()}
        return gradients, [sum(counts[call] for call in counts if kind in call) for kind in ("gather", "scatter")]


def test_a_pipeline_gathers_and_reduces_once_a_step_and_adds_up_in_fp32(ranks, recipe, settings):
    chosen = settings("hardware.pipeline_parallel=2", "hardware.precision=bf16")
    once, often = (ranks(4).run(step_in_bf16, recipe, chosen, micro_batches) for micro_batches in (1, 7))
    for (gradients, _), (sums, calls) in zip(once, often, strict=True):
        assert calls == [2, 2]  # For its one block, and for the embeddings or the head.
        for name, gradient in gradients.items():
            # Adding in bf16 would be off by about 4e-3.
            np.testing.assert_allclose(sums[name], 7 * gradient, rtol=0, atol=1e-5 * abs(gradient).max(), err_msg=name)


def read_places(layout):
    with join_cluster(HardwareSettings(device="cpu", **layout)) as cluster:
        return cluster.data_rank, *map(cluster.index, ("pipeline", "context", "tensor"))


@pytest.mark.parametrize(("layout", "sizes"), [("tp=2 cp=2 pp=2", (1, 2, 2, 2)), ("cp=2 pp=2 dp=2", (2, 2, 2, 1))])
def test_tensor_ranks_lie_closest_and_then_context_pipeline_and_data_ranks(ranks, layout, sizes):
    assert ranks(8).run(read_places, read_layout(layout)[1]) == list(np.ndindex(sizes))


@pytest.mark.skipif("FODDER_TEST_16_RANKS" not in os.environ, reason="set FODDER_TEST_16_RANKS=1 to start 16 ranks")
def test_all_four_dimensions_together_give_the_step_of_one_rank(pretrain, tune):
    count, layout = read_layout("tp=2 cp=2 pp=2 dp=2")
    with Ranks(count) as group:
        pretrain(group, layout, tied=True, recompute=True)
        for kind, lora in (("sft", 0), ("reward", 0), ("dpo", 3)):
            tune(group, layout, kind, lora, tied=False)
