"""Times each rank's steps, and brings the times together now and then."""

import socket
from pathlib import Path

import numpy as np
import torch.distributed as dist

from training.batches import IGNORED
from training.loop.schedule import Step
from training.model.llama import Llama
from training.objectives.objective import Work
from training.outputs.events import Event, record_event
from training.outputs.records import RankTime, RunSummary
from training.parallelism.cluster import Cluster
from training.reliability.stragglers import WINDOW, Share, Stragglers
from training.reliability.work_clock import WorkClock


class StepTimes:
    def __init__(self, model: Llama, cluster: Cluster, folder: Path, summary: RunSummary, ratio: float) -> None:
        self.clock = WorkClock(cluster.device)
        self._model, self._cluster, self._folder, self._summary = model, cluster, folder, summary
        places = [(socket.gethostname(), _find_share(model, cluster))] * cluster.ranks
        if cluster.ranks > 1:
            dist.all_gather_object(places, places[0])
        self._hosts, self._shares = zip(*places, strict=True)
        self._stragglers = Stragglers(self._shares, ratio)
        self._steps: list[tuple[float, float]] = []
        self._medians, self._windows = np.zeros(cluster.ranks), 0

    def after_step(self, step: Step, work: Work) -> None:
        """All ranks call this."""
        seconds, cluster = self.clock.take(), self._cluster
        if cluster.ranks == 1:
            return
        if step.sequences.start == 0:
            self._steps.clear()
            self._stragglers.forget_the_past()
        self._steps.append((seconds, self._count_flops(work)))
        if len(self._steps) == WINDOW:
            table = np.zeros((cluster.ranks, WINDOW, 2))
            table[dist.get_rank()], self._steps = self._steps, []
            table = np.reshape(cluster.add_up(*table.ravel().tolist()), table.shape)
            if cluster.leads:
                self._judge(table[..., 0], table[..., 1])

    def _count_flops(self, work: Work) -> float:
        """If all slices were like this rank's. In tuning, one slice may hold the prompt and another all the targets."""
        model, architecture = self._model, self._summary.architecture
        tokens = sum(len(batch.inputs) for batch in work.batches)
        targets = int(sum((model.own_slice(batch.targets) != IGNORED).sum() for batch in work.batches))
        flops = architecture.training_flops(tokens, sum(batch.attended_pairs for batch in work.batches))
        return flops - 6 * architecture.vocab_size * architecture.width * (tokens - targets * model.token_slices)

    def _judge(self, seconds: np.ndarray, flops: np.ndarray) -> None:
        summary = self._summary
        self._medians += np.median(seconds, axis=1)
        self._windows += 1
        summary.rank_times = [
            RankTime(pipeline_rank=share.pipeline_rank, seconds=total / self._windows)
            for share, total in zip(self._shares, self._medians, strict=True)
        ]
        for rank, taken, expected in self._stragglers.find(seconds, flops):
            message = (
                f"Rank {rank}, on {self._hosts[rank]}, is a straggler. In steps {summary.step - WINDOW + 1:,} to "
                f"{summary.step:,}, its own work took {taken:.3f} s a step, where {expected:.3f} s is usual."
            )
            record_event(self._folder, Event(kind="straggler", step=summary.step, message=message, ranks=[rank]))


def _find_share(model: Llama, cluster: Cluster) -> Share:
    rank, ranks, architecture = cluster.index("pipeline"), cluster.degree("pipeline"), model.architecture
    # Twice what their size suggests, and two layers at least.
    ends = 2 * max(1, architecture.vocab_size * architecture.width / architecture.block_matrix_params)
    return Share(rank, sum(map(len, model.stages[rank::ranks])), ends if rank in (0, ranks - 1) else 0)
