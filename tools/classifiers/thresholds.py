"""A quality threshold for each language, from the scores of that language's own pages."""

import json

import numpy as np

from classifiers.decisions import LANGUAGE_THRESHOLDS
from classifiers.settings import MinScores
from tools.classifiers.measures import Tiers
from tools.classifiers.rows import Columns

_DROPPED_SHARE = 0.1
_PAGES = 20
# Pages as they come from a crawl are the best guide, and excerpts of cleaned pages stand in where they are lacking.
_SOURCES = ("cc_multilingual_llama31", "fineweb2_multilingual", "hplt2_excerpts")


def write_thresholds(rows: Columns, tiers: Tiers) -> None:
    """Each drops about the worst tenth of a language's pages, and none is stricter than the one for English."""
    candidates = np.concatenate([np.flatnonzero((rows["source"] == s) & (rows["split"] == "train")) for s in _SOURCES])
    known_to_fasttext = set(rows["language"][rows["source"] == _SOURCES[0]])
    thresholds: dict[str, dict[str, float]] = {"fast": {}, "encoder": {}}
    for language in sorted(set(rows["language"][candidates]) - {"en"}):
        pages = candidates[rows["language"][candidates] == language][:_PAGES]
        if len(pages) == _PAGES:
            thresholds["encoder"][language] = _threshold(tiers.encoder("quality", pages))
            if language in known_to_fasttext:
                thresholds["fast"][language] = _threshold(tiers.fast("quality", pages))
    LANGUAGE_THRESHOLDS.write_text(json.dumps(thresholds, indent=1) + "\n")


def _threshold(scores: np.ndarray) -> float:
    return round(min(float(np.quantile(scores, _DROPPED_SHARE)), MinScores().general), 2)
