"""The training loop: one attempt at a run, from its newest checkpoint until it ends or stops."""

import math
import signal
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import NoReturn

from training.loop.learner import describe_device
from training.loop.long_context import LongContextStages, NotRecovered
from training.loop.planning import Plan
from training.loop.restoring import restore_learner
from training.loop.schedule import Step
from training.loop.signals import noting_signals
from training.objectives.objective import LOSS, Work
from training.outputs import folders
from training.outputs.bucket import Bucket
from training.outputs.records import Diverged, RunSummary, StepMetrics, Terminated
from training.outputs.run_writer import RunWriter
from training.parallelism.batch_split import Split
from training.parallelism.cluster import Cluster
from training.parallelism.hardware import Meter
from training.reliability.checksums import compare_copies
from training.reliability.spike_guard import RolledBack, SpikeGuard
from training.reliability.step_times import StepTimes
from training.reliability.watchdog import Watchdog

Observer = Callable[[RunSummary, StepMetrics | None], None]


class Run:
    def __init__(
        self,
        plan: Plan,
        folder: Path,
        cluster: Cluster,
        bucket: Bucket | None,
        watchdog: Watchdog,
        observe: Observer | None,
        began: float,
    ) -> None:
        self.plan, self.folder, self.cluster, self.watchdog = plan, folder, cluster, watchdog
        self.observe = observe if observe and cluster.leads else lambda summary, metrics: None
        self.device = describe_device(cluster.device)
        hardware = plan.hardware_for(self.device)
        self.splits = {length: self._split(length) for length in plan.sequence_lengths}
        self.summary = plan.summary.model_copy(deep=True, update={"device": self.device.name, "ranks": cluster.ranks})
        self.summary.status = "running"
        self.learner = restore_learner(plan, self.summary, hardware, cluster, self.splits[min(self.splits)], folder)
        self.long_context = LongContextStages(plan, self.summary, self.learner, self.splits)
        self.writer = RunWriter(plan, self.summary, folder, cluster, bucket)
        self.summary.time = self.writer.count_time(began)
        ratio = plan.settings.reliability.straggler_ratio
        self.times = StepTimes(self.learner.model, cluster, folder, self.summary, ratio)
        self.spikes = SpikeGuard(self.summary, folder, cluster, self.writer, watchdog)
        self.meter = Meter(self.device, hardware, cluster.ranks)

    def complete(self, stop_at_tokens: float) -> RunSummary:
        self.observe(self.summary, None)
        timing = self.times.clock.timing_waits() if self.cluster.ranks > 1 else nullcontext()
        with noting_signals() as signals, self.watchdog.examining_failures(), timing:
            try:
                self._train(stop_at_tokens, signals)
            except RolledBack:
                self._obey(signals)
                raise
            is_done = self.summary.step == self.plan.schedule.steps
            if not is_done or self.plan.settings.checkpoints.at_end:
                self._save()
            if is_done:
                self._export()
            self._begin("saving")
            self.writer.end("finished" if is_done else "stopped")
            self._obey(signals)
        return self.summary

    def close(self) -> None:
        self.writer.close()

    def _train(self, stop_at_tokens: float, signals: list[int]) -> None:
        summary, terminated = self.summary, False
        work = self._wait_if_due(self._load(summary.step + 1))
        while work and summary.tokens < stop_at_tokens and not terminated:
            work = self._wait_if_due(self._take_step(work))
            # Clocks and signals differ between ranks, and all must decide alike.
            due, terminated = map(bool, self.cluster.add_up(self.writer.is_due, len(signals)))
            if due:
                self._save()
            elif _is_multiple(summary.step, self.plan.settings.reliability.checksum_every_steps):
                self._compare_copies()
            self.writer.checkpoints.check()

    def _take_step(self, work: Work) -> Work | None:
        """Train on `work`, and return that of the next step."""
        summary, number = self.summary, self.summary.step + 1
        step = self.plan.schedule.step(number)
        self.learner.model.recompute = self.plan.recomputes(
            self.device, self.cluster.ranks, step.phase, len(work.batches)
        )
        self.watchdog.begin(number, f"step {number:,}")
        self.long_context.before_step(step.phase)
        with self.times.clock.working():
            started = self.learner.start_step(work)
            upcoming = self._load(number + 1)  # While the GPU is busy.
        self.watchdog.begin(number, f"step {number:,}")
        extras, gradient_norm = self.learner.measure_step(work, started)
        if not math.isfinite(extras[LOSS] + gradient_norm):
            self._diverge(number)
        self.writer.take_over()
        updates = self.spikes.allows(self.plan, number, extras[LOSS])
        with self.times.clock.working():
            self._update(number, gradient_norm, updates)
        summary.step = number
        self.times.after_step(step, work)
        self._log(step, work, gradient_norm, extras, updates)
        return upcoming

    def _wait_if_due(self, upcoming: Work | None) -> Work | None:
        """The next step's work, which changes if a long-context stage has to go on."""
        try:
            plan, self.plan = self.plan, self.long_context.after_step(self.plan)
        except NotRecovered:
            self._save()
            self.writer.end("stopped")
            raise
        return upcoming if plan is self.plan else self._load(self.summary.step + 1)

    def _update(self, number: int, gradient_norm: float, updates: bool) -> None:
        schedule, rate = self.plan.schedule, self.plan.schedule.rate(number)
        if updates:
            self.learner.optimizer.update(rate, gradient_norm, self.summary.earlier_updates + self.summary.step)
        else:
            self.learner.model.zero_grad()
        if number in schedule.averaged_steps:
            self.learner.average.add(schedule.averaged_steps.index(number))

    def _log(self, step: Step, work: Work, gradient_norm: float, extras: dict[str, float], updates: bool) -> None:
        summary = self.summary
        summary.loss, summary.learning_rate = extras.pop(LOSS), self.plan.schedule.rate(summary.step)
        tokens, flops = self._count(work)
        speed = self.meter.lap(tokens, flops, summary.planned_tokens - summary.tokens)
        summary.seconds += tokens / speed.tokens_per_second
        is_first = summary.step == self.plan.summary.step + 1
        summary.time.charge("starting" if is_first else "training" if updates else "lost")
        metrics = StepMetrics(
            step=summary.step,
            stage=step.phase.stage,
            tokens=summary.tokens,
            loss=summary.loss,
            learning_rate=summary.learning_rate,
            gradient_norm=gradient_norm,
            sequence_length=step.phase.sequence_length,
            batch_tokens=tokens,
            **speed._asdict(),
            skipped=not updates,
            extras=extras,
        )
        if _is_multiple(summary.step, self.plan.settings.validation.every_steps):
            metrics.validation, metrics.validation_extras = self._validate()
        if self.writer.log:
            self.writer.log.write(metrics)
        self.observe(summary, metrics)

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

    def _split(self, length: int) -> Split:
        """How sequences of this length are dealt out."""
        cluster = self.cluster
        footprint = self.plan.footprint(self.device, cluster.ranks, length)
        return Split(cluster.data_rank, cluster.data_ranks, footprint.micro_batch_tokens, cluster.token_multiple)

    def _load(self, number: int) -> Work | None:
        if number > self.plan.schedule.steps:
            return None
        self._begin("reading data")
        return self.plan.work(number, self.splits[self.plan.schedule.step(number).phase.sequence_length])

    def _validate(self) -> tuple[dict[str, float], dict[str, dict[str, float]]]:
        """The loss of each source, and its other means where the objective has any."""
        self._begin("validation")
        phase = self.plan.schedule.step(self.summary.step).phase
        losses, extras = {}, {}
        split = self.splits[phase.sequence_length]
        for name, means in self.plan.objective.validate(self.learner, split, self.summary):
            use = self.summary.sources[name]
            use.validation_loss = losses[name] = means.pop(LOSS)
            if means:
                use.validation_extras = extras[name] = means
        self.summary.time.charge("saving")
        return losses, extras

    def _save(self) -> None:
        if self.writer.has_unsaved_steps:
            self._begin("saving")
            self._compare_copies()
            self.writer.save(self.learner.state())
            self.summary.time.charge("saving")

    def _compare_copies(self) -> None:
        if self.plan.settings.reliability.checksum_every_steps:
            compare_copies(self.learner.state(), self.cluster, self.folder, self.summary.step)

    def _export(self) -> None:
        self._begin("the export")
        self.writer.checkpoints.wait()  # Its collectives would make a rank that writes the model seem to be waiting.
        if self.writer.has_unsaved_steps:
            self._compare_copies()
        self.learner.average.replace_weights()
        self.plan.objective.finish(self.learner.model)
        losses, extras = self._validate()
        if not all(map(math.isfinite, losses.values())):
            self._diverge(self.summary.step)
        self._begin("the export")
        self.plan.objective.export(self.learner.model, self.folder / folders.EXPORT, self.summary, self.cluster.leads)
        self.writer.take_over()
        if self.writer.log:
            self.writer.log.write_validation(self.summary.step, losses, extras)

    def _diverge(self, number: int) -> NoReturn:
        self._begin("saving")
        self.writer.discard_suspect()
        self.writer.end("diverged")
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

    def _obey(self, signals: list[int]) -> None:
        if any(self.cluster.add_up(len(signals))):
            raise Terminated(self.summary, signals[0] if signals else signal.SIGTERM)

    def _begin(self, long_work: str) -> None:
        self.watchdog.begin(self.summary.step, long_work, is_long=True)


def _is_multiple(step: int, period: int | None) -> bool:
    return period is not None and step % period == 0
