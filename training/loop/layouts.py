"""The ways to lay a run out on its ranks, ranked by their estimated time."""

import math
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, product
from pathlib import Path

from fodder_core.errors import FodderError
from fodder_core.notices import notify
from training.loop.learner import describe_device
from training.loop.planning import Plan, RunSettings, plan_folder
from training.loop.schedule import Phase
from training.objectives.objective import Objective
from training.parallelism.cluster import choose_device, launched_ranks
from training.parallelism.hardware import Device
from training.parallelism.memory import Footprint
from training.parallelism.traffic import StepCost, estimate_step
from training.settings import HardwareSettings

DEGREES = ("tensor_parallel", "context_parallel", "pipeline_parallel", "replicas")


@dataclass(frozen=True)
class Layout:
    """With what it needs for some phases of a run."""

    hardware: HardwareSettings
    footprints: list[Footprint]
    steps: list[StepCost]
    seconds: float

    @property
    def options(self) -> str:
        """Those that ask for it."""
        chosen = {name: getattr(self.hardware, name) for name in DEGREES}
        return " ".join(f"--set hardware.{name}={n}" for name, n in chosen.items() if n > 1) or "FSDP alone"


def weigh_layout(plan: Plan, hardware: HardwareSettings, phases: Sequence[Phase], device: Device, ranks: int) -> Layout:
    plan = replace(plan, settings=plan.settings.model_copy(update={"hardware": hardware}))
    by_length = {length: plan.footprint(device, ranks, length) for length in {each.sequence_length for each in phases}}
    footprints = [by_length[phase.sequence_length] for phase in phases]
    steps = [
        estimate_step(plan.workload(phase), hardware, device, ranks, footprint)
        for phase, footprint in zip(phases, footprints, strict=True)
    ]
    return Layout(hardware, footprints, steps, sum(p.steps * s.seconds for p, s in zip(phases, steps, strict=True)))


def rank_layouts(
    plan: Plan, given: HardwareSettings, phases: Sequence[Phase], device: Device, ranks: int
) -> list[Layout]:
    """Those that fit, fastest first, each with its best count of replicas. Degrees `given` above 1 stay as they are."""
    best: dict[tuple[int, ...], Layout] = {}
    for hardware in _candidates(plan, given, ranks):
        layout, key = weigh_layout(plan, hardware, phases, device, ranks), hardware.degrees(ranks)[2:]
        if all(footprint.fits(device) for footprint in layout.footprints):
            best[key] = min(best.get(key, layout), layout, key=lambda each: each.seconds)
    return sorted(best.values(), key=lambda layout: layout.seconds)


def best_layout(plan: Plan, device: Device, ranks: int, stop_at_tokens: int | None = None) -> Layout | None:
    """For the phases that are still to be trained before `stop_at_tokens`."""
    phases, done = plan.schedule.phases, plan.summary.tokens
    ends = accumulate(phase.tokens for phase in phases)
    stop = max(done + 1, stop_at_tokens or math.inf)
    left = [phase for phase, end in zip(phases, ends, strict=True) if end > done and end - phase.tokens < stop]
    return next(iter(rank_layouts(plan, plan.settings.hardware, left or phases[-1:], device, ranks)), None)


def choose_layout(
    objective: Objective,
    settings: RunSettings,
    folder: Path,
    start_from: str | Path | None,
    stop_at_tokens: int | None,
) -> RunSettings:
    """The settings, with the degrees that `hardware.layout=auto` chooses. All ranks come to the same."""
    ranks = launched_ranks()
    if settings.hardware.layout != "auto" or ranks == 1:
        return settings
    device = describe_device(choose_device(settings.hardware.device))
    layout = best_layout(plan_folder(objective, settings, folder, start_from), device, ranks, stop_at_tokens)
    if layout is None:
        raise FodderError(
            f"No layout is likely to fit {ranks:,} x {device.name}. Use more GPUs, or a smaller model or length. "
            "--dry-run --gpus N estimates the need."
        )
    if os.environ["RANK"] == "0":
        notify(f"hardware.layout=auto takes {layout.options}.")
    return settings.model_copy(update={"hardware": layout.hardware})


def _candidates(plan: Plan, given: HardwareSettings, ranks: int) -> Iterator[HardwareSettings]:
    given.degrees(ranks)  # Refuses degrees that the ranks can't hold.
    model, divisors = plan.summary.architecture, [count for count in range(1, ranks + 1) if ranks % count == 0]
    allowed = (
        [count for count in divisors if math.gcd(model.kv_heads, model.ffn_width) % count == 0],
        [count for count in divisors if count <= plan.sequence_lengths[-1] // 2],
        [count for count in divisors if count * (given.pipeline_stages or 1) <= model.layers + 2 or count == 1],
        divisors,
    )
    fixed = (getattr(given, name) for name in DEGREES)
    for degrees in product(*([count] if count > 1 else some for count, some in zip(fixed, allowed, strict=True))):
        if ranks % math.prod(degrees) == 0:
            yield given.model_copy(update=dict(zip(DEGREES, degrees, strict=True)))
