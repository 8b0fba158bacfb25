"""The parts of `gpu.py` that run a model: generation, FP8 and the classifiers' encoder."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from gpu_workload import DEVICE, DTYPE, ON_GPU, Workload, clock, release_memory, require

from training.huggingface.config import build_config
from training.inference.fp8 import ACTIVATION_CAP, Fp8Projection, quantize_activations, quantize_weight
from training.inference.settings import Sampling
from training.model.llama import Llama
from training.model.shapes import PRESETS, Architecture


def make_network(size: str, work: Workload) -> Llama:
    """With random weights, which take as long as trained ones."""
    release_memory()
    shape = PRESETS[size].model_dump()
    network = Llama(Architecture(**shape, vocab_size=work.vocab_size, context_length=work.length), DTYPE).to(DTYPE)
    network.initialize(DEVICE, 0)
    return network


def compare_generation(folder: Path, work: Workload) -> Iterator[str]:
    import transformers
    from generation import Case, compare

    network = make_network("1b" if ON_GPU else "tiny", work)
    config = transformers.LlamaConfig(**build_config(network.architecture, 0, "float32"))
    with DEVICE:
        model = transformers.AutoModelForCausalLM.from_config(config, dtype=DTYPE).eval()
    model.model.load_state_dict(network.state_dict())
    greedy = Sampling(max_tokens=work.length // 32)
    drawn = Sampling(max_tokens=greedy.max_tokens, samples=16, temperature=0.8, top_p=0.95)
    cases = [Case(1, 128, greedy), Case(64, 128, greedy), Case(1, work.length // 2, drawn)]
    yield from compare(network, model, cases, np.random.default_rng(0).integers(work.vocab_size, size=8192), clock)


def compare_fp8(folder: Path, work: Workload) -> Iterator[str]:
    """As in the paper's figure 27, a prompt has 4,096 tokens and a reply 256. The first run of each is not timed."""
    from generation import Case, run_fodder

    network = make_network("8b" if ON_GPU else "small", work)
    text = np.random.default_rng(0).integers(work.vocab_size, size=8192)
    count, length, reply = 16 if ON_GPU else 2, work.length // 2, work.length // 32
    cases = {
        "prefill": Case(count, length, Sampling(max_tokens=1)),
        "prefill and reply": Case(count, length, Sampling(max_tokens=reply)),
    }

    def seconds(case: Case) -> float:
        run_fodder(network, case.requests(text))
        start = clock()
        run_fodder(network, case.requests(text))
        return clock() - start

    before = {name: seconds(case) for name, case in cases.items()}
    for block in network.layers[1:-1]:
        for name, matrix in list(block.mlp.named_children()):
            setattr(block.mlp, name, Fp8Projection(*quantize_weight(matrix.weight.detach()), ACTIVATION_CAP))
    matrix = network.layers[1].mlp.up_proj
    hidden = torch.randn(37, network.architecture.width, device=DEVICE, dtype=DTYPE)
    inputs = quantize_activations(hidden, ACTIVATION_CAP)
    emulated = matrix.emulate(*inputs)
    kernel = matrix(hidden) if ON_GPU else matrix.run_kernel(*inputs)
    error = ((kernel - emulated).norm() / emulated.norm()).item()
    require(error < 1e-2, f"the FP8 product differs from its emulation by {error:.1e}")
    yield f"FP8 product against its emulation, relative error: {error:.1e}"
    for name, case in cases.items():
        after, way = seconds(case), "kernels" if matrix.has_kernel else "emulated"
        yield f"FP8 ({way}), {name}: {after:.2f} s, {before[name] / after:.2f} times as fast as {DTYPE}"


def time_encoder(folder: Path, work: Workload) -> Iterator[str]:
    from encoder_speed import measure

    yield f"Classifier encoder: {measure(DEVICE.type, 8192 if ON_GPU else 8):,.1f} documents a second"
