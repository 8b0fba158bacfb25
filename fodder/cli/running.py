"""What the commands that run Beam jobs share: their options, and the progress display."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Annotated, Literal

import typer
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TimeElapsedColumn, TimeRemainingColumn

from fodder.cli.terminal import error_console
from pipelines.progress import Watcher

Workers = Annotated[int | None, typer.Option(min=1, metavar="N", help="Worker processes. By default, one a core.")]
RunnerName = Annotated[Literal["local", "flink", "dataflow"], typer.Option(help="Where the jobs run.")]
Work = Annotated[
    str | None,
    typer.Option(metavar="DIR", help="Where a rerun finds its work. By default, OUTPUT.work, which is private."),
]
Replace = Annotated[
    bool, typer.Option("--replace", help="Replace a finished output even if some of its input is lost.")
]

_SECONDS_BETWEEN_LINES = 30


def prepare_process(module: str, runner: str, workers: int | None) -> None:
    """Call it before any heavy import. `module` is the one that runs the jobs."""
    from pipelines.runners.head_start import take_head_start

    if runner == "local":
        take_head_start(module, needs_workers=workers != 1)


def split_beam_options(arguments: Sequence[str]) -> tuple[list[str], tuple[str, ...]]:
    """Part a command's inputs from Beam's options. The parser has passed those on from behind `--`."""
    first = next((index for index, argument in enumerate(arguments) if argument.startswith("--")), len(arguments))
    if first == 0:
        raise typer.BadParameter("Name an input before `--`.")
    return list(arguments[:first]), tuple(arguments[first:])


@contextmanager
def show_progress() -> Iterator[Watcher]:
    """Bars on a terminal. In a log, a line for each job and one every half minute."""
    if not error_console.is_terminal:
        yield ProgressLines()
        return
    columns = (BarColumn(), TaskProgressColumn(), TimeElapsedColumn(), TimeRemainingColumn(), "left")
    with Progress("{task.description}", *columns, console=error_console, speed_estimate_period=300) as bars:
        tasks: dict[str, TaskID] = {}

        def finish_bars() -> None:
            for task in tasks.values():
                bars.update(task, total=1, completed=1)

        def watch(name: str, done: float, total: float | None) -> None:
            if name not in tasks:
                finish_bars()
                tasks[name] = bars.add_task(name, total=total or None)
            bars.update(tasks[name], completed=done)

        yield watch
        finish_bars()


class ProgressLines:
    """The time left follows from the pace since a job's first progress, since the wait for that is mostly start-up."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock, self._name = clock, ""
        self._printed = self._first_time = self._first_done = 0.0

    def __call__(self, name: str, done: float, total: float | None) -> None:
        now = self._clock()
        if name != self._name:
            self._name, self._printed, self._first_done = name, now, 0
            error_console.print(f"{name}...")
        if not self._first_done:
            self._first_time, self._first_done = now, done
        if total and done and now - self._printed >= _SECONDS_BETWEEN_LINES:
            self._printed = now
            error_console.print(f"{name}: {done / total:.0%}{self._time_left(now, done, total)}")

    def _time_left(self, now: float, done: float, total: float) -> str:
        # Work ends in batches, so the pace over a few seconds means nothing.
        if done <= self._first_done or now - self._first_time < _SECONDS_BETWEEN_LINES / 2:
            return ""
        pace = (done - self._first_done) / (now - self._first_time)
        minutes, seconds = divmod(round(max(0, total - done) / pace), 60)
        return f", about {minutes} min {seconds} s left"
