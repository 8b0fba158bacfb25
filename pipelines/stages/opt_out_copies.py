import numpy as np
import xxhash

from curation.document import Drop
from curation.safety import SafetySettings
from pipelines.engine import KEY, Batch, CorpusStage


class OptOutCopies(CorpusStage):
    """Drops the WET copy of a page that opted out. The copy has lost the headers and tags that say so."""

    part_of, title = "safety", "Match opt-outs"
    settings: SafetySettings
    ignores = tuple(name for name in SafetySettings.model_fields if name != "honor_opt_outs")
    reads = ("url", "is_conversion")
    writes = ("text", "line_kinds")
    sees_dropped = True
    key_type = np.dtype([*KEY.descr, ("opted_out", "?")])

    @property
    def is_needed(self) -> bool:
        return self.settings.honor_opt_outs

    def keys(self, batch: Batch) -> np.ndarray:
        keys = [
            (xxhash.xxh3_64_intdigest(document.url.encode(errors="replace")), batch.block.index, row, opted_out)
            for row, document in zip(batch.numbers, batch.rows, strict=True)
            if document.url
            and ((opted_out := document.reason == "opt_out") or (document.is_conversion and not document.stage))
        ]
        return np.array(keys, self.key_type)

    def decide(self, keys: np.ndarray) -> np.ndarray:
        return keys[~keys["opted_out"] & np.isin(keys["key"], keys["key"][keys["opted_out"]])]

    def settle(self, batch: Batch, answers: np.ndarray) -> None:
        copies = set(answers["row"].tolist())
        for row, document in zip(batch.numbers, batch.rows, strict=True):
            if row in copies:
                document.drop = Drop("opt_out", "the page that this text is from opts out")
                document.text, document.line_kinds = "", b""
