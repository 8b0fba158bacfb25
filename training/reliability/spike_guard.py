"""Acts on a loss spike, and says which data was in it."""

from pathlib import Path

from training.loop.planning import Plan
from training.outputs.events import Event, list_documents, listing_name, record_event
from training.outputs.records import RunSummary
from training.outputs.run_writer import RunWriter
from training.parallelism.batch_split import Split
from training.parallelism.cluster import Cluster
from training.reliability.spikes import LEFT_OUT, PATIENCE, Verdict, judge_loss
from training.reliability.watchdog import Watchdog


class RolledBack(Exception):
    """An earlier checkpoint is now the newest, and the run must be taken up from there."""


class SpikeGuard:
    """All ranks see the same loss, and so decide alike."""

    def __init__(
        self, summary: RunSummary, folder: Path, cluster: Cluster, writer: RunWriter, watchdog: Watchdog
    ) -> None:
        self._summary, self._folder, self._cluster = summary, folder, cluster
        self._writer, self._watchdog = writer, watchdog

    def allows(self, plan: Plan, number: int, loss: float) -> bool:
        """Whether the step's update is to be made. Raises `RolledBack`."""
        summary, step = self._summary, plan.schedule.step(number)
        pretrains = summary.objective == "pretraining"
        verdict = judge_loss(loss, number, step, summary.spikes, plan.settings.reliability, pretrains)
        if verdict.action == "train":
            return True
        self._watchdog.begin(number, "a loss spike", is_long=True)
        if verdict.action in ("roll back", "accept"):
            self._settle(number, verdict)
            return True
        if self._cluster.leads:
            self._name_data(plan, number, loss, verdict)
        return verdict.action == "report"

    def _name_data(self, plan: Plan, number: int, loss: float, verdict: Verdict) -> None:
        work = plan.objective.work(plan.schedule.step(number), Split(), self._summary)
        documents = list_documents(self._folder, number, work.origins) if work.origins else []
        if verdict.action == "leave out":
            return
        outcome = "Its update is skipped" if verdict.action == "skip" else "The run trains on it"
        sources = ", ".join(f"{tokens:,} of {name}" for name, tokens in work.drawn.most_common() if tokens)
        message = (
            f"Step {number:,} is a loss spike: {loss:.3f}, where {verdict.usual_loss:.3f} is usual. {outcome}. "
            f"Its tokens: {sources}."
        )
        if documents:
            message += (
                f" Document {documents[0].document} of {documents[0].file} has {documents[0].tokens:,} of them, "
                f"and {listing_name(number)} lists the others."
            )
        record_event(self._folder, Event(kind="spike", step=number, message=message, documents=documents))

    def _settle(self, number: int, verdict: Verdict) -> None:
        """Of a spike that lasts."""
        first = number - PATIENCE
        back_to = self._writer.roll_back(first, first - LEFT_OUT) if verdict.action == "roll back" else 0
        message = f"The loss has stayed well above {verdict.usual_loss:.3f} since step {first:,}. " + (
            f"The run goes back to step {back_to:,}, and will leave out steps {first - LEFT_OUT:,} to {first - 1:,}."
            if back_to
            else "The run takes that as its new level, and trains on."
        )
        if self._cluster.leads:
            record_event(self._folder, Event(kind="rollback" if back_to else "spike", step=number, message=message))
        if back_to:
            self._writer.end("stopped")
            raise RolledBack
