import numpy as np
import xxhash

from curation.array_file import locate
from curation.dedup.groups import make_rows
from curation.dedup.keys import join_keys
from curation.document import Drop
from curation.media.resampling import grams_of, is_drawn
from curation.media.row import IMAGE, MediaRow, all_but
from curation.media.settings import ResamplingSettings
from pipelines.engine import Batch, CorpusStage


class ImageResampling(CorpusStage):
    """Keeps a pair if any n-gram of its caption is drawn. The more captions hold one, the less often it is."""

    name, title = "resampling", "Count n-grams"
    settings: ResamplingSettings
    skips = all_but(IMAGE)
    reads = ("text", "keys")
    key_type = np.dtype([("key", "<u8"), ("block", "<u4"), ("captions", "<u8")])
    keys_a_row = 20

    def keys(self, batch: Batch) -> np.ndarray:
        each = [np.zeros(0, np.uint64), *(grams_of(row.text, self.settings.max_words) for row in batch.rows)]
        grams, counts = np.unique(np.concatenate(each), return_counts=True)
        return make_rows(self.key_type, len(grams), key=grams, block=batch.block.index, captions=counts)

    def decide(self, keys: np.ndarray) -> np.ndarray:
        """Only the frequent are answered."""
        groups, totals = np.unique(keys["key"], return_inverse=True)[1], keys.copy()
        totals["captions"] = np.bincount(groups, keys["captions"])[groups]
        return totals[totals["captions"] > self.settings.threshold]

    def settle(self, batch: Batch, answers: np.ndarray) -> None:
        frequent = answers[answers["key"].argsort()]
        known = np.ascontiguousarray(frequent["key"])
        for row in batch.rows if len(frequent) else ():
            places, is_frequent = locate(known, grams := grams_of(row.text, self.settings.max_words))
            counts = frequent["captions"][places[is_frequent]]
            if is_frequent.all() and not is_drawn(grams, counts, self.settings.threshold, self._seed(row)):
                row.drop = Drop("resampled", f"its rarest n-gram is in {counts.min():,} captions")

    def _seed(self, row: MediaRow) -> int:
        """Of the picture's bytes and the caption, and not of where they lie."""
        content = join_keys([row.keys or b""])["text"].tobytes() + row.text.encode()
        return xxhash.xxh3_64_intdigest(content, self.settings.seed)
