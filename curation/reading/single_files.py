"""Files that are one record each: a page, a text, or something we can't read."""

from typing import BinaryIO

from curation.document import Drop, Record
from curation.reading.buffer import Buffer
from curation.reading.compression import codec_of, read_pieces
from curation.reading.formats import KNOWN_FORMATS
from curation.reading.model import InputSettings, Items, Split, too_large


def read_single_file(file: BinaryIO, split: Split, settings: InputSettings) -> Items:
    if split.holds(0):
        yield _to_record(file, split, settings.max_record_bytes), 0, split.end


def _to_record(file: BinaryIO, split: Split, max_bytes: int) -> Record:
    if split.format == "unknown":
        return Record(0, drop=Drop("unknown_format", f"Fodder reads {KNOWN_FORMATS}"))
    buffer = Buffer(read_pieces(file, codec_of(file)))
    if buffer.fill(max_bytes + 1):
        return Record(0, drop=too_large(max_bytes))
    if buffer.barrier:
        return Record(0, drop=buffer.barrier.damage)
    if split.format == "html":
        return Record(0, html=bytes(buffer.data))
    try:
        text = buffer.data.decode("utf-8-sig")
    except UnicodeDecodeError as error:
        return Record(0, drop=Drop("invalid_utf8", f"{error.reason} at byte {error.start}. Save the file as UTF-8"))
    return Record(0, text=text.replace("\r\n", "\n"))
