"""torch's record of each rank's latest collectives, read as JSON."""

import json
from typing import Any, NamedTuple

import torch.distributed as dist
from torch._C import _distributed_c10d as c10d


class Collective(NamedTuple):
    name: str
    group: str
    ranks: list[int]
    """Those of the group."""


def read_recorders(only_unfinished: bool) -> dict[str, Any]:
    """Each backend has a recorder of its own."""
    dumps = {"gloo": c10d._dump_fr_trace_json(True, only_unfinished)}
    if dist.is_nccl_available():
        dumps["nccl"] = c10d._dump_nccl_trace_json(True, only_unfinished)  # type: ignore[attr-defined]
    if hasattr(c10d, "FlightRecorderHook"):  # What "nccl" means in later versions of torch.
        dumps["nccl2"] = c10d._dump_fr_trace_json(True, only_unfinished, "nccl2")
    return {backend: json.loads(dump) for backend, dump in dumps.items()}


def find_unfinished(recorders: dict[str, Any]) -> list[Collective]:
    """Oldest first."""
    entries = [
        (entry, recorder["pg_config"].get(entry["process_group"][0], {}))
        for recorder in recorders.values()
        for entry in recorder.get("entries", ())
        if not entry["retired"] and entry["state"] != "completed"
    ]
    return [
        Collective(
            f"{entry['profiling_name']} number {entry['p2p_seq_id' if entry['is_p2p'] else 'collective_seq_id']}",
            entry["process_group"][1],
            json.loads(group.get("ranks", "[]")),
        )
        for entry, group in sorted(entries, key=lambda pair: pair[0]["time_created_ns"])
    ]
