"""One table of every text that the shipped models are trained or tested on, with its labels and its split."""

import csv
import hashlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from classifiers.fitting.targets import Targets, class_targets, score_targets
from curation.normalization import normalize_text

Row = dict[str, Any]
Columns = dict[str, np.ndarray]

PAGE_LABELS = Path(__file__).parent / "page_labels.csv"
"""Real pages, model-labelled for code and reasoning: the first 16 digits of each text's (or HTML's) SHA-256."""

_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("text", "language", "source", "split", "topic")]
    + [(name, pa.float32()) for name in ("quality", "code", "reasoning")]
    + [("is_judged", pa.bool_())]
)
_TEST_ONLY = ("jql_human_edu", "jql_german", "openwebmath_benchmark_overlap")
# Real positives are the scarcest rows, and the clean ones from GitHub and Stack Exchange the least telling.
_JUDGED_WEIGHTS, _PRESUMED_WEIGHT, _PRESUMED_TOPIC_WEIGHT = (12.0, 3.0), 0.5, 0.1
_DANISH_SCALE = {"None": 0, "Minimal": 1, "Basic": 2, "Good": 3, "Excellent": 4}
_TEX = re.compile(r"\\(?:left|right|math[a-z]+|text|begin\{\w+\*?\}|end\{\w+\*?\})|[$\\{}]")


def write_rows(data: Path, output: Path) -> None:
    with PAGE_LABELS.open() as file:
        judged = {row["sha256"]: row for row in csv.DictReader(file)}
    rows = [_placed(row, judged) for row in (*_english(data), *_other_languages(data)) if row["text"].strip()]
    pq.write_table(pa.Table.from_pylist(rows, _SCHEMA), output, compression="zstd")


def read_rows(path: Path) -> Columns:
    """A missing number is NaN, and a missing name is None."""
    table = pq.read_table(path)
    return {name: table[name].to_numpy() for name in table.column_names}


def first_rows(rows: Columns, source: str, split: str, most: int | None) -> np.ndarray:
    """A seeded sample of a source's rows. The source "judged" stands for the pages of `page_labels.csv`."""
    order = np.random.default_rng(0).permutation(len(rows["text"]))
    is_wanted = (rows["is_judged"] if source == "judged" else rows["source"] == source) & (rows["split"] == split)
    return order[is_wanted[order]][:most]


def split_of(content: bytes, is_judged: bool = False) -> str:
    """By hash, 13% of texts are for testing. Judged pages are few, so another 20% of those test code and reasoning."""
    bucket = int(hashlib.sha256(content).hexdigest(), 16) % 100
    return "test" if bucket < 13 else "test_pages" if is_judged and bucket >= 80 else "train"


def targets_of(task: str, rows: Columns) -> Targets:
    if task == "quality":
        return score_targets(rows[task], 0, 5)
    if task == "topic":
        targets = class_targets(list(rows[task]), sorted(set(rows[task]) - {None}))
        targets.weights[rows["source"] != "weborganizer"] *= _PRESUMED_TOPIC_WEIGHT
        return targets
    targets = score_targets(rows[task], 0, 1)
    targets.weights[:] *= np.where(rows["is_judged"], np.where(rows[task] == 1, *_JUDGED_WEIGHTS), _PRESUMED_WEIGHT)
    return targets


def _placed(row: Row, judged: dict[str, Row]) -> Row:
    content = row.get("key") or row["text"].encode()
    labels = judged.get(hashlib.sha256(content).hexdigest()[:16])
    if labels:
        row |= {"code": int(labels["code"]), "reasoning": int(labels["reasoning"])}
    split = "test" if row["source"] in _TEST_ONLY else split_of(content, bool(labels))
    return {"language": "en", "is_judged": bool(labels)} | row | {"split": split, "text": normalize_text(row["text"])}


def _read(data: Path, name: str, *columns: str) -> Iterator[Row]:
    for row in pq.read_table(data / f"{name}.parquet", columns=list(columns)).to_pylist():
        yield row | {"source": name.rpartition("/")[2]}


def _english(data: Path) -> Iterator[Row]:
    from curation import extract_text

    # Every page of these sets that looked like code or reasoning was judged, so the others count as neither.
    neither = {"code": 0, "reasoning": 0}
    for row in _read(data, "labelled/topics/weborganizer", "text", "topic"):
        yield row | neither
    for row in _read(data, "labelled/quality/fineweb_edu_llama3", "text", "score"):
        yield row | neither | {"quality": row["score"]}
    for row in _read(data, "labelled/webtext/fineweb_english", "text"):
        yield row | neither
    for row in _read(data, "web/extraction/pages", "truth_text"):
        yield row | neither | {"text": row["truth_text"]}
    for row in _read(data, "web/extraction/math_code", "html", "url"):
        yield row | {"text": extract_text(row["html"], row["url"]), "key": row["html"]}
    for row in _read(data, "labelled/topics/code_github", "text"):
        yield row | {"code": 1, "reasoning": 0, "topic": "Software Development"}
    for index, row in enumerate(_read(data, "labelled/topics/math_stackexchange", "text")):
        row |= {"code": 0, "reasoning": 1, "topic": "Science & Technology"}
        yield row
        if index % 3 == 0:  # Much of the web writes its mathematics without TeX.
            yield row | {"text": _TEX.sub("", row["text"]), "key": row["text"].encode(), "source": "math_without_tex"}
    for row in _read(data, "labelled/quality/jql_human_edu", "text", "score"):
        yield row | {"quality": row["score"]}
    yield from _read(data, "labelled/webtext/openwebmath_benchmark_overlap", "text")
    yield from _read(data, "labelled/quality/dclm_human", "text")


def _other_languages(data: Path) -> Iterator[Row]:
    from curation.language import LanguageIdentifier, language_code

    for row in _read(data, "labelled/quality/cc_multilingual_llama31", "text", "language", "score"):
        yield row | {"language": language_code(row["language"]), "quality": row["score"]}
    for row in _read(data, "labelled/quality/fineweb_c_danish", "text", "labels"):
        yield row | {"language": "da", "quality": np.mean([_DANISH_SCALE[label] for label in row["labels"]])}
    for row in _read(data, "labelled/quality/jql_human_edu", "text_de", "score"):
        yield {"text": row["text_de"], "language": "de", "source": "jql_german", "quality": row["score"]}
    for name in ("quality/hplt2_human", "webtext/hplt2_excerpts", "webtext/fineweb2_multilingual", "webtext/wikipedia"):
        for row in _read(data, f"labelled/{name}", "text", "language"):
            yield row | {"language": language_code(row["language"])}
    identifier = LanguageIdentifier()
    for row in _read(data, "labelled/webtext/commoncrawl_cc_licensed", "text"):
        yield row | {"language": identifier.identify(row["text"])[0], "code": 0, "reasoning": 0}
