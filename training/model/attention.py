"""Causal attention within documents, over tokens packed into one flat run, and its rotary positions."""

import inspect
import math
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor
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


def attend(queries: Tensor, keys: Tensor, values: Tensor, layout: Layout) -> Tensor:
    """Each tensor is (tokens, heads, head width). No mask is ever built, so memory is linear in the tokens."""
    if queries.is_cuda and queries.dtype == torch.bfloat16 and queries.shape[-1] % 8 == 0:
        bounds, length = layout.boundaries, layout.max_length
        output: Any = varlen_attn(
            queries, keys, values, bounds, bounds, length, length, window_size=(-1, 0), **_GROUPED
        )
        return output
    return _attend_to_each_document(queries, keys, values, layout.boundaries)


@torch.compiler.disable
def _attend_to_each_document(queries: Tensor, keys: Tensor, values: Tensor, boundaries: Tensor) -> Tensor:
    lengths = boundaries.diff().tolist()
    if queries.is_cuda:
        # CUDA's fp32 kernel knows no groups, and torch would fall back to one that holds every score.
        keys, values = (heads.repeat_interleave(queries.shape[1] // heads.shape[1], dim=1) for heads in (keys, values))
    documents = zip(*(heads[None].split(lengths, dim=1) for heads in (queries, keys, values)), strict=True)
    outputs = [
        F.scaled_dot_product_attention(
            query.transpose(1, 2), key.transpose(1, 2), value.transpose(1, 2), is_causal=True, enable_gqa=True
        ).transpose(1, 2)
        for query, key, value in documents
    ]
    return torch.cat(outputs, dim=1).squeeze(0)
