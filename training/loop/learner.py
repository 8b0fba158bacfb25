"""A model with its optimizer, laid out on the cluster: the arithmetic of a step, and nothing of files or schedules."""

import math
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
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
from training.parallelism.layout import stage_layers
from training.parallelism.model_split import split_model
from training.parallelism.pipeline import Pipeline, Readout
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
    split_model(model, cluster, stage_layers(hardware, architecture.layers), bool(hardware.compile))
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
        self._pipeline = Pipeline(model, cluster) if len(model.stages) > 1 else None
        self._copies = {name for name, home in model.homes.items() if home.rank != cluster.index("pipeline")}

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
        # FSDP takes the mean of the ranks' gradients, where their sum is wanted.
        scale = self.cluster.data_ranks * self.cluster.degree("context") / work.divisor

        def loss(model: Llama, hidden: Tensor, batch: Batch) -> Tensor:
            sums = self.objective.loss(model, hidden, batch)
            for name, value in sums.items():
                totals[name] += value.detach().float()
            return sums[LOSS] * scale

        (self._pipeline.train if self._pipeline else self._train)(work.batches, loss)
        squared_norm = self.optimizer.squared_gradient_norm(self._copies)
        return StartedStep(list(totals), torch.stack([*totals.values(), squared_norm]))

    def measure_step(self, work: Work, started: StartedStep) -> tuple[dict[str, float], float]:
        """Wait for the passes. Return the objective's means and the gradient's norm, over all ranks."""
        *sums, own_part = started.values.tolist()
        means, (squared_norm,) = self._add_up(work, dict(zip(started.names, sums, strict=True)), own_part)
        return means, math.sqrt(squared_norm / self.cluster.degree("replicate"))

    @torch.no_grad()
    def read(self, batches: Iterable[B], readout: Readout[T]) -> Iterator[tuple[B, T]]:
        """Each batch, with what `readout` makes of it on this rank. There is no gradient.

        All ranks must take this to its end. In a pipeline, only the last gets anything.
        """
        if self._pipeline:
            yield from self._pipeline.read(batches, readout)
        else:
            yield from ((batch, self.model(batch, readout)) for batch in batches)
        # FSDP keeps weights gathered for a backward pass that will not come.
        for module in self.model.modules():
            if isinstance(module, FSDPModule):
                module.reshard()

    def measure(self, work: Work, loss: Readout[dict[str, Tensor]] | None = None) -> dict[str, float]:
        """The means of the objective's loss, or of another, over all ranks. There is no gradient."""
        totals: dict[str, float] = defaultdict(float)
        for _, sums_of_batch in self.read(work.batches, loss or self.objective.loss):
            for name, value in sums_of_batch.items():
                totals[name] += value.item()
        return self._add_up(work, totals)[0]

    def _train(self, batches: Sequence[Batch], loss: Readout[Tensor]) -> None:
        for at, batch in enumerate(batches, 1):
            if isinstance(self.model, FSDPModule):
                self.model.set_requires_all_reduce(at == len(batches))
            self.model(batch, loss).backward()

    def _add_up(self, work: Work, sums: dict[str, float], *others: float) -> tuple[dict[str, float], list[float]]:
        """Over all ranks: the means of the `sums`, and the totals of the `others`."""
        names = self.cluster.from_last_stage(list(sums))
        terms, *totals = self.cluster.add_up(work.terms, *(sums.get(name, 0.0) for name in names), *others)
        # Ranks that share their batches have each counted all of their terms.
        count = max(1, terms / self.cluster.ranks_per_batch)
        return {name: total / count for name, total in zip(names, totals, strict=False)}, totals[len(names) :]
