"""Generation from tokens to tokens, in a batch that refills as its sequences end."""

import hashlib
import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Literal, TypeVar

import numpy as np
import torch
from torch import Tensor

from fodder_core.errors import FodderError
from training.inference.cache import Cache
from training.inference.drawing import draw_tokens
from training.inference.settings import Sampling
from training.model.llama import Llama

T = TypeVar("T")
FinishReason = Literal["stop", "length"]


@dataclass(frozen=True, eq=False)
class Request:
    prompt: np.ndarray
    """All its tokens, with the begin-of-text token if the model expects one."""
    sampling: Sampling = field(default_factory=Sampling)
    stop_ids: frozenset[int] = frozenset()
    is_complete: Callable[[list[int]], bool] | None = None
    """Asked after each token, with the sample's tokens so far."""


@dataclass
class Completion:
    tokens: list[int] = field(default_factory=list)
    """With the stop token, if there was one."""
    finish_reason: FinishReason = "length"
    logprob: float = 0.0
    """Summed over the tokens, at temperature 1."""


def generate(network: Llama, requests: Iterable[Request], batch_size: int | None = None) -> Iterator[list[Completion]]:
    """The samples of each request, in the requests' order."""
    return in_order(generate_as_ready(network, requests, batch_size))


def generate_as_ready(
    network: Llama, requests: Iterable[Request], batch_size: int | None = None, cache: Cache | None = None
) -> Iterator[tuple[int, list[Completion]]]:
    """Each request's number and samples, as it ends. Requests are read only as the batch has room for them."""
    batch = _Batch(cache or Cache(network), network.device, batch_size)
    jobs = (_Job(number, request, room_after(request.prompt, network)) for number, request in enumerate(requests))
    upcoming = next(jobs, None)
    while upcoming or batch.jobs:
        admitted: list[_Job] = []
        while upcoming and batch.has_room(upcoming, admitted):
            admitted.append(upcoming)
            upcoming = next(jobs, None)
        for job in batch.step(admitted):
            yield job.number, job.completions


def default_batch_size(device: torch.device) -> int:
    """With fewer samples, a step spends much of its time reading the weights."""
    return 256 if device.type == "cuda" else 128


def in_order(numbered: Iterable[tuple[int, T]]) -> Iterator[T]:
    early: dict[int, T] = {}
    due = 0
    for number, result in numbered:
        early[number] = result
        while due in early:
            yield early.pop(due)
            due += 1


def room_after(prompt: np.ndarray, network: Llama) -> int:
    """The tokens that the context can still take."""
    context = network.architecture.context_length
    if not 0 < len(prompt) < context:
        raise FodderError(
            f"The prompt has {len(prompt):,} tokens. It must have from 1 to {context - 1:,}, "
            "to leave room for a reply in the model's context."
        )
    return context - len(prompt)


class _Job:
    """A request under way."""

    def __init__(self, number: int, request: Request, room: int) -> None:
        self.number, self.request = number, request
        self.max_tokens = min(room, request.sampling.max_tokens)
        self.unfinished, self.is_shared = request.sampling.samples, request.sampling.samples > 1
        self.completions: list[Completion] = []
        self.first_logits = torch.empty(0)
        content = f"{request.sampling.seed} ".encode() + np.asarray(request.prompt, "<i8").tobytes()
        self.entropy = int.from_bytes(hashlib.sha256(content).digest())


class _Sample:
    def __init__(self, job: _Job) -> None:
        self.job, self.completion = job, Completion()
        self.random = np.random.default_rng([len(job.completions), job.entropy])
        job.completions.append(self.completion)

    def add(self, token: int, logprob: float) -> bool:
        """Return whether that ends it."""
        if not math.isfinite(logprob):
            raise FodderError("The model's output is not finite: its weights are damaged, or its training diverged.")
        request, completion = self.job.request, self.completion
        completion.tokens.append(token)
        completion.logprob += logprob
        if token in request.stop_ids or (request.is_complete and request.is_complete(completion.tokens)):
            completion.finish_reason = "stop"
        return completion.finish_reason == "stop" or len(completion.tokens) == self.job.max_tokens


class _Batch:
    def __init__(self, cache: Cache, device: torch.device, size: int | None) -> None:
        self.jobs: list[_Job] = []
        self._size = size or default_batch_size(device)
        self._prefill_tokens = 16384 if device.type == "cuda" else 2048
        self._cache, self._cache_tokens = cache, cache.capacity()
        self._running: list[_Sample] = []
        self._waiting: deque[_Job] = deque()
        """A job once for each of its samples that has not started."""

    def has_room(self, job: _Job, admitted: list[_Job]) -> bool:
        """An empty batch takes any job."""
        jobs = [*self.jobs, *admitted, job]
        if len(jobs) == 1:
            return True
        samples = sum(each.unfinished for each in jobs)
        return (
            samples - job.unfinished < self._size
            and (not admitted or sum(len(each.request.prompt) for each in (*admitted, job)) <= self._prefill_tokens)
            and min(samples, self._size) <= self._samples_that_fit(jobs)
        )

    @torch.inference_mode()
    def step(self, admitted: list[_Job]) -> list[_Job]:
        """Give every running sample a token, and return the jobs that this ends."""
        logits = self._advance(admitted)
        running, room = self._running, max(1, min(self._size, self._samples_that_fit(self.jobs)))
        while self._waiting and len(running) < room:
            running.append(sample := _Sample(self._waiting.popleft()))
            self._cache.start_sample(sample, sample.job)
            logits.append(sample.job.first_logits)
        scores = torch.cat(logits)
        tokens = draw_tokens(scores, [each.job.request.sampling for each in running], [each.random for each in running])
        logprobs = scores.log_softmax(-1).gather(1, tokens[:, None])[:, 0]

        self._running, ended = [], []
        for sample, token, logprob in zip(running, tokens.tolist(), logprobs.tolist(), strict=True):
            if not sample.add(token, logprob):
                self._running.append(sample)
                continue
            self._cache.drop_sample(sample)
            sample.job.unfinished -= 1
            if not sample.job.unfinished:
                self._cache.drop_prompt(sample.job)
                self.jobs.remove(sample.job)
                ended.append(sample.job)
        return ended

    def _advance(self, admitted: list[_Job]) -> list[Tensor]:
        """Read the admitted prompts, and return the logits of the running samples, if any run."""
        if not (self._running or admitted):
            return []
        tokens = {sample: sample.completion.tokens[-1] for sample in self._running}
        prompts = {job: job.request.prompt for job in admitted}
        logits = self._cache.advance(tokens, prompts, {job for job in admitted if job.is_shared})
        for row, job in enumerate(admitted, len(tokens)):
            job.first_logits = logits[row : row + 1].clone()
            self.jobs.append(job)
            self._waiting.extend([job] * job.unfinished)
        return [logits[: len(tokens)]]

    def _samples_that_fit(self, jobs: list[_Job]) -> int:
        """In the cache, beside these jobs' shared prompts, with both padded to the longest."""
        shared = [len(job.request.prompt) for job in jobs if job.is_shared]
        row = max(job.max_tokens + (0 if job.is_shared else len(job.request.prompt)) for job in jobs)
        return (self._cache_tokens - len(shared) * max(shared, default=0)) // row
