"""The time that a rank spends on its own work. Whole steps take all ranks equally long, as they wait for the slowest.

torch has no hook for the end of a wait, so the three calls through which it waits are wrapped.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import torch
import torch.distributed as dist

Mark = float | torch.cuda.Event


class WorkClock:
    """On a GPU it reads the time off the stream that computes, and so holds nothing up."""

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.current_stream(device) if device.type == "cuda" else None
        self._worker: int | None = None
        self._work: list[tuple[Mark, Mark]] = []
        self._waits: list[tuple[Mark, Mark]] = []

    @contextmanager
    def timing_waits(self) -> Iterator[None]:
        with ExitStack() as stack:
            # Plain collectives and the pipeline's transfers; and FSDP's streams on a GPU.
            for owner, name in ((dist.Work, "wait"), (torch.cuda.Stream, "wait_event")):
                stack.callback(setattr, owner, name, getattr(owner, name))
                setattr(owner, name, self._timed(getattr(owner, name)))
            # DTensor's collectives, compiled or not.
            library = stack.enter_context(torch.library._scoped_library("_c10d_functional", "IMPL"))
            # Unlike the kernel from torch.library.get_kernel, this lets the watchdog's threads run while it waits.
            operator = torch.ops._c10d_functional.wait_tensor.default
            kernel = partial(operator._op_dk, torch._C.DispatchKey.CompositeExplicitAutograd)
            library.impl("wait_tensor", self._timed(kernel), self._device.type.upper())
            yield

    @contextmanager
    def working(self) -> Iterator[None]:
        self._worker, start = threading.get_ident(), self._mark()
        yield
        self._worker = None
        self._work.append((start, self._mark()))

    def take(self) -> float:
        """The seconds of work since the last call, less the waits within it."""
        seconds = sum(_between(*span) for span in self._work) - sum(_between(*span) for span in self._waits)
        self._work, self._waits = [], []
        return seconds

    def _timed(self, wait: Callable[..., Any]) -> Callable[..., Any]:
        def timed_wait(*arguments: Any, **options: Any) -> Any:
            # A GPU's backward pass has a thread of its own. So have checkpoints, whose waits hold no work up.
            in_backward = torch._C._current_graph_task_id() != -1
            if self._worker is None or not (in_backward or self._worker == threading.get_ident()):
                return wait(*arguments, **options)
            start, result = self._mark(), wait(*arguments, **options)
            self._waits.append((start, self._mark()))
            return result

        return timed_wait

    def _mark(self) -> Mark:
        if self._stream is None:
            return time.perf_counter()
        return self._stream.record_event(torch.cuda.Event(enable_timing=True))


def _between(start: Any, end: Any) -> float:
    if isinstance(end, float):
        return end - start
    end.synchronize()
    return start.elapsed_time(end) / 1000
