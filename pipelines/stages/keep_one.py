"""What the three stages of document dedup share. It is no stage itself."""

import numpy as np

from curation.dedup import survivors
from curation.dedup.keys import join_keys, spell_id
from curation.document import Drop
from pipelines.engine import Batch, CorpusStage


class KeepOne(CorpusStage):
    """Of the documents that share a key, keeps one."""

    reason: str
    reads: tuple[str, ...] = ("keys", "values")
    writes = ("values",)
    sees_earlier = True
    key_type, answer_type = survivors.CANDIDATE, survivors.DECISION
    title = "Match documents"

    def key_of(self, batch: Batch, keys: np.ndarray) -> np.ndarray:
        """Each document's 128-bit key. Those with zeros take no part."""
        raise NotImplementedError

    def keys(self, batch: Batch) -> np.ndarray:
        return survivors.best_in_block(self._candidates(batch))

    def decide(self, keys: np.ndarray) -> np.ndarray:
        return survivors.choose_copy(keys)

    def settle(self, batch: Batch, answers: np.ndarray) -> None:
        documents = dict(zip(batch.numbers, batch.rows, strict=True))
        outcomes = survivors.settle(self._candidates(batch), answers)
        for outcome in outcomes[outcomes["copies"] != 1]:
            document = documents[outcome["row"]]
            if outcome["copies"]:
                document.values["copies"] = int(outcome["copies"])
            else:
                document.drop, document.duplicate_of = Drop(self.reason), spell_id(outcome["winner"])
                document.values.pop("copies", None)
        for outcome in outcomes[outcomes["supersedes"].any(axis=1) & (outcomes["copies"] > 0)]:
            documents[outcome["row"]].supersedes = spell_id(outcome["supersedes"])

    def _candidates(self, batch: Batch) -> np.ndarray:
        keys = join_keys([document.keys for document in batch.rows])
        copies = [document.values.get("copies", 1) for document in batch.rows]
        block = batch.block
        return survivors.candidates(
            self.key_of(batch, keys), keys, copies, block.index, batch.numbers, block.is_earlier
        )
