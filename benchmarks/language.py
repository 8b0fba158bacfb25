"""Language identification: accuracy and speed on rows that the shipped model was not trained on.

python benchmarks/language.py [--data FOLDER] [--against lid.176.ftz]...
"""

import argparse
import os
import platform
import random
import re
import time
from functools import cache
from pathlib import Path

import pyarrow.parquet as pq

from curation.extraction import detect_line_kinds
from curation.language import LanguageIdentifier, LanguageSettings, language_code, resolve_model
from curation.language.sampling import spelled_words
from curation.language.shares import is_rare
from tools.data import DATA
from tools.language import is_held_out, label_of
from tools.romanization import ROMANIZED, romanize

code_of = cache(language_code)
DENSE_RUN = re.compile(r"[\u3041-\u30ff\u4e00-\u9fff]{12}")
SHORT_LINE = re.compile(r"^(?=.*[^\W\d]).{1,50}$", re.M)
MIX_UPS = {
    "ru": [("cp1251", "cp1252"), ("koi8_r", "cp1251"), ("cp1251", "utf-8")],
    "zh": [("gbk", "cp1252"), ("utf-8", "gbk")],
    "ja": [("cp932", "cp1252"), ("utf-8", "cp932")],
    "ko": [("euc_kr", "cp1252")],
    "ar": [("cp1256", "cp1252")],
}


def read_test_sets(labelled: Path) -> dict[str, list[tuple[str, str]]]:
    def rows(name: str, held_out: bool = False) -> list[dict]:
        return [
            row for row in pq.read_table(labelled / f"{name}.parquet").to_pylist() if not held_out or is_held_out(row)
        ]

    def english(found: list[dict]) -> list[tuple[str, str]]:
        return [(row["text"], "en") for row in found]

    rng, more = random.Random(0), rows("webtext/hplt2_excerpts_more")
    return {
        "hplt2_human": [
            (r["text"], code_of(r["language"])) for r in rows("quality/hplt2_human") if r["language_correct"]
        ],
        "FLORES": [(row["text"], code_of(row["language"])) for row in rows("lid/flores_sib200", True)],
        "UDHR": [(r["text"], code_of(r["iso639_3"])) for r in rows("lid/udhr", True) if r["iso639_3"] != "und"],
        "FLORES, romanized": [
            (romanize(spelled_words(row["text"]), label, rng), code_of(label))
            for row in rows("lid/flores_sib200", True)
            if (label := label_of(row["language"])) in ROMANIZED
        ],
        "source files": english(rows("topics/code_github", True)),
        "math posts": english(rows("topics/math_stackexchange", True)),
        "English in capitals": [(row["text"].upper(), "en") for row in rows("quality/jql_human_edu")],
        "web, seven more": [(row["text"], row["language"]) for row in more],
        "Indonesian pages": [(row["text"], "id") for row in more if row["language"] == "id"],
        "zh, ja: 12 characters": [
            (run[0], r["language"])
            for r in more
            if r["language"] in ("zh", "ja") and (run := DENSE_RUN.search(r["text"]))
        ],
        "two short lines": [
            ("\n".join(lines[:2]), code_of(row["language"]))
            for row in rows("quality/line_noise_human")
            if len(lines := SHORT_LINE.findall(row["text"])) >= 2
        ],
        "garbled, as und": [
            (row["text"].encode(right, "ignore").decode(wrong, "replace"), "und")
            for row in more
            for right, wrong in MIX_UPS.get(row["language"], ())
            if is_held_out(row)
        ],
        "whole English pages": english(rows("webtext/fineweb_english")),
    }


def report(model: Path, test_sets: dict[str, list[tuple[str, str]]]) -> None:
    identifier, floor = LanguageIdentifier(model), LanguageSettings().min_score
    print(f"\n{model.name}: {len(identifier.languages - {'und'})} languages, {model.stat().st_size / 1e6:.1f} MB")
    print(f"  {'':22}{'rows':>6} {'accuracy':>9} {'if known':>9} {'over floor':>11} {'as rare':>8} {'CPU ms':>7}")
    for name, rows in test_sets.items():
        kinds = [detect_line_kinds(text) for text, _ in rows]
        start = time.process_time()
        answers = [identifier.identify(text, line_kinds) for (text, _), line_kinds in zip(rows, kinds, strict=True)]
        milliseconds = (time.process_time() - start) / len(rows) * 1e3
        right = [score for (code, score), (_, truth) in zip(answers, rows, strict=True) if code == truth]
        known = sum(truth in identifier.languages for _, truth in rows)
        over_floor = sum(score >= floor for score in right) / len(rows)
        wrong = [
            code for (code, score), (_, truth) in zip(answers, rows, strict=True) if code != truth and score >= floor
        ]
        as_rare = sum(map(is_rare, wrong))
        accuracies = f"{len(right) / len(rows):9.3f} {len(right) / max(known, 1):9.3f}"
        print(f"  {name:22}{len(rows):6} {accuracies} {over_floor:11.3f} {as_rare:8} {milliseconds:7.2f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--against", action="append", default=[], help="another model, named as in language.model")
    arguments = parser.parse_args()
    print(f"One of {os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    sets = read_test_sets(arguments.data / "labelled")
    for choice in (None, *arguments.against):
        report(resolve_model(LanguageSettings(model=choice)), sets)
