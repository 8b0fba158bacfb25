"""What `fodder chat rounds` prints."""

from contextlib import AbstractContextManager
from pathlib import Path

from classifiers.chat_models import Estimate
from fodder.cli.chat_models import print_summary
from fodder.cli.running import ProgressLines, show_progress
from fodder.cli.terminal import console, printable
from fodder.cli.training_output import Progress, print_outcome, print_table
from fodder.synthesis.accuracy import Interval, Measured, Results
from fodder.synthesis.output import Summary
from fodder.synthesis.rounds import Audience
from pipelines.progress import Watcher
from training.outputs.folders import EXPORT
from training.outputs.records import RunSummary, StepMetrics


class Terminal(Audience):
    def __init__(self) -> None:
        self._steps = Progress()

    def say(self, message: str) -> None:
        console.print(printable(message), style="bold")

    def estimated(self, estimate: Estimate) -> None:
        console.print(str(estimate))

    def sampled(self, summary: Summary, folder: str) -> None:
        print_summary(summary, folder)

    def stepped(self, run: RunSummary, metrics: StepMetrics | None) -> None:
        self._steps(run, metrics)

    def scoring(self) -> Watcher:
        return ProgressLines()

    def tuned(self, run: RunSummary, folder: str) -> None:
        for reason, count in run.tuning.left_out.items() if run.tuning else ():
            console.print(f"{count:>10,}  rows left out: {reason}")
        print_outcome(run, folder)

    def progress(self) -> AbstractContextManager[Watcher]:
        return show_progress()


def print_results(results: Results, output: str) -> None:
    if results.models:
        console.print(f"\nOn {results.prompts:,} held-out prompts, with 95% intervals. Changes are paired, in points.")
        header = ("model", "accuracy", "from the start", "from the row above", "unfinished answers")
        print_table(header, map(_row, results.models))
        if change := results.models[-1].from_start:
            verdict = "better than" if change.low > 0 else "worse than" if change.high < 0 else "within noise of"
            console.print(f"The last model is {verdict} the first.")
    console.print(printable(f"The model is in {Path(output, EXPORT)}"))


def _row(model: Measured) -> tuple[str, ...]:
    name, share = f"round {model.round}, {model.stage}" if model.round else "start", model.accuracy
    accuracy = f"{share.value:.1%} ({share.low:.1%} to {share.high:.1%})"
    return name, accuracy, _points(model.from_start), _points(model.from_previous), f"{model.unfinished:,}"


def _points(change: Interval | None) -> str:
    return f"{100 * change.value:+.1f} ({100 * change.low:+.1f} to {100 * change.high:+.1f})" if change else "-"
