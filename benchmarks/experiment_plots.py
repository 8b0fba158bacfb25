"""The pictures in docs/results.md."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from fodder.experiments.comparison import Comparison
from fodder.experiments.summaries import ScalingSweepSummary

_COLORS = {"better": "tab:green", "worse": "tab:red", "noise": "tab:gray"}


def draw_changes(comparison: Comparison, path: Path) -> None:
    """Each arm's overall loss less the reference's: its interval, and a small dot for each seed."""
    reference = comparison.arms[comparison.reference]
    figure = Figure(figsize=(7, 0.6 + 0.35 * len(comparison.arms)), layout="constrained")
    axes = figure.subplots()
    axes.axvline(0, color="black", linewidth=0.8)
    for name, arm in comparison.arms.items():
        if arm.change and arm.change.interval:
            color = _COLORS[arm.change.verdict]
            axes.plot(arm.change.interval, [name, name], color=color, linewidth=9, alpha=0.35, solid_capstyle="butt")
            by_seed = [ours - theirs for ours, theirs in zip(arm.seed_losses, reference.seed_losses, strict=True)]
            axes.plot(by_seed, [name] * len(by_seed), ".", color=color)
    axes.set_ylim(len(comparison.arms) - 1.5, -0.5)
    axes.set_xlabel(f"bits per byte above {comparison.reference}: each seed, and the mean's 95% interval")
    figure.savefig(path, dpi=100)


def draw_rates(losses: Mapping[str, Mapping[float, float]], defaults: Mapping[str, float], path: Path) -> None:
    """For each size, the loss by peak rate, and the rate that it gets by default."""
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    for size, by_rate in losses.items():
        rates, best = sorted(by_rate), min(by_rate.values())
        (line,) = axes.semilogx(rates, [by_rate[rate] - best for rate in rates], "o-", label=size)
        axes.axvline(defaults[size], color=line.get_color(), linestyle=":")
    ticks = sorted({rate for by_rate in losses.values() for rate in by_rate})
    axes.set_xticks(ticks, map(str, ticks))
    axes.minorticks_off()
    axes.set(xlabel="peak rate (dotted: the default)", ylabel="bits per byte above the best")
    axes.legend()
    figure.savefig(path, dpi=100)


def draw_scaling(summary: ScalingSweepSummary, observed: Sequence[float], path: Path) -> None:
    """The sweep's runs, the law through the best of each budget, and the larger model's losses."""
    figure = Figure(figsize=(7, 3), layout="constrained")
    axes = figure.subplots()
    budgets = [summary.run_budgets[run.name] for run in summary.runs]
    axes.semilogx(budgets, [run.overall(summary.targets) for run in summary.runs], ".", color="gray", label="the sweep")
    law, target = summary.constants, summary.prediction["flops"]
    flops = np.geomspace(min(budgets), target)
    axes.plot(flops, law["E"] + law["K"] / flops ** law["gamma"], label="the law")
    axes.plot([target] * len(observed), observed, "x", color="tab:red", label="the larger model, by seed")
    axes.set(xlabel="FLOPs", ylabel="nats a token")
    axes.legend()
    figure.savefig(path, dpi=100)
