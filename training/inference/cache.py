"""The KV cache, and the forward pass that fills it. A prompt is stored once, however many samples continue it."""

import math
from collections import Counter
from collections.abc import Callable, Container, Hashable, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from training.inference.products import multiply, project
from training.model.attention import Layout, attend, rotate
from training.model.llama import Llama

_CPU_BYTES = 2**31
_GROWTH = 64
"""Tokens by which a shelf grows at a time."""


class Cache:
    """Prompts and samples go by any hashable name. A prompt with one sample is simply the start of that one's row."""

    def __init__(self, network: Llama) -> None:
        self._network = network
        self._own, self._shared = _Shelf(network), _Shelf(network)
        self._prompt_of: dict[Hashable, Hashable] = {}

    @staticmethod
    def bytes_per_token(network: Llama) -> int:
        return 2 * len(network.layers) * _key_width(network) * network.dtype.itemsize

    def capacity(self) -> int:
        """The tokens that it may hold."""
        device = self._network.device
        return (free_bytes(device) // 3 if device.type == "cuda" else _CPU_BYTES) // self.bytes_per_token(self._network)

    def start_sample(self, sample: Hashable, prompt: Hashable) -> None:
        if prompt in self._shared.rows:
            self._prompt_of[sample] = prompt
        else:
            self._own.rows[sample] = self._own.rows.pop(prompt)

    def drop_sample(self, sample: Hashable) -> None:
        self._prompt_of.pop(sample, None)
        self._own.drop(sample)

    def drop_prompt(self, prompt: Hashable) -> None:
        self._shared.drop(prompt)

    def advance(
        self, tokens: Mapping[Any, int], prompts: Mapping[Any, np.ndarray], shared: Container[Hashable]
    ) -> Tensor:
        """In one pass over the weights, add a token to each sample and read new prompts, of which some are `shared`.

        Return the logits of each, the samples first.
        """
        network, count, own = self._network, len(tokens), self._own
        own.extend(dict.fromkeys(tokens, 1) | {name: len(ids) for name, ids in prompts.items() if name not in shared})
        self._shared.extend({name: len(ids) for name, ids in prompts.items() if name in shared})
        decoding = _Decoding(own, self._shared, list(tokens), self._prompt_of) if tokens else None
        lengths = [len(ids) for ids in prompts.values()]
        bounds = np.cumsum([0, *lengths])
        positions = own.tensor(np.concatenate([decoding.positions if decoding else [], *map(np.arange, lengths)]))
        angles = positions.float()[:, None, None] * network.frequencies
        layout = Layout(own.tensor(bounds).int(), max(lengths, default=0), angles.cos(), angles.sin())

        def remember(layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
            if decoding and not prompts:
                return decoding.attend(layer, queries, keys, values)
            for name, (start, stop) in zip(prompts, pairwise(count + bounds), strict=True):
                (self._shared if name in shared else own).fill(layer, name, keys[start:stop], values[start:stop])
            read = attend(queries[count:], keys[count:], values[count:], layout)
            if not decoding:
                return read
            return torch.cat([decoding.attend(layer, queries[:count], keys[:count], values[:count]), read])

        inputs = own.tensor(np.concatenate([np.fromiter(tokens.values(), np.int64), *prompts.values()]))
        hidden = self.take_in(inputs)
        for layer, block in enumerate(network.layers):
            hidden = _run_block(block, hidden, layout, partial(remember, layer))
        return self.hand_on(hidden, [*range(count), *(count + bounds[1:] - 1).tolist()])

    def take_in(self, inputs: Tensor) -> Tensor:
        return self._network.embeddings()[inputs].to(self._network.dtype)

    def hand_on(self, hidden: Tensor, rows: list[int]) -> Tensor:
        """The logits of these rows."""
        return multiply(self._network.norm(hidden[rows]), self._network.head()).float()


def free_bytes(device: torch.device) -> int:
    """On a GPU, with what torch holds and does not use."""
    return torch.cuda.mem_get_info(device)[0] + torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)


def _key_width(network: Llama) -> int:
    """Of the heads that this rank has."""
    return len(network.layers[0].get_parameter("self_attn.k_proj.weight"))


def _run_block(block: Any, hidden: Tensor, layout: Layout, attention: Callable[..., Tensor]) -> Tensor:
    """As `Block.forward`, with another attention."""
    matrices, mlp, normed = block.self_attn, block.mlp, block.input_layernorm(hidden)
    queries, keys, values = (
        project(matrix, normed).view(len(hidden), -1, matrices.head_width)
        for matrix in (matrices.q_proj, matrices.k_proj, matrices.v_proj)
    )
    queries, keys = rotate(torch.cat([queries, keys], 1), layout).split([queries.shape[1], keys.shape[1]], 1)
    hidden = hidden + project(matrices.o_proj, attention(queries, keys, values).flatten(1))
    normed = block.post_attention_layernorm(hidden)
    gated = F.silu(project(mlp.gate_proj, normed), inplace=True).mul_(project(mlp.up_proj, normed))
    return hidden + project(mlp.down_proj, gated)


class _Shelf:
    """Runs of tokens, padded to the longest. No row between them is empty, so one product covers them all."""

    def __init__(self, network: Llama) -> None:
        width = network.architecture.head_width
        empty = torch.zeros(2, 0, _key_width(network) // width, 0, width, dtype=network.dtype, device=network.device)
        self.layers = [empty] * len(network.layers)
        """Each is (keys or values, row, head, token, head width)."""
        self.rows: dict[Hashable, int] = {}
        self.lengths: list[int] = []

    def length(self, name: Hashable) -> int:
        return self.lengths[self.rows[name]]

    def tensor(self, numbers: list[int] | np.ndarray) -> Tensor:
        return torch.tensor(numbers, dtype=torch.int64, device=self.layers[0].device)

    def extend(self, tokens: Mapping[Hashable, int]) -> None:
        """Make room for so many more tokens in each of these runs."""
        rows, longest = len(self.lengths), max(self.lengths, default=0)
        for name, count in tokens.items():
            if self.rows.setdefault(name, len(self.lengths)) == len(self.lengths):
                self.lengths.append(0)
            self.lengths[self.rows[name]] += count
        _, room_rows, heads, room, width = self.layers[0].shape
        needed = max(self.lengths, default=0)
        if len(self.lengths) > room_rows or needed > room:
            for layer, old in enumerate(self.layers):
                self.layers[layer] = old.new_zeros(2, len(self.lengths), heads, needed + -needed % _GROWTH, width)
                self.layers[layer][:, :rows, :, :longest] = old[:, :rows, :, :longest]

    def fill(self, layer: int, name: Hashable, keys: Tensor, values: Tensor) -> None:
        self.layers[layer][:, self.rows[name], :, : len(keys)] = torch.stack([keys, values]).transpose(1, 2)

    def drop(self, name: Hashable) -> None:
        """The last row takes its place."""
        if (row := self.rows.pop(name, None)) is None:
            return
        length = self.lengths.pop()
        if row < (last := len(self.lengths)):
            for stored in self.layers:
                stored[:, row, :, :length] = stored[:, last, :, :length]
            self.lengths[row] = length
            self.rows[next(name for name, at in self.rows.items() if at == last)] = row


class _Reading:
    """Attention of some queries, each to one row of a shelf. Those of a row are stacked, so it is read once.

    Queries are (query, key head, head in its group, width).
    """

    def __init__(self, shelf: _Shelf, names: list[Hashable]) -> None:
        rows, seats, taken = [shelf.rows[name] for name in names], [], Counter[int]()
        for row in rows:
            seats.append(taken[row])
            taken[row] += 1
        lengths = shelf.lengths[: max(rows) + 1]
        self.shelf, self.rows, self._seats = shelf, shelf.tensor(rows), shelf.tensor(seats)
        self._seat_count, self._in_order = max(taken.values()), rows == list(range(len(rows)))
        padding = torch.arange(max(lengths), device=self.rows.device) >= shelf.tensor(lengths)[:, None, None, None]
        self._bias = shelf.layers[0].new_zeros(padding.shape).masked_fill_(padding, -math.inf)

    def attend(self, layer: int, queries: Tensor) -> Tensor:
        keys, values = self._stored(layer)
        return self._unstack(F.scaled_dot_product_attention(self._stack(queries), keys, values, self._bias))

    def attend_in_part(self, layer: int, queries: Tensor) -> tuple[Tensor, Tensor]:
        """The output in fp32, and the logarithm of its softmax's denominator, by which parts are weighed."""
        keys, values = self._stored(layer)
        scores = (self._stack(queries * queries.shape[-1] ** -0.5) @ keys.mT).float().add_(self._bias)
        weights = scores.softmax(-1)
        log_sum = scores.amax(-1, keepdim=True) - weights.amax(-1, keepdim=True).log()
        both = self._unstack(torch.cat([weights.to(values.dtype) @ values, log_sum], -1))
        return both[..., :-1], both[..., -1:]

    def _stored(self, layer: int) -> Tensor:
        return self.shelf.layers[layer][:, : len(self._bias), :, : self._bias.shape[-1]]

    def _stack(self, queries: Tensor) -> Tensor:
        if self._in_order:
            return queries
        stacked = queries.new_zeros(len(self._bias), queries.shape[1], self._seat_count, *queries.shape[2:])
        stacked[self.rows, :, self._seats] = queries
        return stacked.flatten(2, 3)

    def _unstack(self, outputs: Tensor) -> Tensor:
        return outputs if self._in_order else outputs.unflatten(2, (self._seat_count, -1))[self.rows, :, self._seats]


class _Decoding:
    """Attention of each sample's newest token to its own row and, if it has one, to its shared prompt."""

    def __init__(
        self, own: _Shelf, shared: _Shelf, samples: list[Hashable], prompts: Mapping[Hashable, Hashable]
    ) -> None:
        places = [own.length(sample) - 1 for sample in samples]
        self._own, self._places = _Reading(own, samples), own.tensor(places)
        sharing = {at: prompts[sample] for at, sample in enumerate(samples) if sample in prompts}
        self._shared = _Reading(shared, list(sharing.values())) if sharing else None
        self._sharing = own.tensor(list(sharing)) if len(sharing) < len(samples) else slice(None)
        self.positions = [
            place + (shared.length(sharing[at]) if at in sharing else 0) for at, place in enumerate(places)
        ]

    def attend(self, layer: int, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        self._own.shelf.layers[layer][:, self._own.rows, :, self._places] = torch.stack([keys, values], 1)
        grouped, sharing = queries.unflatten(1, (keys.shape[1], -1)), self._sharing
        if self._shared is None:
            return self._own.attend(layer, grouped).flatten(1, 2)
        output, own_sum = self._own.attend_in_part(layer, grouped)
        shared, shared_sum = self._shared.attend_in_part(layer, grouped[sharing])
        output[sharing] = torch.lerp(output[sharing], shared, (shared_sum - own_sum[sharing]).sigmoid())
        return output.to(queries.dtype).flatten(1, 2)
