"""Safety: what the dirty-word rule drops of real pages, and the cost of a long block list.

python benchmarks/safety.py [--data FOLDER] [--entries 5000000] [--show]
"""

import argparse
import platform
import resource
import tempfile
import time
from pathlib import Path

import pyarrow.parquet as pq

from curation.language import language_code
from curation.safety import BlockList, DirtyWords, SafetySettings, compile_dirty_words, compile_lists
from curation.words import split_words
from tools.data import DATA

LOOKUPS = 50_000


def report_dirty_words(path: Path, show: bool) -> None:
    settings = SafetySettings()
    lists, rows, dropped = DirtyWords(compile_dirty_words(settings)), pq.read_table(path).to_pylist(), 0
    for row in rows:
        density, drop = lists.check(split_words(row["text"]), language_code(row.get("language", "en")), settings)
        dropped += bool(drop)
        if drop and show:
            print(f"  {density:.3f} {row['text'][:160]!r}")
    print(f"{path.stem}: {dropped} of {len(rows):,} dropped ({dropped / len(rows):.2%})")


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
    parser.add_argument("--show", action="store_true", help="print the start of each dropped page")
    options = parser.parse_args()
    print(f"One core, {platform.machine()}, Python {platform.python_version()}")
    for name in ("quality/hplt2_human", "webtext/wikipedia", "webtext/hplt2_excerpts"):
        report_dirty_words(options.data / f"labelled/{name}.parquet", options.show)
    with tempfile.TemporaryDirectory() as folder:
        report_block_list(options.entries, Path(folder))


if __name__ == "__main__":
    main()
