"""What `fodder curate` keeps of junk and of good pages, on rows that no model was trained or tuned on.

Deduplication is off, since a page may be in two sets. No block list is fetched.
"""

import argparse
import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

import pyarrow.parquet as pq

from classifiers.fitting.evaluation import markdown_table
from curation.extraction.page import to_utf8
from curation.language import LanguageIdentifier
from pipelines.config import load_config
from pipelines.curate import curate
from tools.classifiers.rows import SOURCES, split_of
from tools.data import DATA
from tools.labels.pool import Entry, read_pool
from tools.labels.sheets import read_labels

RAW = ("archives", "chinese_raw", "cc_multilingual_llama31", "commoncrawl_cc_licensed", "fineweb2_multilingual")
LANGUAGES = ("zh", "ja", "ko", "ru", "ar", "hi", "th", "vi", "id", "tr", "en")
FORMATS = ("Spam / Ads", "Knowledge Article", "Tutorial", "Q&A Forum", "Documentation")
SOURCE_GROUPS: dict[str, dict[str, Callable[[dict], bool]]] = {
    "weborganizer": {name: lambda row, name=name: row["format"] == name for name in FORMATS},
    "fineweb_edu_llama3": {"rated 0": lambda row: row["score"] == 0, "rated 2 or more": lambda row: row["score"] >= 2},
    "dclm_human": {"unanimous no": lambda row: row["unanimous"] and not row["label"]},
    "hplt2_human": {"unnatural": lambda row: row["unnatural"], "natural": lambda row: not row["unnatural"]},
    "japanese_good_bad": {name: lambda row, name=name: row["label"] == name for name in ("bad", "good")},
    "pages": {"forum threads": lambda row: row["page_type"] == "forum"},
    **{name: {"all": bool} for name in ("wikipedia", "math_stackexchange", "code_github", "fineweb_english")},
}


def group_entries(data: Path) -> Iterator[tuple[Entry, list[str]]]:
    """Each test row, with the lines of the table that it counts in. A good page is no junk, and scores 2 or more."""
    labels, identifier = read_labels(), LanguageIdentifier()
    for entry in read_pool(data, SOURCES):
        if split_of(entry) != "test":
            continue
        tests = SOURCE_GROUPS.get(entry.source, {})
        groups = [f"{entry.source}, {name}" for name, test in tests.items() if test(entry.columns)]
        if (label := labels.get(entry.sha256)) and label.draw == "random":
            grade = "junk" if label.kind != "ok" else "good" if label.score >= 2 else "in between"
            groups.append(f"{'Raw crawl' if entry.source in RAW else 'Cleaned sets'}, {grade}")
            groups += ["Adult"] * (label.kind == "adult") + ["On sex or gambling, no junk"] * ("s" in label.flags)
            if grade == "good" and (language := identifier.identify(entry.page.text)[0]) in LANGUAGES:
                groups.append(f"Good, {language}")
        if groups:
            yield entry, groups


def write_inputs(entries: list[Entry], folder: Path) -> None:
    """A file each, so that the column `source` tells them apart."""
    folder.mkdir(parents=True, exist_ok=True)
    for each in entries:
        html = each.html and to_utf8(each.html, each.url, None).decode(errors="replace")
        content = {"html": html} if html else {"text": each.columns.get("text", each.page.text)}
        (folder / f"{each.sha256}.jsonl").write_text(json.dumps({"url": each.url, **content}))


def find_fates(inputs: Path, output: Path, preset: str) -> dict[str, str | None]:
    """The stage that dropped each document."""
    config = load_config(preset, ["safety.default_list=false"], skip=["url_dedup", "minhash"])
    curate(inputs, output, config, replace=True)
    return {Path(row["source"]).stem: row["stage"] for row in pq.read_table(output / "signals").to_pylist()}


def describe(fates: list[str | None]) -> list[str]:
    stages = Counter(filter(None, fates)).most_common(2)
    return [f"{fates.count(None) / len(fates):.0%}", ", ".join(f"{name} {count}" for name, count in stages)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--config", nargs="+", default=["llama3", "fast"])
    parser.add_argument("--output", type=Path, help="keep the inputs and the curated folders here")
    options = parser.parse_args()
    entries = list(group_entries(options.data))
    with tempfile.TemporaryDirectory() as temporary:
        folder = options.output or Path(temporary)
        write_inputs([entry for entry, _ in entries], folder / "inputs")
        fates = [find_fates(folder / "inputs", folder / preset, preset) for preset in options.config]
    members = defaultdict(list)
    for entry, groups in entries:
        for group in groups:
            members[group].append(entry.sha256)
    lines = [
        [group, str(len(keys)), *(cell for each in fates for cell in describe([each[key] for key in keys]))]
        for group, keys in sorted(members.items())
    ]
    header = [cell for preset in options.config for cell in (f"Kept by {preset}", "Most dropped by")]
    print(markdown_table(["Pages", "Rows", *header], lines))
    for preset, each in zip(options.config, fates, strict=True):
        kept = Counter(group for group, keys in members.items() if "Raw" in group for key in keys if not each[key])
        print(f"{preset}: junk is {kept['Raw crawl, junk'] / kept.total():.1%} of the raw crawl's kept pages.")


if __name__ == "__main__":
    main()
