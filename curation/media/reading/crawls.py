"""The images of a WARC or ARC file, each with what a page in the same file says of it."""

import io
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import BinaryIO

from curation.document import Drop, Record
from curation.media.captions import check_caption
from curation.media.reading.modalities import modality_by_content
from curation.media.reading.records import MediaRecord, make_record
from curation.media.row import IMAGE
from curation.media.settings import CaptionSettings
from curation.reading import DAMAGE_REASONS, InputSettings, Skipped, Split
from curation.reading.archives import read_archive
from curation.reading.formats import format_by_name
from curation.reading.model import Items
from curation.safety import check_opt_out


@dataclass
class _Told:
    """Of one image: the best that a page says, and whether any page that shows it opts out."""

    rank: tuple[bool, bool, int] = (False, False, -1)
    texts: list[str] = field(default_factory=list)
    page_url: str | None = None
    refusal: dict[str, str] | None = None


def read_crawl(file: BinaryIO, split: Split, settings: InputSettings) -> Items:
    """A page may come before or after its images, so the file is read three times. Only their captions are held."""
    from curation.media.reading.mentions import address_key

    split = replace(split, format=format_by_name(split.path) or "warc", direct=False)

    def read(part: Split) -> Items:
        file.seek(0)
        return read_archive(file, part, settings)

    told = {address_key(record.url or ""): _Told() for record in _records(read(split)) if _is_image(record)}
    if told:
        _listen(_records(read(replace(split, start=0, last=True, windows=()))), told)
    for item, start, end in read(split):
        if isinstance(item, Record) and _is_image(item):
            item = _pair(item, told[address_key(item.url or "")], settings)
        elif isinstance(item, Record):
            item = _as_loss(item) or Skipped("no_image")
        yield item, start, end


def _records(items: Items) -> Iterator[Record]:
    return (item for item, _, _ in items if isinstance(item, Record) and isinstance(item.html, bytes))


def _is_image(record: Record) -> bool:
    """By its content, as servers state all manner of types."""
    return isinstance(record.html, bytes) and modality_by_content(record.html) == IMAGE


def _as_loss(record: Record) -> Record | None:
    """What is said to be an image, or may have been one, is counted as dropped."""
    media_type = record.headers.get("content-type", "").lower().partition(";")[0]
    if media_type.startswith("image/") or (record.drop and record.drop.reason in DAMAGE_REASONS):
        return Record(record.position, record.url, record.date, drop=record.drop or Drop("unknown_format", media_type))
    return None


def _listen(records: Iterator[Record], told: dict[str, _Told]) -> None:
    from curation.media.reading.mentions import find_mentions

    for page in (record for record in records if "html" in record.headers.get("content-type", "html").lower()):
        assert isinstance(page.html, bytes)
        for address, texts, robots in find_mentions(page.html, page.url or "", page.headers.get("content-type")):
            if image := told.get(address):
                if check_opt_out(page.headers, robots, is_media=True):
                    image.refusal = robots if check_opt_out({}, robots, is_media=True) else page.headers
                ranked = sorted(texts, key=_is_junk)
                rank = bool(ranked), bool(ranked) and not _is_junk(ranked[0]), len(ranked[0]) if ranked else 0
                if rank > image.rank:
                    image.rank, image.texts, image.page_url = rank, ranked, page.url


def _is_junk(text: str) -> bool:
    return check_caption(text, CaptionSettings()) is not None


def _pair(response: Record, told: _Told, settings: InputSettings) -> MediaRecord:
    assert isinstance(response.html, bytes)
    record = make_record([{settings.text_field or "caption": told.texts}], None, settings, response.position)
    record.url, record.date, record.headers = response.url, response.date, response.headers
    record.page_url, record.meta = told.page_url, told.refusal
    record.modality, record.open = IMAGE, partial(io.BytesIO, response.html)
    return record
