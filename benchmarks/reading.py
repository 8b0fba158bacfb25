"""CPU time to read real pages from each input format, beside the time to merely gunzip them."""

import argparse
import gzip
import json
import platform
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from curation.document import Record
from curation.reading import InputSettings, find_inputs, plan_splits, read_split, sample_splits
from tools.data import DATA

COPIES = 10
PAGES_A_HOST, SAMPLE = 100, 1000


def read_all(path: Path) -> list[Record]:
    settings = InputSettings()
    splits = [split for file in find_inputs([str(path)]) for split in plan_splits(file, settings)]
    return [item for split in splits for item in read_split(split, settings) if isinstance(item, Record)]


def inflate_only(path: Path) -> None:
    with gzip.open(path) as file:
        while file.read(1 << 20):
            pass


def cpu_seconds(action: Callable[[Path], object], path: Path) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        action(path)
        times.append(time.process_time() - start)
    return min(times)


def write_inputs(archive: Path, folder: Path) -> None:
    pages = [record.html.decode(errors="replace") for record in read_all(archive) if isinstance(record.html, bytes)]
    lines = "".join(json.dumps({"html": page}, ensure_ascii=False) + "\n" for page in pages).encode()
    (folder / "pages.warc.gz").write_bytes(archive.read_bytes() * COPIES)
    (folder / "pages.warc").write_bytes(gzip.decompress(archive.read_bytes()) * COPIES)
    (folder / "pages.jsonl").write_bytes(lines * COPIES)
    (folder / "pages.jsonl.gz").write_bytes(gzip.compress(lines, 6) * COPIES)
    table = pa.table({"html": pages * COPIES})
    pq.write_table(table, folder / "pages.parquet", compression="zstd", use_dictionary=False, row_group_size=100)


def report_sample(archive: Path, path: Path) -> None:
    """On a file that is sorted as a crawl is: each real page stands for a host with many pages of its size."""
    pages = [record for record in read_all(archive) if isinstance(record.html, bytes)]
    with path.open("wb") as file:
        for page in pages:
            assert isinstance(page.html, bytes)
            header = f"WARC/1.0\r\nWARC-Type: resource\r\nWARC-Target-URI: {page.url}\r\nContent-Type: text/html\r\n"
            record = f"{header}Content-Length: {len(page.html)}\r\n\r\n".encode() + page.html + b"\r\n\r\n"
            file.write(gzip.compress(record, 6) * PAGES_A_HOST)
    [found], settings, start = find_inputs([str(path)]), InputSettings(), time.process_time()
    splits = [split for split, _ in sample_splits([found], settings, SAMPLE)]
    urls = {item.url for split in splits for item in read_split(split, settings) if isinstance(item, Record)}
    print(
        f"{SAMPLE:,} of {len(pages) * PAGES_A_HOST:,} sorted pages ({found.size / 1e6:.0f} MB) sampled in "
        f"{time.process_time() - start:.1f} CPU-s, from {len(urls)} of {len(pages)} hosts; "
        f"they suggest {SAMPLE * found.size / sum(split.size for split in splits):,.0f} pages"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=DATA)
    archive = parser.parse_args().data / "web/archives/cc-random100-rebuilt.warc.gz"
    print(f"{platform.platform()}, Python {platform.python_version()}, one core")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_inputs(archive, folder)
        pages = 100 * COPIES
        for path in sorted(folder.iterdir()):
            print(f"{path.name:34}{pages / cpu_seconds(read_all, path):8,.0f} pages a CPU-second")
        floor = cpu_seconds(inflate_only, folder / "pages.warc.gz")
        print(f"{'pages.warc.gz, gzip.open alone':34}{pages / floor:8,.0f} pages a CPU-second")
        report_sample(archive, folder / "sorted.warc.gz")


if __name__ == "__main__":
    main()
