"""Fodder's extractor beside trafilatura and resiliparse: accuracy, math, code and speed.

Fodder's scores are cross-validated by host: each page is read by a model that was trained, in this run, on the other
hosts. The shipped model, which is trained on all of them, is not scored.
"""

import argparse
import re
import time
from collections import Counter, defaultdict
from collections.abc import Callable
from importlib.metadata import version
from pathlib import Path
from statistics import fmean

import trafilatura
from process_tree import processor
from resiliparse.extract.html2text import extract_plain_text

from curation.extraction import Extracted, ExtractSettings
from curation.extraction.model import Model
from curation.extraction.page import extract_with, to_utf8
from curation.lockstep import run_alone
from tools.data import DATA
from tools.extractor.examples import Row, fold_of, read_examples, read_rows
from tools.extractor.fit import fit_model
from tools.extractor.labels import split_words

FOLDS = 5
SHORTEST_FORMULA = 8
NOTES = """\
A formula is counted once a page if it has 8 characters or more, and is kept if the text has it, white space aside.
A code block is counted if a later line is indented by two or more, and is intact if the text has its lines exactly,
blank lines and trailing spaces aside. These listed formulas cannot be kept:
  mwk-mathjax-mml-chtml (10)  another converter's TeX for MathML; Fodder writes the same formulas in other TeX
  mwk-katex_mathjax (1)       exists only as an argument in a script"""


def train_folds(data: Path, folder: Path | None) -> list[Model]:
    paths = [folder / f"fold-{fold}.npz" for fold in range(FOLDS)] if folder else []
    if paths and all(path.exists() for path in paths):
        print(f"Using the models in {folder}. Delete them after any change to features or training.")
        return [Model.from_bytes(path.read_bytes()) for path in paths]
    examples = read_examples(data)
    models = [fit_model([one for one in examples if fold_of(one.host, FOLDS) != fold]) for fold in range(FOLDS)]
    for path, model in zip(paths, models, strict=False):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(model.to_bytes())
    return models


def make_extractors(models: list[Model]) -> dict[str, Callable[[Row], str]]:
    """All three start from bytes, decode them the same way, and leave out readers' comments."""
    settings = ExtractSettings()

    def decode(row: Row) -> str:
        return to_utf8(row["html"], row["url"], None).decode(errors="replace")

    def fodder(row: Row) -> str:
        result = run_alone(extract_with(models[fold_of(row["host"], FOLDS)], row["html"], row["url"], None, settings))
        return result.text if isinstance(result, Extracted) else ""

    return {
        "trafilatura": lambda row: trafilatura.extract(decode(row), include_comments=False) or "",
        "resiliparse": lambda row: extract_plain_text(
            decode(row), main_content=True, list_bullets=False, comments=False
        ),
        "fodder": fodder,
    }


def word_f1(found: list[str], truth: list[str]) -> float:
    if not found and not truth:
        return 1.0
    return 2 * (Counter(found) & Counter(truth)).total() / (len(found) + len(truth))


class Scores:
    def __init__(self) -> None:
        self.f1: dict[str, list[float]] = defaultdict(list)
        self.counts: Counter[str] = Counter()
        self.misses: Counter[str] = Counter()
        self.seconds = 0.0

    def add(self, row: Row, text: str, seconds: float) -> None:
        if row["set"] == "pages":
            score = word_f1(*(re.findall(r"\w+", side.lower()) for side in (text, row["truth_text"])))
            self.f1["pages"].append(score)
            self.f1[f"  {row['page_type']}"].append(score)
            self.seconds += seconds
        elif row["set"] == "chinese":
            self.f1["chinese"].append(word_f1(split_words(text), split_words(row["truth_text"])))
        elif row["set"] == "news_blogs":
            folded = " ".join(text.split())
            self.counts["wanted"] += len(row["must_have"])
            for column in ("must_have", "must_not_have"):
                self.counts[column] += sum(" ".join(snippet.split()) in folded for snippet in row[column])
        else:
            formulas = {tex for tex in map(_squeeze, row["formulas"]) if len(tex) >= SHORTEST_FORMULA}
            blocks = [_lines(block) for block in row["code_blocks"] if re.search(r"\n[ \t]{2,}\S", block)]
            self._count("formulas", row, [tex in _squeeze(text) for tex in formulas])
            self._count("code blocks", row, [block in _lines(text) for block in blocks])

    def _count(self, kind: str, row: Row, kept: list[bool]) -> None:
        self.counts.update({kind: len(kept), f"{kind} kept": sum(kept)})
        self.misses[f"{row['id']}: {kind}"] += len(kept) - sum(kept)

    def table(self, baseline_seconds: float) -> dict[str, str]:
        counts, pages = self.counts, len(self.f1["pages"])
        news = 2 * counts["must_have"] / (counts["wanted"] + counts["must_have"] + counts["must_not_have"])
        names = ["pages", *sorted(name for name in self.f1 if name.startswith(" ")), "chinese"]
        return {
            **{f"{name}, F1 ({len(self.f1[name])})": f"{fmean(self.f1[name]):.3f}" for name in names},
            "news_blogs, F1 of snippets": f"{news:.3f}",
            **{f"{kind} kept, of {counts[kind]}": str(counts[f"{kind} kept"]) for kind in ("formulas", "code blocks")},
            "CPU-ms a page, on pages": f"{1000 * self.seconds / pages:.1f}",
            "speed, trafilatura = 1": f"{baseline_seconds / self.seconds:.1f}",
        }


def _squeeze(text: str) -> str:
    return "".join(text.split())


def _lines(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.replace("\xa0", " ").split("\n") if line.strip())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--models", type=Path, help="a folder in which to keep the folds' models between runs")
    options = parser.parse_args()
    extractors = make_extractors(train_folds(options.data, options.models))
    scores = {name: Scores() for name in extractors}
    rows = list(read_rows(options.data, "math_code", "other_languages", "pages"))
    # They take turns, so that a change in the machine's load falls on all. The untimed files warm them up.
    for start in range(0, len(rows), 50):
        for name, extractor in extractors.items():
            for row in rows[start : start + 50]:
                began = time.process_time()
                text = extractor(row)
                scores[name].add(row, text, time.process_time() - began)

    tables = {name: score.table(scores["trafilatura"].seconds) for name, score in scores.items()}
    print(f"{processor()}, one core; " + ", ".join(f"{name} {version(name)}" for name in tables))
    print(" " * 30 + "".join(f"{name:>13}" for name in tables))
    for label in tables["fodder"]:
        print(f"{label:30}" + "".join(f"{table[label]:>13}" for table in tables.values()))
    print(f"\n{NOTES}\nAll that Fodder missed:")
    for where, count in (+scores["fodder"].misses).items():
        print(f"  {where} ({count})")


if __name__ == "__main__":
    main()
