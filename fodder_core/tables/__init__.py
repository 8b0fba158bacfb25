"""Users' tables: CSV or TSV as spreadsheets save them, JSON Lines, a JSON array or Parquet. Text may be compressed."""

from collections.abc import Collection

from fodder_core.errors import FodderError
from fodder_core.tables.formats import iter_rows
from fodder_core.tables.numbers import parse_number
from fodder_core.tables.summary_rows import without_summary_rows
from fodder_core.tables.table import Row, Table, column_key

__all__ = ["Row", "Table", "column_key", "iter_rows", "parse_number", "read_table"]


def read_table(path: str, names: Collection[str] = ()) -> Table:
    """Read a whole table's data, and refuse one without any. `names` are columns that the user chose."""
    rows = list(iter_rows(path, names))
    if not rows:
        raise FodderError(f"{path} has no rows of data.")
    return without_summary_rows(Table(path, list(dict.fromkeys(name for row in rows for name in row.values)), rows))
