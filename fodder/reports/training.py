"""The page of a training run, from `run.json`, `metrics.jsonl` and `events.jsonl`."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime
from itertools import accumulate, groupby
from statistics import fmean

from pydantic import ValidationError

from fodder.reports.page import render
from fodder.reports.plots import Plot, Point, Series, color
from fodder.reports.tuning import figure_rows
from fodder_core import storage
from fodder_core.errors import FodderError
from training.outputs.events import read_events
from training.outputs.folders import METRICS_NAME
from training.outputs.records import RunSummary, StepMetrics, read_summary
from training.outputs.samples import read_samples

_POINTS = 400
_EVENTS = 200
_RANKS = 16
_CURVES = ("loss", "learning_rate", "gradient_norm", "tokens_per_second")


def draw(folder: str) -> str:
    summary = read_summary(folder)
    path = storage.join(folder, METRICS_NAME)
    stride = math.ceil(max(1, sum(1 for _ in _lines(path))) / _POINTS)
    curves: defaultdict[str, list[Point]] = defaultdict(list)
    extras: defaultdict[str, list[Point]] = defaultdict(list)
    validation: defaultdict[str, list[Point]] = defaultdict(list)
    for _, group in groupby(_steps(path), lambda step: (step.step - 1) // stride):
        steps = list(group)
        for name in _CURVES:
            curves[name].append((steps[-1].tokens, fmean(getattr(step, name) for step in steps)))
        for name in steps[-1].extras:
            extras[name].append((steps[-1].tokens, fmean(step.extras[name] for step in steps)))
        curves["highest_loss"].append((steps[-1].tokens, max(step.loss for step in steps)))
        for source, point in {name: (s.tokens, loss) for s in steps for name, loss in s.validation.items()}.items():
            validation[source].append(point)
    for source, use in summary.sources.items() if summary.status == "finished" else ():
        if use.validation_loss is not None and (summary.tokens, use.validation_loss) not in validation[source]:
            validation[source].append((summary.tokens, use.validation_loss))

    series = {name: [Series("", "line", color(0), curves[name])] for name in _CURVES}
    series |= {name: [Series("", "line", color(0), points)] for name, points in extras.items()}
    if stride > 1:
        series["loss"] = [
            Series(f"highest of {stride:,} steps", "line", "muted", curves["highest_loss"]),
            Series("mean", "line", color(0), curves["loss"]),
        ]
    series["validation_loss"] = [
        each
        for number, (source, points) in enumerate(validation.items())
        if len(points) > 1
        for each in (Series("", "line", color(number), points), Series(source, "dots", color(number), points))
    ]
    plots = {name: _over_tokens(name, some, summary) for name, some in series.items() if some and some[0].points}
    figures = figure_rows(summary.objective, summary.tuning) if summary.tuning and summary.status == "finished" else []
    parts = {"plots": plots, "extras": list(extras), "figures": figures, "samples": read_samples(folder)}
    return render("training.html", folder, summary=summary, **parts, **_reliability(folder, summary))


def _reliability(folder: str, summary: RunSummary) -> dict[str, object]:
    events = read_events(folder)
    stragglers = {rank for event in events if event.kind == "straggler" for rank in event.ranks}
    slowest = sorted(enumerate(summary.rank_times), key=lambda pair: (pair[0] not in stragglers, -pair[1].seconds))
    return {
        "event_counts": Counter(event.kind for event in events),
        "events": [(f"{datetime.fromtimestamp(each.time, UTC):%Y-%m-%d %H:%M}", each) for each in events[-_EVENTS:]],
        "stragglers": sorted(stragglers),
        "slowest": sorted(slowest[:_RANKS], key=lambda pair: pair[0]),
    }


def _lines(path: str) -> Iterator[bytes]:
    """One at a time, as a long run has millions. A run that is under way may have left half of one."""
    if storage.is_file(path):
        with storage.open_read(path) as file:
            yield from (line for line in file if line.endswith(b"\n"))


def _steps(path: str) -> Iterator[StepMetrics]:
    try:
        yield from map(StepMetrics.model_validate_json, _lines(path))
    except ValidationError as error:
        raise FodderError(f"{path} is damaged.") from error


def _over_tokens(name: str, series: list[Series], summary: RunSummary) -> Plot:
    plot = Plot.around("tokens", name.replace("_", " "), series)
    starts = accumulate(phase.tokens for phase in summary.phases)
    changes = zip(starts, summary.phases, summary.phases[1:], strict=False)
    marks = [(start, new.stage) for start, old, new in changes if new.stage != old.stage and start < plot.x.high]
    return replace(plot, x=replace(plot.x, low=0), marks=marks, height=240)
