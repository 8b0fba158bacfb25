"""Samples for a finished run's report. The prompts are fixed, so the report quotes none of the user's data."""

from contextlib import suppress
from pathlib import Path

import torch

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.notices import notify
from training.huggingface.config import read_config
from training.inference.cache import free_bytes
from training.inference.settings import Sampling
from training.inference.writer import load_writer
from training.outputs.folders import EXPORT
from training.outputs.records import read_summary
from training.outputs.samples import SAMPLES_NAME, Sample, Samples, read_samples
from training.parallelism.cluster import choose_device

_OPENINGS = ("", "The", "In the year", "def ")
_QUESTIONS = ("Why is the sky blue?", "Give me three ideas for dinner.", "What is 17 + 26?")
_SAMPLING = Sampling(max_tokens=64, temperature=0.8, top_p=0.95)
_MOST_ON_CPU = 2 * 10**9
"""Parameters."""


def write_samples(run: str | Path, device: str = "auto") -> list[Sample]:
    """There are none for a model that writes no text, or that is too large for one device."""
    try:
        return read_samples(run) or _write_new(run, device)
    except (FodderError, torch.OutOfMemoryError) as error:
        # The run itself has succeeded.
        notify(f"The report has no samples: {error}")
        return []


def _write_new(run: str | Path, device: str) -> list[Sample]:
    summary, model, place = read_summary(run), Path(run, EXPORT), choose_device(device)
    most = free_bytes(place) // 6 if place.type == "cuda" else _MOST_ON_CPU
    if summary.params > most or read_config(model).get("architectures") != ["LlamaForCausalLM"]:
        return []
    writer = load_writer(model, device)
    requests = {}
    for prompt in _QUESTIONS if writer.chats else _OPENINGS:
        with suppress(FodderError):  # A toy's context can be shorter than the prompt.
            requests[prompt + "\n" * writer.chats] = writer.request(prompt, _SAMPLING)
    replies = writer.write(requests.values())
    samples = [Sample(prompt=prompt, completion=reply.text) for prompt, [reply] in zip(requests, replies, strict=True)]
    stored = Samples(step=summary.step, samples=samples)
    storage.write_bytes(str(Path(run, SAMPLES_NAME)), stored.model_dump_json(indent=1).encode())
    return samples
