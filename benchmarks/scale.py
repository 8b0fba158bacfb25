"""Does dedup scale? Curates generated documents with planted duplicates of every kind, at two sizes or more.

    python benchmarks/scale.py [--documents 1000000 5000000] [--workers 2] [--folder DIR]

In every hundred documents there are a recrawl, an exact copy and a near copy of three others, and five copies of one
document that is the same throughout. One line is on every page, and one site has nine pages in ten.
"""

import argparse
import json
import os
import platform
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import psutil
import pyarrow.compute as pc
import pyarrow.dataset as ds

FOOTER = "All rights are reserved by the owners of this site."
COMMON = "the of and to in that it was for with as on is at by this from they have had not but what were when".split()  # noqa: SIM905
STEMS = "work light water house market school garden letter paper night ground field stone friend watch build".split()  # noqa: SIM905
ENDINGS = ["", "s", "ing", "ed", "er", "less", "ful", "ship"]
WORDS = COMMON * 4 + [stem + ending for stem in STEMS for ending in ENDINGS]
PLANTED = {"duplicate_url": 1, "exact_duplicate": 6, "near_duplicate": 1}


def generate(documents: int) -> Iterator[dict[str, str]]:
    rng = random.Random(0)

    def text() -> str:
        return "\n".join([*(" ".join(rng.choices(WORDS, k=11)) + "." for _ in range(2)), FOOTER])

    def row(number: int, body: str, year: int = 2024) -> dict[str, str]:
        site = "big" if number % 10 else f"site{number % 9973}"
        return {"url": f"https://{site}.example/{number}", "date": f"{year}-01-01", "text": body}

    everywhere, models = text(), []
    for number in range(documents * 92 // 100):
        yield (original := row(number, text()))
        if number % 92 in (1, 2):
            models.append(original)
    for hundred in range(documents // 100):
        copied, edited = models[hundred * 2 : hundred * 2 + 2]
        number = documents + hundred * 10
        yield row(hundred * 92, text(), 2020)
        yield row(number, copied["text"], 2020)
        yield row(number + 1, f"Today {edited['text']}", 2020)
        yield from (row(number + 2 + copy, everywhere) for copy in range(5))


def curate(crawl: Path, output: Path, workers: int) -> dict[str, float]:
    command = [sys.executable, "-m", "fodder", "curate", str(crawl), "--output", str(output), "--config", "fast"]
    options = ["--skip", "heuristics,quality", "--set", "language.min_score=0", "--workers", str(workers)]
    before, started = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    driver = psutil.Popen([*command, *options], stdout=subprocess.DEVNULL)
    peaks = {"driver": 0, "worker": 0}
    while driver.poll() is None:
        try:
            peaks["driver"] = max(peaks["driver"], driver.memory_info().rss)
            for worker in driver.children(recursive=True):
                peaks["worker"] = max(peaks["worker"], worker.memory_info().rss)
        except psutil.NoSuchProcess:
            continue
        time.sleep(0.2)
    if driver.returncode:
        sys.exit("The run failed.")
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    # The samples can miss a short peak, and the kernel's record can't. It covers the smaller runs before this one too.
    peaks["any process"] = after.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    peaks["work folder"] = sum(file.stat().st_size for file in Path(f"{output}.work").rglob("*"))
    return {"CPU s": cpu, "wall s": time.monotonic() - started} | {f"{who} MB": rss / 1e6 for who, rss in peaks.items()}


def report_findings(output: Path, documents: int) -> None:
    reasons = Counter(ds.dataset(output / "dropped").to_table(["reason"])["reason"].to_pylist())
    for reason, share in PLANTED.items():
        # One of the copies of the document that is everywhere survives.
        planted = share * documents // 100 - (reason == "exact_duplicate")
        print(f"  {reason}: planted {planted:,}, dropped {reasons.pop(reason, 0):,}")
    corpus = ds.dataset(output / "corpus", partitioning="hive")
    print(f"  planted copies kept: {corpus.count_rows(pc.year(pc.field('date')) == 2020):,}")
    print(f"  pages that kept the footer: {corpus.count_rows(pc.match_substring(pc.field('text'), FOOTER)):,}")
    print(f"  other drops: {dict(reasons) or 'none'}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--documents", type=int, nargs="+", default=[100_000, 1_000_000])
    parser.add_argument("--workers", type=int, default=2)
    parser.add_argument("--folder", help="where to put the files: 2 GB for each million documents")
    arguments = parser.parse_args()
    print(f"{platform.machine()}, {os.cpu_count()} cores, {arguments.workers} workers")
    seconds = []
    for documents in sorted(arguments.documents):
        with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
            crawl, output = Path(folder, "crawl.jsonl"), Path(folder, "out")
            with crawl.open("w") as file:
                file.writelines(json.dumps(row) + "\n" for row in generate(documents))
            figures = curate(crawl, output, arguments.workers)
            print(f"{documents:,} documents: " + ", ".join(f"{value:,.0f} {name}" for name, value in figures.items()))
            seconds.append(figures["CPU s"])
            print(f"  CPU time against the first run: {seconds[-1] / seconds[0]:.2f}")
            report_findings(output, documents)
            stages = json.loads((output / "summary.json").read_text())["cpu"]
            print("  CPU s by stage: " + ", ".join(f"{stage} {seconds:.0f}" for stage, seconds in stages.items()))


if __name__ == "__main__":
    main()
