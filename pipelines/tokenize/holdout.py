"""Which texts are held out for validation. They are chosen once, over all input, and every copy of one is held out."""

import math
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
import xxhash

from mixes.selection import Cell

DRAWS = 2**64
# A language, quality band, year or topic with this many documents can spare one.
_MIN_GROUP = 10
_FEWEST_WANTED = 5

CellDraws = tuple[Cell, int, int]
"""A cell, its documents, and their lowest draw."""


def draw_of(text: bytes) -> int:
    """A number below `DRAWS` that depends on the text alone."""
    return xxhash.xxh3_64_intdigest(text)


class Survey(NamedTuple):
    """What the choice needs to know of some documents of one domain of one data set."""

    draws: np.ndarray
    """Sorted, each once."""
    cells: list[CellDraws]


def survey(documents: Iterable[tuple[Cell, int]]) -> Survey:
    """From each document's cell and draw."""
    by_cell: dict[Cell, list[int]] = {}
    for cell, draw in documents:
        by_cell.setdefault(cell, []).append(draw)
    draws = np.unique(np.array([draw for of_cell in by_cell.values() for draw in of_cell], np.uint64))
    return Survey(draws, [(cell, len(of_cell), min(of_cell)) for cell, of_cell in by_cell.items()])


def choose_held_out(surveys: Iterable[Survey], wanted: int, max_share: float) -> np.ndarray:
    """The sorted draws to hold out: those that any domain of any data set picks. Memory grows with those alone."""
    domains: dict[tuple[str, str], _Domain] = {}
    for found in surveys if wanted else ():
        if found.cells:
            domains.setdefault(found.cells[0][0][:2], _Domain(wanted)).add(found)
    spared: set[int] = set()
    while True:
        chosen = set[int]().union(*(domain.pick(max_share, spared) for domain in domains.values()))
        # Something must be left to train on.
        if not (more := {domain.highest for domain in domains.values() if domain.is_within(chosen)}):
            return np.array(sorted(chosen), np.uint64)
        spared |= more


def held_out_among(draws: np.ndarray, held_out: np.ndarray) -> tuple[int, ...]:
    if not len(held_out):
        return ()
    return tuple(draws[held_out[held_out.searchsorted(draws) % len(held_out)] == draws].tolist())


@dataclass
class _Domain:
    wanted: int
    documents: int = 0
    highest: int = 0
    lowest: np.ndarray = field(default_factory=lambda: np.empty(0, np.uint64))
    group_sizes: Counter[tuple[int, object]] = field(default_factory=Counter)
    group_lowest: dict[tuple[int, object], int] = field(default_factory=dict)

    def add(self, found: Survey) -> None:
        room = 2 * self.wanted + 100  # Far more than the threshold lets through.
        self.lowest = np.union1d(self.lowest, found.draws[:room])[:room]
        self.highest = max(self.highest, int(found.draws[-1]))
        for cell, documents, lowest in found.cells:
            self.documents += documents
            for group in enumerate(cell._replace(score=None)):  # A step of the score is too narrow to spare one.
                self.group_sizes[group] += documents
                self.group_lowest[group] = min(lowest, self.group_lowest.get(group, lowest))

    def pick(self, max_share: float, spared: set[int]) -> set[int]:
        """The draws below a threshold and, so that small sources have some, the few lowest and each large group's."""
        # The threshold moves by halves, so that most reruns with more input leave the other token files as they are.
        halvings = max(0, round(math.log2(max_share * self.documents / self.wanted)))
        threshold = max_share / 2**halvings * DRAWS
        lowest = [draw for draw in self.lowest.tolist() if draw not in spared]
        picked = {draw for draw in lowest if draw < threshold}
        picked.update(lowest[: min(_FEWEST_WANTED, self.documents // _MIN_GROUP) or 1])
        picked.update(self.group_lowest[group] for group, size in self.group_sizes.items() if size >= _MIN_GROUP)
        return picked - spared

    def is_within(self, draws: set[int]) -> bool:
        return self.highest in draws and draws.issuperset(self.lowest.tolist())
