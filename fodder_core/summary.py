"""`summary.json`: the figures of a curate run, whose size doesn't grow with the corpus."""

from typing import Any

from fodder_core import storage
from fodder_core.versioned import read_versioned

SUMMARY_NAME = "summary.json"
FORMAT_VERSION = 1
KEPT = "kept"
"""The stage and the reason of what stays."""
UNKNOWN = "none"
"""The language or domain of a record that was dropped before it had one."""
LINES = "lines"
"""Stands for a stage among the samples: these documents lost a line for the reason."""
ABOVE = "+"
"""A histogram's bin `0.5` counts values of exactly 0.5, and `0.5+` those between it and the next edge."""
TOP_QUALITY = 5
QUALITY_BIN = 0.25
"""The width of a bin of `quality_score` in the `profile` of the kept documents. A bin is named by its lower edge."""
SCORE_UNIT = 10_000
"""There, scores are summed in whole parts of this many to 1, so that the order of adding changes nothing."""


def read_summary(folder: str) -> dict[str, Any]:
    return read_versioned(storage.join(folder, SUMMARY_NAME), FORMAT_VERSION, "summary")
