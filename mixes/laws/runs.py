"""Tables of training runs: which rows count, and their numbers as arrays."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.optimize import least_squares

from fodder_core.errors import FodderError
from fodder_core.tables import Row, Table, column_key, parse_number, read_table

WEIGHT_TOLERANCE = 0.03
_YES, _NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")
_LEFT_OUT = {
    "outlier": _YES,
    "in_fit": _NO,
    "in_published_fit": _NO,
    "split": ("target", "test", "validation", "held_out"),
}
_LOSSES_OF_DIVERGED_RUNS = ("nan", "inf", "+inf", "infinity", "diverged")
_LARGEST = 1e40


@dataclass
class Runs:
    """The rows in use. `warnings` names those that were left out."""

    table: Table
    rows: list[Row]
    warnings: list[str] = field(default_factory=list)

    @property
    def path(self) -> str:
        return self.table.path

    def numbers(self, column: str) -> np.ndarray:
        column = self.table.require(column)
        return np.array([self.table.number(row, column) for row in self.rows])

    def positive(self, column: str) -> np.ndarray:
        values = self.numbers(column)
        for row, value in zip(self.rows, values, strict=True):
            if not 1 / _LARGEST < value < _LARGEST:
                raise FodderError(f'{row.place}: "{column}" is {value:g}. It must be above zero, and under 1e40.')
        return values

    def losses(self, column: str) -> np.ndarray:
        for row in self.rows:
            if (text := str(row.get(column)).strip()).lower() in _LOSSES_OF_DIVERGED_RUNS:
                raise FodderError(f'{row.place}: "{column}" is {text}, so this run diverged. Remove the row.')
        return self.positive(column)

    def prefixed(self, prefix: str) -> dict[str, str]:
        """The columns that start with `prefix`, by the rest of their names."""
        keys = {column_key(column): column for column in self.table.columns}
        return {key.removeprefix(prefix): column for key, column in keys.items() if key.startswith(prefix)}

    def params_and_tokens(self) -> tuple[np.ndarray, np.ndarray]:
        """Either may be left to follow from `flops`, as C = 6ND."""
        has_params, has_tokens, has_flops = (self.table.find(name) for name in ("params", "tokens", "flops"))
        if has_flops and bool(has_params) != bool(has_tokens):
            given = self.positive("params" if has_params else "tokens")
            other = self.positive("flops") / 6 / given
            return (given, other) if has_params else (other, given)
        return self.positive("params"), self.positive("tokens")

    def weights(self, columns: Sequence[str]) -> np.ndarray:
        """Runs by sources, renormalised."""
        weights = np.column_stack([self.numbers(column) for column in columns])
        for row, mix in zip(self.rows, weights, strict=True):
            if mix.min() < 0:
                raise FodderError(f'{row.place}: "{columns[mix.argmin()]}" is {mix.min():g}. No weight is negative.')
            if abs(mix.sum() - 1) > WEIGHT_TOLERANCE + 1e-9:
                advice = "Divide them by 100" if abs(mix.sum() - 100) < 3 else "Mend them, or add the missing source"
                raise FodderError(f"{row.place}: the weights sum to {mix.sum():g}, not to 1. {advice}.")
        # An exact sum is the same in any order of the columns.
        return weights / np.array([[math.fsum(mix)] for mix in weights])

    def keep(self, kept: Sequence[bool] | np.ndarray) -> None:
        self.rows = [row for row, keep in zip(self.rows, kept, strict=True) if keep]

    def require_count(self, count: int, law: str) -> None:
        if len(self.rows) < count:
            raise FodderError(f"{self.path} has {len(self.rows)} usable runs. A {law} law needs at least {count}.")

    def keep_finished(self) -> None:
        """Leave out checkpoints from the middle of a run, whose learning rate had not decayed."""
        self.keep([_text(row, "final") not in _NO for row in self.rows])

    def drop_diverged(self, columns: Sequence[str]) -> None:
        """Leave out runs that are far worse than others of their scale on every target. A poor mix is good at one."""
        log_losses = np.log(np.column_stack([self.losses(column) for column in columns]))
        if len(self.rows) < 5:
            return
        scales = [np.log(self.positive(name)) for name in ("params", "tokens", "flops") if self.table.find(name)]
        design = np.column_stack([np.ones(len(self.rows)), *(scale - scale.mean() for scale in scales)])
        excess = np.column_stack([_robust_residuals(design, column) for column in log_losses.T])
        low, high = np.quantile(excess, [0.25, 0.75], axis=0)
        diverged = (excess > high + np.maximum(3 * (high - low), np.log(1.4))).all(axis=1)
        for index in np.flatnonzero(diverged):
            self.warnings.append(
                f"{self.rows[index].short_place}: left out as a diverged run. Its loss is "
                f"{np.exp(excess[index].mean()):.1f} times that of similar runs."
            )
        self.keep(~diverged)


def read_runs(path: str, where: Sequence[str] = ()) -> Runs:
    """The rows that meet every `COLUMN=VALUE` of `where`, less those that the table itself marks as not for fitting."""
    table = read_table(path)
    runs = Runs(table, table.rows, list(table.warnings))
    chosen = {_apply_condition(runs, condition) for condition in where}
    for name, marks in _LEFT_OUT.items():
        marked = [_text(row, name) in marks for row in runs.rows]
        if any(marked) and name not in chosen:
            runs.warnings.append(f'Left out {sum(marked)} of {len(marked)} rows, as the column "{name}" marks them.')
            runs.keep([not mark for mark in marked])
    if not runs.rows:
        raise FodderError(f"{path} has no rows left to fit. {' '.join(runs.warnings)}")
    return runs


def require_one_corpus(runs: Runs) -> None:
    names = sorted({_text(row, "dataset") for row in runs.rows})
    if len(names) > 1:
        raise FodderError(
            f"{runs.path} holds runs on several data sets ({', '.join(names)}), and a scaling law describes one. "
            f"Choose it with --where dataset={names[0]}"
        )


def _apply_condition(runs: Runs, condition: str) -> str:
    name, equals, text = condition.partition("=")
    if not equals:
        raise FodderError(f'--where takes COLUMN=VALUE, not "{condition}".')
    column = runs.table.require(name)
    wanted = {_comparable(column_key(value)) for value in text.split(",")}
    cells = [_text(row, column) for row in runs.rows]
    runs.keep([_comparable(cell) in wanted for cell in cells])
    if not runs.rows:
        raise FodderError(f"No row of {runs.path} has {condition}. Some values: {', '.join(sorted(set(cells))[:8])}.")
    return column_key(column)


def _comparable(text: str) -> float | str:
    number = parse_number(text)
    return text if number is None else number


def _text(row: Row, column: str) -> str:
    value = row.get(column)
    return "" if value is None else column_key(str(value))


def _robust_residuals(design: np.ndarray, values: np.ndarray) -> np.ndarray:
    start = np.r_[np.median(values), np.zeros(design.shape[1] - 1)]
    return least_squares(
        lambda line: values - design @ line, start, lambda _: -design, loss="soft_l1", f_scale=0.02
    ).fun
