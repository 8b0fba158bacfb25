"""LoRA: the model stays frozen, and low-rank changes to it are trained and then merged in (Hu et al., 2021)."""

import math
import zlib
from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.distributed.tensor import DTensor

from training.model.llama import Llama, Projection, assign, on_every_rank, whole
from training.model.shapes import Architecture

ADAPTER = "lora_"
"""In the name of each weight that an adapter adds."""


class AdaptedProjection(Projection):
    def __init__(self, inputs: int, outputs: int, dtype: torch.dtype, rank: int, alpha: float) -> None:
        super().__init__(inputs, outputs)
        self.requires_grad_(False).to(dtype)
        self.lora_down = nn.Parameter(torch.empty(rank, inputs, device="meta"))
        self.lora_up = nn.Parameter(torch.empty(outputs, rank, device="meta"))
        self.scale = alpha / rank

    def forward(self, hidden: Tensor) -> Tensor:
        down, up = (_gathered(weight).to(hidden.dtype) for weight in (self.lora_down, self.lora_up))
        return super().forward(hidden) + F.linear(F.linear(hidden, down) * self.scale, up)


class AdaptedLlama(Llama):
    """The embeddings of `new_tokens` are trained too, or the model could not learn what these mean."""

    def __init__(
        self, architecture: Architecture, dtype: torch.dtype, rank: int, alpha: float, new_tokens: Sequence[int]
    ) -> None:
        super().__init__(architecture, dtype)
        # Weights that never change need no more precision than the activations have.
        self.requires_grad_(False).to(dtype)
        for name, module in list(self.layers.named_modules()):
            if isinstance(module, Projection):
                adapted = AdaptedProjection(module.in_features, module.out_features, dtype, rank, alpha)
                self.layers.set_submodule(name, adapted)
        self.new_tokens = list(new_tokens)
        for table in (self.embed_tokens, self.lm_head):
            if table and new_tokens:
                table.lora_rows = nn.Parameter(torch.empty(len(new_tokens), architecture.width, device="meta"))

    def embeddings(self) -> Tensor:
        return self._with_new_rows(self.embed_tokens)

    def head(self) -> Tensor:
        return self._with_new_rows(self.lm_head or self.embed_tokens)

    @torch.no_grad()
    def merge(self) -> None:
        """Add the adapters to the weights, and empty them. The model computes what it did."""
        for name, module in self.named_modules():
            if isinstance(module, AdaptedProjection):
                merged = whole(module.weight) + module.scale * whole(module.lora_up) @ whole(module.lora_down)
                module.lora_up.zero_()
            elif isinstance(module, Projection) and (rows := getattr(module, "lora_rows", None)) is not None:
                merged = self._add_rows(whole(module.weight).float(), whole(rows))
                rows.zero_()
            else:
                continue
            # A seed for each weight, so that the result doesn't depend on which rank holds it.
            generator = torch.Generator(self.device).manual_seed(zlib.crc32(name.encode()))
            assign(module.weight, _round_at_random(merged, generator) if self.dtype == torch.bfloat16 else merged)

    def _with_new_rows(self, table: Projection) -> Tensor:
        if not self.new_tokens:
            return whole(table.weight)
        return self._add_rows(whole(table.weight), whole(table.get_parameter("lora_rows")))

    def _add_rows(self, table: Tensor, rows: Tensor) -> Tensor:
        return table.index_add(0, torch.tensor(self.new_tokens, device=table.device), rows.to(table.dtype))


def first_adapter_weight(name: str, shape: torch.Size, seed: int) -> Tensor:
    """Together they start as no change at all. `lora_down` is drawn as torch draws a linear layer."""
    if not name.endswith("lora_down"):
        return torch.zeros(shape)
    bound = 1 / math.sqrt(shape[1])
    generator = torch.Generator().manual_seed(zlib.crc32(f"{seed} {name}".encode()))
    return torch.empty(shape).uniform_(-bound, bound, generator=generator)


def _round_at_random(weight: Tensor, generator: torch.Generator) -> Tensor:
    """To bf16, without bias. A small change to a bf16 weight would vanish if it were rounded to the nearest."""
    noise = torch.randint(2**16, weight.shape, generator=generator, dtype=torch.int32, device=weight.device)
    return ((weight.view(torch.int32) + noise) & -(2**16)).view(torch.float32)


def _gathered(weight: Tensor) -> Tensor:
    """Within a tensor-parallel projection, the activations are DTensors, so the weight must stay one."""
    return on_every_rank(weight) if isinstance(weight, DTensor) else weight
