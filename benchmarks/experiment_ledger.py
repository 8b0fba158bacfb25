"""Long experiments that any checkout can go on with: each finished run is a line of a table in `benchmarks/runs/`."""

import argparse
import json
import resource
import shlex
import subprocess
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from experiment_plots import draw_changes
from process_tree import processor

from fodder.cli.experiment_tables import show_cost, show_summary
from fodder.experiments.experiment import Experiment
from fodder.experiments.jobs import RESULT_NAME, Job, Result, load_result
from fodder.experiments.lab import Lab
from fodder.experiments.units import in_shown_unit
from fodder.experiments.workers import Workers
from fodder.reports import write_report
from fodder_core.locks import hold
from mixes.stored import save_json
from tools.data import DATA

RUNS = Path(__file__).with_name("runs")


class OutOfTime(Exception):
    pass


@dataclass
class LedgerLab(Lab):
    """Takes from the table the runs that it has, and adds the others as they finish."""

    table: Path = RUNS
    deadline: float = float("inf")
    """No run starts after this many CPU seconds of the process."""
    key: Callable[[Job], str] = lambda job: job.folder_name
    """By default it covers the checksums of the data, so runs on a corpus that has since changed are not used."""
    rows: dict[str, dict[str, Any]] = field(init=False)

    def __post_init__(self) -> None:
        lines = self.table.read_text().splitlines() if self.table.exists() else []
        self.rows = {row["key"]: row for row in map(json.loads, lines)}

    def run(self, title: str, jobs: Sequence[Job]) -> list[Result]:
        for job in jobs:
            path = self.folder_of(job) / RESULT_NAME
            # Other runs start from a kept model, which the table doesn't hold.
            if (row := self.rows.get(self.key(job))) and not job.keep_model:
                save_json(Result.model_validate(row["result"]), str(path))
            elif not load_result(path.parent) or not row:
                self._train(title, job)
        return super().run(title, jobs)

    def _train(self, title: str, job: Job) -> None:
        if (start := time.process_time()) > self.deadline:
            raise OutOfTime
        (result,) = Lab(self.folder, self.workers).run(title, [job])
        row = {"key": self.key(job), "cpu_seconds": round(time.process_time() - start, 1), "processor": processor()}
        print(f"{job.name}: {result.losses or result.status}, {row['cpu_seconds']} CPU seconds", flush=True)
        if row["key"] not in self.rows:
            self.rows[row["key"]] = row | {"result": result.model_dump(mode="json")}
            self.table.parent.mkdir(exist_ok=True)
            with self.table.open("a") as file:
                file.write(json.dumps(self.rows[row["key"]]) + "\n")


def new_parser(description: str | None, parts: Iterable[str]) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("part", choices=list(parts))
    parser.add_argument("--output", type=Path, required=True, help="For the tokens and the runs' own files")
    parser.add_argument("--minutes", type=float, default=float("inf"), help="Start no run after this much CPU time")
    parser.add_argument("--tables", type=Path, default=RUNS, help="Another folder, to train everything again")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--data", type=Path, default=DATA)
    return parser


@contextmanager
def open_ledger(options: argparse.Namespace, table: str, folder: Path, **settings: Any) -> Iterator[LedgerLab]:
    deadline, path = time.process_time() + 60 * options.minutes, options.tables / f"{table}.jsonl"
    with hold(str(folder)):
        try:
            yield LedgerLab(folder.resolve(), Workers([options.device]), table=path, deadline=deadline, **settings)
        except OutOfTime:
            print(f"The time is up. Commit {path}, and run this command again to go on.")


def conduct(experiment: Experiment, name: str, options: argparse.Namespace, table: str = "") -> Any:
    """As the experiment's command would. Once all runs have finished, draw and return the findings in bits per byte."""
    show_cost(experiment.cost(), [options.device], quiet=True)
    with open_ledger(options, table or name, options.output / name) as lab:
        lab.publish(summary := experiment.run(lab))
        show_summary(summary, lab.folder)
        print(f"Report: {write_report(lab.folder)}")
        shown: Any = in_shown_unit(summary).summary
        draw_changes(shown.comparison, options.tables / f"{name}.png")
        return shown
    return None


def show_gains(summary: Any, pairs: Iterable[tuple[str, str]]) -> None:
    """How far the first arm of each pair is below the second."""
    comparison = summary.comparison
    error = comparison.deviation / len(comparison.seeds) ** 0.5
    for ours, theirs in pairs:
        gain = comparison.arms[theirs].loss - comparison.arms[ours].loss
        print(f"{ours} over {theirs}: {gain:+.4f} bits per byte, {gain / error:+.1f} standard errors")


def fodder(*arguments: object) -> None:
    words = [str(argument) for argument in arguments]
    print(f"\n$ fodder {shlex.join(words)}", flush=True)
    before = _cpu_seconds()
    if subprocess.run([sys.executable, "-m", "fodder", *words], check=False).returncode:
        raise SystemExit("That command failed. Run this script again to resume.")
    print(f"{_cpu_seconds() - before:.0f} CPU seconds", flush=True)


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime
