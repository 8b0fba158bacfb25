"""Decontamination: what it drops of real pages, how many planted examples it finds, and its speed.

python benchmarks/decontamination.py [--data FOLDER]
"""

import argparse
import platform
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

from curation.decontamination import BenchmarkIndex, DecontaminationSettings, compile_benchmarks
from curation.decontamination.examples import Benchmark, read_benchmarks
from curation.words import split_words
from tools.data import DATA

PLANTED = 300
PAGE = "Here is something that came up in class this week.\n{}\nLet us know in the comments how you got on."


def report_pages(index: BenchmarkIndex, path: Path) -> None:
    rows, dropped, seconds = pq.read_table(path).to_pylist(), 0, 0.0
    for row in rows:
        words, start = split_words(row["text"]), time.process_time()
        drop, _ = index.check(words)
        seconds += time.process_time() - start
        if drop:
            dropped += 1
            print(f"  {row.get('url', '')} {drop.detail}")
    print(f"{path.stem}: {dropped} of {len(rows):,} dropped; {len(rows) / seconds:,.0f} documents a CPU-second")


def report_planted(index: BenchmarkIndex, benchmark: Benchmark) -> None:
    sample = benchmark.examples[:: max(1, len(benchmark.examples) // PLANTED)]
    forms = {
        "question alone": [example.questions[0] for example in sample],
        "with lettered answers": [
            example.questions[0] + "".join(f"\n({chr(65 + n)}) {answer}" for n, answer in enumerate(example.answers))
            for example in sample
        ],
    }
    shares = [
        f"{form} {sum(bool(index.check(split_words(PAGE.format(text.upper())))[0]) for text in texts) / len(texts):.1%}"
        for form, texts in forms.items()
    ]
    print(f"{benchmark.name}, {len(sample)} planted: {', '.join(shares)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    labelled = parser.parse_args().data / "labelled"
    settings = DecontaminationSettings(benchmarks=(str(labelled / "benchmarks"),))
    print(f"One core, {platform.machine()}, Python {platform.python_version()}")
    split_words("Loads the compiled kernel.")
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        size = Path(folder, "index").write_bytes(compile_benchmarks(settings))
        index = BenchmarkIndex(Path(folder, "index"))
        examples = sum(benchmark["examples"] for benchmark in index.benchmarks)
        print(f"{examples:,} examples: compiled in {time.process_time() - start:.1f} CPU-s, to {size / 1e6:.0f} MB")
        for name in ("webtext/openwebmath_benchmark_overlap", "topics/weborganizer", "topics/math_stackexchange"):
            report_pages(index, labelled / f"{name}.parquet")
        for benchmark in read_benchmarks(settings):
            report_planted(index, benchmark)


if __name__ == "__main__":
    main()
