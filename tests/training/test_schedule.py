import math
from dataclasses import replace
from pathlib import Path

import pytest

from fodder_core.errors import FodderError
from fodder_core.settings import build_settings, read_yaml
from mixes.recipe import build_stage
from training.loop.layouts import best_layout, rank_layouts, weigh_layout
from training.parallelism.hardware import H100
from training.pretrain import plan_pretraining
from training.settings import HardwareSettings, TrainSettings

EXAMPLES = Path(__file__).parents[2] / "examples"


@pytest.fixture(scope="module")
def paper(recipe):
    stages = [
        build_stage(recipe.sources, {"web": 1}, 14_800 * 10**9, 8192),
        build_stage(recipe.sources, {"web": 1}, 800 * 10**9, 131_072, "long_context", "long_context"),
        build_stage(recipe.sources, {"code": 1}, 40 * 10**6, 131_072, "anneal", "anneal"),
    ]
    tokenizer = recipe.tokenizer.model_copy(update={"vocab_size": 128_256})
    settings = build_settings(TrainSettings, read_yaml(str(EXAMPLES / "train-405b.yaml")))
    return plan_pretraining(recipe.model_copy(update={"stages": stages, "tokenizer": tokenizer}), settings)


def test_the_405b_example_grows_its_batch_as_the_paper_does(paper):
    assert paper.summary.params == 405_853_388_800
    assert paper.summary.architecture.rope_scaling is None
    assert paper.summary.long_context.architecture.rope_scaling.factor == 8
    phases = [(phase.tokens, phase.sequence_length, phase.batch_tokens) for phase in paper.summary.phases]
    assert phases[:3] == [(252e6, 4096, 2**22), (2.87e12 - 252e6, 8192, 2**23), (14.8e12 - 2.87e12, 8192, 2**24)]


def test_the_405b_example_has_the_learning_rates_of_the_paper(paper):
    rates = [paper.schedule.rate(step) for step in (1, 4000, 8000, 604_000)]
    assert rates == pytest.approx([1e-8, 4e-5, 8e-5, (8e-5 + 8e-7) / 2])


def test_the_cosine_stays_at_its_floor_after_decay_steps(recipe, settings):
    schedule = plan_pretraining(
        recipe, settings("optimizer={learning_rate: 1, decay_steps: 9, final_rate_share: 0.01}")
    ).schedule
    assert schedule.rate(8) > schedule.rate(9) == schedule.rate(12) == 0.01


@pytest.mark.parametrize(
    ("gpus", "length", "context", "data"), [(8192, 8192, 1, 64), (16_384, 8192, 1, 128), (16_384, 131_072, 16, 8)]
)
def test_the_papers_table_4_fits_and_is_among_the_fastest_layouts(paper, gpus, length, context, data):
    phase = [phase for phase in paper.schedule.phases if phase.sequence_length == length][-1]
    layouts = rank_layouts(paper, HardwareSettings(), [phase], H100, gpus)
    [theirs] = [each for each in layouts if each.hardware.degrees(gpus)[2:] == (16, context, 8)]
    assert math.prod(theirs.hardware.degrees(gpus)[:2]) == data
    assert theirs.seconds < 1.2 * layouts[0].seconds < layouts[-1].seconds
    example = paper.settings.hardware.model_copy(update={"context_parallel": context})
    assert weigh_layout(paper, example, [phase], H100, gpus).footprints[0].fits(H100)


def test_405b_fits_no_layout_of_one_node(paper):
    assert rank_layouts(paper, HardwareSettings(), paper.schedule.phases[:1], H100, 8) == []


def test_the_best_layout_keeps_given_degrees_and_serves_the_phases_before_the_stop(paper):
    whole = best_layout(paper, H100, 16_384)
    assert (whole.hardware.tensor_parallel, whole.hardware.pipeline_parallel, len(whole.footprints)) == (8, 16, 5)
    assert whole.hardware.context_parallel > 1
    assert len(best_layout(paper, H100, 16_384, 14_800 * 10**9).footprints) == 3


def test_a_step_whose_passes_the_pipeline_does_not_divide_is_recomputed_if_it_has_to_be(paper):
    hardware = paper.settings.hardware.model_copy(update={"context_parallel": 4})
    plan = replace(paper, settings=paper.settings.model_copy(update={"hardware": hardware}))
    phase = plan.schedule.phases[2]
    assert [plan.recomputes(H100, 16_384, phase, passes) for passes in (64, 31, 96)] == [False, True, False]


def test_the_micro_batch_is_the_largest_that_fits_and_recomputation_the_last_resort(paper):
    def choice(size, gpus, batch="4M"):
        recipe = paper.objective.recipe.model_copy(update={"stages": paper.objective.recipe.stages[:1]})
        plan = plan_pretraining(recipe, TrainSettings(model={"size": size}, batch={"tokens": batch}))
        footprint = plan.footprint(H100, gpus, 8192)
        assert footprint.fits(H100)
        return footprint.micro_batch_tokens, footprint.recompute

    assert choice("1b", 1) == (32_768, False)
    assert choice("1b", 2, batch=32_768) == (16_384, False)
    assert choice("8b", 8) == (8192, False)
    assert choice("70b", 64)[1]


def test_annealing_falls_in_a_line_from_the_last_rate_to_zero(recipe, settings):
    schedule = plan_pretraining(recipe, settings("optimizer.learning_rate=1")).schedule
    assert [phase.steps for phase in schedule.phases] == [16, 8]
    assert [schedule.rate(step) for step in range(16, 26)] == pytest.approx(
        [0.1, *(0.1 * n / 8 for n in range(8, -1, -1))]
    )
    assert schedule.averaged_steps == [18, 20, 22, 24]


def test_a_stage_can_have_a_batch_of_its_own(recipe, settings):
    assert [
        phase.batch_tokens for phase in plan_pretraining(recipe, settings("batch.stages.anneal=188")).summary.phases
    ] == [
        93,
        188,
    ]
    with pytest.raises(FodderError, match="main, anneal"):
        plan_pretraining(recipe, settings("batch.stages.annealing=188"))


def test_a_new_model_warms_up_for_300_steps_or_as_much_as_a_short_run_can_spare(recipe, settings, unbroken):
    def warmup(steps, **start):
        stages = [build_stage(recipe.sources, {"web": 1}, 96 * steps, 32)]
        schedule = plan_pretraining(recipe.model_copy(update={"stages": stages}), settings(), **start).schedule
        return round(schedule.peak_rate / schedule.rate(1))

    assert [warmup(steps) for steps in (120, 2000, 10_000, 100_000)] == [36, 300, 500, 2000]
    assert warmup(2000, start_from=unbroken) == 100


def test_the_last_share_of_a_run_without_annealing_can_be_averaged(recipe, settings):
    main = recipe.model_copy(update={"stages": recipe.stages[:1]})
    assert plan_pretraining(main, settings()).schedule.averaged_steps == []
    assert plan_pretraining(main, settings("optimizer.averaged_share=0.5")).schedule.averaged_steps == [10, 12, 14, 16]
