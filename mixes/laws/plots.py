"""A picture of each law beside the runs that it was fitted to."""

import io
from pathlib import PurePosixPath

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from fodder_core.errors import FodderError
from mixes.laws.downstream import DownstreamLaw, section, sigmoid
from mixes.laws.isoflop import IsoflopLaw
from mixes.laws.mixing import MixLaw
from mixes.laws.repetition import RepetitionLaw, effective
from mixes.laws.scaling import Query, ScalingLaw

_MAX_PANELS = 16
_REACH = 100
"""Curves go on to this many times the largest run's compute."""


def plot_format(path: str) -> str:
    suffix = PurePosixPath(path).suffix.lower().lstrip(".")
    if suffix not in ("png", "svg", "pdf"):
        raise FodderError(f"Can't draw into {path}. End its name with .png, .svg or .pdf.")
    return suffix


def draw_plot(law: ScalingLaw | MixLaw, suffix: str) -> bytes:
    # Names come from users' tables, so a dollar sign is not TeX. The salt and the blank dates make files repeatable.
    with rc_context({"text.parse_math": False, "axes.formatter.use_mathtext": False, "svg.hashsalt": "fodder"}):
        figure = Figure(layout="constrained")
        if isinstance(law, MixLaw):
            _draw_mix(figure, law)
        elif isinstance(law, DownstreamLaw):
            _draw_downstream(figure, law)
        else:
            _draw_scaling(figure, law)
        content = io.BytesIO()
        undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(suffix)
        figure.savefig(content, format=suffix, dpi=110, metadata=undated)
    return content.getvalue()


def _panels(figure: Figure, count: int) -> list[Axes]:
    columns = min(count, 4)
    rows = -(-count // columns)
    figure.set_size_inches(4 * columns, 3.4 * rows)
    return [figure.add_subplot(rows, columns, number + 1) for number in range(count)]


def _logarithmic(panel: Axes, x: str, y: str, log_y: bool = False) -> None:
    panel.set(xscale="log", yscale="log" if log_y else "linear", xlabel=x, ylabel=y)
    for axis in (panel.xaxis, panel.yaxis) if log_y else (panel.xaxis,):
        axis.set_major_formatter("{x:.3g}")
        axis.set_minor_formatter("")


def _draw_scaling(figure: Figure, law: ScalingLaw) -> None:
    first, tokens, losses = _panels(figure, 3)
    flops = np.array([run.flops for run in law.runs])
    if isinstance(law, IsoflopLaw):
        _draw_parabolas(first, law)
        tokens.plot([budget.flops for budget in law.budgets], [budget.tokens for budget in law.budgets], "D", c="C3")
    elif isinstance(law, RepetitionLaw):
        _draw_repeats(first, law)
    else:
        first.scatter(flops, 100 * law.relative_errors(), s=8)
        first.axhline(0, c="grey", lw=1)
        _logarithmic(first, "FLOPs", "fitted over measured loss, %")
    budgets = np.geomspace(flops.min(), flops.max() * _REACH, 24)
    predictions = [law.predict(Query(flops=budget)) for budget in budgets]
    for panel, name in ((tokens, "tokens"), (losses, "loss")):
        _draw_band(panel, budgets, predictions, name)
        _logarithmic(panel, "FLOPs", f"{name} of the best model", log_y=name == "tokens")
    losses.scatter(flops, [run.loss for run in law.runs], s=6, c="grey")


def _draw_band(panel: Axes, x: np.ndarray, predictions: list[dict], name: str) -> None:
    panel.plot(x, [prediction[name] for prediction in predictions])
    if predictions[0]["intervals"]:
        panel.fill_between(x, *np.transpose([prediction["intervals"][name] for prediction in predictions]), alpha=0.2)


def _draw_parabolas(panel: Axes, law: IsoflopLaw) -> None:
    logs = np.log([budget.flops for budget in law.budgets])
    for budget, colour in zip(law.budgets, colormaps["viridis"](np.linspace(0, 0.9, len(logs))), strict=True):
        runs = [run for run in law.runs if abs(np.log(run.flops / budget.flops)) < min(np.diff(logs)) / 2]
        tokens = [run.tokens for run in runs]
        curve = np.geomspace(min(*tokens, budget.tokens), max(*tokens, budget.tokens))
        panel.scatter(tokens, [run.loss for run in runs], s=8, color=colour)
        panel.plot(curve, budget.loss + budget.curvature * np.log(curve / budget.tokens) ** 2, color=colour, lw=1)
        panel.plot(budget.tokens, budget.loss, "D", c="C3", ms=4)
    _logarithmic(panel, "tokens", "loss")


def _draw_repeats(panel: Axes, law: RepetitionLaw) -> None:
    epochs = np.geomspace(1, 200)
    panel.plot(epochs, effective(epochs, 1.0, law.constants["Rd"]))
    if law.intervals:
        low, high = (effective(epochs, 1.0, decay) for decay in law.intervals["Rd"])
        panel.fill_between(epochs, low, high, alpha=0.2)
    panel.plot(epochs, epochs, ":", c="grey")
    _logarithmic(panel, "epochs", "worth, in fresh epochs", log_y=True)


def _draw_downstream(figure: Figure, law: DownstreamLaw) -> None:
    tasks, flops = list(law.routes)[: _MAX_PANELS // 2], np.array([run.flops for run in law.runs])
    panels = iter(_panels(figure, 2 * len(tasks)))
    budgets = np.geomspace(flops.min(), flops.max() * _REACH, 12)
    predictions = [law.predict(Query(flops=budget)) for budget in budgets]
    for task in tasks:
        via, accuracies = law.routes[task][-1], law.ends[f"acc_{task}"]
        by_loss, by_compute = next(panels), next(panels)
        losses = np.linspace(0.6 * min(law.ends[via]), 1.1 * max(law.ends[via]))
        by_loss.plot(losses, sigmoid(section(law.constants, f"{task}/{via}"), losses))
        by_loss.scatter(law.ends[via], accuracies, s=8, c="grey")
        by_loss.set(xlabel=via, ylabel="accuracy", title=task)
        _draw_band(by_compute, budgets, predictions, f"acc_{task}")
        by_compute.scatter(flops, accuracies, s=8, c="grey")
        _logarithmic(by_compute, "FLOPs", "accuracy")


def _draw_mix(figure: Figure, law: MixLaw) -> None:
    observed, predicted = np.array(law.runs.losses), np.array(law.held_out_losses)
    views = [("mean of all targets", law.mean_score, observed.mean(axis=1), predicted.mean(axis=1))]
    if len(law.targets) > 1:
        views += zip(law.targets, law.scores.values(), observed.T, predicted.T, strict=True)
    views = views[:_MAX_PANELS]
    for panel, (name, score, x, y) in zip(_panels(figure, len(views)), views, strict=True):
        panel.scatter(x, y, s=6)
        panel.axline((x.min(), x.min()), slope=1, c="grey", lw=1)
        panel.set(title=f"{name}: {score.spearman:.3f}", xlabel="measured loss", ylabel="predicted when left out")
