"""Reading one split of media."""

import json
from collections.abc import Callable
from functools import partial
from typing import BinaryIO

from curation.document import Record
from curation.media.reading.archives import read_archive
from curation.media.reading.crawls import read_crawl
from curation.media.reading.modalities import modality_by_name
from curation.media.reading.pairing import MAX_SIDECAR_BYTES, Beside, records_of
from curation.media.reading.pdf_pages import read_pages
from curation.media.reading.records import MediaReaders, MediaRecord, own_id_of
from curation.media.row import SPEECH, VIDEO
from curation.reading import Split
from curation.reading.formats import BUNDLES
from curation.reading.model import Items
from curation.reading.parquet import read_parquet
from fodder_core import storage

LOOSE, CRAWL = "loose", "crawl"
"""The formats of a file that is one record, and of a WARC or ARC file. No task reads only a part of either."""


def read_media(file: BinaryIO, split: Split, settings: MediaReaders) -> Items:
    for item, start, end in _READERS[split.format](file, split, settings):
        if isinstance(item, MediaRecord):
            item.columns = item.column_types = (
                None  # Parquet's reader adds the raw row, with all that must not be kept.
            )
            item.modality = modality_in(split.domain, item.modality)
        if isinstance(item, Record) and split.is_curated:
            _restore(item)
        yield item, start, end


def modality_in(domain: str | None, modality: str | None) -> str | None:
    """An input that is given the domain `speech` has the sound of its videos read."""
    return SPEECH if (domain, modality) == (SPEECH, VIDEO) else modality


def _read_loose(file: BinaryIO, split: Split, settings: MediaReaders) -> Items:
    if split.holds(0):
        beside, open = Beside(**json.loads(split.beside)), partial(storage.open_read, split.path)
        for record in records_of(modality_by_name(split.path), open, beside, _read_sidecar, settings):
            yield record, 0, split.end


def _read_sidecar(path: str) -> bytes:
    with storage.open_read(path) as file:
        return file.read(MAX_SIDECAR_BYTES + 1)


def _restore(record: Record) -> None:
    """A sample of a curated folder keeps its id, source and own fields. The stages measure it anew."""
    if fields := json.loads(record.metadata or "{}"):
        record.id, record.source, record.dataset = fields["id"], fields["source"], fields["dataset"] or None
        own = json.loads(fields["metadata"] or "{}")
        record.metadata, record.own_id = fields["metadata"] or None, own_id_of(own)


_READERS: dict[str, Callable[..., Items]] = {
    LOOSE: _read_loose,
    CRAWL: read_crawl,
    "parquet": read_parquet,
    "pdf": read_pages,
    **dict.fromkeys(BUNDLES, read_archive),
}
