"""The devices of a run, and how the model is split among them (section 3.3.2 of the paper)."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import DeviceMesh, init_device_mesh
from torch.distributed.fsdp import MixedPrecisionPolicy, fully_shard
from torch.distributed.tensor import Replicate, Shard, distribute_tensor
from torch.distributed.tensor.parallel import ColwiseParallel, PrepareModuleInput, RowwiseParallel, parallelize_module

from fodder_core.errors import FodderError
from training.model.llama import Llama, Norm
from training.settings import HardwareSettings

# Outermost first, so that tensor-parallel ranks share a node. The paper puts pipeline and context parallelism
# between "shard" and "tensor"; everything here finds its dimensions by name.
_DIMENSIONS = ("replicate", "shard", "tensor")

# The other ranks wait while the first checks the token files or writes the export.
_PATIENCE = timedelta(hours=2)


@dataclass(frozen=True)
class Cluster:
    """This process's place in the run."""

    device: torch.device
    mesh: DeviceMesh | None = None

    @property
    def ranks(self) -> int:
        return self.mesh.size() if self.mesh else 1

    @property
    def leads(self) -> bool:
        return self.mesh is None or dist.get_rank() == 0

    @property
    def data_ranks(self) -> int:
        return self.ranks // self.degree("tensor")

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
        dist.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=_PATIENCE)
    try:
        yield Cluster(device, init_device_mesh(device.type, degrees, mesh_dim_names=_DIMENSIONS))
    finally:
        if ours:
            dist.destroy_process_group()


def split_model(model: Llama, cluster: Cluster, compiled: bool) -> None:
    """Leave every weight sharded over "shard" and "tensor", and repeated over "replicate" alone."""
    if cluster.mesh and cluster.degree("tensor") > 1:
        _split_tensors(model, cluster.mesh["tensor"])
    if compiled:
        model.compile_kernels()
    if cluster.mesh is None:
        return
    mesh = cluster.mesh["replicate", "shard"] if cluster.degree("replicate") > 1 else cluster.mesh["shard"]
    # The rotary angles among a block's inputs must stay in fp32.
    policy = MixedPrecisionPolicy(param_dtype=model.dtype, reduce_dtype=torch.float32, cast_forward_inputs=False)
    for module in (*model.layers, model):
        fully_shard(module, mesh=mesh, mp_policy=policy)


def _split_tensors(model: Llama, mesh: DeviceMesh) -> None:
    """Megatron's split by heads and FFN columns, with the tokens split between blocks (sequence parallelism)."""
    model.token_slice, model.token_slices = mesh.get_local_rank(), mesh.size()
    gather_tokens = PrepareModuleInput(input_layouts=Shard(0), desired_input_layouts=Replicate())
    columns, rows = ColwiseParallel(), RowwiseParallel(output_layouts=Shard(0))
    plan = {"self_attn": gather_tokens, "mlp": gather_tokens, "self_attn.o_proj": rows, "mlp.down_proj": rows}
    plan |= dict.fromkeys(("self_attn.[qkv]_proj", "mlp.gate_proj", "mlp.up_proj"), columns)
    for block in model.layers:
        parallelize_module(block, mesh, plan)
    for module in model.modules():
        if isinstance(module, Norm) or module in (model.embed_tokens, model.lm_head):
            module.weight = torch.nn.Parameter(distribute_tensor(module.weight, mesh, [Shard(0)]))
