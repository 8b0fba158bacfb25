import numpy as np
import xxhash

from curation.dedup.keys import keys_dtype
from curation.media import pictures
from curation.media.hashes import phash
from curation.media.row import IMAGE, MediaRow
from curation.media.settings import CopySettings
from pipelines.engine import RowStage


class MediaKeys(RowStage):
    """Hashes a record's bytes. The keys are published too, so it runs even where dedup doesn't."""

    name = "dedup_keys"
    dedup: CopySettings
    ignores = ("model", "threshold", "cluster_size", "probes", "max_edges_in_memory")
    can_skip = can_drop = False
    reads = ("data", "text", "width", "height", "dataset", "is_page")
    writes = ("keys", "values")

    def apply(self, row: MediaRow) -> None:
        keys = np.zeros((), keys_dtype(1))
        keys["id"], keys["text"] = np.frombuffer(bytes.fromhex(row.id), "<u8"), _digest(row.data or b"")
        # The later `date` wins, and then the greater `length`: here the larger picture, and then the longer text.
        keys["date"], keys["length"] = (row.width or 0) * (row.height or 0), len(row.text)
        keys["rank"] = self.dedup.rank(row.dataset, row.source_kind)
        if row.source_kind == IMAGE and not row.is_page:  # By this, a later run knows a copy of what was removed.
            keys["bands"] = np.frombuffer(phash(pictures.decode(row.data or b"")), "<u8")
        row.keys = keys.tobytes()
        row.values.setdefault("copies", 1)

    def describe(self, row: MediaRow) -> None:
        return None


def _digest(data: bytes) -> np.ndarray:
    return np.frombuffer(xxhash.xxh3_128_digest(data), "<u8")
