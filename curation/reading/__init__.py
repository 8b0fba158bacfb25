"""From addresses to records: find the input files, cut them into splits, and read each split."""

from curation.reading.inputs import find_inputs
from curation.reading.model import DAMAGE_REASONS, InputFile, InputSettings, Skipped, Split
from curation.reading.planning import plan_splits
from curation.reading.reader import SplitReader, read_split
from curation.reading.sampling import sample_splits
from curation.reading.sizes import look_up

__all__ = [
    "DAMAGE_REASONS",
    "InputFile",
    "InputSettings",
    "Skipped",
    "Split",
    "SplitReader",
    "find_inputs",
    "look_up",
    "plan_splits",
    "read_split",
    "sample_splits",
]
