"""What sets one kind of record apart from another. A config names its kind, and the frame of a run does the rest."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pyarrow as pa

from curation.document import Document
from fodder_core.manifest import KindName
from pipelines.engine.tally import Tally

Profile = Callable[[Sequence[Any]], Tally]
"""Gives what the summary says of the records that stay."""


@dataclass(frozen=True)
class RecordKind:
    name: KindName
    stages: Sequence[str]
    presets: Mapping[str, dict[str, Any]]
    row_type: type[Document]
    stored: pa.Schema
    """The columns of `row_type` that are kept in the work folder."""
    corpus: pa.Schema
    signals: pa.Schema
    """Those of `corpus/` and `signals/`, before any that stages or the input add."""
    profile: Profile
    preload: str
    """A module that local workers import before their first task."""
    key_columns: tuple[str, ...] = ("language", "line_keys")
    """What `keys/` holds besides the dedup keys, for a later run with `--against`."""
    payload: str | None = None
    """A column of bytes that goes into WebDataset shards, of which `corpus/` is then the index."""

    def restore(self, values: Mapping[str, Any]) -> Document:
        """The record that a row of `corpus/` stands for."""
        record = self.row_type()
        for name, value in values.items():
            setattr(record, name, value)
        record.derive_columns()
        return record
