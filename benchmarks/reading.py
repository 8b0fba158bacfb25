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
from curation.reading import InputSettings, find_inputs, plan_splits, read_split
from tools.data import DATA

COPIES = 10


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


if __name__ == "__main__":
    main()
