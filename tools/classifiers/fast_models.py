"""Training the shipped fastText models."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow.parquet as pq

from classifiers.features import feature_line, is_word
from classifiers.fitting.fasttext_fit import train_fasttext
from classifiers.fitting.targets import Targets, score_targets
from classifiers.models import WEIGHTS
from tools.classifiers.rows import Columns, split_of, targets_of

# The L2 penalty, and how far rare words are favoured. Both were chosen by cross-validation on the training rows.
_RECIPES = {
    "quality": (0.3, 1.0),
    "code": (0.2, 0.6),
    "reasoning": (0.3, 0.6),
    "topic": (0.05, 1.4),
    "multilingual_quality": (0.3, 1.0),
}
_MAX_WORDS = 40_000
_OTHER_LANGUAGE_STRIDE = 5
_SENTENCE = re.compile(r"[A-Z][^\n.!?]{50,400}[.!?]")
_ARCHIVE_BANNER = re.compile(r"archiv|wayback|crawl|alexa|embargo|collect", re.IGNORECASE)


def train_fast_models(data: Path, rows: Columns) -> None:
    lines: dict[int, str] = {}
    for role, (penalty, rarity_power) in _RECIPES.items():
        targets = _targets(role, rows)
        chosen = np.flatnonzero((rows["split"] == "train") & (targets.weights > 0))
        missing = set(chosen.tolist()) - lines.keys()
        lines |= {row: feature_line(rows["text"][row], rows["language"][row]) for row in missing}
        output = str(WEIGHTS / f"{role}.ftz")
        train_fasttext(
            [lines[row] for row in chosen.tolist()], targets.take(chosen), output, penalty, _MAX_WORDS, rarity_power
        )
    _train_wikipedia(data, rows)


def wikipedia_examples(data: Path, rows: Columns, split: str) -> tuple[list[str], Targets]:
    """Pages that Wikipedia cites, against FineWeb's, both cut down to their sentences.

    The cited pages were extracted in another way, and a model would learn their menus, headings and archive banners.
    """
    cited = pq.read_table(data / "labelled/quality/wikipedia_cited_pages.parquet")["text"].to_pylist()
    cited = [text for text in cited if split_of(text.encode()) == split]
    web = rows["text"][(rows["source"] == "fineweb_edu_llama3") & (rows["split"] == split)]
    pairs = [(_sentences(text), label) for texts, label in ((cited, 1), (web, 0)) for text in texts]
    texts, labels = zip(*(pair for pair in pairs if pair[0]), strict=True)
    return list(texts), score_targets(labels, 0, 1)


def _targets(role: str, rows: Columns) -> Targets:
    task = role.removeprefix("multilingual_")
    is_english = rows["language"] == "en"
    if task in ("code", "reasoning"):
        # These two read every language, so they must have seen ordinary pages in many.
        is_ordinary = ~is_english & np.isnan(rows[task]) & (np.arange(len(is_english)) % _OTHER_LANGUAGE_STRIDE == 0)
        return targets_of(task, rows | {task: np.where(is_ordinary, 0, rows[task])})
    targets = targets_of(task, rows)
    return replace(targets, weights=targets.weights * (is_english == (role == task)))


def _train_wikipedia(data: Path, rows: Columns) -> None:
    """It reads words alone, since punctuation and shape would also tell the two extractors apart."""
    texts, targets = wikipedia_examples(data, rows, "train")
    balanced = replace(targets, weights=len(texts) / 2 / (targets.shares @ targets.shares.sum(0)))
    lines = [feature_line(text, "en") for text in texts]
    train_fasttext(lines, balanced, str(WEIGHTS / "wikipedia.ftz"), 0.2, _MAX_WORDS, admits=is_word)


def _sentences(text: str) -> str:
    return " ".join([sentence for sentence in _SENTENCE.findall(text) if not _ARCHIVE_BANNER.search(sentence)][:20])
