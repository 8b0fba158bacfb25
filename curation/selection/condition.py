"""A user's condition in SQL, which DuckDB works out on a table with no access to files or the network."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import duckdb
import numpy as np
import pyarrow as pa

from fodder_core.errors import FodderError

_CONFINED: dict[str, Any] = {
    **dict.fromkeys(("enable_external_access", "python_enable_replacements"), False),
    **dict.fromkeys(("autoinstall_known_extensions", "autoload_known_extensions"), False),
    "threads": 1,
}
# Functions of dates depend on the time zone in some of their forms, and that is fixed here.
_UNSTEADY = "SELECT function_name FROM duckdb_functions() GROUP BY ALL HAVING bool_and(stability <> 'CONSISTENT')"
# These are parsed as columns, or are macros, so the catalogue doesn't tell.
_CLOCKS = {"current_date", "current_time", "current_timestamp", "localtime", "localtimestamp", "ago"}


def check_condition(condition: str, columns: pa.Schema) -> None:
    """Refuse one that doesn't fit the columns, or whose answer would depend on more than the row."""
    with _connect(condition, columns) as connection:
        expression = duckdb.SQLExpression(condition)
        [(tree,)] = connection.execute("SELECT json_serialize_sql(?)", [f"SELECT {expression}"]).fetchall()
        nodes = list(_nodes(json.loads(tree)))
        if any(node.get("class") == "SUBQUERY" for node in nodes):
            raise _refuse(condition, "It can read only a document's own columns, so it can't hold a subquery.")
        names = {node.get("function_name") or node.get("column_names", [""])[-1] for node in nodes}
        changing = connection.execute(_UNSTEADY)
        unsteady = _CLOCKS.union(name for (name,) in changing.fetchall()) - set(columns.names)
        if found := unsteady.intersection(name.lower() for name in names):
            raise _refuse(
                condition,
                f"{min(found)} changes from run to run. Write a date out, or take a sample with hash(id) % 10 = 0.",
            )
        rows = connection.from_arrow(columns.empty_table())
        if (kinds := [str(kind) for kind in rows.select(expression).types]) != ["BOOLEAN"]:
            raise _refuse(condition, f"It gives {', '.join(kinds)}, not true or false. Compare it, as in words > 100.")
        rows.filter(expression)  # Only a filter refuses aggregates and windows.


def meets(condition: str, table: pa.Table) -> np.ndarray:
    """For each row. As in a WHERE clause, null counts as false."""
    with _connect(condition, table.schema) as connection:
        answers = connection.from_arrow(table).select(duckdb.SQLExpression(condition)).fetchall()
    return np.array([bool(answer) for (answer,) in answers], bool)


@contextmanager
def _connect(condition: str, columns: pa.Schema) -> Iterator[duckdb.DuckDBPyConnection]:
    with duckdb.connect(config=_CONFINED) as connection:
        connection.execute("SET TimeZone = 'UTC'; SET lock_configuration = true").fetchall()
        try:
            yield connection
        except duckdb.Error as error:
            fault = str(error).partition("\n")[0].replace(" in FROM clause!", "").rstrip(".!") + "."
            if "Referenced column" in fault:
                fault += f" The columns are {', '.join(columns.names)}. Put text in single quotes, as in 'en'."
            raise _refuse(condition, fault) from error


def _refuse(condition: str, fault: str) -> FodderError:
    return FodderError(f"The condition `{condition}` can't be used. {fault}")


def _nodes(tree: Any) -> Iterator[dict[str, Any]]:
    if isinstance(tree, dict):
        yield tree
    for child in tree.values() if isinstance(tree, dict) else tree if isinstance(tree, list) else ():
        yield from _nodes(child)
