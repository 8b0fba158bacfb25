"""All that a run under way does to its folder and its bucket. Every rank calls it alike, and the first one writes."""

import time
from pathlib import Path
from typing import Literal

from torch import Tensor

from training.loop.planning import Plan
from training.outputs import folders
from training.outputs.bucket import Bucket
from training.outputs.checkpoints import CheckpointWriter
from training.outputs.events import Event, record_event
from training.outputs.records import MetricsLog, RunSummary, read_summary, write_summary
from training.outputs.time_use import TimeUse
from training.parallelism.cluster import Cluster
from training.reliability.spikes import rollback_reach


class RunWriter:
    def __init__(self, plan: Plan, summary: RunSummary, folder: Path, cluster: Cluster, bucket: Bucket | None) -> None:
        self._plan, self._summary, self._folder, self._cluster, self._bucket = plan, summary, folder, cluster, bucket
        settings = plan.settings
        self._reach = rollback_reach(settings.reliability)
        self.checkpoints = CheckpointWriter(
            folder, cluster, settings.checkpoints.keep, self._reach, plan.objective.tokenizer, bucket
        )
        self.log: MetricsLog | None = None
        self._saved_step, self._saved_at = summary.step, time.monotonic()
        self._before = read_summary(folder) if cluster.leads and (folder / folders.SUMMARY_NAME).exists() else None

    def count_time(self, began: float) -> TimeUse:
        """Where the time had gone when this attempt began."""
        if not (self._before and self._before.fingerprint == self._summary.fingerprint):
            return TimeUse(until=began)
        return self._before.time.resumed(self._summary.time.training, self._before.status == "running", began)

    def take_over(self) -> None:
        """Put off until the first step has been computed, so that a run that can't start changes nothing."""
        if self.log or not self._cluster.leads:
            return
        folder, summary, before = self._folder, self._summary, self._before
        write_summary(folder, summary)
        self._plan.objective.save(folder)
        self.log = MetricsLog(folder, summary.step, self._plan.settings.tensorboard)
        if before and before.fingerprint != summary.fingerprint:
            (folder / folders.EVENTS_NAME).unlink(missing_ok=True)
        elif before and before.status == "running":
            message = (
                f"The attempt before this one failed. The run goes on after step {summary.step:,}. "
                f"Steps lost: {self.log.forgotten_steps:,}."
            )
            record_event(folder, Event(kind="restart", step=summary.step, message=message))
        if self._bucket:
            self._bucket.upload([folder / folders.SUMMARY_NAME])

    @property
    def is_due(self) -> bool:
        """By this rank's clock. A rollback must have a checkpoint from before the first spike."""
        settings, step = self._plan.settings.checkpoints, self._summary.step
        is_late = time.monotonic() - self._saved_at >= 60 * settings.every_minutes
        is_asked_for = settings.every_steps is not None and step % settings.every_steps == 0
        return is_late or is_asked_for or (self._reach > 0 and self._saved_step == 0)

    @property
    def has_unsaved_steps(self) -> bool:
        return self._summary.step > self._saved_step

    def save(self, state: dict[str, Tensor]) -> None:
        if self.log:
            self.log.sync()
        self.checkpoints.save(state, self._summary)
        self._saved_step, self._saved_at = self._summary.step, time.monotonic()

    def end(self, status: Literal["stopped", "diverged", "finished"]) -> None:
        self.checkpoints.wait()
        with self._cluster.failing_together():
            self.take_over()
            self._summary.status = status
            self._summary.time.charge("saving")
            if self.log:
                self.log.sync()
                write_summary(self._folder, self._summary)
                if self._bucket:
                    self._bucket.mirror()

    def discard_suspect(self) -> None:
        """The newest checkpoint may hold the weights that failed. It is ours to delete if this attempt wrote it."""
        self.checkpoints.wait()
        saved = folders.list_checkpoints(self._folder) if self._cluster.leads else []
        if len(saved) > 1 and self._saved_step == self._summary.step > self._plan.summary.step:
            folders.discard(saved[-1])

    def roll_back(self, spike: int, before: int) -> int:
        """Make the newest checkpoint from before a step the last, and return its step. Without one, return 0."""
        self.checkpoints.wait()
        saved = folders.list_checkpoints(self._folder) if self._cluster.leads else []
        if early := [path for path in saved if folders.checkpoint_step(path) < before]:
            # If this is cut short, the run meets the same spike again.
            for later in reversed(saved[len(early) :]):
                folders.discard(later)
            target = read_summary(early[-1])
            target.spikes.rollbacks = [*self._summary.spikes.rollbacks, spike]
            write_summary(early[-1], target)
        return round(self._cluster.add_up(folders.checkpoint_step(early[-1]) if early else 0)[0])

    def close(self) -> None:
        if self.log:
            self.log.close()
        self.checkpoints.close()
