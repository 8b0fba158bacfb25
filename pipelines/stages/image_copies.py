from collections import Counter
from typing import TYPE_CHECKING

import numpy as np

from curation.dedup.clusters import LINK, Graph
from curation.media.copies import link_copies, member_type
from curation.media.row import IMAGE, MediaRow, all_but
from curation.media.settings import CopySettings
from pipelines.engine import Batch
from pipelines.engine.tally import Tally
from pipelines.stages.kmeans import KMeans
from pipelines.stages.minhash import MinHash

if TYPE_CHECKING:
    from pipelines.engine.flow import Flow

_ANY_SIZE = 256


class ImageCopies(MinHash):
    """Links the images whose vectors are close, within k-means clusters, and keeps one of each connected component."""

    part_of, reasons = "dedup", ("near_duplicate",)
    settings: CopySettings  # type: ignore[assignment]
    skips = all_but(IMAGE)
    reads = ("keys", "values", "copy_vector")

    def link(self, flow: "Flow") -> None:
        sizes = flow.total("Filter, score and embed", _count, ["copy_vector"])
        self._member, images = member_type(int(next(iter(sizes), _ANY_SIZE))), int(sum(sizes.values()))
        probes = self.settings.probes
        join = KMeans(self._members, self._member, "id", images, self.settings.cluster_size, probes).fit(flow)
        flow.shuffle(join, self._link, _start_graph, self._member, LINK, probes * images)

    def describe(self, row: MediaRow) -> None:  # type: ignore[override]
        return None

    def _members(self, batch: Batch) -> np.ndarray:
        """An earlier folder that skipped dedup has no vectors."""
        numbered = ((number, row) for number, row in zip(batch.numbers, batch.rows, strict=True) if row.copy_vector)
        places = ((np.array([0, 0, batch.block.index, number], "<u4").tobytes(), row) for number, row in numbered)
        packed = (place + bytes.fromhex(row.id)[:8] + row.copy_vector for place, row in places)
        return np.frombuffer(b"".join(packed), self._member)

    def _link(self, members: np.ndarray) -> np.ndarray:
        return link_copies(members, self.settings.threshold)


def _count(batch: Batch) -> Tally:
    """The images, under the size of their vectors."""
    return dict(Counter(str(len(row.copy_vector)) for row in batch.rows if row.copy_vector))


def _start_graph(batch: Batch, links: np.ndarray) -> None:
    batch.save("graph-0", **vars(Graph.from_links(batch.block.rows, batch.block.index, links)))
