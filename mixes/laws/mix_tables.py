"""Predictions for a table of mixes."""

import csv
import io
from collections.abc import Mapping, Sequence
from typing import Any

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.tables import Table, column_key
from mixes.laws.mixing import MixLaw
from mixes.laws.runs import Runs


def predict_table(
    law: MixLaw, table: Table, params: float | None = None, tokens: float | None = None
) -> list[dict[str, Any]]:
    """Each row's `run` and weights, with a `loss_<target>` for each target. A scale that is given beats the table's."""
    mixes = Runs(table, table.rows)
    known = {column_key(source) for source in law.sources}
    for source, column in mixes.prefixed("w_").items():
        if source not in known and mixes.numbers(column).any():
            raise FodderError(
                f'{table.path} gives weight to "{source}", which the law has not seen. '
                f"It knows: {', '.join(law.sources)}."
            )
    columns = [f"w_{source}" for source in law.sources]
    weights = mixes.weights(columns)
    scales = {
        name: mixes.positive(name) if given is None and name in law.runs.varied and table.find(name) else given
        for name, given in (("params", params), ("tokens", tokens))
    }
    losses = law.predict(weights, **scales)
    return [
        ({"run": row.get("run")} if table.find("run") else {})
        | dict(zip(columns, mix.tolist(), strict=True))
        | {f"loss_{target}": loss for target, loss in zip(law.targets, predicted.tolist(), strict=True)}
        for row, mix, predicted in zip(table.rows, weights, losses, strict=True)
    ]


def write_csv(path: str, rows: Sequence[Mapping[str, Any]]) -> None:
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(column for row in rows for column in row)), lineterminator="\n")
    writer.writeheader()
    writer.writerows({column: _cell(value) for column, value in row.items()} for row in rows)
    storage.write_bytes(path, text.getvalue().encode())


def _cell(value: Any) -> Any:
    if isinstance(value, float):
        return f"{value:.10g}"
    # A spreadsheet would run such a name as a formula.
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@")) else value
