"""One table of every text that the shipped models are trained or tested on, with its source's labels and its split."""

import csv
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from curation.extraction import EVIDENCE, Extracted, from_plain_text
from curation.language import LanguageIdentifier, language_code
from curation.menus import remove_menus
from tools.classifiers.forms import as_song, as_statute
from tools.labels.pool import Entry, digest_of, read_pool
from tools.labels.sheets import read_labels

Row = dict[str, Any]
Columns = dict[str, np.ndarray]

PAGE_LABELS = Path(__file__).parent / "page_labels.csv"
"""Real pages, model-labelled for code and reasoning: the first 16 digits of each text's (or HTML's) SHA-256."""

SOURCES = (
    *("archives", "pages", "other_languages", "math_code"),
    *("chinese_raw", "commoncrawl_cc_licensed", "fineweb2_multilingual", "fineweb_english", "wikipedia"),
    *("hplt2_excerpts", "hplt2_excerpts_more", "openwebmath_benchmark_overlap"),
    *("cc_multilingual_llama31", "dclm_human", "fineweb_c_danish", "fineweb_edu_llama3", "hplt2_human"),
    *("japanese_good_bad", "jql_human_edu", "line_noise_human", "registers_human", "wikipedia_cited_pages"),
    *("weborganizer", "code_github", "math_stackexchange"),
)
_SCHEMA = pa.schema(
    [(name, pa.string()) for name in ("sha256", "source", "split", "text", "url", "language", "stated_language")]
    + [(name, pa.string()) for name in ("topic", "format", "page_type")]
    + [(name, pa.float32()) for name in ("language_score", "quality", "code", "reasoning", "rejected", *EVIDENCE)]
    + [("line_kinds", pa.binary()), *((name, pa.bool_()) for name in ("is_judged", "is_unanimous", "is_copy"))]
)
_TEST_ONLY = ("jql_human_edu", "jql_german", "openwebmath_benchmark_overlap")
_REWRITTEN = ("jql_german", "math_without_tex", "cited_sentences", "web_sentences", "songs", "statutes")
_LAW_FORMATS = ("Legal Notices", "Knowledge Article", "Academic Writing", "Documentation", "FAQ")
_TEX = re.compile(r"\\(?:left|right|math[a-z]+|text|begin\{\w+\*?\}|end\{\w+\*?\})|[$\\{}]")
_JOINT_OF_EXCERPTS = re.compile(r"\s*\.{10}\s*")
_SENTENCE = re.compile(r"[A-Z][^\n.!?]{50,400}[.!?]")
_ARCHIVE_BANNER = re.compile(r"archiv|wayback|crawl|alexa|embargo|collect", re.IGNORECASE)


def write_rows(data: Path, output: Path) -> None:
    with PAGE_LABELS.open() as file:
        judged = {row["sha256"]: row for row in csv.DictReader(file)}
    identifier, rows = LanguageIdentifier(), []
    for entry in _with_variants([*read_pool(data, SOURCES), *_declarations(data)]):
        page, stated = entry.page, entry.columns.get("language")
        if entry.source.startswith("hplt2"):
            page = _rewritten(entry, entry.source, _JOINT_OF_EXCERPTS.sub(" ", page.text)).page
        row: Row = {"sha256": entry.sha256, "source": entry.source, "url": entry.url, "text": page.text}
        row["language"], row["language_score"] = identifier.identify(page.text, page.line_kinds)
        row |= {"line_kinds": page.line_kinds, "stated_language": stated and language_code(stated), **page.evidence}
        key = key_of(entry)
        labels = judged.get(key[:16]) if entry.source not in _REWRITTEN else None
        row |= _labels_of(entry) | {task: int(labels[task]) for task in ("code", "reasoning") if labels}
        split = split_of(entry, key[:16] in judged)
        rows.append(row | {"split": split, "is_judged": bool(labels), "is_copy": False})
        # `fodder score` reads a page dump with its menus, and `fodder curate` without.
        if split == "train" and (cut := remove_menus(page.text, page.line_kinds, entry.is_conversion)).text:
            rows += [rows[-1] | {"text": cut.text, "line_kinds": cut.line_kinds, "is_copy": True}] * bool(cut.removed)
    pq.write_table(pa.Table.from_pylist(rows, _SCHEMA), output, compression="zstd")


def read_rows(path: Path) -> Columns:
    """With the columns of the model-made labels. A missing number is NaN, and a missing name is None."""
    table, labels = pq.read_table(path), read_labels()
    rows = {name: table[name].to_numpy() for name in table.column_names}
    found = [labels.get(key) for key in np.where(np.isin(rows["source"], _REWRITTEN), "", rows["sha256"]).tolist()]
    rows |= {name: np.array([getattr(each, name, None) for each in found]) for name in ("kind", "draw", "flags")}
    return rows | {"score": np.array([each.score if each else np.nan for each in found], np.float32)}


def key_of(entry: Entry) -> str:
    """The extraction benchmark's pages were judged for code and reasoning on their reference text."""
    return digest_of(entry.columns["truth_text"]) if entry.source == "pages" else entry.digest


def split_of(entry: Entry, is_judged: bool = False) -> str:
    """By hash, a fifth of all texts are for testing. Few are judged for code and reasoning, so a third of those are."""
    bucket = 0 if entry.source in _TEST_ONLY else int(key_of(entry), 16) % 100
    return "test" if bucket < 13 or bucket >= 93 else "test_pages" if is_judged and bucket >= 80 else "train"


def _labels_of(entry: Entry) -> Row:
    """`rejected` is people's verdict on the page, where the source has one."""
    row = entry.columns
    # Every page of these sets that looked like code or reasoning was judged, so the others count as neither.
    neither = {"code": 0, "reasoning": 0}
    match entry.source:
        case "weborganizer":
            return neither | {"topic": row["topic"], "format": row["format"]}
        case "fineweb_edu_llama3":
            return neither | {"quality": row["score"]}
        case "pages":
            return neither | {"page_type": row["page_type"]}
        case "fineweb_english" | "commoncrawl_cc_licensed":
            return neither
        case "songs":
            return neither | {"format": "Creative Writing"}
        case "statutes":
            return neither | {"format": "Legal Notices"}
        case "code_github":
            return {"code": 1, "reasoning": 0, "topic": "Software Development"}
        case "math_stackexchange" | "math_without_tex":
            return {"code": 0, "reasoning": 1, "topic": "Science & Technology"}
        case "jql_human_edu" | "jql_german" | "cc_multilingual_llama31":
            return {"quality": row["score"]}
        case "hplt2_human":
            return {"rejected": float(row["unnatural"])}
        case "japanese_good_bad":
            return {"rejected": float(row["label"] == "bad")}
        case "dclm_human":
            return {"rejected": 1 - row["label"], "is_unanimous": row["unanimous"]}
    return {}


def _with_variants(entries: list[Entry]) -> Iterator[Entry]:
    """A rewritten text keeps its original's hash, and so its split."""
    for entry in entries:
        if entry.source != "wikipedia_cited_pages":
            yield entry
        if form := _form_of(entry):
            yield from [_rewritten(entry, *form)] if form[1] else []
        elif entry.source == "jql_human_edu":
            yield _rewritten(entry, "jql_german", entry.columns["text_de"])
        elif entry.source == "math_stackexchange" and entry.digest[-1] < "5":
            # Much of the web writes its mathematics without TeX.
            yield _rewritten(entry, "math_without_tex", _TEX.sub("", entry.page.text))
        elif entry.source in ("wikipedia_cited_pages", "fineweb_edu_llama3"):
            # The cited pages were extracted in another way, and a model would learn their menus and archive banners.
            sentences = [each for each in _SENTENCE.findall(entry.page.text) if not _ARCHIVE_BANNER.search(each)]
            if sentences:
                source = "cited_sentences" if entry.source == "wikipedia_cited_pages" else "web_sentences"
                yield _rewritten(entry, source, " ".join(sentences[:20]))


def _form_of(entry: Entry) -> tuple[str, str] | None:
    row = entry.columns
    if row.get("format") == "Creative Writing" or "LY" in (row.get("registers") or ()):
        return "songs", as_song(entry.page.text)
    is_law = row.get("format") == "Legal Notices" or row.get("topic") == "Crime & Law"
    if (is_law and row["format"] in _LAW_FORMATS) or (entry.source == "udhr" and entry.digest[-1] < "3"):
        return "statutes", as_statute(entry.page.text)
    return None


def _rewritten(entry: Entry, source: str, text: str) -> Entry:
    page = from_plain_text(text)
    return replace(entry, source=source, page=page) if isinstance(page, Extracted) else entry


def _declarations(data: Path) -> Iterator[Entry]:
    """Sound prose in hundreds of languages, lest the models take every unknown language for junk."""
    paragraphs = defaultdict(list)
    for row in pq.read_table(data / "labelled/lid/udhr.parquet").to_pylist():
        paragraphs[row["translation"]].append(row["text"])
    for text in map("\n".join, paragraphs.values()):
        if isinstance(page := from_plain_text(text), Extracted):
            yield Entry(digest_of(text), "udhr", page)
