"""Checks the memory that `--dry-run` gives, by taking a real step of one rank on fake tensors. Needs no GPU.

Run it from the repository's root: python benchmarks/memory.py

Fake tensors have shapes and no memory, and a fake process group sends nothing. torch's memory tracker adds up the
tensors that are alive. It doesn't see CUDA's context, NCCL's buffers, kernels' scratch space or fragmentation.
"""

import argparse
import multiprocessing
import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from unittest.mock import patch

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor
from torch._subclasses.fake_tensor import FakeTensorMode
from torch.distributed._tools.mem_tracker import MemTracker
from torch.distributed._tools.mod_tracker import ModTracker
from torch.distributed.tensor._sharding_prop import ShardingPropagator
from torch.nn.attention.varlen import varlen_attn
from torch.testing._internal.distributed.fake_pg import FakeStore

from training.batches import Piece
from training.loop.learner import Learner, lay_out_model
from training.model import attention, cross_entropy
from training.model.shapes import PRESETS, Architecture
from training.objectives.objective import Work
from training.objectives.pretraining.objective import Pretraining
from training.parallelism.batch_split import Split
from training.parallelism.cluster import join_cluster
from training.parallelism.hardware import H100
from training.parallelism.memory import Workload, choose_footprint
from training.settings import HardwareSettings, OptimizerSettings

# Model, GPUs, length, sequences in a batch, and the degrees TP, CP and PP. The first three are the paper's table 4.
CASES = (
    ("405b", 8192, 8192, 2048, 8, 1, 16),
    ("405b", 16_384, 8192, 2048, 8, 1, 16),
    ("405b", 16_384, 131_072, 128, 8, 16, 16),
    ("8b", 8, 8192, 16, 1, 1, 1),
)


class _Tracker(MemTracker):
    """Without its figures for each module, whose hooks allow only one forward pass and keep its inputs alive."""

    def __init__(self) -> None:
        super().__init__()
        self._mod_tracker = _NoModules()


class _NoModules(ModTracker):
    def __enter__(self) -> None:
        pass

    def __exit__(self, *_: Any) -> None:
        pass


class _Loss(Pretraining):
    """Its loss, with no recipe."""

    def __init__(self) -> None:
        self._softmax = cross_entropy.softmax


@contextmanager
def _as_on_a_gpu(rank: int, ranks: int) -> Iterator[None]:
    """Fake tensors lie on the CPU, so the operators that a GPU would take are put in place of a CPU's."""

    def attend(queries: Tensor, keys: Tensor, values: Tensor, bounds: Tensor, key_bounds: Tensor) -> Any:
        lengths = len(queries), len(keys)
        return varlen_attn(queries, keys, values, bounds, key_bounds, *lengths, window_size=(-1, 0), enable_gqa=True)

    def work_out_shapes(*arguments: Any) -> Any:
        # DTensor does so on tensors of the whole shape. In a fake mode of their own, the tracker passes them over.
        with FakeTensorMode(allow_non_fake_inputs=True):
            return propagate(*arguments)

    chunk_tokens, propagate = cross_entropy.chunk_tokens, ShardingPropagator._propagate_tensor_meta_non_cached
    with ExitStack() as stack:
        stack.enter_context(patch.dict(os.environ, RANK=str(rank), WORLD_SIZE=str(ranks)))
        stack.enter_context(patch.object(attention, "_attend_to_each_document", attend))
        stack.enter_context(patch.object(cross_entropy, "chunk_tokens", lambda size, _: chunk_tokens(size, "cuda")))
        stack.enter_context(patch("torch.nn.functional.rms_norm", _FusedNorm.apply))
        stack.enter_context(patch.object(ShardingPropagator, propagate.__name__, work_out_shapes))
        dist.init_process_group("fake", rank=rank, world_size=ranks, store=FakeStore())
        stack.callback(dist.destroy_process_group)
        yield


class _FusedNorm(torch.autograd.Function):
    """Keeps what CUDA's kernel does: its input, and a number for each token. A CPU keeps copies in fp32."""

    @staticmethod
    def forward(context: Any, hidden: Tensor, shape: Any, weight: Tensor, epsilon: float) -> Tensor:
        context.save_for_backward(hidden, weight, hidden.new_empty(len(hidden), dtype=torch.float32))
        return torch.empty_like(hidden)

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        hidden, weight, _ = context.saved_tensors
        return torch.empty_like(hidden), None, torch.empty_like(weight), None


def compare(work: Workload, hardware: HardwareSettings, ranks: int, pipeline_rank: int) -> tuple[int, int]:
    """The estimate for that pipeline rank, and the peak of its step, in bytes. Each sequence is one document."""
    # torch's caches would hand one rank's process groups to the next.
    with multiprocessing.get_context("fork").Pool(1) as pool:
        return pool.apply(_compare, (work, hardware, ranks, pipeline_rank))


def _compare(work: Workload, hardware: HardwareSettings, ranks: int, pipeline_rank: int) -> tuple[int, int]:
    hardware = hardware.model_copy(update={"device": "cpu", "precision": "bf16", "compile": False})
    footprint = choose_footprint(work, hardware, H100, ranks)
    rank = pipeline_rank * hardware.context_parallel * hardware.tensor_parallel
    with _as_on_a_gpu(rank, ranks), join_cluster(hardware) as cluster:
        split = Split(0, cluster.data_ranks, footprint.micro_batch_tokens, cluster.token_multiple)
        document = Piece(*np.zeros((2, work.length), np.int64))
        batches = split.batches(range(work.sequences), work.sequences, work.length, lambda _: [document])
        objective, tracker = _Loss(), _Tracker()
        model = lay_out_model(objective, work.model, hardware, cluster)
        model.recompute = footprint.recompute
        with FakeTensorMode(allow_non_fake_inputs=True), tracker:
            model.allocate(cluster.device)
            learner = Learner(model, objective, OptimizerSettings(), cluster)
            learner.average.allocate()
            learner.start_step(Work(batches, 1))
            learner.optimizer.update(1e-4, 1.0, 0)
    return footprint.rank_bytes[pipeline_rank], tracker.get_tracker_snapshot("peak")[cluster.device]["Total"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", type=int, action="append", choices=range(len(CASES)), help="run this case alone")
    print(f"torch {torch.__version__}, not compiled. An H100 has {H100.memory / 2**30:.1f} GiB.")
    for number in parser.parse_args().only or range(len(CASES)):
        size, ranks, length, sequences, tensor, context, pipeline = CASES[number]
        model = Architecture(**PRESETS[size].model_dump(), vocab_size=128_256, context_length=length)
        hardware = HardwareSettings(tensor_parallel=tensor, context_parallel=context, pipeline_parallel=pipeline)
        for rank in sorted({0, pipeline - 1}):
            estimate, peak = compare(Workload(model, length, sequences, averages=True), hardware, ranks, rank)
            print(
                f"{size} on {ranks:,} GPUs at {length:,}, TP {tensor} CP {context} PP {pipeline}, rank {rank}: "
                f"estimate {estimate / 2**30:.1f} GiB, peak {peak / 2**30:.1f} GiB",
                flush=True,
            )


if __name__ == "__main__":
    main()
