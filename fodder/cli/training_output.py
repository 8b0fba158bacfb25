"""What `fodder train`, `fodder tune` and `fodder eval` print."""

from __future__ import annotations

import math
import time
from collections.abc import Iterable, Sequence
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING

from fodder.cli.terminal import console, printable, warn
from fodder.reports.tuning import figure_rows
from training.outputs.folders import EXPORT
from training.outputs.records import RunSummary, StepMetrics, Tuning

if TYPE_CHECKING:
    from training.evaluation.scorecard import BenchmarkScore, Scorecard, TextScore
    from training.loop.estimates import Estimate
    from training.loop.layouts import Layout
    from training.objectives.tuning.rows import Rows
    from training.parallelism.memory import Footprint
    from training.parallelism.traffic import StepCost

_SECONDS_BETWEEN_LINES = 10
_LAYOUTS_SHOWN = 10
_DEGREES = ("TP", "CP", "PP", "DP", "replicas")
_NEEDS = ("micro-batch", "recompute", "memory a rank", "bubble", "traffic")


class Progress:
    """Prints plain lines, which read as well in a scheduler's log as in a terminal."""

    def __init__(self) -> None:
        self._printed_at = -math.inf

    def __call__(self, summary: RunSummary, metrics: StepMetrics | None) -> None:
        if metrics is None:
            _print_model(summary)
            resumed = f", resuming after step {summary.step:,}" if summary.step else ""
            console.print(f"Training on {summary.ranks} x {summary.device}{resumed}")
            return
        is_last = metrics.step == summary.planned_steps
        if is_last or metrics.validation or time.monotonic() - self._printed_at >= _SECONDS_BETWEEN_LINES:
            self._printed_at = time.monotonic()
            parts = [
                f"step {metrics.step:,}/{summary.planned_steps:,}",
                metrics.stage,
                f"loss {metrics.loss:.4f}",
                *(f"{name} {value:.4f}" for name, value in metrics.extras.items()),
                f"{metrics.tokens_per_second:,.0f} tokens/s",
                *([] if metrics.mfu is None else [f"MFU {metrics.mfu:.1%}"]),
                f"{_duration(metrics.seconds_left)} left",
                *(f"validation {name} {loss:.4f}" for name, loss in metrics.validation.items()),
            ]
            console.print(printable("  ".join(parts)))
        if is_last:
            console.print("Validating and writing the model")


def print_outcome(summary: RunSummary, output: str) -> None:
    if summary.status != "finished":
        console.print(f"Saved after step {summary.step:,} of {summary.planned_steps:,}. Run it again to go on.")
        return
    print_table(
        ("source", "planned tokens", "drawn", "epochs", "validation loss"),
        (
            (
                name,
                f"{use.planned_tokens:,}",
                f"{use.drawn_tokens:,}",
                f"{use.epochs:.2f}",
                _number(use.validation_loss),
            )
            for name, use in summary.sources.items()
        ),
    )
    if summary.tuning:
        _print_figures(summary.objective, summary.tuning)
    console.print(f"Finished {summary.tokens:,} tokens in {_duration(summary.seconds)} of training.")
    console.print(printable(f"The model is in {Path(output, EXPORT)}"))


def print_rows(rows: Rows) -> None:
    console.print(
        f"Rows: {len(rows.trained):,} to train on, {len(rows.held_out):,} held out, {rows.left_out.total:,} left out"
    )
    for line in rows.left_out.lines():
        console.print(printable(f"  {line}"))


def _print_figures(objective: str, tuning: Tuning) -> None:
    if not tuning.figures:
        console.print("No row was held out, so there are no figures. Raise data.held_out, or give --validation.")
        return
    console.print(f"Held out: {tuning.held_out:,} rows of {tuning.held_out_prompts:,} prompts, with 95% intervals")
    print_table(("", "before", "after", "change"), figure_rows(objective, tuning))


def print_estimate(summary: RunSummary, estimate: Estimate) -> None:
    _print_model(summary)
    layout, is_split = estimate.layout, estimate.ranks > 1
    for length, layouts in estimate.rankings.items() if is_split else ():
        _print_layouts(length, layouts, estimate)
    if is_split:
        if estimate.best:
            console.print(f"hardware.layout=auto takes: {estimate.best.options}")
        degrees = zip(_DEGREES, _degrees(layout, estimate.ranks), strict=True)
        console.print(f"This run's layout: {', '.join(map(' '.join, degrees))}")
    rows = []
    for phase, footprint, step in zip(summary.phases, layout.footprints, layout.steps, strict=True):
        counts = (phase.tokens, phase.steps, phase.sequence_length, phase.batch_tokens)
        rows.append((phase.stage, *(f"{count:,}" for count in counts), *_needs(footprint, step)))
    columns = slice(None if is_split else -2)
    print_table(("stage", "tokens", "steps", "length", "batch", *_NEEDS)[columns], (row[columns] for row in rows))
    console.print(f"FLOPs: {estimate.flops:.3g}")
    console.print(
        f"Expected time: {_duration(estimate.seconds)} on {estimate.ranks:,} x {estimate.device.name}, "
        f"at {estimate.mfu:.0%} of {estimate.peak_flops / 1e12:.3g} TFLOP/s each"
    )
    lengths = (phase.sequence_length for phase in summary.phases)
    for length, footprint in dict(zip(lengths, layout.footprints, strict=True)).items():
        if not footprint.fits(estimate.device):
            way = "Take one of the layouts above." if is_split and estimate.rankings.get(length) else "Use more GPUs."
            warn(f"Sequences of {length:,} are not likely to fit. {way}")
    if estimate.idle_ranks:
        warn(
            f"The smallest batch has too few sequences for {estimate.idle_ranks:,} of the ranks, which will idle. "
            "Raise batch.tokens, or take a layout with a lower DP."
        )


def _print_layouts(length: int, layouts: Sequence[Layout], estimate: Estimate) -> None:
    """The fastest few, and the run's own."""
    console.print(f"Layouts that fit at a length of {length:,}, fastest first by estimate: {len(layouts):,}")
    own = estimate.layout.hardware.degrees(estimate.ranks)[2:]
    rows = [
        (
            str(place),
            *_degrees(layout, estimate.ranks),
            *_needs(layout.footprints[0], layout.steps[0]),
            f"{layout.seconds / layouts[0].seconds:.2f}",
        )
        for place, layout in enumerate(layouts, 1)
        if place <= _LAYOUTS_SHOWN or layout.hardware.degrees(estimate.ranks)[2:] == own
    ]
    if rows:
        print_table(("", *_DEGREES, *_NEEDS, "time"), rows)


def _degrees(layout: Layout, ranks: int) -> list[str]:
    replicas, shards, pipeline, context, tensor = layout.hardware.degrees(ranks)
    return [f"{count:,}" for count in (tensor, context, pipeline, replicas * shards, replicas)]


def _needs(footprint: Footprint, step: StepCost) -> tuple[str, ...]:
    return (
        f"{footprint.micro_batch_tokens:,}",
        "yes" if footprint.recompute else "no",
        f"{footprint.bytes / 2**30:,.2f} GiB",
        f"{step.bubble:.0%}",
        f"{step.traffic / 2**30:,.1f} GiB",
    )


def print_scorecard(card: Scorecard) -> None:
    console.print(f"{card.params:,} parameters, context of {card.context_length:,} tokens")
    for kind, scores in (("source", card.sources), ("text", card.texts)):
        if scores:
            header = (kind, "documents", "tokens", "loss", "95% margin", "bits per byte")
            print_table(header, (_text_row(name, score) for name, score in scores.items()))
    if card.benchmarks:
        print_table(
            ("benchmark", "questions", "loss per character", "bits per byte", "accuracy", "95% interval"),
            (_benchmark_row(name, score) for name, score in card.benchmarks.items()),
        )
    if searched := {name: score for name, score in card.benchmarks.items() if score.contamination}:
        print_table(
            ("contamination", "threshold", "contaminated", "all", "clean", "estimated gain", "significant"),
            (_contamination_row(name, score) for name, score in searched.items()),
        )
    for name, score in card.benchmarks.items():
        if score.shortened:
            warn(f"{score.shortened:,} questions of {name} are longer than the model's context, and lost their start.")
    if card.needles:
        depths = dict.fromkeys(f"depth {result.depth:.0%}" for result in card.needles)
        by_length = groupby(card.needles, lambda result: result.length)
        print_table(
            ("needles found (loss)", *depths),
            (
                (f"{length:,} tokens", *(f"{r.found:.0%} ({r.loss:.1f})" for r in results))
                for length, results in by_length
            ),
        )


def _text_row(name: str, score: TextScore) -> tuple[str, ...]:
    figures = map(_number, (score.loss, score.loss_margin, score.bits_per_byte))
    return name, f"{score.documents:,}", f"{score.tokens:,}", *figures


def _benchmark_row(name: str, score: BenchmarkScore) -> tuple[str, ...]:
    accuracy = "-" if score.accuracy is None else f"{score.accuracy:.1%}"
    interval = " to ".join(f"{edge:.1%}" for edge in score.accuracy_interval or ()) or "-"
    return (
        name,
        f"{score.questions:,}",
        _number(score.loss_per_character),
        _number(score.bits_per_byte),
        accuracy,
        interval,
    )


def _contamination_row(name: str, score: BenchmarkScore) -> tuple[str, ...]:
    found = score.contamination
    assert found
    form = ".1%" if found.measure == "accuracy" else ".4f"
    return (
        name,
        f"{found.threshold:.0%}",
        f"{found.contaminated / score.questions:.1%}",
        f"{found.score:{form}}",
        "-" if found.clean_score is None else f"{found.clean_score:{form}}",
        "-" if found.gain is None else f"{found.gain:+{form}}",
        "yes" if found.significant else "no",
    )


def _print_model(summary: RunSummary) -> None:
    model = summary.architecture
    console.print(
        f"Model: {summary.params:,} parameters ({model.layers} layers, width {model.width:,}, FFN {model.ffn_width:,}, "
        f"heads {model.heads}/{model.kv_heads}, vocabulary {model.vocab_size:,})"
    )
    console.print(
        f"Schedule: {summary.planned_tokens:,} tokens in {summary.planned_steps:,} steps, "
        f"peak learning rate {summary.peak_rate:.2g}"
    )


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    lines = [[printable(cell) for cell in row] for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    console.print()
    for name, *figures in lines:
        console.print("  ".join([name.ljust(widths[0]), *map(str.rjust, figures, widths[1:])]).rstrip())
    console.print()


def _number(value: float | None) -> str:
    return "-" if value is None else f"{value:.4f}"


def _duration(seconds: float) -> str:
    for unit, size in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} seconds"
