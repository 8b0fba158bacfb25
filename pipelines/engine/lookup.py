"""Finding single rows in a work folder."""

from collections.abc import Collection, Iterator
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from fodder_core import storage
from pipelines.engine.columns import read_columns
from pipelines.engine.workspace import Workspace


def rows_as_read(workspace: Workspace, ids: Collection[str], columns: pa.Schema) -> Iterator[dict[str, Any]]:
    """The rows with these ids, as reading left them. The columns are loaded only for blocks that hold one."""
    wanted, no_columns = pa.array(ids, pa.string()), pa.schema([])
    for file in (file for folder in workspace.steps_named("read") for file in storage.list_files(folder)):
        if file.path.endswith(".arrow"):
            is_wanted = pc.is_in(read_columns([(file.path, no_columns)], no_columns)[0]["id"], wanted)
            if pc.any(is_wanted).as_py():
                yield from read_columns([(file.path, columns)], columns)[0].filter(is_wanted).to_pylist()
