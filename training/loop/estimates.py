"""What a run will cost, before it starts."""

import math
import time
from dataclasses import dataclass

import torch

from training.loop.layouts import DEGREES, Layout, best_layout, rank_layouts, weigh_layout
from training.loop.learner import describe_device
from training.loop.planning import Plan
from training.parallelism.cluster import choose_device, launched_ranks
from training.parallelism.hardware import H100, Device


@dataclass(frozen=True)
class Estimate:
    device: Device
    ranks: int
    flops: float
    layout: Layout
    """The one that the run would take, with figures for each of its phases."""
    rankings: dict[int, list[Layout]]
    """For each length that a stage has, all that fit."""
    best: Layout | None
    """What `hardware.layout=auto` takes."""
    idle_ranks: int
    """During the phase with the fewest sequences in a batch."""
    peak_flops: float
    mfu: float = 0.4
    """Assumed. The paper's cluster reached 38 to 43%."""

    @property
    def seconds(self) -> float:
        return self.flops / (self.ranks * self.peak_flops * self.mfu)


def estimate_run(plan: Plan, gpus: int | None = None, stop_at_tokens: int | None = None) -> Estimate:
    """For `gpus` GPUs like this machine's, or H100s if it has none. Without `gpus`, for the devices of this launch."""
    hardware, phases = plan.settings.hardware, plan.schedule.phases
    here = choose_device("auto" if gpus else hardware.device)
    device = H100 if gpus and here.type == "cpu" else describe_device(here)
    ranks = gpus or launched_ranks()
    best = best_layout(plan, device, ranks, stop_at_tokens)
    taken = best.hardware if best and hardware.layout == "auto" else hardware
    layout = weigh_layout(plan, taken, phases, device, ranks)
    free = hardware.model_copy(update=dict.fromkeys(DEGREES, 1))
    # A stage's last phase has its full length and batch.
    usual = {phase.sequence_length: phase for phase in reversed({phase.stage: phase for phase in phases}.values())}
    rankings = {length: rank_layouts(plan, free, [usual[length]], device, ranks) for length in sorted(usual)}
    peak = hardware.peak_tflops * 1e12 if hardware.peak_tflops else device.peak_flops or _measure_peak(here)
    busy = min(phase.batch_sequences for phase in phases) * math.prod(layout.hardware.degrees(ranks)[2:])
    return Estimate(device, ranks, plan.estimate_flops(), layout, rankings, best, max(0, ranks - busy), peak)


def _measure_peak(device: torch.device) -> float:
    size, dtype = (4096, torch.float16) if device.type == "cuda" else (512, torch.float32)
    matrix, best = torch.randn(size, size, device=device, dtype=dtype), math.inf
    for _ in range(8):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best
