"""One page, from bytes to text."""

import codecs
import re
from dataclasses import replace

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib.encoding import html_encoding, html_to_unicode, http_content_type_encoding

from curation.document import CODE, Drop
from curation.extraction.blocks import Outline, read_outline
from curation.extraction.entry import Extracted, from_plain_text
from curation.extraction.features import MeasuredOutline, measure_page
from curation.extraction.inline import write_lines
from curation.extraction.limits import check_limits
from curation.extraction.model import Model
from curation.extraction.selection import is_discussion, select_blocks
from curation.extraction.settings import ExtractSettings
from curation.lockstep import Steps

_ROBOTS_NAME = re.compile(r"robots|bot|crawl|spider|slurp|-extended$|-ai$|-user$|externalagent|^tdm-reservation$")
_DESCRIPTIONS = ("description", "og:description")


def extract_with(
    model: Model, html: str | bytes, url: str | None, content_type: str | None, settings: ExtractSettings
) -> Steps[Extracted | Drop]:
    source = to_utf8(html, url, content_type)
    if drop := check_limits(source, settings):
        return drop
    yield None
    tree = parse(source)
    meta = _read_meta(tree)
    robots = {name: content for name, content in meta.items() if _ROBOTS_NAME.search(name)}
    if settings.extractor != "fodder":
        return _extract_with_library(source.decode(errors="replace"), url, settings, robots)
    reading = read_page(tree, meta)
    del tree  # The reading lets go of it as soon as it can.
    page = yield from reading
    if page is None:
        return Drop("no_text")
    chances = yield from model.score(page)
    yield None
    discussion = is_discussion(page, model.lexicon, url or meta.get("og:url", ""))
    kept = select_blocks(page, chances, discussion, settings.comments)
    yield None
    return write_blocks(page.outline, np.flatnonzero(kept).tolist(), robots)


def to_utf8(html: str | bytes, url: str | None, content_type: str | None) -> bytes:
    """Transcode for the parser, by byte order mark, header, markup and content, as a browser does.

    Unlike in a browser, valid UTF-8 outranks the markup: pages in data sets are often saved again with their old tag.
    """
    if isinstance(html, bytes) and _needs_transcoding(html, url, content_type):
        html = html_to_unicode(content_type, html, url=url)[1]
    return (html.encode(errors="replace") if isinstance(html, str) else html).removeprefix(codecs.BOM_UTF8)


def _needs_transcoding(html: bytes, url: str | None, content_type: str | None) -> bool:
    if html_encoding(content_type, html, url=url) == "utf-8":
        return False
    try:
        return bool(http_content_type_encoding(content_type)) or html.decode().isascii()
    except UnicodeDecodeError:
        return True


def parse(source: bytes) -> LexborHTMLParser:
    return LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)


def read_page(tree: LexborHTMLParser, meta: dict[str, str] | None = None) -> Steps[MeasuredOutline | None]:
    yield None
    outline = read_outline(tree.body) if tree.body is not None else None
    if outline is None:
        return None
    meta = _read_meta(tree) if meta is None else meta
    title = tag.text() if (tag := tree.css_first("title")) else meta.get("og:title", "")
    description = next((meta[name] for name in _DESCRIPTIONS if meta.get(name)), "")
    del tree, tag
    yield None
    return measure_page(outline, title[:300], description[:600])


def _read_meta(tree: LexborHTMLParser) -> dict[str, str]:
    contents: dict[str, list[str]] = {}
    for tag in tree.tags("meta"):
        attributes = tag.attributes
        name = attributes.get("name") or attributes.get("http-equiv") or attributes.get("property")
        if name and (content := attributes.get("content")):
            contents.setdefault(name.strip().lower(), []).append(content)
    return {name: ",".join(values) for name, values in contents.items()}


def write_blocks(outline: Outline, blocks: list[int], meta: dict[str, str]) -> Extracted | Drop:
    pieces, kinds = [], bytearray()
    in_code = in_formulas = 0
    for block in blocks:
        text = outline.texts[block]
        if outline.tags[outline.owners[block]] == "pre":
            kind = outline.kinds[block]
            pieces.append(text)
            kinds += bytes([kind]) * (text.count("\n") + 1)
            in_code += len(text) * (kind == CODE)
            continue
        for line, kind, count in write_lines(text):
            if line:
                pieces.append(line)
                kinds.append(kind)
                in_formulas += count
    text = "\n".join(pieces)
    if not text.strip():
        return Drop("no_text")
    return Extracted(text, bytes(kinds), in_code / len(text), min(in_formulas / len(text), 1), meta)


def _extract_with_library(
    html: str, url: str | None, settings: ExtractSettings, meta: dict[str, str]
) -> Extracted | Drop:
    if settings.extractor == "trafilatura":
        import trafilatura

        text = trafilatura.extract(html, url=url, include_comments=settings.comments) or ""
    else:
        from resiliparse.extract.html2text import extract_plain_text

        text = extract_plain_text(
            html, main_content=True, list_bullets=False, alt_texts=False, comments=settings.comments
        )
    result = from_plain_text(text)
    return replace(result, meta=meta) if isinstance(result, Extracted) else result
