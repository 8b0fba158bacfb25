"""From an objective to an exported model. The same call resumes a run that was stopped or killed."""

import gc
import math
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

import torch

from fodder_core import storage
from fodder_core.errors import FodderError
from training.loop.layouts import choose_layout
from training.loop.planning import RunSettings, plan_folder, require_same_run
from training.loop.run import Observer, Run
from training.objectives.objective import Objective
from training.outputs import folders
from training.outputs.bucket import Bucket
from training.outputs.records import RunSummary, read_summary
from training.parallelism.cluster import join_cluster
from training.reliability.spike_guard import RolledBack
from training.reliability.spikes import rollback_reach
from training.reliability.watchdog import Watchdog


def train_objective(
    objective: Objective,
    output: str | Path,
    settings: RunSettings,
    *,
    start_from: str | Path | None = None,
    stop_at_tokens: int | None = None,
    observe: Observer | None = None,
) -> RunSummary:
    """Train into the folder `output`, or go on with the run that is there.

    `start_from` is another run, one of its checkpoints, or a Hugging Face model. `stop_at_tokens` saves and returns
    after the step that reaches it. `observe` is called on the first rank, before the first step and after each.
    Raises `Diverged` on a non-finite loss. On SIGTERM or Ctrl-C it saves, and raises `Terminated`.
    If several ranks hang, or one of them is lost, their processes exit.
    """
    if not storage.is_local(str(output)):
        raise FodderError(
            f"Can't train into {output}: the output must be a folder on a disk that all ranks share. "
            "For a copy in a bucket, set checkpoints.bucket."
        )
    folder, began, bucket = Path(output), time.time(), None
    if address := settings.checkpoints.bucket:
        bucket = Bucket(address, folder, settings.checkpoints.keep, rollback_reach(settings.reliability))
    settings = choose_layout(objective, settings, folder, start_from, stop_at_tokens)
    with join_cluster(settings.hardware) as cluster, ExitStack() as stack:
        watchdog = Watchdog(cluster, settings.reliability.hang_minutes)
        stack.enter_context(watchdog.watching(folder))
        stack.enter_context(_explaining_memory_errors())
        with cluster.failing_together():
            if cluster.leads:
                stack.enter_context(_opening(folder, bucket, objective, settings, start_from))
        while True:
            with cluster.failing_together():
                plan = plan_folder(objective, settings, folder, start_from)
                if plan.summary.status == "finished" and bucket and cluster.leads:
                    bucket.mirror()
            if plan.summary.status == "finished":
                return plan.summary
            try:
                with closing(Run(plan, folder, cluster, bucket, watchdog, observe, began)) as run:
                    return run.complete(stop_at_tokens or math.inf)
            except RolledBack:
                del run
            began = time.time()
            gc.collect()  # There may be no room for the next model beside this one.


@contextmanager
def _opening(
    folder: Path, bucket: Bucket | None, objective: Objective, settings: RunSettings, start_from: str | Path | None
) -> Iterator[None]:
    """Check the input, keep other runs out, and fetch the run from its bucket if it is further on there."""
    with ExitStack() as stack:
        if bucket:
            stack.enter_context(bucket.claim())
        saved, is_here = bucket.saved_run() if bucket else None, folders.has_saved(folder)
        objective.check(resuming=bool(saved) or is_here)
        stack.enter_context(folders.claim(folder))
        folders.clear_partials(folder)
        if bucket and saved:
            if is_here:
                require_same_run(read_summary(folder), objective, settings, folder, start_from)
            require_same_run(saved, objective, settings, folder, start_from, bucket.address)
            bucket.fetch(saved)
        yield


@contextmanager
def _explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise FodderError(
            "The GPU ran out of memory. Lower hardware.micro_batch_tokens, set hardware.activation_checkpointing=true, "
            "or use more GPUs. --dry-run estimates the need."
        ) from error
