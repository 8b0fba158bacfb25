"""Checks and times training and inference on one GPU, with no network. Without a GPU it does the same at proxy size.

Run it from the repository's root: python benchmarks/gpu.py

FLOPs = 6 × matrix parameters × tokens + 12 × layers × width × attended (query, key) pairs. The pairs are those that the
causal document mask really lets through, the input embeddings are free, and MFU is against the dense bf16 peak.
"""

import argparse
import platform
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import torch
from gpu_attention import compare_attention
from gpu_inference import compare_fp8, compare_generation, time_encoder
from gpu_training import check_resume, compare_speed
from gpu_workload import CPU_WORKLOAD, DEVICE, GPU_WORKLOAD, ON_GPU, Workload

from training.loop.learner import describe_device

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
