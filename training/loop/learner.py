"""A model with its optimizer, laid out on the cluster: the arithmetic of a step, and nothing of files or schedules."""

import math
from collections.abc import Mapping, Sequence

import torch
from torch import Tensor
from torch.distributed.fsdp import FSDPModule

from training.batches import Batch
from training.loop.optimizer import AdamW, Average
from training.model.llama import Llama
from training.model.shapes import Architecture
from training.parallelism.cluster import Cluster, choose_dtype, split_model
from training.parallelism.hardware import Device
from training.settings import HardwareSettings, OptimizerSettings


def describe_device(device: torch.device) -> Device:
    if device.type != "cuda":
        return Device("CPU")
    properties = torch.cuda.get_device_properties(device)
    return Device(properties.name, properties.total_memory)


def lay_out_model(architecture: Architecture, hardware: HardwareSettings, cluster: Cluster) -> Llama:
    """A model that is split and compiled, and still without weights."""
    model = Llama(architecture, choose_dtype(hardware.precision, cluster.device))
    split_model(model, cluster, bool(hardware.compile))
    return model


class Learner:
    def __init__(self, model: Llama, settings: OptimizerSettings, cluster: Cluster) -> None:
        self.model = model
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

    def start_step(self, batches: Sequence[Batch], step_tokens: int) -> Tensor:
        """Queue a step that has `step_tokens` on all ranks. Return this rank's summed loss and squared norm."""
        loss = torch.zeros((), device=self.cluster.device)
        for at, batch in enumerate(batches, 1):
            if isinstance(self.model, FSDPModule):
                self.model.set_requires_all_reduce(at == len(batches))
            summed = self.model(batch)
            # FSDP takes the mean of the ranks' gradients, where their sum is wanted.
            (summed * (self.cluster.data_ranks / step_tokens)).backward()
            loss += summed.detach()
        return torch.stack([loss, self.optimizer.squared_gradient_norm()])

    def measure_step(self, started: Tensor) -> tuple[float, float]:
        """Wait for the passes. Return the summed loss and the gradient's norm, over all ranks."""
        loss, squared_norm = self.cluster.add_up(*started.tolist())
        return loss, math.sqrt(squared_norm / self.cluster.degree("replicate"))

    @torch.no_grad()
    def summed_loss(self, batches: Sequence[Batch]) -> float:
        loss = sum(self.model(batch).item() for batch in batches)
        if isinstance(self.model, FSDPModule):
            # FSDP keeps the outermost weights gathered for a backward pass that will not come.
            self.model.reshard()
        return self.cluster.add_up(loss)[0]
