import numpy as np

from pipelines.engine import Batch
from pipelines.stages.keep_one import KeepOne


class ExactDedup(KeepOne):
    """Keeps one of each set of identical texts, so that MinHash has fewer to join."""

    part_of, reason = "minhash", "exact_duplicate"

    def key_of(self, batch: Batch, keys: np.ndarray) -> np.ndarray:
        return keys["text"]
