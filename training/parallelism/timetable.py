"""When each stage of a pipeline takes each micro-batch (section 3.3.2 of the paper). Needs no torch."""

from collections import deque
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple


class Pass(NamedTuple):
    """One micro-batch through one stage. Stage s lies on rank s % ranks."""

    stage: int
    micro_batch: int
    backward: bool = False

    @property
    def following(self) -> "Pass":
        """The pass that takes this one's output, if there is such a stage."""
        return self._replace(stage=self.stage + (-1 if self.backward else 1))


def rank_passes(rank: int, ranks: int, stages: int, micro_batches: int, backward: bool = True) -> Iterator[Pass]:
    """One rank's passes in order: the interleaved schedule of Narayanan et al. (2021), for any number of micro-batches.

    They go round the rank's stages in groups. After a lead of forward passes, forward and backward take turns.
    """
    own, groups = range(rank, stages, ranks), _groups(micro_batches, ranks)
    backwards = deque(Pass(stage, at, True) for group in groups for stage in reversed(own) for at in group if backward)
    held = 0
    for group in groups:
        # The last stage turns each micro-batch back at once. Earlier ranks run ahead, to hide the way there and back.
        lead = (len(own) - 1) * len(group) + min(2, len(own)) * (ranks - 1 - rank)
        for stage in own:
            for at in group:
                while backwards and held > lead:
                    yield backwards.popleft()
                    held -= 1
                yield Pass(stage, at)
                held += 1
    yield from backwards


@lru_cache(maxsize=16)
def timetable(ranks: int, costs: tuple[int, ...], micro_batches: int, backward: bool = True) -> dict[Pass, int]:
    """The passes of all ranks, with the time at which each should end, in that order.

    `costs` has the time of each stage's forward pass, which is above 0. A backward pass takes twice as long.
    """
    queues = [deque(rank_passes(rank, ranks, len(costs), micro_batches, backward)) for rank in range(ranks)]
    arrivals = {Pass(0, at): 0 for at in range(micro_batches)}
    ends: dict[Pass, int] = {}
    clocks, awake = [0] * ranks, [0]
    while awake:
        rank = awake.pop()
        while queues[rank] and queues[rank][0] in arrivals:
            done = queues[rank].popleft()
            clocks[rank] = ends[done] = max(clocks[rank], arrivals[done]) + costs[done.stage] * (1 + done.backward)
            following = done.following if done.following.stage < len(costs) else done._replace(backward=True)
            arrivals[following] = ends[done]
            awake.append(following.stage % ranks)
    assert not any(queues), "the ranks wait for each other"
    return dict(sorted(ends.items(), key=lambda item: item[1]))


def _groups(micro_batches: int, ranks: int) -> list[range]:
    """A group of fewer than `ranks` would leave ranks idle, so the first groups share what is left over."""
    count = max(1, micro_batches // ranks)
    size, spare = divmod(micro_batches, count)
    edges = accumulate((size + (at < spare) for at in range(count)), initial=0)
    return [range(start, stop) for start, stop in pairwise(edges)]
