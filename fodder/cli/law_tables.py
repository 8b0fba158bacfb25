"""Laws, predictions and optimized mixes in the terminal."""

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Any

from rich import box
from rich.table import Column, Table

from fodder.cli.terminal import console, printable, warn
from mixes.counts import format_count

if TYPE_CHECKING:
    from mixes.laws.mixing import MixLaw
    from mixes.laws.scaling import ScalingLaw
    from mixes.optimizer import Optimum

_FORMS = {
    "isoflop": "best tokens = A * FLOPs^alpha, and their loss = E + K / FLOPs^gamma",
    "parametric": "loss = E + A / params^alpha + B / tokens^beta",
    "repetition": "loss = E + A / params^alpha + B / tokens^beta, with surplus params decaying by Rn and repeats by Rd",
    "downstream": "scale gives each loss, and a sigmoid of the losses gives each accuracy",
}


def show_table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    columns = [
        Column(printable(heading), justify="right" if number else "left", overflow="fold")
        for number, heading in enumerate(headings)
    ]
    table = Table(*columns, box=box.SIMPLE_HEAD)
    for row in rows:
        table.add_row(*map(printable, row))
    console.print(table)


def show_warnings(warnings: Iterable[str]) -> None:
    for warning in warnings:
        warn(warning)


def show_scaling_law(law: "ScalingLaw") -> None:
    from mixes.laws.downstream import DownstreamLaw

    console.print(f"From {len(law.runs)} runs: {_FORMS[law.law]}")
    if isinstance(law, DownstreamLaw):
        errors = law.accuracy_errors()
        rows = [[task, ", ".join(via), f"{100 * errors[task]:.1f}"] for task, via in law.routes.items()]
        show_table(["task", "through", "error on the runs, points"], rows)
    else:
        rows = [
            [name, f"{value:.5g}", _span(law.intervals.get(name), "{:.4g}".format)]
            for name, value in law.constants.items()
        ]
        show_table(["constant", "value", "95% interval"], rows)
    console.print(f"The mean error in the runs' loss is {abs(law.relative_errors()).mean():.2%}.")
    show_warnings(law.warnings)


def show_prediction(prediction: dict[str, Any]) -> None:
    rows = []
    for name, value in prediction.items():
        if isinstance(value, float | int):
            spell = format_count if name in ("params", "tokens") else "{:.4g}".format
            rows.append([name, spell(value), _span(prediction["intervals"].get(name), spell)])
    show_table(["", "predicted", "95% interval"], rows)
    show_warnings(prediction["warnings"])


def show_mix_law(law: "MixLaw") -> None:
    scales = f", across {' and '.join(law.runs.varied)}" if law.runs.varied else ""
    console.print(
        f"From {len(law.runs.weights)} runs of {len(law.sources)} sources{scales}. Cross-validated on unseen mixes:"
    )
    scores = [*law.scores.items(), ("mean of all", law.mean_score)]
    rows = [[name, f"{score.spearman:.3f}", f"{score.error:.4f}"] for name, score in scores]
    show_table(["target", "rank correlation (Spearman)", "error in loss"], rows)
    show_warnings(law.warnings)


def show_optimum(optimum: "Optimum") -> None:
    others = optimum.baselines
    rows = [
        [
            source,
            f"{weight:.1%}",
            f"{optimum.epochs[source]:.2f}" if optimum.epochs else "",
            *(f"{other.weights[source]:.1%}" for other in others.values()),
        ]
        for source, weight in optimum.weights.items()
    ]
    losses = ["predicted loss", f"{optimum.loss:.4f}", "", *(f"{other.loss:.4f}" for other in others.values())]
    show_table(["source", "optimized", "its epochs" if optimum.epochs else "", *others], [*rows, losses])
    for name, other in others.items():
        doubt = " That is within the law's error." if other.interval[0] <= 0 <= other.interval[1] else ""
        breach = "" if other.allowed else f" The {name} mix breaks your bounds or the cap on epochs."
        span = _span(other.interval, "{:.4f}".format)
        console.print(f"Predicted gain over {name}: {other.gain:.4f} (95%: {span}).{doubt}{breach}")
    show_warnings(optimum.warnings)


def _span(interval: tuple[float, float] | None, spell: Any) -> str:
    return "" if interval is None else " to ".join(dict.fromkeys(map(spell, interval)))
