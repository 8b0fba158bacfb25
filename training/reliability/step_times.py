"""Times each rank's steps, and brings the times together now and then."""

import socket
from pathlib import Path

import numpy as np
import torch.distributed as dist

from training.loop.schedule import Step
from training.objectives.objective import Work
from training.outputs.events import Event, record_event
from training.outputs.records import RankTime, RunSummary
from training.parallelism.cluster import Cluster
from training.reliability.stragglers import WINDOW, Stragglers
from training.reliability.work_clock import WorkClock


class StepTimes:
    def __init__(self, cluster: Cluster, folder: Path, summary: RunSummary, ratio: float) -> None:
        self.clock = WorkClock(cluster.device)
        self._cluster, self._folder, self._summary = cluster, folder, summary
        places = [(socket.gethostname(), cluster.index("pipeline"))] * cluster.ranks
        if cluster.ranks > 1:
            dist.all_gather_object(places, places[0])
        self._hosts, self._stages = zip(*places, strict=True)
        self._stragglers = Stragglers(self._stages, ratio)
        self._steps: list[tuple[float, float]] = []
        self._medians, self._windows = np.zeros(cluster.ranks), 0
        summary.rank_times = []

    def after_step(self, step: Step, work: Work) -> None:
        """All ranks call this."""
        seconds, cluster = self.clock.take(), self._cluster
        if cluster.ranks == 1:
            return
        if step.sequences.start == 0:
            self._steps.clear()
            self._stragglers.forget_the_past()
        tokens = sum(len(batch.inputs) for batch in work.batches)
        pairs = sum(batch.attended_pairs for batch in work.batches)
        self._steps.append((seconds, self._summary.architecture.training_flops(tokens, pairs)))
        if len(self._steps) == WINDOW:
            table = np.zeros((cluster.ranks, WINDOW, 2))
            table[dist.get_rank()], self._steps = self._steps, []
            table = np.reshape(cluster.add_up(*table.ravel().tolist()), table.shape)
            if cluster.leads:
                self._judge(table[..., 0], table[..., 1])

    def _judge(self, seconds: np.ndarray, flops: np.ndarray) -> None:
        summary = self._summary
        self._medians += np.median(seconds, axis=1)
        self._windows += 1
        summary.rank_times = [
            RankTime(pipeline_rank=stage, seconds=total / self._windows)
            for stage, total in zip(self._stages, self._medians, strict=True)
        ]
        for rank, taken, expected in self._stragglers.find(seconds, flops):
            message = (
                f"Rank {rank}, on {self._hosts[rank]}, is a straggler. In steps {summary.step - WINDOW + 1:,} to "
                f"{summary.step:,}, its own work took {taken:.3f} s a step, where {expected:.3f} s is usual."
            )
            record_event(self._folder, Event(kind="straggler", step=summary.step, message=message, ranks=[rank]))
