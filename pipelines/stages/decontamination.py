from collections.abc import Iterator, Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from curation.decontamination import (
    BenchmarkIndex,
    DecontaminationSettings,
    compile_benchmarks,
    write_contamination_report,
)
from curation.document import Document, Drop
from fodder_core import storage
from pipelines.engine import Asset, RowStage
from pipelines.engine.tally import Tally

REPORT_FOLDER = "contamination"


class Decontamination(RowStage):
    """Drops documents that hold benchmark examples, and reports how much of each benchmark the corpus has."""

    settings: DecontaminationSettings
    reads = ("text",)
    working_columns = {"benchmark_grams": pa.list_(pa.int64())}

    def resolve(self) -> dict[str, Asset]:
        return {"benchmarks": Asset.of(compile_benchmarks(self.settings))} if self.settings.benchmarks else {}

    def apply(self, document: Document) -> Drop | None:
        if not self.assets:
            return None
        drop, seen = self._index().check(document.split_words())
        document.benchmark_grams = seen.tolist()
        return drop

    def describe(self, document: Document) -> str:
        return "" if self.settings.benchmarks else "no benchmarks were given"

    def collect(self, table: pa.Table) -> dict[str, np.ndarray]:
        grams = {"before": table["benchmark_grams"], "after": table["benchmark_grams"].filter(table["stage"].is_null())}
        return {when: pc.list_flatten(lists).to_numpy() for when, lists in grams.items()} if self.assets else {}

    def report(self, sets: Mapping[str, np.ndarray], folder: str) -> Tally:
        if not self.assets:
            return {}
        after, before = (sets.get(when, np.zeros(0, np.int64)) for when in ("after", "before"))
        folder = storage.join(folder, REPORT_FOLDER)
        return {"contamination": write_contamination_report(self.settings, self._index(), after, folder, before)}

    def warnings(self, summary: Tally) -> Iterator[str]:
        if self.assets:
            yield from self._index().warnings
        else:
            yield "No --benchmarks were given, so nothing was decontaminated."

    def _index(self) -> BenchmarkIndex:
        return self.load(BenchmarkIndex, "benchmarks")
