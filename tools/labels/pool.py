"""The documents that can be labelled. Each is known by a hash of its source's bytes, which no extractor changes."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pyarrow.parquet as pq

from classifiers.pages import plan_reading, read_records
from curation.extraction import Extracted, ExtractSettings, extract, from_plain_text
from curation.extraction.page import to_utf8
from curation.reading import InputSettings

PAGE_SETS = ("pages", "other_languages", "math_code")


@dataclass(frozen=True)
class Entry:
    digest: str
    source: str
    page: Extracted
    url: str | None = None
    columns: dict[str, Any] = field(default_factory=dict)
    """The source's own row."""
    is_conversion: bool = False
    html: bytes | None = None

    @property
    def sha256(self) -> str:
        """The first 16 digits, as the tables of labels have them."""
        return self.digest[:16]


def read_pool(data: Path, sources: Iterable[str]) -> list[Entry]:
    """Each document once, in the order of their hashes, which is a random one."""
    entries: dict[str, Entry] = {}
    for source in sources:
        for entry in _read_archives(data) if source == "archives" else _read_table(data, source):
            entries.setdefault(entry.digest, entry)
    return [entries[key] for key in sorted(entries)]


def digest_of(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()


def _read_table(data: Path, source: str) -> Iterator[Entry]:
    (path,) = data.glob(f"{'web' if source in PAGE_SETS else 'labelled'}/*/{source}.parquet")
    for row in pq.read_table(path).to_pylist():
        html, url = row.pop("html", None), row.get("url") or None
        page = extract(html, url, None, ExtractSettings()) if html else from_plain_text(row["text"])
        if isinstance(page, Extracted):
            yield Entry(digest_of(html or row["text"]), source, page, url, row, html=html)


def _read_archives(data: Path) -> Iterator[Entry]:
    settings = InputSettings()
    for name, record in read_records(plan_reading([str(data / "web/archives")], settings), settings):
        html, text, content_type = record.html, record.text or "", record.headers.get("content-type")
        page = extract(html, record.url, content_type, ExtractSettings()) if html else from_plain_text(text)
        if not record.drop and isinstance(page, Extracted):
            utf8 = to_utf8(html, record.url, content_type) if html else None
            yield Entry(digest_of(html or text), "archives", page, record.url, {}, ".wet" in name, utf8)
