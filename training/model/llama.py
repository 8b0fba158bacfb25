"""The Llama 3 transformer (section 3.2 of the paper). Parameters have the names that Hugging Face gives them.

Weights are kept in fp32 and cast to the precision of the activations where they are used. Under FSDP they
arrive already cast.
"""

import math
import zlib
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
import torch.distributed as dist
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributed.device_mesh import DeviceMesh
from torch.distributed.tensor import DTensor, Partial, Replicate, distribute_tensor
from torch.utils.checkpoint import checkpoint

from training.batches import Batch
from training.model.attention import Layout, attend, gather_context, rotary_frequencies, rotate
from training.model.shapes import Architecture
from training.parallelism.context_split import deal_chunks, find_runs

Copies = tuple[Tensor, Tensor] | None
"""A batch's `Sharing`, on the device."""


class Home(NamedTuple):
    """A weight of the whole model, and the pipeline rank that holds it."""

    shape: torch.Size
    rank: int


class Projection(nn.Linear):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, outputs, bias=False, device="meta")

    def forward(self, hidden: Tensor) -> Tensor:
        return F.linear(hidden, self.weight.to(hidden.dtype))


class Norm(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(architecture.width, device="meta"))
        self.epsilon = architecture.norm_epsilon

    def forward(self, hidden: Tensor) -> Tensor:
        return F.rms_norm(hidden, hidden.shape[-1:], whole(self.weight).to(hidden.dtype), self.epsilon)


class Attention(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.head_width = architecture.head_width
        width, kv_width = architecture.width, architecture.kv_heads * architecture.head_width
        self.q_proj = Projection(width, width)
        self.k_proj = Projection(width, kv_width)
        self.v_proj = Projection(width, kv_width)
        self.o_proj = Projection(width, width)
        self.context: DeviceMesh | None = None

    def forward(self, hidden: Tensor, *, layout: Layout, copies: Copies = None) -> Tensor:
        queries = self.q_proj(hidden).unflatten(1, (-1, self.head_width))
        keys = self.k_proj(hidden).unflatten(1, (-1, self.head_width))
        values = self.v_proj(hidden).unflatten(1, (-1, self.head_width))
        queries, keys = rotate(queries, layout), rotate(keys, layout)
        if self.context is not None:
            keys, values = gather_context(keys, values, layout, self.context)
        if copies is None:
            return self.o_proj(attend(queries, keys, values, layout).flatten(1))
        tokens, places = copies
        queries, keys, values = (heads.index_select(0, tokens) for heads in (queries, keys, values))
        return self.o_proj(attend(queries, keys, values, layout).index_select(0, places).flatten(1))


class SwiGlu(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.gate_proj = Projection(architecture.width, architecture.ffn_width)
        self.up_proj = Projection(architecture.width, architecture.ffn_width)
        self.down_proj = Projection(architecture.ffn_width, architecture.width)

    def forward(self, hidden: Tensor) -> Tensor:
        return self.down_proj(F.silu(self.gate_proj(hidden)) * self.up_proj(hidden))


class Block(nn.Module):
    def __init__(self, architecture: Architecture) -> None:
        super().__init__()
        self.input_layernorm = Norm(architecture)
        self.self_attn = Attention(architecture)
        self.post_attention_layernorm = Norm(architecture)
        self.mlp = SwiGlu(architecture)

    def forward(self, hidden: Tensor, layout: Layout, copies: Copies = None) -> Tensor:
        hidden = hidden + self.self_attn(self.input_layernorm(hidden), layout=layout, copies=copies)
        return hidden + self.mlp(self.post_attention_layernorm(hidden))


class Llama(nn.Module):
    """Built without memory, so that it can be split among devices first. `fill` then gives it its weights."""

    def __init__(self, architecture: Architecture, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.architecture = architecture
        self.dtype = dtype
        self.embed_tokens = Projection(architecture.width, architecture.vocab_size)
        self.layers = nn.ModuleList(Block(architecture) for _ in range(architecture.layers))
        self.norm = Norm(architecture)
        self.lm_head = None if architecture.tied_embeddings else Projection(architecture.width, architecture.vocab_size)
        self.frequencies = rotary_frequencies(architecture)
        self.recompute = False
        # A batch's tokens are dealt to the context ranks. Between blocks, each tensor rank holds a slice of those.
        self.context_rank, self.context_ranks = 0, 1
        self.token_slice, self.token_slices = 0, 1
        self.slice_groups: list[dist.ProcessGroup] = []
        # In a pipeline, a rank holds only the modules of its own stages.
        self.stages = [range(architecture.layers)]
        self.stage_group: dist.ProcessGroup | None = None
        self.homes: dict[str, Home] = {}

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    def forward(
        self, batch: Batch, readout: Callable[["Llama", Tensor, Batch], Any], stage: int = 0, hidden: Any = None
    ) -> Any:
        """Apply `readout` to the last hidden states. It runs in here, as FSDP gathers weights for this call alone.

        A stage of a pipeline takes the `hidden` states of the one before. All but the last return their own.
        """
        hidden = self._apply_layers(self.stages[stage], batch, hidden)
        if stage < len(self.stages) - 1:
            # FSDP ends a step in a backward pass, so even a stage that is all frozen must have one.
            return hidden.requires_grad_(torch.is_grad_enabled())
        return readout(self, self.norm(hidden), batch)

    def encode(self, batch: Batch) -> Tensor:
        return self.norm(self._apply_layers(range(len(self.layers)), batch))

    def embeddings(self) -> Tensor:
        return whole(self.embed_tokens.weight)

    def head(self) -> Tensor:
        return whole(self.lm_head.weight) if self.lm_head else self.embeddings()

    def own_slice(self, tokens: np.ndarray) -> Tensor:
        """Of an array with an entry for each token of a batch, the part that matches this rank's hidden states."""
        return self._on_device(deal_chunks(tokens, self.context_ranks).reshape(self.token_slices, -1)[self.token_slice])

    def add_up_slices(self, sums: Tensor) -> Tensor:
        """From sums over this rank's tokens, those over the whole batch.

        Each slice then computes the same loss from them, and must divide it by `token_slices`.
        """
        if not self.slice_groups:
            return sums
        totals = sums.detach().clone()
        for group in self.slice_groups:
            dist.all_reduce(totals, group=group)
        return totals + (sums - sums.detach()) * self.token_slices

    def weight_shapes(self) -> dict[str, torch.Size]:
        """Those of the whole model, however it is split."""
        weights = self.homes.items() if self.homes else self.named_parameters()
        return {name: weight.shape for name, weight in weights}

    def gather_weight(self, name: str) -> Tensor:
        """A whole weight, in the precision of the activations. All ranks call this together."""
        home = self.homes.get(name)
        if home and home.rank != dist.get_rank(self.stage_group):
            weight = torch.empty(home.shape, dtype=self.dtype, device=self.device)
        else:
            weight = whole(self.get_parameter(name).detach().to(self.dtype)).contiguous()
        if home:
            dist.broadcast(weight, group=self.stage_group, group_src=home.rank)
        return weight

    def compile_kernels(self) -> None:
        """Compile block by block: all share one graph, and FSDP's hooks stay outside it."""
        for block in self.layers:
            block.compile()

    def allocate(self, device: torch.device) -> None:
        self.to_empty(device=device)
        self.frequencies = self.frequencies.to(device)

    def fill(self, device: torch.device, whole_weight: Callable[[str], Tensor]) -> None:
        """Allocate the weights, and set each to this rank's part of `whole_weight(name)`."""
        self.allocate(device)
        for name, weight in self.named_parameters():
            assign(weight, whole_weight(name))

    def initialize(self, device: torch.device, seed: int) -> None:
        """Draw each weight whole, from a seed of its own, so that it doesn't depend on how the model is split."""

        def draw(name: str) -> Tensor:
            shape = self.get_parameter(name).shape
            if len(shape) == 1:
                return torch.ones(shape)
            # "Small init" (Nguyen and Salazar, 2019), with GPT-2's damping of what writes to the residual stream.
            deviation = math.sqrt(0.4 / self.architecture.width)
            if name.endswith(("o_proj.weight", "down_proj.weight")):
                deviation /= math.sqrt(2 * self.architecture.layers)
            generator = torch.Generator(device).manual_seed(zlib.crc32(f"{seed} {name}".encode()))
            return torch.empty(shape, device=device).normal_(0, deviation, generator=generator)

        self.fill(device, draw)

    def _apply_layers(self, layers: range, batch: Batch, hidden: Any = None) -> Tensor:
        layout, copies = self._layout(batch), self._copies(batch)
        if hidden is None:
            hidden = F.embedding(self.own_slice(batch.inputs), self.embeddings()).to(self.dtype)
        for block in (self.layers[layer] for layer in layers):
            if self.recompute and torch.is_grad_enabled():
                hidden = checkpoint(block, hidden, layout, copies, use_reentrant=False, preserve_rng_state=False)
            else:
                hidden = block(hidden, layout, copies)
        return hidden

    def _layout(self, batch: Batch) -> Layout:
        positions = deal_chunks(batch.positions, self.context_ranks)[self.context_rank]
        angles = self._on_device(positions).float()[:, None, None] * self.frequencies
        runs = find_runs(batch, self.context_rank, self.context_ranks) if self.context_ranks > 1 else [batch.boundaries]
        boundaries, *of_keys = map(self._on_device, runs)
        # The number of documents changes with every batch, which must not cause a new compilation.
        for varying in (boundaries, *of_keys):
            torch._dynamo.maybe_mark_dynamic(varying, 0)
        return Layout(boundaries, batch.max_length, angles.cos(), angles.sin(), *of_keys)

    def _copies(self, batch: Batch) -> Copies:
        # A context rank's runs already name each shared key as often as it is needed.
        if batch.sharing is None or self.context_ranks > 1:
            return None
        tokens, places = map(self._on_device, batch.sharing)
        torch._dynamo.maybe_mark_dynamic(tokens, 0)
        return tokens, places

    def _on_device(self, array: np.ndarray) -> Tensor:
        tensor = torch.from_numpy(array)
        return tensor.pin_memory().to(self.device, non_blocking=True) if self.device.type == "cuda" else tensor


@torch.no_grad()
def assign(weight: Tensor, values: Tensor) -> None:
    """Set a weight, however it is split, to this rank's part of `values`."""
    values = values.to(weight.device)
    if isinstance(weight, DTensor):
        values = distribute_tensor(values.float(), weight.device_mesh, weight.placements, src_data_rank=None)
    weight.copy_(values)


def whole(weight: Tensor) -> Tensor:
    """Gather a weight that tensor-parallel ranks each apply to their own tokens. Its gradients add up."""
    return on_every_rank(weight).to_local(grad_placements=[Partial()]) if isinstance(weight, DTensor) else weight


def on_every_rank(weight: DTensor) -> DTensor:
    """The ranks' gradients are reduced in fp32."""
    return weight.redistribute(placements=[Replicate()] * weight.device_mesh.ndim, backward_dtype=torch.float32)
