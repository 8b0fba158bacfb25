"""Causal attention within documents, over tokens packed into one flat run, and its rotary positions."""

import inspect
import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard
from torch.nn.attention.varlen import varlen_attn

from training.model.shapes import Architecture

# torch 2.11 groups query heads unasked. Later versions must be told.
_GROUPED: dict[str, Any] = {"enable_gqa": True} if "enable_gqa" in inspect.signature(varlen_attn).parameters else {}


class Layout(NamedTuple):
    """Where the documents lie, and the rotation at each token's position."""

    boundaries: Tensor
    """The offset of each document, and the end of the last, as int32."""
    max_length: int
    cos: Tensor
    sin: Tensor
    key_boundaries: Tensor | None = None
    keys: Tensor | None = None
    """With these two, the queries are one context-parallel rank's, and the fields are those of its `Runs`."""


def rotary_frequencies(architecture: Architecture) -> Tensor:
    width = architecture.head_width
    frequencies = 1.0 / architecture.rope_base ** (torch.arange(0, width, 2, device="cpu").float() / width)
    if (scaling := architecture.rope_scaling) is None:
        return frequencies
    turns = scaling.original_max_position_embeddings * frequencies / (2 * math.pi)
    kept = ((turns - scaling.low_freq_factor) / (scaling.high_freq_factor - scaling.low_freq_factor)).clamp(0, 1)
    return frequencies * (kept + (1 - kept) / scaling.factor)


def rotate(heads: Tensor, layout: Layout) -> Tensor:
    """Pair dimension i with i + half, as Hugging Face's weights expect."""
    first, second = heads.chunk(2, dim=-1)
    rotated = (first * layout.cos - second * layout.sin, second * layout.cos + first * layout.sin)
    return torch.cat([half.to(heads.dtype) for half in rotated], dim=-1)


def gather_context(keys: Tensor, values: Tensor, layout: Layout, mesh: DeviceMesh) -> tuple[Tensor, ...]:
    """From each rank's own keys and values, those that this rank's queries need. Their gradients add up in fp32."""
    own = DTensor.from_local(torch.stack([keys, values], dim=1), mesh, [Shard(0)])
    gathered = own.redistribute(placements=[Replicate()], backward_dtype=torch.float32)
    return tuple(heads[layout.keys] for heads in gathered.to_local(grad_placements=[Partial()]).unbind(1))


def attend(queries: Tensor, keys: Tensor, values: Tensor, layout: Layout) -> Tensor:
    """Each tensor is (tokens, heads, head width). Where a document has fewer queries than keys, they are its last."""
    bounds, length = layout.boundaries, layout.max_length
    # Given one tensor twice, torch may take cuDNN's kernel. Given two it takes Flash's, which aligns their ends.
    key_bounds = bounds if layout.key_boundaries is None else layout.key_boundaries
    if queries.is_cuda and queries.dtype == torch.bfloat16 and queries.shape[-1] % 8 == 0:
        output: Any = varlen_attn(
            queries,
            keys,
            values,
            bounds,
            key_bounds,
            min(length, len(queries)),
            length,
            window_size=(-1, 0),
            **_GROUPED,
        )
        return output
    return _attend_to_each_document(queries, keys, values, bounds, key_bounds)


@torch.compiler.disable
def _attend_to_each_document(
    queries: Tensor, keys: Tensor, values: Tensor, bounds: Tensor, key_bounds: Tensor
) -> Tensor:
    lengths, key_lengths = bounds.diff().tolist(), key_bounds.diff().tolist()
    if queries.is_cuda:
        # CUDA's fp32 kernel knows no groups, and torch would fall back to one that holds every score.
        keys, values = (heads.repeat_interleave(queries.shape[1] // heads.shape[1], dim=1) for heads in (keys, values))
    outputs = []
    for document in zip(queries.split(lengths), keys.split(key_lengths), values.split(key_lengths), strict=True):
        query, key, value = (heads[None].transpose(1, 2) for heads in document)
        # Only context parallelism has earlier keys, and so needs a mask. `is_causal` would align the starts.
        earlier = key.shape[2] - query.shape[2]
        mask = query.new_ones(query.shape[2], key.shape[2], dtype=torch.bool).tril(earlier) if earlier else None
        output = F.scaled_dot_product_attention(query, key, value, mask, is_causal=mask is None, enable_gqa=True)
        outputs.append(output.transpose(1, 2))
    return torch.cat(outputs, dim=1).squeeze(0)
