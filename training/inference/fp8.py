"""FP8 matrices with row-wise scales (section 6.2 of the paper)."""

from collections.abc import Callable
from functools import cache

import torch
from torch import Tensor, nn

from training.inference.products import multiply

FP8 = torch.float8_e4m3fn
ACTIVATION_CAP = 1200.0
"""As in FBGEMM and vLLM, it bounds the magnitude that a row's scale maps to FP8's largest number."""

_LARGEST = torch.finfo(FP8).max
_LEAST_SCALE = 1 / (_LARGEST * 512)
"""vLLM's. A row of zeros needs one."""


def quantize_weight(weight: Tensor) -> tuple[Tensor, Tensor]:
    """FP8 values, and a column of fp32 scales. bf16 can hold the scales too, as some loaders cast them."""
    peaks = weight.float().abs().amax(-1, keepdim=True)
    return _divide(weight, (peaks / _LARGEST).clamp(min=2.0**-100).bfloat16().float())


def quantize_activations(hidden: Tensor, cap: float, peaks: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """A scale for each token. One huge value would round the rest of its row to zero, so it is clipped at the cap.

    A rank that has only a part of each row gives the `peaks` of the whole rows.
    """
    peaks = hidden.abs().amax(-1, keepdim=True) if peaks is None else peaks
    return _divide(hidden, (peaks.float().clamp(max=cap) / _LARGEST).clamp(min=_LEAST_SCALE))


def _divide(rows: Tensor, scales: Tensor) -> tuple[Tensor, Tensor]:
    return (rows.float() / scales).clamp(-_LARGEST, _LARGEST).to(FP8), scales


class Fp8Projection(nn.Module):
    def __init__(self, values: Tensor, scales: Tensor, cap: float) -> None:
        super().__init__()
        # A CPU would spend longer widening the values than multiplying them, so there they stay wide.
        self.weight = nn.Parameter(values.float() if values.is_cpu else values, requires_grad=False)
        self.weight_scale = nn.Parameter(scales.float(), requires_grad=False)
        self.cap = cap
        self.has_kernel = (
            values.is_cuda
            and torch.version.hip is None
            and torch.cuda.get_device_capability(values.device) >= (9, 0)
            and all(size % 16 == 0 for size in values.shape)
        )

    def forward(self, hidden: Tensor, peaks: Tensor | None = None) -> Tensor:
        if self.has_kernel and hidden.dtype == torch.bfloat16:
            return self.run_kernel(*_fused_quantizer()(hidden, self.cap, peaks))
        return self.emulate(*quantize_activations(hidden, self.cap, peaks)).to(hidden.dtype)

    def run_kernel(self, values: Tensor, scales: Tensor) -> Tensor:
        weight = self.weight.to(FP8).T
        # Fast accumulation, as transformers asks of FBGEMM's kernel, which the paper used.
        return torch._scaled_mm(
            values, weight, scales, self.weight_scale.T, out_dtype=torch.bfloat16, use_fast_accum=True
        )

    def emulate(self, values: Tensor, scales: Tensor) -> Tensor:
        """The product of two FP8 numbers is exact in fp32, so only the rounding of sums differs from the kernel's."""
        return multiply(values.float(), self.weight.detach()) * scales * self.weight_scale.T


@cache
def _fused_quantizer() -> Callable[[Tensor, float, Tensor | None], tuple[Tensor, Tensor]]:
    """Step by step, quantizing would move more memory than the FP8 product saves time."""
    return torch.compile(quantize_activations, dynamic=True)
