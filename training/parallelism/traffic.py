"""What a layout sends and how long it idles, by estimate. It serves to rank layouts. Needs no torch."""

from dataclasses import dataclass
from typing import NamedTuple

from training.parallelism.hardware import H100, Device
from training.parallelism.layout import rank_layers
from training.parallelism.memory import Footprint, Workload, value_bytes
from training.settings import HardwareSettings

# The paper's cluster (section 3.3.1): eight GPUs a machine on NVLink, and 400 Gb/s for each GPU between machines.
_MACHINE_RANKS, _NVLINK, _NETWORK = 8, 450e9, 50e9
# The rest are assumptions.
_HOP_SECONDS = 5e-6
_KERNEL_SHARE = 0.6
"""Of the peak speed, in large products."""
_HALF_SPEED_TOKENS = 512
_EXPOSED_SHARE = 0.1
"""Of the traffic that computation could hide."""


class StepCost(NamedTuple):
    seconds: float
    bubble: float
    """The share of the time in which the pipeline's busiest rank waits for the others."""
    traffic: float
    """The bytes that this rank sends."""


def estimate_step(
    work: Workload, hardware: HardwareSettings, device: Device, ranks: int, footprint: Footprint
) -> StepCost:
    """As if each sequence were one document."""
    model, value = work.model, value_bytes(hardware, device)
    replicas, shards, pipeline, context, tensor = hardware.degrees(ranks)
    own_sequences = -(-work.sequences // (replicas * shards))
    passes = -(-own_sequences // (footprint.micro_batch_tokens // work.length))
    tokens = -(-own_sequences // passes) * work.length / context
    forwards, table = 1 + footprint.recompute, model.vocab_size * model.width

    # A pass through one layer, and through the output layer. Tensor and context ranks wait for their messages.
    speed = (device.peak_flops or H100.peak_flops or 0) * _KERNEL_SHARE * tokens / (tokens + _HALF_SPEED_TOKENS)
    flops = 2 * tokens * (model.block_matrix_params + work.length * model.width) / tensor
    keys = tokens * context * 2 * model.kv_heads * model.head_width / tensor
    layer = (
        _Cost((2 + forwards) * flops / speed, 0)
        + _ring(tokens * model.width * value, tensor, 1) * (4 * forwards + 4)
        + _ring(keys * value, context, tensor) * forwards
        + _ring(keys * 4, context, tensor)
    )
    gather_table = _ring(table * value, tensor, 1) * 2
    head = _Cost(6 * tokens * table / tensor / speed, 0) + gather_table

    by_rank = rank_layers(hardware, model.layers)
    loads = [layer * sum(layers) for layers in by_rank]
    loads[0] += gather_table
    loads[-1] += head
    busy, stages, layers = max(loads) * passes, len(by_rank[0]), max(map(sum, by_rank))
    whole_way = sum(load.seconds for load in loads)
    seconds = pipeline_seconds(max(loads).seconds, whole_way, pipeline, stages, passes)

    # FSDP's and the pipeline's messages travel while the ranks compute. A pipeline gathers and reduces once a step.
    weights = (model.block_matrix_params + table / model.layers) / tensor
    apart = tensor if context > 1 else tensor * pipeline
    gather, reduce = (_ring(weights * size, shards * context, apart) for size in (value, 0 if work.lora_rank else 4))
    hidden = (gather + reduce if pipeline > 1 else (gather * 2 + reduce) * passes) * layers
    if not work.lora_rank:
        hidden += _ring(weights * 4 / (shards * context), replicas, ranks // replicas) * 2 * layers
    if pipeline > 1:
        sent = 2 * stages * passes * tokens * model.width * value / tensor
        hidden += _Cost(sent / _bandwidth(pipeline, context * tensor, 1), sent)
    return StepCost(
        max(seconds, hidden.seconds) + _EXPOSED_SHARE * hidden.seconds,
        1 - busy.seconds / seconds,
        busy.bytes + hidden.bytes,
    )


def pipeline_seconds(slowest: float, whole_way: float, ranks: int, stages: int, micro_batches: int) -> float:
    """About as long as the `timetable`, given one micro-batch's time on the slowest rank and on all together."""
    filling = (whole_way - slowest) / stages
    return max(micro_batches * slowest + filling, whole_way + (micro_batches - 1) * slowest / stages)


@dataclass(frozen=True, order=True)
class _Cost:
    seconds: float
    bytes: float

    def __add__(self, other: "_Cost") -> "_Cost":
        return _Cost(self.seconds + other.seconds, self.bytes + other.bytes)

    def __mul__(self, times: int) -> "_Cost":
        return _Cost(self.seconds * times, self.bytes * times)


def _ring(size: float, ranks: int, apart: int) -> _Cost:
    """An all-gather or a reduce-scatter of `size` bytes in all, among ranks whose numbers lie so far `apart`."""
    sent = size * (ranks - 1) / ranks
    return _Cost(sent / _bandwidth(ranks, apart, _MACHINE_RANKS // apart) + (ranks - 1) * _HOP_SECONDS, sent)


def _bandwidth(ranks: int, apart: int, links: int) -> float:
    return _NVLINK if ranks * apart <= _MACHINE_RANKS else _NETWORK * max(1, links)
