"""The test sets of the shipped models, and each tier's scores on them."""

import hashlib
import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from classifiers import FastTier, QualitySettings, resolve_models
from classifiers.encoder import Transformer, load_transformer
from classifiers.fitting.evaluation import Metric, accuracy, f1, spearman
from classifiers.scores import Prediction, Scores, apply_encoded
from classifiers.tiers import blended_values
from curation.extraction import detect_line_kinds
from fodder_core import storage
from tools.classifiers.rows import Columns, first_rows


@dataclass(frozen=True)
class Measure:
    title: str
    task: str
    metric: Metric
    rows: np.ndarray
    roles: tuple[str, ...]
    """The models whose cards show it."""


def measures(rows: Columns) -> list[Measure]:
    def of(source: str) -> np.ndarray:
        return first_rows(rows, source, "test", None)

    pages = np.flatnonzero(rows["is_judged"] & (rows["split"] != "train"))
    harder = pages[rows["source"][pages] != "openwebmath_benchmark_overlap"]
    quality, reasoning = ("quality", "encoder"), ("reasoning", "encoder")
    other = ("multilingual_quality", "multilingual_encoder")
    return [
        Measure("Quality, Spearman, fineweb_edu_llama3", "quality", spearman, of("fineweb_edu_llama3"), quality),
        Measure("Quality, Spearman, jql_human_edu", "quality", spearman, of("jql_human_edu"), quality),
        Measure("Topic, accuracy, weborganizer", "topic", accuracy, of("weborganizer"), ("topic", "encoder")),
        Measure("Code, F1, real pages", "code", f1, pages, ("code", "encoder")),
        Measure("Reasoning, F1, real pages", "reasoning", f1, pages, reasoning),
        Measure("Reasoning, F1, real pages less OpenWebMath's", "reasoning", f1, harder, reasoning),
        Measure(
            "Quality, Spearman, cc_multilingual_llama31", "quality", spearman, of("cc_multilingual_llama31"), other
        ),
        Measure("Quality, Spearman, fineweb_c_danish", "quality", spearman, of("fineweb_c_danish"), other[:1]),
    ]


class Tiers:
    """One score of each of some rows, as Fodder gives it. The encoders' predictions are kept in `work`."""

    def __init__(self, rows: Columns, work: Path) -> None:
        self._texts, self._languages, self._work = rows["text"], rows["language"], work
        self._models = resolve_models(QualitySettings())
        self._fast = FastTier(self._models)
        self._loaded: dict[str, Transformer] = {}

    def fast(self, task: str, rows: np.ndarray) -> np.ndarray:
        return _column(task, map(self._fast_scores, self._texts[rows], self._languages[rows]))

    def encoder(self, task: str, rows: np.ndarray) -> np.ndarray:
        """Where a language's encoder has no head for the task, fastText's score stands."""
        return _column(task, map(self._encoded_scores, self._texts[rows], self._languages[rows]))

    def _fast_scores(self, text: str, language: str) -> Scores:
        return self._fast.score(text, language, detect_line_kinds(text))

    def _encoded_scores(self, text: str, language: str) -> Scores:
        values = blended_values(self._models, self._heads(text, language), text, language)
        return apply_encoded(self._fast_scores(text, language), values)

    def _heads(self, text: str, language: str) -> dict[str, Prediction]:
        role = "encoder" if language == "en" else "multilingual_encoder"
        model = self._models.by_role[role]
        file = self._work / model.sha256[:16] / f"{hashlib.sha256(text.encode()).hexdigest()[:24]}.json"
        if not file.exists():
            if role not in self._loaded:
                self._loaded[role] = load_transformer(model)
            storage.write_bytes(str(file), json.dumps(self._loaded[role].predict([text])[0]).encode())
        return json.loads(file.read_bytes())


def _column(task: str, scored: Iterable[Scores]) -> np.ndarray:
    return np.array([getattr(scores, task if task == "topic" else f"{task}_score") for scores in scored])
