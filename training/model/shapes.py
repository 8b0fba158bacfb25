"""The dimensions of a Llama 3 model: presets, proxies of a given size, and what follows from them. Needs no torch."""

import math
from typing import Self

from pydantic import Field, model_validator

from fodder_core.settings import Settings


class RopeScaling(Settings):
    """Llama 3.1's stretch of the slow rotary frequencies, for contexts longer than the one first trained on."""

    factor: float = Field(default=8.0, ge=1)
    """How much the slowest frequencies are slowed."""
    low_freq_factor: float = Field(default=1.0, gt=0)
    """A frequency that turns fewer times than this within the original context is slowed in full."""
    high_freq_factor: float = Field(default=4.0, gt=0)
    """A frequency that turns more often than this is left alone. Those between are blended."""
    original_max_position_embeddings: int = Field(default=8192, gt=0)
    """The original context length."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.high_freq_factor <= self.low_freq_factor:
            raise ValueError("high_freq_factor must be above low_freq_factor")
        return self


class Shape(Settings):
    """The size of the transformer. The vocabulary comes from the recipe's tokenizer."""

    layers: int = Field(gt=0)
    """Transformer blocks."""
    width: int = Field(gt=0)
    """The model dimension."""
    ffn_width: int = Field(gt=0)
    """The hidden dimension of SwiGLU."""
    heads: int = Field(gt=0)
    """Query heads."""
    kv_heads: int = Field(gt=0)
    """Key and value heads, each shared by a group of query heads."""
    tied_embeddings: bool = False
    """Whether the output layer shares the input embeddings."""

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"a width of {self.width} can't be split into {self.heads} heads of even size")
        if self.heads % self.kv_heads:
            raise ValueError(f"{self.heads} heads can't be split among {self.kv_heads} kv_heads")
        return self

    @property
    def head_width(self) -> int:
        return self.width // self.heads

    @property
    def block_matrix_params(self) -> int:
        return self.width * (2 * self.width + 2 * self.kv_heads * self.head_width + 3 * self.ffn_width)

    def count_params(self, vocab_size: int) -> int:
        embeddings = vocab_size * self.width * (1 if self.tied_embeddings else 2)
        return embeddings + self.layers * (self.block_matrix_params + 2 * self.width) + self.width


class Architecture(Shape):
    """Everything that decides what a model computes."""

    vocab_size: int = Field(gt=0)
    context_length: int = Field(gt=0)
    rope_base: float = Field(default=500_000.0, gt=1)
    rope_scaling: RopeScaling | None = None
    norm_epsilon: float = Field(default=1e-5, gt=0)

    @property
    def params(self) -> int:
        return self.count_params(self.vocab_size)

    def training_flops(self, tokens: float, attended_pairs: float) -> float:
        """Forward and backward FLOPs. `attended_pairs` counts the (query, key) pairs that the masks let through.

        Looking up an embedding is free, and recomputation is not counted.
        """
        matrix_params = self.layers * self.block_matrix_params + self.vocab_size * self.width
        return 6.0 * matrix_params * tokens + 12.0 * self.layers * self.width * attended_pairs


# 8b, 70b and 405b: the Llama 3 paper, table 3. 1b and 3b: Llama 3.2. The smaller ones are our own.
PRESETS = {
    "tiny": Shape(layers=2, width=64, ffn_width=192, heads=2, kv_heads=1, tied_embeddings=True),
    "small": Shape(layers=6, width=256, ffn_width=896, heads=4, kv_heads=2, tied_embeddings=True),
    "medium": Shape(layers=12, width=768, ffn_width=2688, heads=12, kv_heads=4, tied_embeddings=True),
    "1b": Shape(layers=16, width=2048, ffn_width=8192, heads=32, kv_heads=8, tied_embeddings=True),
    "3b": Shape(layers=28, width=3072, ffn_width=8192, heads=24, kv_heads=8, tied_embeddings=True),
    "8b": Shape(layers=32, width=4096, ffn_width=14336, heads=32, kv_heads=8),
    "70b": Shape(layers=80, width=8192, ffn_width=28672, heads=64, kv_heads=8),
    "405b": Shape(layers=126, width=16384, ffn_width=53248, heads=128, kv_heads=8),
}

# Width, query heads and key-value heads of the proxies.
_PROXY_WIDTHS = [
    *((width, 2, 1) for width in (16, 24, 32, 40, 48, 64, 80, 96)),
    *((width, 4, 2) for width in (128, 160, 192, 256)),
    *((width, width // 64, 2) for width in (384, 512, 640)),
    *((width, width // 64, 4) for width in (768, 1024, 1280, 1536)),
    *((width, width // 128, 4) for width in (2048, 2560)),
    *((width, width // 128, 8) for width in range(3072, 20481, 1024)),
]


def proxy_shape(params: int, vocab_size: int) -> Shape:
    """A shape of Llama's proportions with about `params` parameters, embeddings included.

    The width is the nearest on a ladder. The depth, and then the FFN, make up the difference.
    """
    usual = [_usual_shape(*widths) for widths in _PROXY_WIDTHS]
    shape = min(usual, key=lambda candidate: abs(math.log(candidate.count_params(vocab_size) / params)))
    missing = params - shape.count_params(vocab_size)
    shape = shape.model_copy(update={"layers": max(2, shape.layers + round(missing / shape.block_matrix_params))})

    missing = params - shape.count_params(vocab_size)
    step = 128 if shape.width >= 1024 else 8 if shape.width < 256 else 32
    ffn_width = step * round((shape.ffn_width + missing / (3 * shape.width * shape.layers)) / step)
    return shape.model_copy(update={"ffn_width": max(ffn_width, shape.width)})


def _usual_shape(width: int, heads: int, kv_heads: int) -> Shape:
    # Llama 3 has 128 of width for each layer at every size. Small models need to be relatively deeper.
    layers = max(2, round(max(width / 128, min(width / 32, math.sqrt(width) * 0.4))))
    return Shape(
        layers=layers,
        width=width,
        ffn_width=width * 7 // 2,
        heads=heads,
        kv_heads=kv_heads,
        tied_embeddings=width < 4096,
    )
