"""Generation over tensor and pipeline ranks, with micro-batches (section 6.1 of the paper).

The first rank runs the engine, as it would alone. The others keep their part of each cache, and do as it tells them.
"""

import math
import os
from collections import Counter, defaultdict
from collections.abc import Container, Hashable, Iterator, Mapping
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple
from weakref import WeakValueDictionary

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

from fodder_core.errors import FodderError
from training.inference.cache import Cache
from training.inference.language_model import LanguageModel, open_model
from training.inference.parts import load_part
from training.inference.writer import Writer, load_writer
from training.model.llama import Llama
from training.model.shapes import Architecture
from training.parallelism.cluster import Cluster, choose_dtype, join_cluster, launched_ranks
from training.settings import HardwareSettings


@contextmanager
def open_writer(
    name: str | Path,
    device: str = "auto",
    precision: str = "auto",
    tensor_parallel: int | None = None,
    micro_batches: int | None = None,
) -> Iterator[Writer | None]:
    """Split the model over the ranks that torchrun started, if it did. The first gets a writer.

    The others serve it until it leaves the block, and then get None.
    """
    ranks = launched_ranks()
    if ranks == 1 and tensor_parallel in (None, 1):
        yield load_writer(name, device, precision)
        return
    stored = open_model(name)
    hardware = _lay_out(stored.architecture, ranks, tensor_parallel).model_copy(update={"device": device})
    with join_cluster(hardware) as cluster:
        with cluster.failing_together():
            part = load_part(stored, cluster, choose_dtype(precision, cluster.device))
        model = LanguageModel(part, stored.tokenizer, stored.begin_id)
        writer = _SplitWriter(model, cluster, micro_batches or hardware.pipeline_parallel)
        if not cluster.leads:
            while orders := _share(None):
                writer.stage.obey(orders)
            yield None
            return
        try:
            yield writer
        finally:
            # If a pass has failed half-way, the others are not listening. torchrun ends them.
            if not writer.is_busy:
                _share(None)


def _lay_out(model: Architecture, ranks: int, tensor_ranks: int | None) -> HardwareSettings:
    """By default, tensors are split within a machine, and layers between machines."""
    most = math.gcd(model.kv_heads, model.ffn_width)
    tensor_ranks = tensor_ranks or math.gcd(most, ranks, int(os.environ.get("LOCAL_WORLD_SIZE", ranks)))
    if math.gcd(most, ranks) % tensor_ranks:
        raise FodderError(
            f"--tensor-parallel {tensor_ranks} must divide the ranks ({ranks}), the model's key-value heads "
            f"({model.kv_heads}) and its FFN width ({model.ffn_width}). Lower it, or start more ranks with torchrun."
        )
    if ranks > tensor_ranks * model.layers:
        raise FodderError(f"{ranks // tensor_ranks} stages are more than the {model.layers} layers. Start fewer ranks.")
    return HardwareSettings(tensor_parallel=tensor_ranks, pipeline_parallel=ranks // tensor_ranks)


class _Call(NamedTuple):
    """Of a method of a cache. Samples and prompts go by their `id`."""

    batch: int
    micro_batch: int
    method: str
    arguments: tuple[Any, ...]


class _Orders(NamedTuple):
    batches: set[int]
    """Those that are still under way."""
    calls: list[_Call]


def _share(orders: _Orders | None) -> _Orders | None:
    """The first rank's."""
    box = [orders]
    dist.broadcast_object_list(box, src=0)
    return box[0]


class _Stage:
    """What every rank does."""

    def __init__(self, part: Llama, cluster: Cluster) -> None:
        self.part, self.cluster = part, cluster
        self._caches: dict[tuple[int, int], Cache] = defaultdict(lambda: _StageCache(self))
        self.sends: list[tuple[Tensor, Any]] = []

    @torch.inference_mode()
    def obey(self, orders: _Orders) -> Tensor:
        """The first rank gets the last layer's output for each sample and prompt."""
        for key in [key for key in self._caches if key[0] not in orders.batches]:
            del self._caches[key]
        results = [getattr(self._caches[call[:2]], call.method)(*call.arguments) for call in orders.calls]
        states = torch.cat([result for result in results if result is not None])
        # Sent back only now: NCCL takes the messages of two ranks in turn, and the first may still be sending.
        if last := self.cluster.ranks - self.cluster.degree("tensor"):
            if dist.get_rank() == last:
                dist.send(states, 0)
            elif self.cluster.leads:
                dist.recv(states, last)
        while self.sends:
            self.sends.pop()[1].wait()
        return states


class _StageCache(Cache):
    """A rank goes on to its next micro-batch while the following stage takes this one."""

    def __init__(self, stage: _Stage) -> None:
        super().__init__(stage.part)
        self._stage = stage

    def take_in(self, inputs: Tensor) -> Tensor:
        part, cluster = self._stage.part, self._stage.cluster
        assert cluster.mesh
        shape = len(inputs), part.architecture.width
        hidden = super().take_in(inputs) if cluster.leads else inputs.new_empty(shape, dtype=part.dtype)
        if cluster.index("pipeline"):
            dist.recv(hidden, dist.get_rank() - cluster.degree("tensor"))
        else:
            dist.broadcast(hidden, 0, cluster.mesh.get_group("tensor"))
        return hidden

    def hand_on(self, hidden: Tensor, rows: list[int]) -> Tensor:
        cluster = self._stage.cluster
        if (following := dist.get_rank() + cluster.degree("tensor")) < cluster.ranks:
            self._stage.sends.append((hidden, dist.isend(hidden, following)))
        return hidden[rows]


class _SplitWriter(Writer):
    """Saves up the first rank's calls, and sends them with the next pass."""

    def __init__(self, model: LanguageModel, cluster: Cluster, micro_batches: int) -> None:
        super().__init__(model)
        self.stage, self.micro_batches = _Stage(model.network, cluster), micro_batches
        self.calls: list[_Call] = []
        self.is_busy = False
        self._batches: WeakValueDictionary[int, Cache] = WeakValueDictionary()
        self._numbers = count()
        gathered: list[Any] = [None] * cluster.ranks
        dist.all_gather_object(gathered, (Cache(model.network).capacity(), super().sample_weights()))
        self.capacity = min(capacity for capacity, _ in gathered)
        self._weights = [sample for _, samples in gathered for sample in samples]

    def sample_weights(self) -> list[list[float]]:
        return self._weights

    def new_cache(self) -> Cache:
        number = next(self._numbers)
        self._batches[number] = cache = _MicroBatches(self, number)
        return cache

    def run_calls(self) -> Tensor:
        orders = _Orders(set(self._batches), [call for call in self.calls if call.batch in self._batches])
        self.calls, self.is_busy = [], True
        _share(orders)
        states = self.stage.obey(orders)
        self.is_busy = False
        return states


class _MicroBatches(Cache):
    """Stands for a cache on each rank for each micro-batch. Samples stay in the micro-batch that read their prompt."""

    def __init__(self, leader: _SplitWriter, number: int) -> None:
        super().__init__(leader.model.network)
        self._leader, self._number = leader, number
        self._homes: dict[Hashable, int] = {}

    def capacity(self) -> int:
        return self._leader.capacity

    def start_sample(self, sample: Hashable, prompt: Hashable) -> None:
        self._homes[sample] = self._homes[prompt]
        self._call(self._homes[sample], "start_sample", id(sample), id(prompt))

    def drop_sample(self, sample: Hashable) -> None:
        self._call(self._homes.pop(sample), "drop_sample", id(sample))

    def drop_prompt(self, prompt: Hashable) -> None:
        self._call(self._homes.pop(prompt), "drop_prompt", id(prompt))

    def advance(
        self, tokens: Mapping[Any, int], prompts: Mapping[Any, np.ndarray], shared: Container[Hashable]
    ) -> Tensor:
        homes, loads = self._homes, Counter(self._homes[sample] for sample in tokens)
        for prompt in prompts:
            homes[prompt] = min(range(self._leader.micro_batches), key=loads.__getitem__)
            loads[homes[prompt]] += 1
        for home in sorted(loads):
            own = ({id(name): ids for name, ids in some.items() if homes[name] == home} for some in (tokens, prompts))
            self._call(home, "advance", *own, {id(name) for name in prompts if name in shared})
        order = np.argsort([homes[name] for name in (*tokens, *prompts)], kind="stable")
        return self.hand_on(self._leader.run_calls(), order.argsort().tolist())

    def _call(self, home: int, method: str, *arguments: Any) -> None:
        self._leader.calls.append(_Call(self._number, home, method, arguments))
