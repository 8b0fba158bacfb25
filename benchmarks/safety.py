"""Safety: what the word and address rules drop of real pages, and the cost of a long block list.

python benchmarks/safety.py [--data FOLDER] [--labels FILE] [--ut1 DOMAINS] [--entries 5000000]

The rules were written with the tuning rows and one half of UT1's domains in view. Only the others are counted.
"""

import argparse
import bz2
import csv
import hashlib
import platform
import resource
import tempfile
import time
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path
from xml.etree import ElementTree

import pyarrow.parquet as pq

from classifiers.pages import page_of, plan_reading, read_records
from curation.document import Drop
from curation.extraction import ExtractSettings
from curation.language import LanguageIdentifier, LanguageSettings, resolve_model
from curation.reading import InputSettings
from curation.safety import AddressRules, BlockList, DirtyWords, SafetySettings, compile_dirty_words, compile_lists
from curation.words import split_words
from tools.data import DATA

LOOKUPS = 50_000
TUNING = range(13, 80)
"""The remainders of a text's SHA-256, divided by 100."""
TOPICS = ("Health", "Crime & Law", "Social Life")
LABELS = Path(__file__).parents[1] / "tools/labels/labels.csv"

Page = tuple[str, str | None, list[str]]
"""A text, its URL, and the groups that it is counted in."""


def read_pages(data: Path, labels: dict[str, list[str]]) -> Iterator[Page]:
    for path in sorted(data.glob("labelled/[qtw]*/*.parquet")):
        for row in pq.read_table(path).to_pylist() if "text" in pq.read_schema(path).names else ():
            digest = hashlib.sha256(row["text"].encode()).hexdigest()
            if int(digest, 16) % 100 not in TUNING:
                groups = ["all rows", *labels.get(digest[:16], [])]
                groups += [path.stem] * (path.stem in ("wikipedia", "hplt2_human"))
                groups += [f"topic {row['topic']}"] if row.get("topic") in TOPICS else []
                yield row["text"], row.get("url"), groups
    for path in sorted(data.glob("documents/mediawiki/*.bz2")):
        for text in ElementTree.fromstring(bz2.decompress(path.read_bytes())).iterfind(".//{*}text"):
            if text.text and not text.text.upper().startswith("#REDIRECT"):
                yield text.text, None, ["wiki dumps"]
    settings = InputSettings()
    for _, record in read_records(plan_reading([str(data / "web/archives")], settings), settings):
        if not isinstance(page := page_of(record, ExtractSettings()), Drop):
            digest = hashlib.sha256(record.html or (record.text or "").encode()).hexdigest()
            yield page.text, record.url, ["archives", *labels.get(digest[:16], [])]


def read_labels(path: Path) -> dict[str, list[str]]:
    with path.open() as file:
        return {
            row["sha256"]: [f"labelled {row['kind']}", *["labelled ok, on sex or gambling"] * ("s" in row["flags"])]
            for row in csv.DictReader(file)
        }


def report_rules(pages: Iterator[Page]) -> None:
    settings, rules = SafetySettings(), AddressRules()
    lists, identifier = (
        DirtyWords(compile_dirty_words(settings)),
        LanguageIdentifier(str(resolve_model(LanguageSettings()))),
    )
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for text, url, groups in pages:
        language = identifier.identify(text, b"")[0]
        drops = (lists.check(split_words(text), language, settings)[1], rules.check(url))
        reasons = [drop.reason for drop in drops if drop]
        for group in groups:
            counts[group].update({"pages": 1, "with a URL": int(bool(url)), "dropped": int(bool(reasons))})
            counts[group].update(reasons)
    for group, count in sorted(counts.items()):
        print(f"{group}: " + ", ".join(f"{number:,} {name}" for name, number in count.items()))


def report_ut1(path: Path) -> None:
    with path.open() as file:
        hosts = [host for host in map(str.strip, file) if zlib.crc32(host.encode()) % 100 == 1]
    rules, start = AddressRules(), time.process_time()
    dropped = sum(bool(rules.check(host)) for host in hosts)
    speed = len(hosts) / (time.process_time() - start)
    print(f"UT1: the address rules drop {dropped / len(hosts):.1%} of {len(hosts):,} hosts, {speed:,.0f} a CPU-second")


def resident_megabytes() -> float:
    """Linux only. Counts the mapped pages too, which the workers of one machine share."""
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 1e6


def report_block_list(entries: int, folder: Path) -> None:
    with (folder / "domains").open("w") as file:
        file.writelines(f"site-{number}.example\n" for number in range(entries))
    start = time.process_time()
    size = (folder / "compiled").write_bytes(compile_lists(SafetySettings(block_lists=(str(folder),))) or b"")
    print(f"{entries:,} entries: compiled in {time.process_time() - start:.1f} CPU-s, to {size / 1e6:.0f} MB")

    memory, start = resident_megabytes(), time.process_time()
    blocked = BlockList(folder / "compiled")
    opened = time.process_time()
    numbers = range(0, 2 * entries, max(1, 2 * entries // LOOKUPS))
    hits = sum(bool(blocked.check(f"https://www.site-{number}.example/news/a.html")) for number in numbers)
    print(
        f"opened in {1000 * (opened - start):.1f} ms; {len(numbers) / (time.process_time() - opened):,.0f} URLs a "
        f"CPU-second, {hits / len(numbers):.0%} of them listed; {resident_megabytes() - memory:.0f} MB more resident"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    parser.add_argument("--entries", type=int, default=5_000_000)
    parser.add_argument("--labels", type=Path, default=LABELS)
    parser.add_argument("--ut1", type=Path, help="a file of domains")
    options = parser.parse_args()
    print(f"One core, {platform.machine()}, Python {platform.python_version()}")
    report_rules(read_pages(options.data, read_labels(options.labels) if options.labels.exists() else {}))
    if options.ut1:
        report_ut1(options.ut1)
    with tempfile.TemporaryDirectory() as folder:
        report_block_list(options.entries, Path(folder))


if __name__ == "__main__":
    main()
