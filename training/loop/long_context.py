"""Long-context stages (section 3.4.2 of the paper): rotary scaling starts with them, and each can wait to adapt."""

from collections.abc import Mapping
from dataclasses import replace
from statistics import fmean

from torch import Tensor

from fodder_core.errors import FodderError
from fodder_core.notices import notify
from training.batches import IGNORED, Batch, Piece
from training.evaluation.needle import hide_needles
from training.inference.language_model import LanguageModel
from training.loop.learner import Learner
from training.loop.planning import Plan, follow_waits
from training.loop.schedule import Phase
from training.loop.waits import Check
from training.model.attention import rotary_frequencies
from training.model.cross_entropy import score_targets
from training.model.llama import Llama
from training.objectives.objective import LOSS, Work
from training.outputs.records import RunSummary
from training.parallelism.batch_split import Split
from training.settings import LongContextSettings, TrainSettings

_SHORT_LENGTH = 8192


class NotRecovered(FodderError):
    """A stage has waited as long as it may."""


class LongContextStages:
    """All that it remembers is in the run's summary, so it resumes with the run. Every rank calls it alike."""

    def __init__(self, plan: Plan, summary: RunSummary, learner: Learner, splits: Mapping[int, Split]) -> None:
        self._summary, self._learner, self._splits = summary, learner, splits
        self._settings = (
            plan.settings.long_context if isinstance(plan.settings, TrainSettings) else LongContextSettings()
        )
        phases = plan.schedule.phases
        first = next((at for at, phase in enumerate(phases) if phase.kind == "long_context"), len(phases))
        self._steps_before = sum(phase.steps for phase in phases[:first])
        self._short_length = min(_SHORT_LENGTH, phases[max(0, first - 1)].sequence_length)
        # Made now, so that a test which can't be taken stops the run before it has cost anything.
        reader = LanguageModel(learner.model, plan.objective.tokenizer, summary.tokenizer.begin_id)
        lengths = {phase.sequence_length for phase in phases if phase.kind == "long_context" and self._settings.wait}
        self._needles = {length: _all_needles(reader, length) for length in lengths}

    def before_step(self, phase: Phase) -> None:
        summary, model = self._summary, self._learner.model
        state = summary.long_context
        if summary.step == self._steps_before:
            state.short_loss = self._measure_short_loss(phase)
        if state.architecture and phase.sequence_length > summary.architecture.context_length:
            summary.architecture, state.architecture = state.architecture, None
        if model.architecture != summary.architecture:
            model.architecture = summary.architecture
            model.frequencies = rotary_frequencies(summary.architecture).to(model.frequencies.device)

    def after_step(self, plan: Plan) -> Plan:
        """The plan to go on with, which is longer if a stage has to wait. Call it on resuming, too."""
        summary, settings, state = self._summary, self._settings, self._summary.long_context
        if not (settings.wait and summary.step):
            return plan
        phase = plan.schedule.step(summary.step).phase
        goes_on = summary.step < plan.schedule.steps and plan.schedule.step(summary.step + 1).phase.stage == phase.stage
        if phase.kind != "long_context" or goes_on or any(c.passed and c.stage == phase.stage for c in state.checks):
            return plan
        earlier = [check for check in state.checks if check.step < summary.step]
        check = self._check(phase)
        state.checks = [*earlier, check]
        if check.passed:
            self._tell(f"{self._describe(check)} It has adapted.")
            return plan
        if sum(each.stage == phase.stage for each in earlier) >= settings.max_waits:
            raise NotRecovered(
                f"{self._describe(check)} It has waited as often as it may, so the run is saved and has stopped. "
                "Run the command again with a higher long_context.max_waits, or with long_context.wait=false."
            )
        stage_tokens = sum(each.tokens for each in plan.objective.phases if each.stage == phase.stage)
        check.added_tokens = max(
            round(settings.wait_share * stage_tokens), phase.batch_sequences * phase.sequence_length
        )
        self._tell(f"{self._describe(check)} It goes on for {check.added_tokens:,} more tokens.")
        return replace(plan, schedule=follow_waits(plan.objective, plan.settings, summary))

    def _check(self, phase: Phase) -> Check:
        length, settings, before = phase.sequence_length, self._settings, self._summary.long_context.short_loss
        batches = self._splits[length].pack(self._needles[length], length)
        work = Work(batches, sum(int((batch.targets != IGNORED).sum()) for batch in batches))
        needles, loss = self._learner.measure(work, _count_likeliest)[LOSS], self._measure_short_loss(phase)
        recovered = before is None or loss is None or loss <= before * (1 + settings.loss_tolerance)
        passed = recovered and needles >= settings.needle_accuracy
        return Check(step=self._summary.step, stage=phase.stage, needles=needles, short_loss=loss, passed=passed)

    def _measure_short_loss(self, phase: Phase) -> float | None:
        """The mean over the sources that have held-out documents."""
        architecture = self._summary.architecture.model_copy(update={"context_length": self._short_length})
        short = self._summary.model_copy(update={"architecture": architecture})
        measured = self._learner.objective.validate(self._learner, self._splits[phase.sequence_length], short)
        losses = [means[LOSS] for _, means in measured]
        return fmean(losses) if losses else None

    def _describe(self, check: Check) -> str:
        before = self._summary.long_context.short_loss
        loss = "there is no short-context loss to compare"
        if before is not None and check.short_loss is not None:
            loss = f"the short-context loss is {check.short_loss:.4f}, from {before:.4f}"
        return f'Stage "{check.stage}" at step {check.step:,}: needle accuracy is {check.needles:.1%}, and {loss}.'

    def _tell(self, message: str) -> None:
        if self._learner.cluster.leads:
            notify(message)


def _all_needles(reader: LanguageModel, length: int) -> list[Piece]:
    return [piece for pieces in hide_needles(reader, length).values() for piece in pieces]


def _count_likeliest(model: Llama, hidden: Tensor, batch: Batch) -> dict[str, Tensor]:
    return {LOSS: score_targets(hidden, model.head(), model.own_slice(batch.targets))[1].sum()}
