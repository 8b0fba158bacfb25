"""Real pages, packed as Common Crawl packs them: WARC files with a gzip member for each record."""

import gzip
import hashlib
import uuid
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from curation.document import Record
from curation.reading import InputSettings, find_inputs, plan_splits, read_split

FILES = 8


@dataclass(frozen=True)
class Capture:
    source: str
    url: str
    html: bytes

    @property
    def digest(self) -> bytes:
        return hashlib.sha256(self.html).digest()


def web_pages(data: Path) -> Iterator[Capture]:
    """Yield the pages of the extraction benchmarks and of the crawl archives."""
    for path in sorted((data / "web/extraction").glob("*.parquet")):
        for number, row in enumerate(pq.read_table(path).to_pylist()):
            yield Capture(path.name, row.get("url") or f"https://{number}.example/{path.stem}", row["html"])
    settings = InputSettings()
    for file in find_inputs([str(data / "web/archives")]):
        for split in plan_splits(file, settings):
            for item in read_split(split, settings):
                if isinstance(item, Record) and isinstance(item.html, bytes) and item.url:
                    yield Capture("archives", item.url, item.html)


def debian_pages(folder: Path) -> Iterator[Capture]:
    """Yield the pages of unpacked Debian documentation packages."""
    for path in sorted(folder.rglob("*.html")):
        if path.is_file() and not path.is_symlink():
            yield Capture("debian", f"https://docs.example/{path.relative_to(folder)}", path.read_bytes())


def distinct(pages: Iterable[Capture]) -> list[Capture]:
    """Keep one page for each body, in the order of their hashes, so that the first few are a fair sample."""
    by_digest = {page.digest: page for page in pages if page.html}
    return [by_digest[digest] for digest in sorted(by_digest)]


def write_crawl(pages: list[Capture], folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for number in range(FILES):
        with (folder / f"part-{number}.warc.gz").open("wb") as file:
            for page in pages[number::FILES]:
                file.write(gzip.compress(_record(page), compresslevel=6, mtime=0))


def _record(page: Capture) -> bytes:
    response = b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: %d\r\n\r\n%b" % (
        len(page.html),
        page.html,
    )
    head = (
        "WARC/1.0\r\n"
        "WARC-Type: response\r\n"
        "WARC-Date: 2024-01-01T00:00:00Z\r\n"
        f"WARC-Record-ID: <urn:uuid:{uuid.UUID(bytes=page.digest[:16])}>\r\n"
        f"WARC-Target-URI: {page.url.replace(' ', '%20')}\r\n"
        "WARC-Identified-Payload-Type: text/html\r\n"
        "Content-Type: application/http; msgtype=response\r\n"
        f"Content-Length: {len(response)}\r\n\r\n"
    )
    return head.encode() + response + b"\r\n\r\n"
