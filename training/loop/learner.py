"""A model with its optimizer, laid out on the cluster: the arithmetic of a step, and nothing of files or schedules."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import NamedTuple, TypeVar

import torch
from torch import Tensor
from torch.distributed.fsdp import FSDPModule

from training.batches import Batch
from training.loop.optimizer import AdamW, Average
from training.model.llama import Llama
from training.model.shapes import Architecture
from training.objectives.objective import LOSS, Objective, Work
from training.parallelism.cluster import Cluster, choose_dtype
from training.parallelism.hardware import Device
from training.parallelism.model_split import split_model
from training.settings import HardwareSettings, OptimizerSettings

B = TypeVar("B", bound=Batch)
T = TypeVar("T")


def describe_device(device: torch.device) -> Device:
    if device.type != "cuda":
        return Device("CPU")
    properties = torch.cuda.get_device_properties(device)
    return Device(properties.name, properties.total_memory)


def lay_out_model(
    objective: Objective, architecture: Architecture, hardware: HardwareSettings, cluster: Cluster
) -> Llama:
    """A model that is split and compiled, and still without weights."""
    model = objective.build_model(architecture, choose_dtype(hardware.precision, cluster.device))
    split_model(model, cluster, bool(hardware.compile))
    if hardware.compile:
        objective.compile_kernels()
    elif hardware.cpu_kernels and cluster.device.type == "cpu" and cluster.mesh is None:
        objective.use_cpu_kernels(model)
    return model


class StartedStep(NamedTuple):
    """Still on the device, so that nothing waits for it."""

    names: list[str]
    values: Tensor
    """This rank's sums by those names, and then its part of the gradient's squared norm."""


class Learner:
    def __init__(self, model: Llama, objective: Objective, settings: OptimizerSettings, cluster: Cluster) -> None:
        self.model = model
        self.objective = objective
        self.cluster = cluster
        self.optimizer = AdamW(model, settings)
        self.average = Average(model)

    def state(self) -> dict[str, Tensor]:
        """Everything that a checkpoint holds. The tensors share their memory with the live ones."""
        parts: dict[str, Mapping[str, Tensor]] = {
            "weight": self.optimizer.weights,
            "first_moment": self.optimizer.first_moments,
            "second_moment": self.optimizer.second_moments,
            "average": self.average.means,
        }
        return {
            f"{part}.{name}": tensor.detach() for part, tensors in parts.items() for name, tensor in tensors.items()
        }

    def start_step(self, work: Work) -> StartedStep:
        """Queue the forward and backward passes of a step."""
        totals: dict[str, Tensor] = defaultdict(lambda: torch.zeros((), device=self.cluster.device))
        for at, batch in enumerate(work.batches, 1):
            if isinstance(self.model, FSDPModule):
                self.model.set_requires_all_reduce(at == len(work.batches))
            sums = self.model(batch, self.objective.loss)
            # FSDP takes the mean of the ranks' gradients, where their sum is wanted.
            (sums[LOSS] * (self.cluster.data_ranks / work.divisor)).backward()
            for name, value in sums.items():
                totals[name] += value.detach().float()
        return StartedStep(list(totals), torch.stack([*totals.values(), self.optimizer.squared_gradient_norm()]))

    def measure_step(self, work: Work, started: StartedStep) -> tuple[dict[str, float], float]:
        """Wait for the passes. Return the objective's means and the gradient's norm, over all ranks."""
        terms, *sums, squared_norm = self.cluster.add_up(work.terms, *started.values.tolist())
        return self._means(started.names, sums, terms), math.sqrt(squared_norm / self.cluster.degree("replicate"))

    @torch.no_grad()
    def read(self, batches: Iterable[B], readout: Callable[[Llama, Tensor, Batch], T]) -> Iterator[tuple[B, T]]:
        """Each batch, with what `readout` makes of it on this rank. There is no gradient."""
        for batch in batches:
            yield batch, self.model(batch, readout)
        if isinstance(self.model, FSDPModule):
            # FSDP keeps the outermost weights gathered for a backward pass that will not come.
            self.model.reshard()

    def measure(
        self, work: Work, loss: Callable[[Llama, Tensor, Batch], dict[str, Tensor]] | None = None
    ) -> dict[str, float]:
        """The objective's means over all ranks, with no gradient."""
        totals: dict[str, float] = defaultdict(float)
        for _, sums_of_batch in self.read(work.batches, loss or self.objective.loss):
            for name, value in sums_of_batch.items():
                totals[name] += value.item()
        terms, *sums = self.cluster.add_up(work.terms, *totals.values())
        return self._means(list(totals), sums, terms)

    def _means(self, names: list[str], sums: list[float], terms: float) -> dict[str, float]:
        """Ranks that share their batches have each counted all of their terms."""
        count = max(1, terms / self.cluster.ranks_per_batch)
        return {name: value / count for name, value in zip(names, sums, strict=True)}
