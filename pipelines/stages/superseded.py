import numpy as np

from curation.document import Drop
from pipelines.engine import Batch, CorpusStage


class Superseded(CorpusStage):
    """Drops the documents that another curated folder has a newer version of. Its lists come as earlier blocks."""

    name, part_of, title = "superseded", "read", "Match ids"
    reads = ("folder", "superseded_by")
    sees_earlier = True
    key_type = np.dtype(
        [("key", "<u8"), ("id", "S32"), ("newer", "S32"), ("folder", "<u4"), ("block", "<u4"), ("row", "<u4")]
    )

    def keys(self, batch: Batch) -> np.ndarray:
        keys = [
            (int(each.id[:16], 16), each.id, each.superseded_by or "", each.folder, batch.block.index, number)
            for number, each in zip(batch.numbers, batch.rows, strict=True)
        ]
        return np.array(keys, self.key_type)

    def decide(self, keys: np.ndarray) -> np.ndarray:
        listed = np.sort(keys[keys["newer"] != b""], order=["id", "newer"])
        named = keys[(keys["newer"] == b"") & np.isin(keys["id"], listed["id"])]
        # A record that was extracted anew keeps its id, so the copy in the folder that lists it is the newer one.
        for folder in np.unique(listed["folder"]):
            named = named[(named["folder"] != folder) | ~np.isin(named["id"], listed["id"][listed["folder"] == folder])]
        named["newer"] = listed["newer"][listed["id"].searchsorted(named["id"])]
        return named

    def settle(self, batch: Batch, answers: np.ndarray) -> None:
        documents = dict(zip(batch.numbers, batch.rows, strict=True))
        for row, newer in answers[["row", "newer"]].tolist():
            if newer.decode() == documents[row].id:
                documents[row].drop = Drop("superseded", "another input has a newer extraction of the same record")
            else:
                documents[row].drop, documents[row].duplicate_of = Drop("superseded"), newer.decode()
