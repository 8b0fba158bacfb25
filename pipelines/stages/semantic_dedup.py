import functools
from collections import Counter
from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import xxhash

from curation.dedup import semantic
from curation.dedup.keys import UNDATED, spell_id
from curation.dedup.settings import DedupSettings, SemanticDedupSettings
from curation.document import Document, Drop
from fodder_core.errors import name_some
from pipelines.engine import Batch, CorpusStage
from pipelines.engine.tally import Tally, add
from pipelines.stages.kmeans import KMeans

if TYPE_CHECKING:
    from pipelines.engine.flow import Flow


class SemanticDedup(CorpusStage):
    """Of a language's documents whose vectors are close, keeps the one with the best quality score."""

    settings: SemanticDedupSettings
    dedup: DedupSettings
    skips = ("code",)
    reads: tuple[str, ...] = ("semantic_vector", "language", "dataset", "quality_score", "date", "text")
    title = "Compare meanings"

    @property
    def is_needed(self) -> bool:
        return self.settings.enabled

    def group_of(self, document: Document) -> str:
        """Only documents of one group are compared."""
        return document.language or ""

    def merit(self, document: Document) -> float:
        return -np.inf if document.quality_score is None else document.quality_score

    def exchange(self, flow: "Flow") -> None:
        widths = flow.total("Filter, score and embed", _count, ["semantic_vector"])
        width, documents = next(iter(widths), "1"), int(sum(widths.values()))
        self.key_type, probes = semantic.member_type(int(width)), self.settings.probes
        join = KMeans(self._rows, self.key_type, "text", documents, self.settings.cluster_size, probes).fit(flow)
        claim, save = semantic.CLAIM, functools.partial(_save, "claims")
        flow.shuffle(join, self.decide, save, self.key_type, claim, probes * documents)
        save = functools.partial(_save, "answers")
        flow.shuffle(_ask_about_winners, semantic.uphold, save, claim, None, documents, with_rows=False)

    def decide(self, keys: np.ndarray) -> np.ndarray:
        return semantic.find_copies(keys, self.settings.threshold)

    def settle(self, batch: Batch, answers: np.ndarray) -> None:
        documents = dict(zip(batch.numbers, batch.rows, strict=True))
        for claim in semantic.closest_claims(answers):
            document = documents[claim["row"]]
            document.drop = Drop("semantic_duplicate", f"cosine {claim['cosine']:.3f}")
            document.duplicate_of = spell_id(claim["winner"])
        for language in (each.language or "und" for each in batch.rows if not each.semantic_vector):
            add(batch.tally, "not_embedded", language)

    def warnings(self, summary: Tally) -> Iterator[str]:
        if counts := summary.get("not_embedded"):
            yield (
                f"semantic_dedup passed over {sum(counts.values()):,} documents, in {name_some(sorted(counts))}: "
                "its model doesn't know their language or script. Another may: set semantic_dedup.model."
            )

    def _rows(self, batch: Batch) -> np.ndarray:
        numbered = zip(batch.numbers, batch.rows, strict=True)
        rows = [
            (
                xxhash.xxh3_64_intdigest(self.group_of(each).encode()),
                batch.block.index,
                number,
                np.frombuffer(bytes.fromhex(each.id), "<u8"),
                self.dedup.rank(each.dataset, each.source_kind),
                self.merit(each),
                int(each.date.timestamp()) if each.date else UNDATED,
                len(each.text),
                xxhash.xxh3_64_intdigest(each.text.encode()),
                np.frombuffer(each.semantic_vector, np.int8),
            )
            for number, each in numbered
            if each.semantic_vector
        ]
        return np.array(rows, self.key_type)


def _count(batch: Batch) -> Tally:
    """The documents, under the width of their vectors."""
    return dict(Counter(str(len(each.semantic_vector)) for each in batch.rows if each.semantic_vector))


def _save(name: str, batch: Batch, answers: np.ndarray) -> None:
    batch.save(name, answers=answers)


def _ask_about_winners(batch: Batch) -> np.ndarray:
    return semantic.ask_about_winners(batch.load("claims")["answers"])
