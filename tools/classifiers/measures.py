"""The test sets of the shipped models, and each tier's scores on them."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import numpy as np

from classifiers.fitting.evaluation import Metric, accuracy, f1, roc_area, spearman
from classifiers.models import ENCODER_HEAD, FAST_MODEL
from classifiers.scores import Values
from classifiers.shipped import EncoderHead, FastModel
from tools.classifiers.embeddings import embed
from tools.classifiers.rows import Columns
from tools.classifiers.training import reading_of


class Measure(NamedTuple):
    title: str
    score: str
    metric: Metric
    truth: np.ndarray
    chosen: np.ndarray
    """Both have one entry a row."""


def list_measures(rows: Columns) -> Iterator[Measure]:
    source, is_test = rows["source"], rows["split"] == "test"
    drawn, is_junk = is_test & (rows["draw"] == "random"), rows["kind"] != "ok"
    pages = rows["is_judged"] & (rows["split"] != "train")
    yield Measure("Junk, ROC area, model-labelled", "junk", roc_area, is_junk, drawn)
    yield Measure("The same, against good pages", "junk", roc_area, is_junk, drawn & (is_junk | (rows["score"] >= 2)))
    for name in ("hplt2_human", "japanese_good_bad", "dclm_human"):
        yield Measure(f"Junk, ROC area, {name}", "junk", roc_area, rows["rejected"], is_test & (source == name))
    yield Measure("Adult, ROC area, model-labelled", "adult", roc_area, rows["kind"] == "adult", drawn)
    yield Measure("Quality, Spearman, model-labelled", "quality", spearman, rows["score"], drawn)
    for name in ("fineweb_edu_llama3", "jql_human_edu", "jql_german", "cc_multilingual_llama31"):
        yield Measure(f"Quality, Spearman, {name}", "quality", spearman, rows["quality"], is_test & (source == name))
    for name in ("topic", "format"):
        chosen = is_test & (source == "weborganizer")
        yield Measure(f"{name.title()}, accuracy, weborganizer", name, accuracy, rows[name], chosen)
    for name in ("code", "reasoning"):
        yield Measure(f"{name.title()}, F1, real pages", name, f1, rows[name], pages)
    harder = pages & (source != "openwebmath_benchmark_overlap")
    yield Measure("The same, without OpenWebMath's", "reasoning", f1, rows["reasoning"], harder)
    is_cited = source == "cited_sentences"
    chosen = is_test & (is_cited | (source == "web_sentences")) & (rows["language"] == "en")
    yield Measure("Cited by Wikipedia, ROC area", "wikipedia", roc_area, is_cited, chosen)


def score_rows(rows: Columns, numbers: np.ndarray, work: Path) -> tuple[list[Values], list[Values]]:
    """By the fast tier, and with the encoder."""
    fast, head = FastModel.load(str(FAST_MODEL)), EncoderHead.load(str(ENCODER_HEAD))
    pages = [reading_of(rows, row).features() for row in numbers]
    first = [fast.predict(page, language) for page, language in zip(pages, rows["language"][numbers], strict=True)]
    scored = zip(first, pages, embed(rows["text"][numbers].tolist(), work), strict=True)
    return first, [values | head.predict(fast, page, vector) for values, page, vector in scored]
