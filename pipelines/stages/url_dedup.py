import numpy as np

from curation.dedup import survivors
from pipelines.engine import Batch
from pipelines.stages.keep_one import KeepOne


class UrlDedup(KeepOne):
    """Keeps the newest version of each URL."""

    reason = "duplicate_url"
    working_columns = {"supersedes": str}

    def key_of(self, batch: Batch, keys: np.ndarray) -> np.ndarray:
        return keys["url"]

    def decide(self, keys: np.ndarray) -> np.ndarray:
        return survivors.choose_version(keys)
