"""Finds silent corruption, by comparing the tensors that several ranks must hold bit for bit alike."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

import torch
import torch.distributed as dist
from torch import Tensor
from torch.distributed.tensor import DTensor

from fodder_core.errors import FodderError
from training.outputs.events import Event, record_event
from training.parallelism.cluster import Cluster

# Replicas hold the same shards, and the ends of a pipeline both hold tied embeddings. Other dimensions only split.
_COPYING = ("replicate", "pipeline")


class Corrupted(FodderError):
    """Copies of a tensor differ."""


def compare_copies(state: Mapping[str, Tensor], cluster: Cluster, folder: Path, step: int) -> None:
    """All ranks call this, and all raise `Corrupted` if any two copies differ."""
    dimensions = [dimension for dimension in _COPYING if cluster.degree(dimension) > 1]
    if cluster.mesh is None or not dimensions:
        return
    own = {name: int(checksum(tensor)) for name, tensor in state.items()}
    faults: list[tuple[str, list[int]]] = []
    for dimension in dimensions:
        members = [(dist.get_rank(), own)] * cluster.degree(dimension)
        dist.all_gather_object(members, members[0], group=cluster.mesh.get_group(dimension))
        faults += find_odd_copies(dict(members))
    if not any(cluster.add_up(len(faults))):
        return
    found = [faults[:1]] * cluster.ranks
    dist.all_gather_object(found, faults[:1])
    name, ranks = min((fault for some in found for fault in some), key=lambda fault: len(fault[1]))
    message = (
        f"After step {step:,}, the copies of {name} differ. The memory or arithmetic of rank "
        f"{' or '.join(map(str, ranks))} is faulty. The run stops without saving."
    )
    if cluster.leads:
        record_event(folder, Event(kind="corruption", step=step, message=message, ranks=ranks))
    cluster.wait()  # Or torchrun would end the first rank before it has said so.
    raise Corrupted(f"Copies of the model differ after step {step:,}. Run it again to go on from the last checkpoint.")


def checksum(tensor: Tensor) -> Tensor:
    """The sum of this rank's part, read as integers. A change to any one value changes it."""
    local = tensor.to_local() if isinstance(tensor, DTensor) else tensor
    return local.view(torch.int32 if local.element_size() == 4 else torch.int16).sum(dtype=torch.int64)


def find_odd_copies(checksums: Mapping[int, Mapping[str, int]]) -> list[tuple[str, list[int]]]:
    """The names whose copies differ, each with the ranks that a majority contradicts or, without one, all its ranks."""
    copies: defaultdict[str, dict[int, int]] = defaultdict(dict)
    for rank, sums in checksums.items():
        for name, value in sums.items():
            copies[name][rank] = value
    faults = []
    for name, values in copies.items():
        usual, count = Counter(values.values()).most_common(1)[0]
        if count < len(values):
            faults.append((name, [rank for rank in values if values[rank] != usual or 2 * count <= len(values)]))
    return faults
