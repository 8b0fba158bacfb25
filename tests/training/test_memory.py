from itertools import accumulate, product

import numpy as np
import pytest

from benchmarks.memory import compare
from training.model.shapes import PRESETS, Architecture
from training.parallelism.hardware import H100
from training.parallelism.memory import Workload, blocks_held, choose_footprint
from training.parallelism.timetable import rank_passes, timetable
from training.parallelism.traffic import estimate_step, pipeline_seconds
from training.settings import HardwareSettings


def model(size, **changes):
    return Architecture(**PRESETS[size].model_dump() | {"vocab_size": 128_256, "context_length": 8192} | changes)


@pytest.mark.parametrize(("pipeline", "layers", "sequences", "recompute"), [(4, 6, 8, False), (1, 3, 4, True)])
def test_the_estimate_covers_a_real_step_of_the_fullest_rank_on_fake_tensors(pipeline, layers, sequences, recompute):
    degrees = {"tensor_parallel": 8, "context_parallel": 2, "pipeline_parallel": pipeline}
    hardware = HardwareSettings(**degrees, activation_checkpointing=recompute)
    work = Workload(model("405b", layers=layers, vocab_size=4096), 32_768, sequences, averages=True)
    fullest = np.argmax(choose_footprint(work, hardware, H100, 64).rank_bytes).item()
    estimate, peak = compare(work, hardware, 64, fullest)
    assert peak <= estimate <= 1.3 * peak


def test_the_blocks_held_are_bounded_and_exact_for_equal_stages():
    random = np.random.default_rng(0)
    for ranks, stages, micro_batches in product((2, 3, 5), (1, 2, 4), range(1, 17)):
        for rank, sizes in product(range(ranks), ([3] * stages, random.integers(0, 3, stages).tolist())):
            passes = rank_passes(rank, ranks, ranks * stages, micro_batches)
            most = max(accumulate(sizes[each.stage // ranks] * (-1 if each.backward else 1) for each in passes))
            bound = blocks_held(rank, ranks, sizes, micro_batches)
            assert bound == most if len(set(sizes)) == 1 and micro_batches % ranks == 0 else bound >= most


def test_the_time_of_a_pipeline_of_equal_stages_is_that_of_its_timetable():
    for ranks, stages, micro_batches in product((2, 3, 16), (1, 2, 8), (1, 2, 3, 7, 16, 33)):
        ends = timetable(ranks, (1,) * (ranks * stages), micro_batches).values()
        seconds = pipeline_seconds(3 * stages, 3 * stages * ranks, ranks, stages, micro_batches)
        assert seconds == pytest.approx(max(ends), rel=0.01)


def step(work, ranks, **settings):
    hardware = HardwareSettings(**settings)
    return estimate_step(work, hardware, H100, ranks, choose_footprint(work, hardware, H100, ranks))


def test_the_bubble_is_the_papers():
    """(PP - 1) / (V x M) of the busy time, in section 3.3.2."""
    cost = step(Workload(model("405b"), 8192, 2048), 8192, tensor_parallel=8, pipeline_parallel=16)
    assert cost.bubble / (1 - cost.bubble) == pytest.approx(15 / (8 * 32), rel=0.03)


def test_fsdp_gathers_the_weights_twice_in_bf16_and_reduces_their_gradients_in_fp32():
    work = Workload(model("1b"), 8192, 8)
    assert step(work, 8).traffic == pytest.approx(work.model.params * (2 + 2 + 4) * 7 / 8, rel=1e-3)
    assert step(work, 1)[1:] == (0, 0)
