"""The heuristics: what they keep of real text, their speed, and their agreement with FineWeb-2 and datatrove.

python benchmarks/heuristics.py [--data FOLDER] [--datatrove ENV/bin/python] [--cache FOLDER]
"""

import argparse
import hashlib
import json
import os
import platform
import subprocess
import time
from collections import Counter, defaultdict
from pathlib import Path

import pyarrow.parquet as pq

from curation.extraction import detect_line_kinds
from curation.heuristics import (
    FINEWEB_HEURISTICS,
    HeuristicsSettings,
    Outcome,
    apply_heuristics,
    build_reference,
    count_tokens,
)
from curation.language import language_code
from curation.words import split_words
from tools.data import DATA

# Each file, with its domain.
KEPT_SHARE_SETS = {
    "webtext/fineweb_english": "general",
    "webtext/wikipedia": "general",
    "topics/weborganizer": "general",
    "quality/hplt2_human": "multilingual",
    "webtext/hplt2_excerpts": "multilingual",
    "webtext/fineweb2_multilingual": "multilingual",
    "topics/math_stackexchange": "reasoning",
    "topics/code_github": "code",
}
FINEWEB = HeuristicsSettings(**FINEWEB_HEURISTICS)
FINEWEB_2 = HeuristicsSettings(rule_sets=["gopher_repetition", "fineweb", "gopher_quality"], published=True)
FINEWEB_2_REASONS = {
    "line_punct_ratio": "too_few_punctuated_lines",
    "dup_line_frac": "duplicate_lines",
    "char_dup_ratio": "copied_characters",
    "list_ratio": "too_many_line_breaks",
    "gopher_below_alpha_threshold": "too_few_alphabetic_words",
    "gopher_too_many_end_ellipsis": "too_many_ellipsis_lines",
    "gopher_too_many_bullets": "too_many_bullet_lines",
    "gopher_short_doc": "too_few_words",
    "gopher_below_avg_threshold": "words_too_short",
} | {f"duplicated_{n}_n_grams": f"repeated_{n}_grams" for n in range(5, 11)}


def judge(text: str, language: str, settings: HeuristicsSettings) -> Outcome:
    return apply_heuristics(split_words(text), bytes(text.count("\n") + 1), language, "general", settings)


def judge_corpus(rows: list[dict], domain: str) -> tuple[list[Outcome], float]:
    """Run the default rules, with the rows as the KL rule's corpus. Also return CPU milliseconds a document."""
    documents = [
        (split_words(row["text"]), detect_line_kinds(row["text"]), language_code(row.get("language", "en")))
        for row in rows
    ]
    counts = defaultdict(lambda: None)
    for words, kinds, language in documents:
        counts[language] = count_tokens(words, kinds, counts[language])
    references = {language: build_reference(summed) for language, summed in counts.items()}
    settings, start = HeuristicsSettings(), time.process_time()
    outcomes = [
        apply_heuristics(words, kinds, language, domain, settings, references[language])
        for words, kinds, language in documents
    ]
    return outcomes, (time.process_time() - start) * 1e3 / len(rows)


def report_kept_shares(data: Path) -> None:
    print("Default rules: documents, mean KB, kept share, CPU ms a document, commonest reasons")
    for name, domain in KEPT_SHARE_SETS.items():
        rows = pq.read_table(data / f"labelled/{name}.parquet").to_pylist()
        outcomes, milliseconds = judge_corpus(rows, domain)
        reasons = Counter(outcome.drop.reason for outcome in outcomes if outcome.drop)
        commonest = ", ".join(f"{reason} {count}" for reason, count in reasons.most_common(4))
        size, kept = sum(len(row["text"].encode()) for row in rows) / len(rows) / 1e3, 1 - reasons.total() / len(rows)
        print(f"  {name:32}{len(rows):6} {size:4.1f} {kept:7.1%} {milliseconds:5.2f}  {commonest}")


def report_fineweb_2(data: Path) -> None:
    rows = pq.read_table(data / "labelled/webtext/fineweb2_multilingual.parquet").to_pylist()
    pairs = defaultdict(list)
    for row in rows:
        language = "nb" if row["language"] == "no" else row["language"]
        drop = judge(row["text"], language, FINEWEB_2).drop
        pair = (drop and drop.reason, FINEWEB_2_REASONS.get(row["filter_reason"], row["filter_reason"]))
        pairs[language].append(pair)
        pairs["all"].append(pair)
    print("Published rules against FineWeb-2's filter_reason: documents, same verdict, same reason")
    for language, found in sorted(pairs.items()):
        verdicts = sum(bool(ours) == bool(theirs) for ours, theirs in found)
        reasons = sum(ours == theirs for ours, theirs in found)
        print(f"  {language:4}{len(found):6} {verdicts / len(found):7.1%} {reasons / len(found):7.1%}")


def english_texts(data: Path) -> list[str]:
    """English pages that FineWeb's filters have not already been through."""
    texts = pq.read_table(data / "web/extraction/pages.parquet", columns=["truth_text"])["truth_text"].to_pylist()
    texts += pq.read_table(data / "labelled/quality/dclm_human.parquet")["text"].to_pylist()
    texts += pq.read_table(data / "labelled/topics/weborganizer.parquet")["text"].to_pylist()[::14]
    return [text for text in texts if text and text.strip()]


def ask_datatrove(texts: list[str], python: str, cache: Path | None) -> list[dict]:
    question = json.dumps(texts).encode()
    saved = cache and cache / f"datatrove-{hashlib.sha256(question).hexdigest()[:16]}.json"
    if saved and saved.exists():
        return json.loads(saved.read_bytes())
    script = Path(__file__).with_name("datatrove_verdicts.py")
    answer = subprocess.run([python, "-P", script], input=question, stdout=subprocess.PIPE, check=True).stdout
    if saved:
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_bytes(answer)
    return json.loads(answer)


def report_datatrove(texts: list[str], theirs: list[dict]) -> None:
    start = time.process_time()
    ours = [judge(text, "en", FINEWEB) for text in texts]
    seconds = time.process_time() - start
    print(f"Published rules against datatrove on {len(texts)} English texts: same verdict, share datatrove drops")
    for name in FINEWEB.rule_sets:
        # FineWeb's own rules see the text that C4 leaves, or all of it where C4 drops it.
        given = [verdict["text"] for verdict in theirs] if name == "fineweb" else texts
        alone = HeuristicsSettings(rule_sets=[name], published=True)
        _print_agreement(name, [judge(text, "en", alone) for text in given], [v["reasons"][name] for v in theirs])
    dropped = [any(verdict["reasons"].values()) for verdict in theirs]
    _print_agreement("all four", ours, dropped)
    both_kept = [(o.text, v["text"]) for o, v, gone in zip(ours, theirs, dropped, strict=True) if not (gone or o.drop)]
    print(f"  same text where both keep: {sum(one == other for one, other in both_kept) / len(both_kept):.1%}")
    their_seconds = sum(verdict["seconds"] for verdict in theirs)
    print(f"  CPU ms a text: ours {seconds / len(texts) * 1e3:.2f}, datatrove {their_seconds / len(texts) * 1e3:.1f}")


def _print_agreement(name: str, ours: list[Outcome], theirs: list) -> None:
    same = sum(bool(outcome.drop) == bool(reason) for outcome, reason in zip(ours, theirs, strict=True))
    print(f"  {name:18}{same / len(ours):7.1%} {sum(map(bool, theirs)) / len(ours):7.1%}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--datatrove", help="the Python of an environment made from datatrove-requirements.txt")
    parser.add_argument("--cache", type=Path, help="a folder that keeps datatrove's verdicts between runs")
    arguments = parser.parse_args()
    print(f"One of {os.cpu_count()} cores, {platform.machine()}, Python {platform.python_version()}")
    report_fineweb_2(arguments.data)
    report_kept_shares(arguments.data)
    if arguments.datatrove:
        english = english_texts(arguments.data)
        report_datatrove(english, ask_datatrove(english, arguments.datatrove, arguments.cache))
