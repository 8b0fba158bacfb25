"""The parts of `gpu.py` that train: resuming after a kill, and speed against transformers."""

import os
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import numpy as np
import torch
from gpu_workload import (
    DEVICE,
    DTYPE,
    GPU_WORKLOAD,
    KERNELS,
    ON_GPU,
    WARM_STEPS,
    Workload,
    clock,
    document_lengths,
    release_memory,
    require,
)
from made_up_corpus import write_source, write_tokenizer
from torch.nn.attention import sdpa_kernel

from mixes.recipe import Recipe, build_stage, save_recipe
from training.huggingface.config import build_config
from training.loop.learner import describe_device
from training.loop.planning import Plan
from training.loop.trainer import train_objective
from training.outputs.folders import list_checkpoints
from training.outputs.records import RunSummary, StepMetrics, read_metrics
from training.parallelism.batch_split import Split
from training.pretrain import plan_pretraining
from training.settings import TrainSettings

LOOPBACK = "lo0" if sys.platform == "darwin" else "lo"
ONE_MACHINE = {"OMP_NUM_THREADS": "1", "GLOO_SOCKET_IFNAME": LOOPBACK, "NCCL_SOCKET_IFNAME": LOOPBACK}


def make_recipe(folder: Path, work: Workload, steps: int, whole_sequences: bool = False) -> Recipe:
    tokens = steps * work.batch_tokens
    lengths = document_lengths(tokens, work, whole_sequences)
    sources = {"web": write_source(folder / "web", lengths.tolist(), work.vocab_size)}
    stage = build_stage(sources, {"web": 1}, tokens, work.length)
    return Recipe(tokenizer=write_tokenizer(folder / "tokenizer", work.vocab_size), sources=sources, stages=[stage])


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


def describe(name: str, tokens_per_second: float, flops_per_second: float) -> str:
    line = f"{name:<42}{tokens_per_second:>8,.0f} tokens/s  {flops_per_second / 1e12:.3g} TFLOP/s"
    if peak := describe_device(DEVICE).peak_flops:
        line += f"  MFU {flops_per_second / peak:.1%}"
    return line + (f"  peak {torch.cuda.max_memory_allocated() / 2**30:.1f} GiB" if ON_GPU else "")
