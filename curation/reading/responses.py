"""The page or document inside a stored HTTP response."""

import codecs
import re
import zlib
from dataclasses import replace

import brotli

from curation.document import Drop, Record
from curation.reading.compression import CODEC_ERRORS, GZIP, ZSTD
from curation.reading.formats import FORMATS, format_by_content
from curation.reading.framing import parse_fields
from curation.reading.model import InputSettings, too_large
from curation.reading.shapes import read_content

_KEPT_HEADERS = ("content-type", "x-robots-tag", "tdm-reservation")
_HEAD = re.compile(rb"\s{0,9}HTTP/[\d.]+ +(\d{3})")
_HEAD_END = re.compile(rb"\n\r?\n")
_CHUNK = re.compile(rb"(?:\r?\n)?([0-9a-fA-F]{1,16})[ \t]*(?:;[^\n]{0,999})?\r?\n")
_BY_MEDIA_TYPE = {media_type: each.name for each in FORMATS.values() for media_type in each.media_types}
_PLAIN_TEXT, _BYTES = "text/plain", "application/octet-stream"
_READ_TYPES = {"", _PLAIN_TEXT, _BYTES, *_BY_MEDIA_TYPE}
_BINARY_MAGIC = (b"%PDF-", b"\x89PNG", b"\xff\xd8\xff", b"GIF8", b"PK\x03\x04")
_MAX_CODINGS = 4
_DECODING_ERRORS: tuple[type[Exception], ...] = (*CODEC_ERRORS, zlib.error, brotli.error)


def read_response(record: Record, block: bytes, warc_header: dict[str, str], settings: InputSettings) -> Record:
    """`record` with the response's headers and content, or the reason why it has none."""
    start = 0
    while (head := _HEAD.match(block, start)) is not None:
        head_end = _HEAD_END.search(block, head.end())
        start = head_end.end() if head_end else len(block)
        if not (head[1].startswith(b"1") and _HEAD.match(block, start)):  # "100 Continue" precedes the real answer.
            break
    if head is None:
        record.drop = Drop("not_http", (record.url or "").partition(":")[0])
        return record
    headers = parse_fields(block[head.end() : start])
    record.headers = {name: headers[name] for name in _KEPT_HEADERS if name in headers}
    media_type = headers.get("content-type", "").partition(";")[0].strip().lower()
    if head[1] != b"200":
        record.drop = Drop("http_status", head[1].decode())
    elif not ("html" in media_type or media_type in _READ_TYPES or settings.reader):
        record.drop = Drop("not_html", media_type)
    else:
        body = _decode_body(block[start:], headers, "warc-truncated" in warc_header, settings.max_record_bytes)
        if not isinstance(body, Drop):
            return _read_body(record, body, media_type, settings)
        record.drop = body
    return record


def _read_body(record: Record, body: bytes, media_type: str, settings: InputSettings) -> Record:
    is_binary = body.startswith(_BINARY_MAGIC)
    if settings.reader or ("html" in media_type and not is_binary):
        record.html = body
        return record
    found = format_by_content(body)
    if found in _BY_MEDIA_TYPE.values() or (found != "html" and media_type in _BY_MEDIA_TYPE):
        format = found if found in _BY_MEDIA_TYPE.values() else _BY_MEDIA_TYPE[media_type]
        read = read_content(format, body, record.url or "", settings)
        known = {name: getattr(record, name) for name in ("position", "url", "date", "headers")}
        return replace(read, kind="web", **known)
    if found == "html" and media_type != _BYTES:
        record.html = body
    elif media_type == _PLAIN_TEXT and not is_binary and _is_text(text := _to_text(body, record.headers)):
        record.text = text.decode().replace("\r\n", "\n")
    elif media_type == _BYTES:
        record.drop = Drop("not_html", media_type)
    else:
        record.drop = Drop("not_html", f"binary data sent as {media_type}" if media_type else "no content type")
    return record


def _to_text(body: bytes, headers: dict[str, str]) -> bytes:
    """As UTF-8. A byte-order mark counts most, then being valid UTF-8, and then the header."""
    from w3lib.encoding import http_content_type_encoding, read_bom

    marked, mark = read_bom(body)
    declared = http_content_type_encoding(headers["content-type"]) or "cp1252"
    try:
        # Without `final`, a character that the crawler cut in two is no fault.
        return codecs.getincrementaldecoder(marked or "utf-8")().decode(body[len(mark or b"") :]).encode()
    except UnicodeError:
        try:
            return body[len(mark or b"") :].decode(marked or declared, "replace").encode(errors="replace")
        except (LookupError, UnicodeError):  # Python has codecs, such as `hex`, that are not for text.
            return body.decode("cp1252", "replace").encode()


def _decode_body(body: bytes, headers: dict[str, str], cut_by_crawler: bool, max_bytes: int) -> bytes | Drop:
    """Undo the codings that the body really has: many crawlers decode it and leave the headers as they were."""
    declared = f"{headers.get('content-encoding', '')},{headers.get('transfer-encoding', '')}"
    codings = re.findall(r"[\w-]+", declared.lower())[-_MAX_CODINGS:]
    if "chunked" in codings:
        body = _join_chunks(body)
    # gzip and zstd show themselves by their magic, whether or not they were declared.
    for coding in reversed([name for name in codings if name != "chunked"] or ["identity"]):
        try:
            decoded, whole = _inflate(body, coding, max_bytes + 1)
        except _DECODING_ERRORS:
            decoded, whole = b"", False
        if len(decoded) > max_bytes:
            return too_large(max_bytes)
        if whole or (cut_by_crawler and decoded):
            body = decoded
        elif not _is_text(body):
            return Drop("broken_encoding", f"the body is not valid {coding}")
    return body


def _inflate(body: bytes, coding: str, limit: int) -> tuple[bytes, bool]:
    """About `limit` bytes at most of the decoded body, and whether its stream came to a proper end."""
    for codec in (GZIP, ZSTD):
        if body.startswith(codec.magic):
            parts = []
            while limit > 0 and body.startswith(codec.magic):
                decompressor = codec.start()
                parts.append(decompressor.decompress(body, limit))
                limit -= max(len(parts[-1]), 1024)  # Empty members must not be free.
                body = decompressor.unused_data if decompressor.eof else b""
            return b"".join(parts), decompressor.eof and not body.startswith(codec.magic)
    if coding == "br":
        unbrotli = brotli.Decompressor()
        return unbrotli.process(body, output_buffer_limit=limit), unbrotli.is_finished()
    if coding == "deflate":
        # Some servers leave out the zlib wrapper (RFC 9110, 8.4.1.2).
        wrapped = body[:1] and body[0] & 15 == 8 and int.from_bytes(body[:2]) % 31 == 0
        inflater = zlib.decompressobj(zlib.MAX_WBITS if wrapped else -zlib.MAX_WBITS)
        return inflater.decompress(body, limit), inflater.eof
    return body, coding not in ("compress", "x-compress", "dcb", "dcz")


def _is_text(body: bytes) -> bool:
    """By the WHATWG MIME Sniffing standard's list of bytes that text never holds."""
    return not re.search(rb"[\x00-\x08\x0b\x0e-\x1a\x1c-\x1f]", body[:512])


def _join_chunks(body: bytes) -> bytes:
    """Where the chunks stop making sense, the rest is taken as it is."""
    chunks: list[bytes] = []
    at = 0
    while chunk := _CHUNK.match(body, at):
        size = int(chunk[1], 16)
        if size == 0:
            return b"".join(chunks)
        at = min(chunk.end() + size, len(body))
        chunks.append(body[chunk.end() : at])
    return b"".join([*chunks, body[at:]])
