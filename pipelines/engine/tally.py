"""Small JSON summaries that merge in any order, so that a run's figures never need its documents in one place."""

import json
import time
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from fodder_core import storage

Tally = dict[str, Any]
"""Nested dicts. Numbers add up. A list is a ranking: its items start with their rank, and only the least are kept."""

RANKING_LENGTH = 20


def merge_tallies(tallies: Iterable[Tally]) -> Tally:
    total: Tally = {}
    for tally in tallies:
        merge_into(total, tally)
    return total


def add(tally: Tally, *path: str, amount: float = 1) -> None:
    for key in path[:-1]:
        tally = tally.setdefault(key, {})
    tally[path[-1]] = tally.get(path[-1], 0) + amount


def write_tally(tally: Tally, path: str) -> None:
    storage.write_bytes(path, json.dumps(tally).encode())


def read_tally(path: str) -> Tally:
    return json.loads(storage.read_bytes(path))


def merge_into(total: Tally, part: Tally) -> None:
    for key, value in part.items():
        if isinstance(value, dict):
            merge_into(total.setdefault(key, {}), value)
        elif isinstance(value, list):
            distinct = [item for item, _ in groupby(sorted([*total.get(key, []), *value]))]
            total[key] = distinct[:RANKING_LENGTH]
        else:
            total[key] = total.get(key, 0) + value


class Stopwatch:
    """Charges this thread's CPU time to stages, under `cpu` in a tally."""

    def __init__(self, tally: Tally) -> None:
        self._seconds = tally.setdefault("cpu", {})
        self._last = time.thread_time()

    def charge(self, stage: str) -> None:
        """All the time since the last charge was spent on `stage`."""
        now = time.thread_time()
        self._seconds[stage] = self._seconds.get(stage, 0) + now - self._last
        self._last = now
