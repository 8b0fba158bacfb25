"""Named arrays in one Arrow file. Workers map it into memory, so those on one machine share a single copy."""

import json
from collections.abc import Mapping
from os import PathLike
from typing import Any

import numpy as np
import pyarrow as pa

from fodder_core.errors import FodderError
from fodder_core.versioned import check_version


def pack_arrays(arrays: Mapping[str, np.ndarray], notes: Mapping[str, Any], version: int) -> bytes:
    """Return the file's content. `notes` is anything small that JSON can hold."""
    columns = {name: pa.LargeListArray.from_arrays([0, len(values)], values) for name, values in arrays.items()}
    batch = pa.record_batch(columns, metadata={"format_version": str(version), "notes": json.dumps(notes)})
    sink = pa.BufferOutputStream()
    with pa.ipc.new_file(sink, batch.schema) as writer:
        writer.write_batch(batch)
    return sink.getvalue().to_pybytes()


def map_arrays(path: str | PathLike[str], version: int) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """Return the read-only arrays and the notes of a local file."""
    try:
        batch = pa.ipc.open_file(pa.memory_map(str(path))).get_batch(0)
    except (OSError, pa.ArrowInvalid) as error:
        raise FodderError(f"{path} is missing or damaged. Delete the run's work folder and run again.") from error
    check_version({"format_version": int(batch.schema.metadata[b"format_version"])}, str(path), version, "array file")
    arrays = {name: batch[name].values.to_numpy() for name in batch.schema.names}
    return arrays, json.loads(batch.schema.metadata[b"notes"])


def locate(sorted_values: np.ndarray, wanted: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Where each of `wanted` would stand in `sorted_values`, and whether it does."""
    places = sorted_values.searchsorted(wanted)
    if not len(sorted_values):
        return places, np.zeros(len(wanted), bool)
    return places, sorted_values.take(places, mode="clip") == wanted
