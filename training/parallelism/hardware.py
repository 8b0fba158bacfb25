"""What a model needs of its devices: memory, by estimate, and a share of their peak speed. Needs no torch."""

import time
from dataclasses import dataclass
from typing import NamedTuple

from fodder_core.errors import FodderError
from training.model.shapes import Architecture
from training.settings import HardwareSettings

# Dense bf16 TFLOP/s by NVIDIA's data sheets. The first name that is part of the device's name applies.
_PEAK_TFLOPS = {
    "H100 NVL": 835.0, "H100 PCIe": 756.0, "H100": 989.0, "H200 NVL": 835.0, "H200": 989.0,
    "GB200": 2500.0, "B200": 2250.0, "A100": 312.0, "L40S": 362.0,
}  # fmt: skip

# The rest goes to CUDA, NCCL and fragmentation.
_USABLE_MEMORY = 0.88


@dataclass(frozen=True)
class Device:
    name: str
    memory: int | None = None
    """In bytes, for a GPU."""

    @property
    def peak_flops(self) -> float | None:
        return next((tflops * 1e12 for name, tflops in _PEAK_TFLOPS.items() if name in self.name), None)


H100 = Device("NVIDIA H100 80GB HBM3", 81_559 * 2**20)


class Speed(NamedTuple):
    tokens_per_second: float
    mfu: float | None
    seconds_left: float


class Meter:
    """Times steps from the end of one to the end of the next, so that nothing between them goes uncounted."""

    def __init__(self, device: Device, hardware: HardwareSettings, ranks: int) -> None:
        peak = hardware.peak_tflops * 1e12 if hardware.peak_tflops else device.peak_flops
        self._peak = peak and peak * ranks
        self._last = time.perf_counter()
        self._seconds_per_token = 0.0
        self._steps = 0

    def lap(self, tokens: int, flops: float, tokens_left: int) -> Speed:
        before, self._last = self._last, time.perf_counter()
        seconds = self._last - before
        # The first step pays for compilation, so the second replaces it in the moving average.
        self._seconds_per_token += (seconds / tokens - self._seconds_per_token) / max(1, min(50, self._steps))
        self._steps += 1
        return Speed(
            tokens / seconds, self._peak and flops / seconds / self._peak, tokens_left * self._seconds_per_token
        )


@dataclass(frozen=True)
class Footprint:
    """How one rank takes its passes, and the bytes that this should need."""

    micro_batch_tokens: int
    recompute: bool
    state_bytes: int
    working_bytes: int

    @property
    def bytes(self) -> int:
        return self.state_bytes + self.working_bytes

    def fits(self, device: Device) -> bool:
        return device.memory is None or self.bytes <= _USABLE_MEMORY * device.memory


def choose_footprint(
    architecture: Architecture,
    hardware: HardwareSettings,
    device: Device,
    ranks: int,
    length: int,
    batch_sequences: int,
    averages: bool,
    lora_rank: int = 0,
) -> Footprint:
    """The fastest way to take sequences of `length` that fits and that the settings allow, or else the smallest."""
    replicas, shards, _, _, tensor_ranks = hardware.degrees(ranks)
    own_sequences = -(-batch_sequences // (replicas * shards))
    if architecture.kv_heads % tensor_ranks or architecture.ffn_width % tensor_ranks:
        raise FodderError(
            f"hardware.tensor_parallel={tensor_ranks} must divide the model's {architecture.kv_heads} key-value heads "
            f"and its FFN width of {architecture.ffn_width}. Lower it, or choose a larger model."
        )
    sizes = [32768, 16384, 8192, 4096, 2048] if device.memory else [2048]
    if hardware.micro_batch_tokens:
        sizes = [hardware.micro_batch_tokens]
    modes = [False, True] if hardware.activation_checkpointing is None else [hardware.activation_checkpointing]
    # Weights, gradients, two moments and perhaps the Polyak average, all in fp32.
    state = 4 * (4 + averages) * architecture.params // (shards * tensor_ranks)
    value_bytes = 4 if hardware.precision == "fp32" or (hardware.precision == "auto" and not device.memory) else 2
    if lora_rank:
        adapters = architecture.layers * lora_rank * (11 * architecture.width + 3 * architecture.ffn_width)
        state = (value_bytes * architecture.params + 16 * adapters) // (shards * tensor_ranks)
    elif ranks == 1 and value_bytes == 2:
        # Without FSDP to drop them, the bf16 copies of the weights live until the backward pass.
        state += 2 * architecture.layers * architecture.block_matrix_params
    choices = [
        Footprint(
            tokens,
            recompute,
            state,
            _working_bytes(architecture, tokens, recompute, tensor_ranks, value_bytes, hardware.compile),
        )
        for recompute in modes
        for tokens in (max(1, min(size // length, own_sequences)) * length for size in sizes)
    ]
    return next((choice for choice in choices if choice.fits(device)), choices[-1])


def _working_bytes(
    model: Architecture, tokens: int, recompute: bool, tensor_ranks: int, value_bytes: int, compiled: bool | None
) -> int:
    split = 4 * model.width + 2 * model.kv_heads * model.head_width + (3 if compiled else 4) * model.ffn_width
    block = tokens * (2 * model.width + split / tensor_ranks)
    weights = model.block_matrix_params / tensor_ranks
    if recompute:
        blocks = 2 * (block + weights) + model.layers * tokens * model.width / tensor_ranks
    else:
        blocks = (model.layers + 1) * block + 2 * weights
    # The output layer is cast and has gradients in both precisions. Uncompiled, the softmax is held in fp32 too.
    head = model.vocab_size * model.width * (3 * value_bytes + 4)
    logits = model.vocab_size * min(8192, tokens / tensor_ranks) * (2 * value_bytes + (0 if compiled else 4))
    return round(value_bytes * blocks + head + logits)
