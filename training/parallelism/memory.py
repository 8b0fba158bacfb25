"""The memory that each rank needs, by estimate. `benchmarks/memory.py` checks it against real steps. Needs no torch."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from fodder_core.errors import FodderError
from training.model.shapes import Architecture
from training.parallelism.hardware import Device
from training.parallelism.layout import rank_layers
from training.settings import HardwareSettings

# The rest goes to CUDA, NCCL and fragmentation.
_USABLE_MEMORY = 0.88
_IN_TRANSIT = 8
"""Outputs of a stage that a pipeline rank may be sending or receiving at a time."""


class Workload(NamedTuple):
    model: Architecture
    length: int
    sequences: int
    """In a step, over all ranks."""
    averages: bool = False
    lora_rank: int = 0


@dataclass(frozen=True)
class Footprint:
    """How the ranks take their passes, and the bytes that this should need."""

    micro_batch_tokens: int
    recompute: bool
    rank_bytes: tuple[int, ...]
    """For each rank of the pipeline."""

    @property
    def bytes(self) -> int:
        return max(self.rank_bytes)

    def fits(self, device: Device) -> bool:
        return device.memory is None or self.bytes <= _USABLE_MEMORY * device.memory


def value_bytes(hardware: HardwareSettings, device: Device) -> int:
    return 4 if hardware.precision == "fp32" or (hardware.precision == "auto" and not device.memory) else 2


def choose_footprint(work: Workload, hardware: HardwareSettings, device: Device, ranks: int) -> Footprint:
    """The fastest way to take the passes that fits and that the settings allow, or else the smallest."""
    model, degrees = work.model, hardware.degrees(ranks)
    if model.kv_heads % degrees.tensor or model.ffn_width % degrees.tensor:
        raise FodderError(
            f"hardware.tensor_parallel={degrees.tensor} must divide the model's {model.kv_heads} key-value heads "
            f"and its FFN width of {model.ffn_width}. Lower it, or choose a larger model."
        )
    most = own = -(-work.sequences // (degrees.replicate * degrees.shard))
    sizes = [size * degrees.context for size in ((32768, 16384, 8192, 4096, 2048) if device.memory else (2048,))]
    if hardware.micro_batch_tokens:
        sizes = [hardware.micro_batch_tokens]
    elif degrees.pipeline > 1:
        most = own // (4 * degrees.pipeline)  # Fewer micro-batches would leave a large bubble.
    modes = [False, True] if hardware.activation_checkpointing is None else [hardware.activation_checkpointing]
    for recompute in modes:
        for rows in dict.fromkeys(max(1, min(size // work.length, most)) for size in sizes):
            needs = _Needs(work, hardware, ranks, value_bytes(hardware, device), rows * work.length, recompute)
            footprint = Footprint(rows * work.length, recompute, needs.by_rank(-(-own // rows)))
            if footprint.fits(device):
                return footprint
    return footprint


def blocks_held(rank: int, ranks: int, layers: Sequence[int], micro_batches: int) -> int:
    """A bound on the passes through a block that wait for their backward pass, in the order of `rank_passes`.

    `layers` has the size of each of the rank's stages.
    """
    group = -(-micro_batches // max(1, micro_batches // ranks))
    left, blocks = (len(layers) - 1) * group + min(2, len(layers)) * (ranks - 1 - rank) + 1, 0
    for size in sorted(layers, reverse=True):
        held = min(left, micro_batches, 2 * group)
        left, blocks = left - held, blocks + held * size
    return blocks


class _Needs:
    def __init__(
        self, work: Workload, hardware: HardwareSettings, ranks: int, value: int, tokens: int, recompute: bool
    ) -> None:
        model, degrees = work.model, hardware.degrees(ranks)
        self._work, self._degrees, self._value, self._recompute = work, degrees, value, recompute
        self._layers, self._is_alone = rank_layers(hardware, model.layers), ranks == 1
        self._block = model.block_matrix_params / degrees.tensor
        self._table = model.vocab_size * model.width
        own, kv_width = tokens / degrees.context, 2 * model.kv_heads * model.head_width
        self._slice = value * own * model.width / degrees.tensor
        # What a block keeps for its backward pass: the gathered inputs of attention and of the FFN, and then its
        # share of the rest. A context rank has all the keys and values that its queries need.
        split = 4 * model.width + (3 if hardware.compile else 4) * model.ffn_width
        keys = kv_width * (tokens + own / 2 if degrees.context > 1 else tokens)
        self._kept = value * (own * 2 * model.width + (own * split + keys) / degrees.tensor)
        # Uncompiled, the softmax is held in fp32 too.
        chunk = min(8192, own / degrees.tensor)
        self._logits = model.vocab_size * chunk * (2 * value + (0 if hardware.compile else 4))

    def by_rank(self, micro_batches: int) -> tuple[int, ...]:
        ranks = range(self._degrees.pipeline)
        return tuple(round(self._state(rank) + self._passes(rank, micro_batches)) for rank in ranks)

    def _state(self, rank: int) -> float:
        """What lasts through a step."""
        work, degrees, value, model = self._work, self._degrees, self._value, self._work.model
        layers, ends = sum(self._layers[rank]), (rank == 0) + (rank == degrees.pipeline - 1)
        tables = min(ends, 1 if model.tied_embeddings else 2) * self._table / degrees.tensor
        weights = trained = layers * self._block + tables
        if work.lora_rank:
            trained = layers * work.lora_rank * (11 * model.width + 3 * model.ffn_width) / degrees.tensor
        # Weights, gradients, two moments and perhaps the Polyak average, all in fp32.
        sharded = 4 * (4 + work.averages) * trained + (value * weights if work.lora_rank else 0)
        sharded /= degrees.shard * degrees.context
        if degrees.pipeline > 1:
            # A pipeline keeps its weights gathered, and adds up their gradients whole.
            return sharded + value * weights + 4 * trained
        if self._is_alone:
            # Without FSDP to drop them, the bf16 copies of the weights live until the backward pass.
            return sharded + (2 * layers * self._block if value == 2 and not work.lora_rank else 0)
        return sharded + value * tables

    def _passes(self, rank: int, micro_batches: int) -> float:
        ranks, layers, value = self._degrees.pipeline, self._layers[rank], self._value
        blocks = blocks_held(rank, ranks, layers, micro_batches) if ranks > 1 else layers[0]
        kept = blocks * (self._slice if self._recompute else self._kept)
        backward = self._kept * (1 + self._recompute)
        # A rank takes the embeddings and the output layer whole, and has their gradients in both precisions.
        ends: float = self._table * (value + 4 + 4 / self._degrees.tensor) * (rank == 0)
        if rank == ranks - 1:
            ends = self._table * (3 * value + 4) + self._logits
        reducing = self._block * (value + 4)
        if ranks > 1:
            return kept + _IN_TRANSIT * self._slice + max(ends, backward + value * self._block, reducing)
        # FSDP gathers one block ahead, and reduces one behind.
        return kept + backward + 2 * value * self._block + max(ends, reducing)
