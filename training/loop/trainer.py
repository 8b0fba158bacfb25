"""The training loop, from an objective to an exported model. The same call resumes a run that was stopped or killed."""

import math
import signal
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import NoReturn

import torch

from fodder_core import storage
from fodder_core.errors import FodderError
from training.huggingface.weights import import_weights
from training.loop.learner import Learner, describe_device, lay_out_model
from training.loop.long_context import LongContextStages, NotRecovered
from training.loop.planning import Plan, RunSettings, plan_folder
from training.loop.signals import noting_signals
from training.objectives.objective import LOSS, Objective, Work
from training.outputs import folders
from training.outputs.checkpoints import CheckpointWriter, load_checkpoint
from training.outputs.records import Diverged, MetricsLog, RunSummary, StepMetrics, Terminated, write_summary
from training.parallelism.batch_split import Split
from training.parallelism.cluster import Cluster, join_cluster
from training.parallelism.hardware import Meter

Observer = Callable[[RunSummary, StepMetrics | None], None]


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
    """
    if not storage.is_local(str(output)):
        raise FodderError(f"Can't train into {output}: the output must be a folder on a disk that all ranks share.")
    folder = Path(output)
    with join_cluster(settings.hardware) as cluster, ExitStack() as stack:
        with cluster.failing_together():
            if cluster.leads:
                objective.check(resuming=bool(folders.find_checkpoint(folder) or folders.local_export(folder)))
                stack.enter_context(folders.claim(folder))
                folders.clear_partials(folder)
        with cluster.failing_together():
            plan = plan_folder(objective, settings, folder, start_from)
        if plan.summary.status == "finished":
            return plan.summary
        stack.enter_context(_explaining_memory_errors())
        run = stack.enter_context(closing(_Run(plan, folder, cluster, observe)))
        return run.complete(stop_at_tokens or math.inf)


class _Run:
    def __init__(self, plan: Plan, folder: Path, cluster: Cluster, observe: Observer | None) -> None:
        self.plan, self.folder, self.cluster = plan, folder, cluster
        self.observe = observe if observe and cluster.leads else lambda summary, metrics: None
        self.device = describe_device(cluster.device)
        self.hardware = plan.hardware_for(self.device)
        self.splits = {length: self._split(length) for length in plan.sequence_lengths}
        self.summary = plan.summary.model_copy(deep=True, update={"device": self.device.name, "ranks": cluster.ranks})
        self.summary.status = "running"
        self.learner = self._restore()
        splits = {length: split for length, (split, _) in self.splits.items()}
        self.long_context = LongContextStages(plan, self.summary, self.learner, splits)
        self.meter = Meter(self.device, self.hardware, cluster.ranks)
        self.checkpoints = CheckpointWriter(folder, cluster, plan.settings.checkpoints.keep, plan.objective.tokenizer)
        self.saved_step, self.saved_at = self.summary.step, time.monotonic()
        self.log: MetricsLog | None = None

    def complete(self, stop_at_tokens: float) -> RunSummary:
        summary = self.summary
        self.observe(summary, None)
        terminated = False
        with noting_signals() as signals:
            work = self._wait_if_due(self._load(summary.step + 1))
            while work and summary.tokens < stop_at_tokens and not terminated:
                work = self._wait_if_due(self._take_step(work))
                minutes = (time.monotonic() - self.saved_at) / 60
                due = minutes >= self.plan.settings.checkpoints.every_minutes
                # Clocks and signals differ between ranks, and all must decide alike.
                due, terminated = map(bool, self.cluster.add_up(due, len(signals)))
                if due or _is_multiple(summary.step, self.plan.settings.checkpoints.every_steps):
                    self._save()
                self.checkpoints.check()
            steps = self.plan.schedule.steps
            if summary.step < steps or self.plan.settings.checkpoints.at_end:
                self._save()
            if summary.step == steps:
                self._export()
            self.checkpoints.wait()
            self._take_over()
            summary.status = "finished" if summary.step == steps else "stopped"
            self._record()
            if any(self.cluster.add_up(len(signals))):
                raise Terminated(summary, signals[0] if signals else signal.SIGTERM)
        return summary

    def close(self) -> None:
        if self.log:
            self.log.close()
        self.checkpoints.close()

    def _take_over(self) -> None:
        """Put off until the first step has been computed, so that a run that can't start changes nothing."""
        if self.cluster.leads and not self.log:
            self._record()
            self.plan.objective.save(self.folder)
            self.log = MetricsLog(self.folder, self.summary.step, self.plan.settings.tensorboard)

    def _take_step(self, work: Work) -> Work | None:
        """Train on `work`, and return that of the next step."""
        summary, number = self.summary, self.summary.step + 1
        step = self.plan.schedule.step(number)
        length = step.phase.sequence_length
        self.learner.model.recompute = self.splits[length][1]
        self.long_context.before_step(step.phase)
        started = self.learner.start_step(work)
        upcoming = self._load(number + 1)  # While the GPU is busy.
        extras, gradient_norm = self.learner.measure_step(work, started)
        loss = extras.pop(LOSS)
        if not math.isfinite(loss + gradient_norm):
            self._diverge(number)
        self._take_over()
        rate = self.plan.schedule.rate(number)
        self.learner.optimizer.update(rate, gradient_norm, summary.earlier_updates + summary.step)
        if number in self.plan.schedule.averaged_steps:
            self.learner.average.add(self.plan.schedule.averaged_steps.index(number))

        tokens, flops = self._count(work)
        speed = self.meter.lap(tokens, flops, summary.planned_tokens - summary.tokens)
        summary.step, summary.loss, summary.learning_rate = number, loss, rate
        summary.seconds += tokens / speed.tokens_per_second
        metrics = StepMetrics(
            step=number,
            stage=step.phase.stage,
            tokens=summary.tokens,
            loss=loss,
            learning_rate=rate,
            gradient_norm=gradient_norm,
            sequence_length=length,
            batch_tokens=tokens,
            **speed._asdict(),
            extras=extras,
        )
        if _is_multiple(number, self.plan.settings.validation.every_steps):
            metrics.validation, metrics.validation_extras = self._validate()
        if self.log:
            self.log.write(metrics)
        self.observe(summary, metrics)
        return upcoming

    def _wait_if_due(self, upcoming: Work | None) -> Work | None:
        """The next step's work, which changes if a long-context stage has to go on."""
        try:
            plan, self.plan = self.plan, self.long_context.after_step(self.plan)
        except NotRecovered:
            self._save()
            self.checkpoints.wait()
            self.summary.status = "stopped"
            self._record()
            raise
        return upcoming if plan is self.plan else self._load(self.summary.step + 1)

    def _count(self, work: Work) -> tuple[int, float]:
        """Add the step's tokens and FLOPs, over all ranks, to the summary, and return them."""
        summary = self.summary
        own = [sum(batch.attended_pairs for batch in work.batches), *(work.drawn[name] for name in summary.sources)]
        pairs, *drawn = (round(count) // self.cluster.ranks_per_batch for count in self.cluster.add_up(*own))
        for use, count in zip(summary.sources.values(), drawn, strict=True):
            use.drawn_tokens += count
            use.epochs = use.drawn_tokens / max(1, use.unique_tokens)
        flops = summary.architecture.training_flops(sum(drawn), pairs)
        summary.tokens += sum(drawn)
        summary.flops += flops
        return sum(drawn), flops

    def _split(self, length: int) -> tuple[Split, bool]:
        """How sequences of this length are dealt out, and whether blocks are recomputed."""
        cluster = self.cluster
        footprint = self.plan.footprint(self.device, cluster.ranks, length)
        split = Split(cluster.data_rank, cluster.data_ranks, footprint.micro_batch_tokens, cluster.token_multiple)
        return split, footprint.recompute

    def _load(self, number: int) -> Work | None:
        if number > self.plan.schedule.steps:
            return None
        return self.plan.work(number, self.splits[self.plan.schedule.step(number).phase.sequence_length][0])

    def _restore(self) -> Learner:
        plan, device = self.plan, self.cluster.device
        model = lay_out_model(plan.objective, self.summary.architecture, self.hardware, self.cluster)
        if plan.objective.start:
            plan.objective.fill(model, device)
        elif plan.pretrained:
            import_weights(model, plan.pretrained, device)
        elif plan.checkpoint:
            model.allocate(device)
        else:
            model.initialize(device, plan.settings.seed)
        learner = Learner(model, plan.objective, plan.settings.optimizer, self.cluster)
        if plan.objective.start:
            plan.objective.begin(learner, self.splits[plan.sequence_lengths[0]][0], self.folder, self.summary)
        if any(step <= self.summary.step for step in plan.schedule.averaged_steps):
            learner.average.allocate()
        with self.cluster.failing_together():
            if plan.checkpoint:
                load_checkpoint(learner.state(), plan.checkpoint)
        return learner

    def _validate(self) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
        """The loss of each source, and its other means where the objective has any."""
        phase = self.plan.schedule.step(self.summary.step).phase
        losses, extras = {}, {}
        split = self.splits[phase.sequence_length][0]
        for name, means in self.plan.objective.validate(self.learner, split, self.summary):
            use = self.summary.sources[name]
            use.validation_loss = losses[name] = means.pop(LOSS)
            if means:
                use.validation_extras = extras[name] = means
        return losses, extras

    def _save(self) -> None:
        if self.summary.step > self.saved_step:
            if self.log:
                self.log.sync()
            self.checkpoints.save(self.learner.state(), self.summary)
            self.saved_step, self.saved_at = self.summary.step, time.monotonic()

    def _export(self) -> None:
        self.learner.average.replace_weights()
        self.plan.objective.finish(self.learner.model)
        losses, extras = self._validate()
        if not all(map(math.isfinite, losses.values())):
            self._diverge(self.summary.step)
        self.plan.objective.export(self.learner.model, self.folder / folders.EXPORT, self.summary, self.cluster.leads)
        self._take_over()
        if self.log:
            self.log.write_validation(self.summary.step, losses, extras)

    def _diverge(self, number: int) -> NoReturn:
        self.checkpoints.wait()
        self._take_over()
        self.summary.status = "diverged"
        self._record()
        saved = folders.list_checkpoints(self.folder) if self.cluster.leads else []
        # The newest may hold the weights that have just failed. It is ours to delete only if this attempt wrote it.
        if len(saved) > 1 and self.saved_step == self.summary.step > self.plan.summary.step:
            folders.discard(saved[-1])
        self.cluster.wait()
        kept = folders.find_checkpoint(self.folder)
        if kept is None:
            where = "No checkpoint had been written."
        elif kept == folders.checkpoint_path(self.folder, self.summary.step):
            where = f"{kept} holds the weights that failed: delete it to go back further."
        else:
            where = f"The last good checkpoint is {kept}."
        raise Diverged(
            f"The loss or its gradient is not finite at step {number}, so the run has stopped. {where} "
            "Run the command again with a lower optimizer.learning_rate or more optimizer.warmup_steps."
        )

    def _record(self) -> None:
        if self.cluster.leads:
            write_summary(self.folder, self.summary)


def _is_multiple(step: int, period: int | None) -> bool:
    return period is not None and step % period == 0


@contextmanager
def _explaining_memory_errors() -> Iterator[None]:
    try:
        yield
    except torch.OutOfMemoryError as error:
        raise FodderError(
            "The GPU ran out of memory. Lower hardware.micro_batch_tokens, set hardware.activation_checkpointing=true, "
            "or use more GPUs. --dry-run estimates the need."
        ) from error
