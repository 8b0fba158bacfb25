"""The part of `gpu.py` that checks and times each attention kernel."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from gpu_workload import DEVICE, DTYPE, KERNELS, ON_GPU, WARM_STEPS, Workload, clock, document_lengths, require
from torch.nn.attention import sdpa_kernel

from training.batches import Piece, pack
from training.model.attention import Layout, attend
from training.model.shapes import PRESETS
from training.parallelism.context_split import deal_chunks, find_runs


def compare_attention(folder: Path, work: Workload) -> Iterator[str]:
    for name, kernel in KERNELS.items():
        with sdpa_kernel(kernel):
            error, web, whole = check_attention(), time_attention(work, False), time_attention(work, True)
        yield (
            f"Attention, {name} kernel: largest relative error {error:.1e}. Forward and backward, "
            f"{web:.3g} TFLOP/s on web-like documents and {whole:.3g} on whole sequences"
        )
    yield f"Attention of four context ranks, largest relative error: {check_attention(4):.1e}"


def check_attention(context_ranks: int = 1) -> float:
    """Compare the output and the three gradients with attention under an explicit mask, in float64."""
    torch.manual_seed(0)
    lengths = [1, 700, 37, 129, 1181]
    batch = pack([Piece(*np.zeros((2, length), int)) for length in lengths], sum(lengths))
    document = torch.repeat_interleave(torch.tensor(lengths, device=DEVICE))
    mask = (document[:, None] == document).tril()
    inputs = [torch.randn(len(mask), heads, 64, device=DEVICE, dtype=DTYPE, requires_grad=True) for heads in (8, 2, 2)]
    dealt, outputs = torch.tensor(deal_chunks(np.arange(len(mask)), context_ranks), device=DEVICE), []
    for rank, own in enumerate(dealt):
        runs = find_runs(batch, rank, context_ranks) if context_ranks > 1 else [batch.boundaries]
        bounds, *of_keys = (torch.from_numpy(array).to(DEVICE) for array in runs)
        needed = dealt.flatten()[of_keys[1]] if of_keys else own
        layout = Layout(bounds, len(mask), None, None, *of_keys)
        outputs.append(attend(inputs[0][own], inputs[1][needed], inputs[2][needed], layout))
    ours = torch.cat(outputs)[dealt.flatten().argsort()]

    queries, keys, values = (
        heads.double().repeat_interleave(8 // heads.shape[1], 1).transpose(0, 1) for heads in inputs
    )
    reference = ((queries @ keys.mT / 8).masked_fill(~mask, -torch.inf).softmax(-1) @ values).transpose(0, 1)
    upstream = torch.randn_like(ours)
    results = [
        (output, *torch.autograd.grad(output, inputs, upstream.to(output.dtype))) for output in (ours, reference)
    ]
    error = (
        torch.stack([(got.double() - want).norm() / want.double().norm() for got, want in zip(*results, strict=True)])
        .max()
        .item()
    )
    require(error < (1e-2 if ON_GPU else 1e-5), f"attention differs from the masked reference by {error:.1e}")
    return error


def time_attention(work: Workload, whole_sequences: bool) -> float:
    """TFLOP/s on four sequences, with the heads of the `1b` model."""
    shape, tokens, repeats = PRESETS["1b"], 4 * work.length, 20 if ON_GPU else 1
    ends = document_lengths(tokens, work, whole_sequences).cumsum()
    bounds = np.union1d(ends[ends < tokens], np.arange(0, tokens + 1, work.length))
    layout = Layout(torch.from_numpy(bounds).int().to(DEVICE), work.length, None, None)
    inputs = [
        torch.randn(tokens, heads, shape.head_width, device=DEVICE, dtype=DTYPE, requires_grad=True)
        for heads in (shape.heads, shape.kv_heads, shape.kv_heads)
    ]
    for number in range(WARM_STEPS + repeats):
        if number == WARM_STEPS:
            start = clock()
        torch.autograd.grad(attend(*inputs, layout), inputs, inputs[0].detach())
    pairs = (np.diff(bounds) * (np.diff(bounds) + 1) / 2).sum()
    return 12 * shape.width * pairs * repeats / (clock() - start) / 1e12
