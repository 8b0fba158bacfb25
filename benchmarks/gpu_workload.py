"""What the parts of `gpu.py` share: the device, the size of the work, and the clock."""

import gc
import sys
import time
from dataclasses import dataclass

import numpy as np
import torch
from torch.nn.attention import SDPBackend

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


def release_memory() -> None:
    gc.collect()
    if ON_GPU:
        torch.cuda.empty_cache()
        torch.cuda.reset_peak_memory_stats()


def require(holds: bool, otherwise: str) -> None:
    if not holds:
        sys.exit(f"Failed: {otherwise}.")
