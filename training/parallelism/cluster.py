"""The processes of a run, their devices, and the mesh that they form."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import TypeVar

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh

from fodder_core.errors import FodderError
from training.reliability.rendezvous import own_part
from training.settings import Degrees, HardwareSettings

T = TypeVar("T")

# The paper's order, [TP, CP, PP, DP] from the inside out: the ranks that send each other most lie closest.
_DIMENSIONS = Degrees._fields

# The other ranks wait while the first checks the token files or writes the export.
TIMEOUT = timedelta(hours=2)


@dataclass(frozen=True)
class Cluster:
    """This process's place in the run."""

    device: torch.device
    mesh: DeviceMesh | None = None
    weight_mesh: DeviceMesh | None = None
    """The same ranks, with "context" merged into "shard": both hold the same layers, so FSDP shards over both."""

    @property
    def ranks(self) -> int:
        return self.mesh.size() if self.mesh else 1

    @property
    def leads(self) -> bool:
        return self.mesh is None or dist.get_rank() == 0

    @property
    def ranks_per_batch(self) -> int:
        """Ranks that work on the same batches together."""
        return self.degree("tensor") * self.degree("context") * self.degree("pipeline")

    @property
    def token_multiple(self) -> int:
        """A batch's tokens must be a multiple of this, to be cut into chunks and then into slices."""
        context, tensor = self.degree("context"), self.degree("tensor")
        return tensor if context == 1 else context * math.lcm(2, tensor)

    @property
    def data_ranks(self) -> int:
        return self.ranks // self.ranks_per_batch

    @property
    def data_rank(self) -> int:
        return self.index("replicate") * self.degree("shard") + self.index("shard")

    def degree(self, dimension: str) -> int:
        return self.mesh.size(_DIMENSIONS.index(dimension)) if self.mesh else 1

    def index(self, dimension: str) -> int:
        return self.mesh.get_local_rank(dimension) if self.mesh else 0

    def add_up(self, *values: float) -> list[float]:
        """Sum each value over all ranks. Every rank waits here for the others."""
        if self.mesh is None:
            return list(values)
        sums = torch.tensor(values, dtype=torch.float64, device=self.device)
        dist.all_reduce(sums)
        return sums.tolist()

    def from_last_stage(self, value: T) -> T:
        """The value of the last pipeline rank, which alone sees the loss."""
        values, last = [value], self.degree("pipeline") - 1
        if self.mesh and last:
            dist.broadcast_object_list(values, group=self.mesh.get_group("pipeline"), group_src=last)
        return values[0]

    def wait(self) -> None:
        self.add_up(0)

    @contextmanager
    def failing_together(self) -> Iterator[None]:
        """Raise one rank's `FodderError` on all, so that none waits for a rank that has left."""
        try:
            yield
        except FodderError as error:
            self._gather(str(error))
            raise
        if messages := self._gather(""):
            raise FodderError(messages[0])

    def _gather(self, message: str) -> list[str]:
        messages = [message] * self.ranks
        if self.mesh:
            dist.all_gather_object(messages, message)
        return [message for message in messages if message]


def launched_ranks() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def choose_device(name: str) -> torch.device:
    if name == "cpu" or (name == "auto" and not torch.cuda.is_available()):
        return torch.device("cpu")
    index = int(name.partition(":")[2] or os.environ.get("LOCAL_RANK", "0"))
    if index >= torch.cuda.device_count():
        raise FodderError(
            f"There is no CUDA device {index}: PyTorch sees {torch.cuda.device_count()}. "
            "Start one process for each GPU, or choose the device cpu."
        )
    torch.cuda.set_device(index)
    return torch.device("cuda", index)


def choose_dtype(precision: str, device: torch.device) -> torch.dtype:
    if precision == "auto":
        precision = "bf16" if device.type == "cuda" and torch.cuda.get_device_capability(device) >= (8, 0) else "fp32"
    return torch.bfloat16 if precision == "bf16" else torch.float32


@contextmanager
def join_cluster(hardware: HardwareSettings) -> Iterator[Cluster]:
    """Join the other processes that torchrun started, if it did."""
    degrees = hardware.degrees(launched_ranks())
    device = choose_device(hardware.device)
    if "RANK" not in os.environ:
        yield Cluster(device)
        return
    ours = not dist.is_initialized()
    if ours:
        store, rank, ranks = next(dist.rendezvous("env://", timeout=TIMEOUT))
        backend = "cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo"
        dist.init_process_group(
            backend, store=own_part(store, rank, ranks), rank=rank, world_size=ranks, timeout=TIMEOUT
        )
    try:
        mesh = init_device_mesh(device.type, tuple(degrees), mesh_dim_names=_DIMENSIONS)
        weight_mesh = _merge_context(mesh) if degrees.context > 1 else mesh
        # A mesh makes its groups with torch's own timeout, which for NCCL is 10 minutes. torch 2.11 has only the
        # private name of the function that changes it.
        set_timeout = getattr(dist, "set_timeout", None) or dist.distributed_c10d._set_pg_timeout
        for group in (*mesh.get_all_groups(), *weight_mesh.get_all_groups()):
            set_timeout(TIMEOUT, group)
        yield Cluster(device, mesh, weight_mesh)
    finally:
        if ours:
            dist.destroy_process_group()


def _merge_context(mesh: DeviceMesh) -> DeviceMesh:
    ranks = mesh.mesh.transpose(2, 3).flatten(1, 2)
    return DeviceMesh(mesh.device_type, ranks, mesh_dim_names=("replicate", "shard", "pipeline", "tensor"))
