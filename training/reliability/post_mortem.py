"""The end of a run that hangs or has lost a rank: every rank dumps its state, one names the cause, and all exit."""

import faulthandler
import json
import os
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, NamedTuple, NoReturn

import torch.distributed as dist

from fodder_core import storage
from fodder_core.notices import notify
from training.outputs.events import Event, record_event
from training.outputs.folders import FAULTS
from training.reliability import work_clock
from training.reliability.diagnosis import Testimony, diagnose
from training.reliability.flight_recorder import find_unfinished, read_recorders

ALARM = "alarm"
"""The key that calls all ranks to it."""

# When a rank dies, torchrun kills the others 30 seconds later.
_ANSWER_SECONDS = 10
_OPENINGS = {"hang": "The run hangs.", "lost rank": "A collective has failed."}

Fault = Literal["hang", "lost rank"]


class Call(NamedTuple):
    """It names a module and no file, since a run's folder holds no path of the machine."""

    module: str
    function: str
    line: int

    def __str__(self) -> str:
        return f"{self.module}.{self.function}, line {self.line}"


def read_stacks() -> dict[int, list[Call]]:
    """The calls of each thread, innermost first."""
    return {
        thread: [
            Call(frame.f_globals.get("__name__", "?"), frame.f_code.co_qualname, line)
            for frame, line in traceback.walk_stack(top)
        ]
        for thread, top in sys._current_frames().items()
    }


class PostMortem:
    def __init__(self, store: dist.Store, folder: Path, hosts: Sequence[str]) -> None:
        self._store, self._folder, self._hosts = store, folder, hosts
        self._rank, self._main = dist.get_rank(), threading.get_ident()
        self._once = threading.Lock()

    def end_run(self, fault: Fault, step: int, activity: str) -> NoReturn:
        """It exits without unwinding, as the main thread may never come back from its collective."""
        self._once.acquire()
        try:
            # The store or the disk may be what hangs.
            faulthandler.dump_traceback_later(6 * _ANSWER_SECONDS, exit=True, file=2)
            self._examine(fault, step, activity)
        except Exception as error:
            notify(f"Rank {self._rank} gives up during {activity}, and can't tell which rank is at fault: {error}")
            faulthandler.dump_traceback(file=2)
        finally:
            os._exit(1)

    def _examine(self, fault: Fault, step: int, activity: str) -> None:
        store, stacks, recorders = self._store, read_stacks(), read_recorders(only_unfinished=False)
        name, fault = json.loads(
            store.compare_set(ALARM, "", json.dumps([f"{datetime.now(UTC):%Y%m%d-%H%M%S}", fault]))
        )
        innermost = stacks[self._main][0]
        testimony = Testimony(
            activity=activity,
            place=str(innermost),
            collectives=find_unfinished(recorders),
            is_blocked=innermost.module in (work_clock.__name__, __name__),
        )
        store.set(f"testimony/{self._rank}", testimony.model_dump_json())
        dump = self._folder / FAULTS / name / f"rank-{self._rank}"
        with suppress(OSError):
            storage.write_bytes(f"{dump}.stacks.txt", _spell(stacks).encode())
            storage.write_bytes(f"{dump}.collectives.json", json.dumps(recorders).encode())
        if store.add("answers", 1) > 1:
            _wait_until(lambda: store.check(["verdict"]), 2 * _ANSWER_SECONDS)
            return
        _wait_until(lambda: store.add("answers", 0) == len(self._hosts), _ANSWER_SECONDS)
        keys = {rank: key for rank in range(len(self._hosts)) if store.check([key := f"testimony/{rank}"])}
        said = map(Testimony.model_validate_json, store.multi_get(list(keys.values())))
        ranks, cause = diagnose(dict(zip(keys, said, strict=True)), self._hosts)
        message = f"{_OPENINGS[fault]} {cause} Stacks and flight records are in {FAULTS}/{name}. The ranks exit."
        record_event(self._folder, Event(kind=fault, step=step, message=message, ranks=ranks))
        store.set("verdict", "given")


def _spell(stacks: dict[int, list[Call]]) -> str:
    names = {thread.ident: thread.name for thread in threading.enumerate()}
    return "\n".join(
        f"Thread {names.get(thread, thread)}, innermost call first:\n" + "".join(f"  {call}\n" for call in calls)
        for thread, calls in stacks.items()
    )


def _wait_until(is_done: Callable[[], bool], seconds: float) -> None:
    deadline = time.monotonic() + seconds
    while not is_done() and time.monotonic() < deadline:
        time.sleep(0.2)
