"""Takes micro-batches through the stages of a pipeline (section 3.3.2 of the paper).

torch.distributed.pipelining wants micro-batches of one shape, in a number that its groups divide. Ours are neither.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import islice
from typing import Any, TypeVar, cast

import torch
import torch.distributed as dist
from torch import Tensor
from torch.autograd.graph import get_gradient_edge
from torch.distributed.fsdp import FSDPModule
from torch.distributed.tensor import DTensor

from training.batches import Batch
from training.model.llama import Llama
from training.parallelism.cluster import Cluster
from training.parallelism.timetable import Pass, timetable

B = TypeVar("B", bound=Batch)
T = TypeVar("T")
Readout = Callable[[Llama, Tensor, Batch], T]

_SENDS_UNDER_WAY = 4
# Micro-batches for each rank in one go of `read`, which may be given more than memory holds.
_READ_AT_ONCE = 16


class Pipeline:
    """All ranks start their sends and receives in the order of one timetable.

    So they can't deadlock, even where a send waits for its receive, or a pair's messages share a queue, as in NCCL.
    """

    def __init__(self, model: Llama, cluster: Cluster) -> None:
        self._model, self._device = model, cluster.device
        self._rank, self._ranks, self._group = cluster.index("pipeline"), cluster.degree("pipeline"), model.stage_group
        self._last = len(model.stages) - 1
        self._costs = tuple(len(layers) + (stage in (0, self._last)) for stage, layers in enumerate(model.stages))
        self._sends: deque[tuple[Tensor, Any]] = deque()

    def train(self, batches: Sequence[Batch], loss: Readout[Tensor]) -> None:
        """Leave the gradients of the summed `loss` on the weights' shards."""
        root = cast(FSDPModule, self._model)
        # Weights are gathered once a step. Gradients add up whole, and are reduced after their stage's last pass.
        root.set_reshard_after_backward(False)
        root.set_requires_gradient_sync(False)
        root.set_is_last_backward(False)
        held: dict[tuple[int, int], Any] = {}
        for (stage, at, backward), received in self._own_passes(batches, backward=True):
            if backward:
                hidden, edge = held.pop((stage, at))
                self._backward(edge, received, stage, reduces=at == len(batches) - 1)
                if hidden is not None:
                    self._send(hidden.grad, stage - 1)
            else:
                hidden = None if received is None else received.requires_grad_()
                output = self._model(batches[at], loss, stage, hidden)
                # The edge leads to the graph alone, so the output is freed once it has been sent.
                held[stage, at] = hidden, output if stage == self._last else get_gradient_edge(output)
                if stage < self._last:
                    self._send(output, stage + 1)
        if self._model.architecture.tied_embeddings and self._rank in (0, self._ranks - 1):
            self._add_up_tied_gradients()

    def read(self, batches: Iterable[B], readout: Readout[T]) -> Iterator[tuple[B, T]]:
        """On the last rank, each batch with its readout. The others get nothing."""
        remaining = iter(batches)
        while some := list(islice(remaining, _READ_AT_ONCE * self._ranks)):
            for (stage, at, _), received in self._own_passes(some, backward=False):
                output = self._model(some[at], readout, stage, received)
                if stage == self._last:
                    yield some[at], output
                else:
                    self._send(output, stage + 1)

    def _own_passes(self, batches: Sequence[Batch], backward: bool) -> Iterator[tuple[Pass, Tensor | None]]:
        """This rank's passes, each with what another rank has sent for it."""
        model = self._model
        arriving: dict[Pass, tuple[Tensor, Any]] = {}
        for each in timetable(self._ranks, self._costs, len(batches), backward):
            rank, following = each.stage % self._ranks, each.following
            if rank == self._rank:
                buffer, receive = arriving.pop(each, (None, None))
                if receive:
                    receive.wait()
                yield each, buffer
            elif following.stage in range(self._rank, self._last + 1, self._ranks):
                shape = len(batches[each.micro_batch].inputs) // model.token_slices, model.architecture.width
                buffer = torch.empty(shape, dtype=model.dtype, device=self._device)
                arriving[following] = buffer, dist.irecv(buffer, group=self._group, group_src=rank)
        self._wait_for_sends(0)

    def _send(self, tensor: Tensor, stage: int) -> None:
        tensor = tensor.detach().contiguous()
        self._sends.append((tensor, dist.isend(tensor, group=self._group, group_dst=stage % self._ranks)))
        self._wait_for_sends(_SENDS_UNDER_WAY)

    def _wait_for_sends(self, left: int) -> None:
        while len(self._sends) > left:
            self._sends[0][1].wait()
            self._sends.popleft()

    def _backward(self, edge: Any, gradient: Tensor | None, stage: int, reduces: bool) -> None:
        root = cast(FSDPModule, self._model)
        reduced = [cast(FSDPModule, self._model.layers[layer]) for layer in self._model.stages[stage] if reduces]
        if reduces and stage == self._rank:  # This rank's very last pass.
            reduced = [root]
            root.set_reshard_after_backward(True)
            root.set_is_last_backward(True)
        for module in reduced:
            module.set_requires_gradient_sync(True)
        torch.autograd.backward([edge], [gradient])
        # Otherwise each later pass would wait for their reductions.
        for module in reduced:
            module.set_requires_gradient_sync(False)

    def _add_up_tied_gradients(self) -> None:
        """The first and last ranks each hold the embeddings. With the same gradients, the copies stay the same."""
        other = self._ranks - 1 - self._rank
        for weight in self._model.embed_tokens.parameters():
            if weight.requires_grad:
                # Another head, such as a reward model's, leaves the last rank's copy unused.
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad
                ours = cast(DTensor, weight.grad).to_local()
                sent, theirs = ours.contiguous(), ours.new_empty(ours.shape)
                if self._rank == 0:
                    dist.send(sent, group=self._group, group_dst=other)
                dist.recv(theirs, group=self._group, group_src=other)
                if self._rank != 0:
                    dist.send(sent, group=self._group, group_dst=other)
                ours += theirs
