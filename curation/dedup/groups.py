"""Grouping rows of hashes."""

from collections.abc import Sequence

import numpy as np


def leaders(rows: np.ndarray, order: Sequence[str]) -> np.ndarray:
    """For each row, the index of the row that sorts first by the fields `order` among those with its key.

    The key is the field `key`, together with `check` where rows have one.
    """
    result = np.arange(len(rows))
    _, group, sizes = np.unique(rows["key"], return_inverse=True, return_counts=True)
    shared = np.flatnonzero(sizes[group] > 1)  # Most keys stand alone, and need no full sort.
    keys = [name for name in ("key", "check") if name in (rows.dtype.names or ())]
    shared = shared[np.lexsort([rows[name][shared] for name in reversed([*keys, *order])])]
    is_first = np.arange(len(shared)) == 0
    for name in keys:
        is_first[1:] |= rows[name][shared[1:]] != rows[name][shared[:-1]]
    result[shared] = shared[is_first][np.cumsum(is_first) - 1]
    return result


def make_rows(dtype: np.dtype, length: int, **columns: object) -> np.ndarray:
    rows = np.zeros(length, dtype)
    for name, values in columns.items():
        rows[name] = values
    return rows
