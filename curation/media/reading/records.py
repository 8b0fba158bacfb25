"""From some bytes and the fields that came with them to a record."""

import io
import json
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, BinaryIO, ClassVar

from curation.document import Drop, Record
from curation.input_columns.spelling import storable, to_json
from curation.media.reading.modalities import BY_EXTENSION, modality_by_content, modality_by_name
from curation.media.row import SPEECH
from curation.reading import InputSettings
from fodder_core.tables import column_key

Fields = dict[str, Any]

TEXT_FIELDS = (
    *("caption", "captions", "transcription", "transcript", "sentence"),
    *("text", "txt", "alt_text", "alt", "description"),
)
_BYTES = ("image", "audio", "video", "img", *BY_EXTENSION, "image_bytes", "audio_bytes", "video_bytes", "bytes", "data")
_URLS = ("url", "image_url", "video_url", "audio_url")
_IDS = ("id", "key")
# What a camera noted, and where.
_PRIVATE = re.compile(
    r"(?<![a-z])(?:exif|xmp|iptc|gps|geo(?:tag|json|point|hash|metry)?s?(?![a-z])|geoloc"
    r"|(?:lat|lon|lng|latl(?:ng|ong?)|(?:lat|long|alt)itude|coord(?:inate)?s|locations?)(?![a-z]))"
)
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])(?=[A-Z])")
_DEEPEST = 32


@dataclass(slots=True)
class MediaRecord(Record):
    modality: str | None = None
    open: Callable[[], BinaryIO] | None = None
    """Gives its bytes, until the reader goes on to the next record."""
    page_url: str | None = None
    meta: dict[str, str] | None = None
    """The robots-like meta tags of its page."""
    page_words: str | None = None
    """For a page of a PDF: the words of its text layer, as `ocr_words` has them."""


class MediaReaders(InputSettings):
    """What `MediaInputSettings` means for the readers."""

    reader: ClassVar[str] = "curation.media.reading.reader:read_media"
    media_field: str | None = None
    page_pixels: int = 0

    @property
    def row_fields(self) -> tuple[str, ...]:  # type: ignore[override]
        return (self.media_field,) if self.media_field else _BYTES

    def to_record(self, row: Fields, position: int) -> Record:
        """A row of a Parquet file. `datasets` stores a file as `{bytes, path}`."""
        for name in find_fields(row, self.row_fields):
            cell = row[name] if isinstance(row[name], dict) else {"bytes": row[name]}
            if isinstance(data := cell.get("bytes"), bytes) and data:
                record = make_record([{key: value for key, value in row.items() if key != name}], None, self, position)
                record.modality = SPEECH if "audio" in name.lower() else modality_by_content(data)
                record.modality = record.modality or modality_by_name(f"{name}.{cell.get('path') or name}")
                record.open = partial(io.BytesIO, data)
                record.drop = None if record.modality else Drop("unknown_format", "it is no image, video or sound")
                return record
        return Record(position, drop=Drop("no_media", "it has no bytes, and Fodder fetches no address"))


def find_fields(fields: Iterable[str], names: Sequence[str]) -> list[str]:
    """Those that have one of these names in any spelling, in the order of `names`."""
    spellings = {column_key(name): name for name in fields}
    return [spellings[key] for key in map(column_key, names) if key in spellings]


def make_record(rows: Sequence[Fields], text: str | None, settings: InputSettings, position: int = 0) -> MediaRecord:
    """`text` is that of a text file. The first caption is the record's, and any others become `other_captions`."""
    captions, fields = list[str](), Fields()
    for row in map(dict, rows):
        for name in find_fields(row, [settings.text_field] if settings.text_field else TEXT_FIELDS)[:1]:
            value = row.pop(name)
            captions += map(_as_text, value if isinstance(value, list) else [value])
        fields = row | fields
    captions.insert(len(captions) if settings.text_field else 0, text or "")
    first, *others = dict.fromkeys(filter(None, (storable(each).strip() for each in captions))) or [""]
    record = MediaRecord(position, text=first)
    for name in find_fields(fields, [settings.url_field] if settings.url_field else _URLS)[:1]:
        url = storable(_as_text(fields.pop(name))).strip()
        record.url = url if url and not url.lower().startswith("data:") else None
    if isinstance(fields.get("page_url"), str):
        record.page_url = storable(fields.pop("page_url")) or None
    record.own_id = own_id_of(fields)
    fields = publishable(fields | ({"other_captions": others} if others else {}))
    record.metadata = to_json(fields) if fields else None
    return record


def own_id_of(fields: Fields) -> str | None:
    names = [name for name in find_fields(fields, _IDS) if isinstance(fields[name], str | int)]
    return to_json({names[0]: fields[names[0]]}) if names else None


def publishable(value: Any, depth: int = 0) -> Any:
    """Without EXIF, locations, and further media, which no stage would look at."""
    if depth > _DEEPEST or isinstance(value, bytes):
        return None
    if isinstance(value, dict):
        kept = (key for key in value if not _PRIVATE.search(_BETWEEN_WORDS.sub("_", str(key)).lower()))
        return {key: publishable(value[key], depth + 1) for key in kept if not isinstance(value[key], bytes)}
    if isinstance(value, tuple) and len(value) == 2 and isinstance(value[0], str):  # An entry of a Parquet map.
        return value[0], publishable({value[0]: value[1]}, depth + 1).get(value[0])
    if isinstance(value, list):
        return [publishable(item, depth + 1) for item in value]
    if isinstance(value, str) and value.lstrip().startswith("{"):
        with suppress(ValueError, RecursionError):
            return to_json(publishable(json.loads(value), depth + 1) or {})
    return None if isinstance(value, str) and _is_embedded(value) else value


def _is_embedded(text: str) -> bool:
    """Whether it holds a file in Base64."""
    return bool(re.search(r"[A-Za-z0-9+/\r\n]{400}", text))


def _as_text(value: Any) -> str:
    if isinstance(value, bytes):
        return value.decode(errors="replace")
    return str(value) if isinstance(value, str | int) else ""
