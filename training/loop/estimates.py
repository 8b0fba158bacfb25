"""What a run will cost, before it starts."""

import math
import time
from dataclasses import dataclass

import torch

from training.loop.learner import describe_device
from training.loop.planning import Plan
from training.parallelism.cluster import choose_device, launched_ranks
from training.parallelism.hardware import H100, Device, Footprint


@dataclass(frozen=True)
class Estimate:
    device: Device
    ranks: int
    flops: float
    footprints: dict[int, Footprint]
    """By sequence length."""
    idle_ranks: int
    """During the phase with the fewest sequences in a batch."""
    peak_flops: float
    mfu: float = 0.4
    """Assumed. The paper's cluster reached 38 to 43%."""

    @property
    def seconds(self) -> float:
        return self.flops / (self.ranks * self.peak_flops * self.mfu)


def estimate_run(plan: Plan, gpus: int | None = None) -> Estimate:
    """For `gpus` GPUs like this machine's, or H100s if it has none. Without `gpus`, for the devices of this launch."""
    hardware = plan.settings.hardware
    here = choose_device("auto" if gpus else hardware.device)
    device = H100 if gpus and here.type == "cpu" else describe_device(here)
    ranks = gpus or launched_ranks()
    footprints = {length: plan.footprint(device, ranks, length) for length in plan.sequence_lengths}
    peak = hardware.peak_tflops * 1e12 if hardware.peak_tflops else device.peak_flops or _measure_peak(here)
    busy = min(phase.batch_sequences for phase in plan.schedule.phases) * hardware.tensor_parallel
    return Estimate(device, ranks, plan.estimate_flops(), footprints, max(0, ranks - busy), peak)


def _measure_peak(device: torch.device) -> float:
    size, dtype = (4096, torch.float16) if device.type == "cuda" else (512, torch.float32)
    matrix, best = torch.randn(size, size, device=device, dtype=dtype), math.inf
    for _ in range(8):
        start = time.perf_counter()
        (matrix @ matrix)[0, 0].item()
        best = min(best, time.perf_counter() - start)
    return 2 * size**3 / best
