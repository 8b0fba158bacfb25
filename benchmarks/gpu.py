"""Checks and times training and inference on one GPU, with no network. Without a GPU it does the same at proxy size.

Run it from the repository's root: python benchmarks/gpu.py

FLOPs = 6 × matrix parameters × tokens + 12 × layers × width × attended (query, key) pairs. The pairs are those that the
causal document mask really lets through, the input embeddings are free, and MFU is against the dense bf16 peak.
"""

import argparse
import gc
import os
import platform
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from made_up_corpus import write_source, write_tokenizer
from torch.nn.attention import SDPBackend, sdpa_kernel

from mixes.recipe import Recipe, build_stage, save_recipe
from training.batches import Piece, pack
from training.huggingface.config import build_config
from training.inference.fp8 import ACTIVATION_CAP, Fp8Projection, quantize_activations, quantize_weight
from training.inference.settings import Sampling
from training.loop.learner import describe_device
from training.loop.planning import Plan
from training.loop.trainer import train_objective
from training.model.attention import Layout, attend
from training.model.llama import Llama
from training.model.shapes import PRESETS, Architecture
from training.outputs.folders import list_checkpoints
from training.outputs.records import RunSummary, StepMetrics, read_metrics
from training.parallelism.batch_split import Split
from training.parallelism.context_split import deal_chunks, find_runs
from training.pretrain import plan_pretraining
from training.settings import TrainSettings

ON_GPU = torch.cuda.is_available()
DEVICE = torch.device("cuda", 0) if ON_GPU else torch.device("cpu")
DTYPE = torch.bfloat16 if ON_GPU else torch.float32
# What torch can pick for `attend`, in the order in which it does. cuDNN's takes an H100 or a later GPU.
KERNELS = {"Flash": SDPBackend.FLASH_ATTENTION}
if not ON_GPU:
    KERNELS["plain"] = SDPBackend.MATH
elif torch.cuda.get_device_capability()[0] in (9, 10):
    KERNELS = {"cuDNN": SDPBackend.CUDNN_ATTENTION} | KERNELS
WARM_STEPS = 2
LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
ONE_MACHINE = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": LOOPBACK, "NCCL_SOCKET_IFNAME": LOOPBACK}


@dataclass(frozen=True)
class Workload:
    model: str
    vocab_size: int
    length: int
    batch_tokens: int
    timed_steps: int
    median_document: int


GPU_WORKLOAD = Workload("1b", 128_256, 8192, 131_072, 4, 600)
CPU_WORKLOAD = Workload("400K", 4096, 256, 2048, 10, 600)


def clock() -> float:
    """On a CPU this is CPU time, which other load on the machine doesn't change."""
    if ON_GPU:
        torch.cuda.synchronize()
    return time.perf_counter() if ON_GPU else time.process_time()


def document_lengths(tokens: int, work: Workload, whole_sequences: bool) -> np.ndarray:
    """They are log-normal, as on the web, or else each document fills a sequence."""
    lengths = np.random.default_rng(0).lognormal(np.log(work.median_document), 1.1, tokens // work.median_document + 8)
    return np.full(tokens // work.length, work.length) if whole_sequences else lengths.astype(int) + 2


def make_recipe(folder: Path, work: Workload, steps: int, whole_sequences: bool = False) -> Recipe:
    tokens = steps * work.batch_tokens
    lengths = document_lengths(tokens, work, whole_sequences)
    sources = {"web": write_source(folder / "web", lengths.tolist(), work.vocab_size)}
    stage = build_stage(sources, {"web": 1}, tokens, work.length)
    return Recipe(tokenizer=write_tokenizer(folder / "tokenizer", work.vocab_size), sources=sources, stages=[stage])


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


def check_resume(folder: Path, work: Workload) -> Iterator[str]:
    """Kill a run with SIGKILL, resume it under torchrun (so with FSDP2), and compare it with an unbroken run."""
    small = Workload("small", 4096, 1024, 8192, 200, 200) if ON_GPU else Workload("tiny", 256, 64, 256, 200, 30)
    save_recipe(make_recipe(folder, small, small.timed_steps), str(folder / "recipe.json"))
    settings = [f"batch.tokens={small.batch_tokens}", "checkpoints.every_steps=20", "optimizer.learning_rate=3e-4"]
    command = ["-m", "fodder", "train", str(folder / "recipe.json"), "--model", small.model]
    command += [f"--set={setting}" for setting in (*settings, "tensorboard=false")]

    def start(name: str, *launcher: str) -> subprocess.Popen[bytes]:
        arguments = [sys.executable, *launcher, *command, "--output", str(folder / name)]
        return subprocess.Popen(arguments, stdout=subprocess.DEVNULL, env=os.environ | ONE_MACHINE)

    with start("unbroken") as unbroken, start("killed") as killed:
        while killed.poll() is None and len(list_checkpoints(folder / "killed")) < 2:
            time.sleep(0.01)
        killed.kill()
        require(killed.wait() == -9, "the run ended before it could be killed")
        last = list_checkpoints(folder / "killed")[-1].name
        resumed = start("killed", "-m", "torch.distributed.run", "--standalone", "--local-addr=127.0.0.1")
        require((resumed.wait(), unbroken.wait()) == (0, 0), "a run failed")
    whole, broken = (np.array([step.loss for step in read_metrics(folder / name)]) for name in ("unbroken", "killed"))
    gap = np.abs(whole - broken).max()
    require(
        gap < (2e-2 if ON_GPU else 1e-4) and whole[-1] < whole[0] - 0.5,
        f"the losses differ by {gap:.1e}, or don't fall",
    )
    yield f"Killed and resumed from {last}: loss {whole[0]:.2f} to {whole[-1]:.2f}, largest difference {gap:.1e}"


def compare_speed(folder: Path, work: Workload) -> Iterator[str]:
    settings = TrainSettings.model_validate(
        {
            "model": {"size": work.model},
            "batch": {"tokens": work.batch_tokens},
            "hardware": {"compile": ON_GPU},
            "checkpoints": {"at_end": False},
            "validation": {"tokens": 0},
        }
    )
    steps = WARM_STEPS + work.timed_steps
    web = plan_pretraining(make_recipe(folder / "web", work, steps), settings)
    whole = plan_pretraining(make_recipe(folder / "whole", work, steps, whole_sequences=True), settings)
    yield f"{web.summary.params:,} parameters, length {work.length:,}, {work.batch_tokens:,} tokens a step"
    if ON_GPU:
        yield f"--dry-run says {web.footprint(describe_device(DEVICE), 1, work.length).bytes / 2**30:.1f} GiB"
    ours: dict[str, float] = {}
    for name, kernel in KERNELS.items():
        torch.compiler.reset()  # A compiled block keeps its kernel.
        for documents, plan in (("web-like documents", web), ("one document a sequence", whole)):
            with sdpa_kernel(kernel):
                rate, flops = time_fodder(plan, folder / f"{name}, {documents}")
            ours.setdefault(documents, rate)
            yield describe(f"Fodder, {name}, {documents}", rate, flops)
    for compiled in (False, True) if ON_GPU else (False,):
        theirs, flops = time_transformers(web, compiled)
        yield describe(f"transformers{', compiled' if compiled else ''}, no document mask", theirs, flops)
        ratios = " and ".join(f"{rate / theirs:.2f} times as fast with {name}" for name, rate in ours.items())
        yield f"  On the kernel that torch picks, Fodder is {ratios}"


def time_fodder(plan: Plan, output: Path) -> tuple[float, float]:
    """Tokens and FLOPs a second in a real run, with its loader and its logs."""
    marks = []

    def mark(summary: RunSummary, metrics: StepMetrics | None) -> None:
        if summary.step in (WARM_STEPS, summary.planned_steps):
            marks.append(np.array([clock(), summary.tokens, summary.flops]))

    release_memory()
    train_objective(plan.objective, output, plan.settings, observe=mark)
    seconds, tokens, flops = marks[1] - marks[0]
    return tokens / seconds, flops / seconds


def time_transformers(plan: Plan, compiled: bool) -> tuple[float, float]:
    """In passes of two sequences where they fit beside their logits, and else of one."""
    with suppress(torch.OutOfMemoryError):
        return time_transformers_passes(plan, compiled, 2 * GPU_WORKLOAD.length if ON_GPU else 2048)
    return time_transformers_passes(plan, compiled, GPU_WORKLOAD.length)


def time_transformers_passes(plan: Plan, compiled: bool, micro_batch_tokens: int) -> tuple[float, float]:
    """LlamaForCausalLM as its Trainer runs it: SDPA, fp32 weights under bf16 autocast, clipping and fused AdamW."""
    import transformers

    release_memory()
    architecture, length = plan.summary.architecture, plan.summary.architecture.context_length
    config = transformers.LlamaConfig(**build_config(architecture, 0, "float32"), use_cache=False)
    with DEVICE:
        model = transformers.AutoModelForCausalLM.from_config(config, attn_implementation="sdpa").train()
    if compiled:
        for layer in model.model.layers:
            layer.compile(dynamic=False)
        model.loss_function = torch.compile(model.loss_function, dynamic=False)
    optimizer = torch.optim.AdamW(model.parameters(), plan.summary.peak_rate, fused=True)
    split = Split(micro_batch_tokens=micro_batch_tokens)
    steps = [plan.work(number + 1, split).batches for number in range(plan.schedule.steps)]
    for number, batches in enumerate(steps):
        if number == WARM_STEPS:
            start = clock()
        for batch in batches:
            tokens = torch.from_numpy(batch.inputs).view(-1, length).to(DEVICE)
            with torch.autocast(DEVICE.type, DTYPE, enabled=ON_GPU):
                loss = model(input_ids=tokens, labels=tokens).loss
            (loss / len(batches)).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
    rate = sum(len(batch.inputs) for batches in steps[WARM_STEPS:] for batch in batches) / (clock() - start)
    return rate, architecture.training_flops(rate, rate * (length + 1) / 2)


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


def describe(name: str, tokens_per_second: float, flops_per_second: float) -> str:
    line = f"{name:<42}{tokens_per_second:>8,.0f} tokens/s  {flops_per_second / 1e12:.3g} TFLOP/s"
    if peak := describe_device(DEVICE).peak_flops:
        line += f"  MFU {flops_per_second / peak:.1%}"
    return line + (f"  peak {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB" if ON_GPU else "")


def release_memory() -> None:
    gc.collect()
    if ON_GPU:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(f"Failed: {otherwise}.")


PARTS: dict[str, Callable[[Path, Workload], Iterator[str]]] = {
    "attention": compare_attention,
    "speed": compare_speed,
    "resume": check_resume,
    "generation": compare_generation,
    "fp8": compare_fp8,
    "encoder": time_encoder,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", action="append", choices=PARTS, help="run this part, and not all")
    options = parser.parse_args()
    start = time.monotonic()
    hardware = describe_device(DEVICE).name if ON_GPU else f"{platform.machine()}, {torch.get_num_threads()} threads"
    print(f"{hardware}, torch {torch.__version__}", flush=True)
    for name in options.only or PARTS:
        with tempfile.TemporaryDirectory() as folder:
            for line in PARTS[name](Path(folder), GPU_WORKLOAD if ON_GPU else CPU_WORKLOAD):
                print(line, flush=True)
    print(f"Took {time.monotonic() - start:.0f} seconds")


if __name__ == "__main__":
    main()
