from collections.abc import Iterator

import numpy as np

from curation.dedup.groups import leaders, make_rows
from curation.document import Drop
from pipelines.engine import Batch, CorpusStage
from pipelines.engine.tally import Tally, add


class UniqueIds(CorpusStage):
    """Keeps the first of the documents that share an id, as those of two curated folders can."""

    name, part_of, title = "unique_ids", "read", "Match ids"
    reads = ()
    key_type = np.dtype([("key", "<u8"), ("check", "<u8"), ("block", "<u4"), ("row", "<u4")])

    def keys(self, batch: Batch) -> np.ndarray:
        ids = np.frombuffer(bytes.fromhex("".join(document.id for document in batch.rows)), "<u8")
        places = {"block": batch.block.index, "row": batch.numbers}
        return make_rows(self.key_type, len(batch.rows), key=ids[::2], check=ids[1::2], **places)

    def decide(self, keys: np.ndarray) -> np.ndarray:
        return keys[leaders(keys, ("block", "row")) != np.arange(len(keys))]

    def settle(self, batch: Batch, answers: np.ndarray) -> None:
        documents = dict(zip(batch.numbers, batch.rows, strict=True))
        for row in answers["row"].tolist():
            documents[row].drop = Drop("duplicate_id", "another input holds the same document")
            add(batch.tally, "duplicate_ids")

    def warnings(self, summary: Tally) -> Iterator[str]:
        if count := summary.get("duplicate_ids"):
            yield f"The inputs overlap. {count:,} further copies of their documents were dropped as duplicate_id."
