"""`fodder score`: the language, topic and scores of every input row, with no filtering."""

import os
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from classifiers.decisions import route
from classifiers.models import resolve_models
from classifiers.pages import page_of, plan_reading, read_records
from classifiers.scores import CLASS_NAMES, FIELDS, SCORE_NAMES, Scores, apply_encoded
from classifiers.settings import QualitySettings
from classifiers.tiers import Encoders, FastTier, Reading
from curation.document import Drop, Record
from curation.extraction import Extracted, ExtractSettings
from curation.language import LanguageIdentifier, LanguageSettings, resolve_model
from curation.reading import InputSettings
from fodder_core import storage
from fodder_core.errors import FodderError

_ROWS_AT_ONCE = 512
_COLUMNS = [
    *((name, pa.string()) for name in ("source", "url", "language")),
    ("language_score", pa.float32()),
    *((name, pa.string()) for name in ("domain", *CLASS_NAMES)),
    *((column, pa.float32()) for name, column in FIELDS.items() if name not in CLASS_NAMES),
]


class Scorer:
    """Identifies the language, then runs both tiers on every page, whatever the first makes of it."""

    def __init__(self, language: LanguageSettings, quality: QualitySettings) -> None:
        models = resolve_models(quality)
        self._identifier = LanguageIdentifier(resolve_model(language))
        self._fast, self._encoders = FastTier(models), Encoders(models)

    def score(self, pages: Sequence[Extracted]) -> list[tuple[str, float, Scores]]:
        """Each page's language, the probability of that language, and its scores."""
        identified = [self._identifier.identify(page.text, page.line_kinds) for page in pages]
        readings = [
            Reading(page.text, language, page.line_kinds, page.evidence)
            for page, (language, _) in zip(pages, identified, strict=True)
        ]
        scored = zip(readings, identified, self._encoders.score(readings), strict=True)
        return [(*language, apply_encoded(self._fast.score(page), values)) for page, language, values in scored]


def write_scores(
    inputs: Sequence[str],
    output: str,
    *,
    reading: InputSettings,
    extraction: ExtractSettings,
    language: LanguageSettings,
    quality: QualitySettings,
    on_progress: Callable[[int], None] = lambda done: None,
) -> Counter[str | None]:
    """Write one row for each record. Return how many had each `problem`, where None counts those that were scored."""
    splits = plan_reading(inputs, reading)
    if not output.lower().endswith(".parquet"):
        raise FodderError(f"The scores are written as Parquet, so --output must end in .parquet, unlike {output}.")
    if os.path.realpath(output) in {os.path.realpath(split.path) for split in splits}:
        raise FodderError(f"{output} is also an input, and would be overwritten. Choose another --output.")
    scorer = Scorer(language, quality)
    extras = [name for name in dict.fromkeys(["wikipedia", *quality.models]) if name not in SCORE_NAMES]
    schema = pa.schema([*_COLUMNS, *((f"{name}_score", pa.float32()) for name in extras), ("problem", pa.string())])
    records = read_records(splits, reading)
    problems: Counter[str | None] = Counter()
    with storage.publish(output) as file, pq.ParquetWriter(file, schema, compression="zstd") as writer:
        while batch := list(islice(records, _ROWS_AT_ONCE)):
            rows = _rows(batch, scorer, extraction, quality)
            writer.write_table(pa.Table.from_pylist(rows, schema))
            problems.update(row.get("problem") for row in rows)
            on_progress(problems.total())
        if not problems[None]:
            found = ", ".join(f"{reason} {count:,}" for reason, count in problems.most_common()) or "no records"
            raise FodderError(f"No record of {', '.join(map(storage.redact, inputs))} has any text ({found}).")
    return problems


def _rows(
    batch: list[tuple[str, Record]], scorer: Scorer, extraction: ExtractSettings, quality: QualitySettings
) -> list[dict[str, Any]]:
    pages = [page_of(record, extraction) for _, record in batch]
    scored = iter(scorer.score([page for page in pages if isinstance(page, Extracted)]))
    rows: list[dict[str, Any]] = [{"source": source, "url": record.url} for source, record in batch]
    for row, page in zip(rows, pages, strict=True):
        if isinstance(page, Drop):
            row["problem"] = page.reason
            continue
        row["language"], row["language_score"], scores = next(scored)
        row["domain"] = route(scores, row["language"], quality)
        row |= {name: getattr(scores, name) for name in FIELDS.values()}
        row |= {f"{name}_score": value for name, value in scores.extra.items()}
    return rows
