from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from curation.dedup import semantic
from fodder_core import storage
from pipelines.engine import Batch
from pipelines.engine.stage import load_arrays, save_arrays

if TYPE_CHECKING:
    from pipelines.engine.flow import Flow


@dataclass(frozen=True)
class KMeans:
    """Deals a corpus's vectors into clusters, so that a stage need only compare the members of each."""

    members: Callable[[Batch], np.ndarray]
    """A block's rows, with the fields `key` and `vector`."""
    member_type: np.dtype
    hash_field: str
    """The 64-bit hash that picks and orders the sample for the centroids."""
    count: int
    cluster_size: int
    probes: int

    def fit(self, flow: "Flow") -> Callable[[Batch], np.ndarray]:
        """Returns what a later round asks with: each member, once for each of its nearest clusters."""
        clusters = semantic.count_clusters(self.count, self.cluster_size, self.probes)
        if clusters == 1:
            return self.members
        path = storage.join(flow.folder, "centroids.npz")

        def sample(batch: Batch) -> np.ndarray:
            members = self.members(batch)
            return members[semantic.is_sampled(members[self.hash_field], self.count, clusters)]

        def train(members: np.ndarray) -> np.ndarray:
            vectors = members["vector"][members[self.hash_field].argsort()]
            save_arrays(path, centroids=semantic.find_centroids(vectors, clusters))
            return members[:0]

        flow.shuffle(sample, train, lambda *_: None, self.member_type, None, None)
        return lambda batch: semantic.join_clusters(self.members(batch), load_arrays(path)["centroids"], self.probes)
