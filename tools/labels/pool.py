"""The documents that can be labelled. Each is known by a hash of its source's bytes, which no extractor changes."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import pyarrow.parquet as pq

from curation.document import Record
from curation.extraction import Extracted, ExtractSettings, extract, from_plain_text
from curation.reading import InputSettings, find_inputs, plan_splits, read_split

TEXT_SETS = (
    *(f"webtext/{name}" for name in ("chinese_raw", "commoncrawl_cc_licensed", "fineweb2_multilingual")),
    *(f"webtext/{name}" for name in ("fineweb_english", "hplt2_excerpts", "hplt2_excerpts_more")),
    *(f"quality/{name}" for name in ("cc_multilingual_llama31", "dclm_human", "hplt2_human")),
    *(f"quality/{name}" for name in ("japanese_good_bad", "jql_human_edu")),
)
PAGE_SETS = ("archives", "pages", "other_languages")


@dataclass(frozen=True)
class Entry:
    sha256: str
    """The first 16 digits."""
    source: str
    text: str
    url: str | None = None
    language: str | None = None
    """As its source states it."""


def read_pool(data: Path, sources: tuple[str, ...] = (*TEXT_SETS, *PAGE_SETS)) -> list[Entry]:
    """Each once, in the order of their hashes, which is a random one."""
    entries: dict[str, Entry] = {}
    for source in sources:
        for entry in _read_texts(data, source) if source in TEXT_SETS else _read_pages(data, source):
            entries.setdefault(entry.sha256, entry)
    return [entries[key] for key in sorted(entries)]


def _read_texts(data: Path, source: str) -> Iterator[Entry]:
    for row in pq.read_table(data / "labelled" / f"{source}.parquet").to_pylist():
        yield Entry(_hash(row["text"]), source.partition("/")[2], row["text"], row.get("url"), row.get("language"))


def _read_pages(data: Path, source: str) -> Iterator[Entry]:
    address = data / "web" / ("archives" if source == "archives" else f"extraction/{source}.parquet")
    settings = InputSettings()
    splits = (split for file in find_inputs([str(address)]) for split in plan_splits(file, settings))
    for record in (item for split in splits for item in read_split(split, settings)):
        if isinstance(record, Record) and not record.drop:
            content_type = record.headers.get("content-type")
            html, text = record.html, record.text or ""
            found = extract(html, record.url, content_type, ExtractSettings()) if html else from_plain_text(text)
            if isinstance(found, Extracted):
                yield Entry(_hash(html or text), source, found.text, record.url)


def _hash(content: str | bytes) -> str:
    return hashlib.sha256(content.encode() if isinstance(content, str) else content).hexdigest()[:16]
