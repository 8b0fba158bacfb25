"""The findings of `experiment.py`, as Markdown tables."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from fodder.experiments.comparison import Change
from fodder.experiments.summaries import ComparisonSummary, MixSweepSummary, load_summary
from mixes.inventory import load_inventory


def show_sweep(folder: Path) -> None:
    summary = load_summary(folder)
    assert isinstance(summary, MixSweepSummary)
    sources, arms = list(summary.unique_tokens), summary.comparison.arms
    _table(
        ["Mix", *sources, "Predicted", "Observed", "Error", "Loss above the optimized mix"],
        (
            [
                name,
                *(f"{summary.predicted[name].weights[source]:.1%}" for source in sources),
                f"{summary.predicted[name].loss:.3f}",
                f"{arm.loss:.3f}",
                f"{summary.predicted[name].loss / arm.loss - 1:+.1%}",
                _change(arm.change),
            ]
            for name, arm in arms.items()
        ),
    )
    _table(
        ["Loss, predicted / observed", *sources],
        (
            [name, *(f"{summary.predicted[name].losses[source]:.3f} / {arm.losses[source]:.3f}" for source in sources)]
            for name, arm in arms.items()
        ),
    )


def show_ablation(folder: Path, corpora: Mapping[str, Path]) -> None:
    """`corpora` has each arm's tokenized folder."""
    summary = load_summary(folder)
    assert isinstance(summary, ComparisonSummary)
    rows = []
    for name, tokenized in corpora.items():
        inventory = load_inventory(str(tokenized))
        pages = sum(sum(inventory.totals("domain", "documents", held).values()) for held in (False, True))
        tokens = inventory.totals("domain")
        total = sum(tokens.values())
        shares = ", ".join(f"{domain} {count / total:.0%}" for domain, count in tokens.items() if count)
        rows.append([name, f"{pages:,}", f"{total / 1e6:.2f}M", shares])
    _table(["Corpus", "Pages kept", "Training tokens", "By domain"], rows)
    arms = summary.comparison.arms
    rows = [
        [target, *(f"{arm.losses[target]:.3f} {_change((arm.changes or {}).get(target))}" for arm in arms.values())]
        for target, share in summary.targets.items()
        if share
    ]
    _table(
        ["Loss on", *arms], [*rows, ["overall", *(f"{arm.loss:.3f} {_change(arm.change)}" for arm in arms.values())]]
    )


def _change(change: Change | None) -> str:
    if change is None:
        return ""
    margin = f" ± {change.interval[1] - change.change:.3f}" if change.interval else ""
    return f"({change.change:+.3f}{margin})"


def _table(headings: list[str], rows: Iterable[list[str]]) -> None:
    print()
    for cells in (headings, ["---"] * len(headings), *rows):
        print(f"| {' | '.join(cell.strip() for cell in cells)} |")
