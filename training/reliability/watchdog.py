"""Notices that a run hangs: no rank begins a step or a collective, and none is busy with work that may take long.

Each rank that gets on adds to a counter in the rendezvous store, so ranks may wait as long as any other is at work.
"""

import socket
import threading
import traceback
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import torch
import torch.distributed as dist

from training.parallelism.cluster import TIMEOUT, Cluster
from training.reliability.flight_recorder import find_unfinished, read_recorders
from training.reliability.post_mortem import ALARM, PostMortem, read_stacks

_LONGEST_TICK = 2.0
_COMPILERS = ("torch._dynamo.convert_frame", "torch._inductor.compile_fx")


class _Activity(NamedTuple):
    step: int
    name: str
    is_long: bool


class Watchdog:
    """It does nothing in a run of one process."""

    def __init__(self, cluster: Cluster, minutes: float) -> None:
        self._cluster, self._limit = cluster, 60 * minutes
        self._tick = min(_LONGEST_TICK, self._limit / 10)
        self._activity = _Activity(0, "the start", is_long=True)
        self._post_mortem: PostMortem | None = None
        self._done = threading.Event()
        self._own_pulse, self._pulse, self._alarmed = 0, 0, False

    def begin(self, step: int, name: str, is_long: bool = False) -> None:
        """Say what this rank does from now on. Long work counts as getting on, unless it waits in a collective."""
        self._activity = _Activity(step, name, is_long)

    @contextmanager
    def watching(self, folder: Path) -> Iterator[None]:
        if self._cluster.ranks == 1:
            yield
            return
        members = [(socket.gethostname(), uuid.uuid4().hex)] * self._cluster.ranks
        dist.all_gather_object(members, members[0])
        # A process may train several runs. Each thread has a connection of its own, as a call may block one.
        store = dist.PrefixStore(members[0][1], dist.distributed_c10d._get_default_store())
        self._post_mortem = PostMortem(store.clone(), folder, [host for host, _ in members])
        threads = [
            threading.Thread(target=self._beat, args=(store.clone(),), name="heartbeat", daemon=True),
            threading.Thread(target=self._watch, args=(self._post_mortem,), name="watchdog", daemon=True),
        ]
        for thread in threads:
            thread.start()
        try:
            yield
        finally:
            self._done.set()
            for thread in threads:
                thread.join(self._limit)

    @contextmanager
    def examining_failures(self) -> Iterator[None]:
        """Find out which rank is gone, if a collective fails."""
        try:
            yield
        except torch.OutOfMemoryError:
            raise
        except RuntimeError:
            if self._post_mortem and find_unfinished(read_recorders(only_unfinished=True)):
                traceback.print_exc()
                self._post_mortem.end_run("lost rank", self._activity.step, self._activity.name)
            raise

    def _beat(self, store: dist.Store) -> None:
        seen, still = self._activity, 0.0
        counts: list[object] = []
        while not self._done.wait(self._tick):
            activity, gets_on = self._activity, True
            if activity is not seen:
                seen, counts, still = activity, [], 0
            else:
                recorders = read_recorders(only_unfinished=True)
                before, counts = counts, [recorder["pg_status"] for recorder in recorders.values()]
                still = still + self._tick if counts == before else 0
                is_working = (activity.is_long and not find_unfinished(recorders)) or _is_compiling()
                gets_on = not still or (is_working and still + self._limit < TIMEOUT.total_seconds())
            self._own_pulse += gets_on
            with suppress(dist.DistError):  # Training goes on without the store.
                self._pulse, self._alarmed = store.add("pulse", int(gets_on)), store.check([ALARM])

    def _watch(self, post_mortem: PostMortem) -> None:
        """It counts ticks and reads no clock, so a job that was suspended as a whole doesn't seem to have hung."""
        pulses, quiet = (0, 0), 0.0
        while not self._done.wait(self._tick):
            before, pulses = pulses, (self._own_pulse, self._pulse)
            quiet = quiet + self._tick if pulses == before else 0
            if self._alarmed or quiet >= self._limit:
                post_mortem.end_run("hang", self._activity.step, self._activity.name)


def _is_compiling() -> bool:
    return any(call.module in _COMPILERS for calls in read_stacks().values() for call in calls)
