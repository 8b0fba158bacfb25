"""One page, from bytes to text."""

import codecs
import re
from dataclasses import replace

import numpy as np
from selectolax.lexbor import LexborDocumentOptions, LexborHTMLParser
from w3lib.encoding import html_encoding, html_to_unicode, http_content_type_encoding

from curation.document import CODE, Drop
from curation.extraction.blocks import read_outline
from curation.extraction.entry import EVIDENCE, Extracted, check_lines, from_plain_text
from curation.extraction.features import MeasuredOutline, measure_page
from curation.extraction.inline import write_lines
from curation.extraction.limits import Scan, scan_page
from curation.extraction.linked_data import read_linked_data
from curation.extraction.model import Model
from curation.extraction.outline import Outline
from curation.extraction.repeats import find_repeats
from curation.extraction.selection import select_blocks
from curation.extraction.settings import ExtractSettings
from curation.extraction.stylesheet import Stylesheet
from curation.extraction.teasers import without_teasers
from curation.extraction.threads import find_replies, is_thread, looks_like_a_forum
from curation.extraction.trimming import trim
from curation.extraction.unread import find_unread
from curation.lockstep import Steps
from curation.normalization import normalize_text

_ROBOTS_NAME = re.compile(r"robots|bot|crawl|spider|slurp|-extended$|-ai$|-user$|externalagent|^tdm-reservation$")
_DESCRIPTIONS = ("description", "og:description")
# Blocks are scored against each other, so the rest are scored again once this share of the chosen text is out.
_MISLEADING_SHARE = 0.3
_LONGEST_SHELL = 600


def extract_with(
    model: Model, html: str | bytes, url: str | None, content_type: str | None, settings: ExtractSettings
) -> Steps[Extracted | Drop]:
    source = to_utf8(html, url, content_type)
    scan = scan_page(source, settings)
    if isinstance(scan, Drop):
        return scan
    yield None
    tree = parse(trim(source, scan))
    meta = read_head(tree, scan)
    robots = robots_tags(meta)
    if settings.extractor != "fodder":
        return _extract_with_library(source.decode(errors="replace"), url, settings, robots)
    outline = read_body(tree, source, scan)
    del tree  # Trees are large, so each is read while it is in the cache, and none waits for the other pages.
    result: Extracted | Drop = Drop("no_text")
    if outline is not None:
        yield None
        page = measure_page(outline, *read_summaries(meta))
        address = url or meta.get("og:url") or meta.get("<canonical>", "")
        page, kept, chances = yield from _choose(model, page, source, address, settings.comments)
        yield None
        result = write_blocks(page.outline, kept.nonzero()[0].tolist(), robots)
        if isinstance(result, Extracted):
            yield None
            result.evidence.update(_weigh(page, kept, chances))
    if isinstance(result, Extracted) or result.reason == "no_text":
        return _prefer_linked_data(result, source, settings, robots)
    return result


def _choose(
    model: Model, page: MeasuredOutline, source: bytes, url: str, comments: bool
) -> Steps[tuple[MeasuredOutline, np.ndarray, np.ndarray]]:
    """Return an outline, which of its blocks are main content, and the probability of each."""
    chances = yield from model.score(page)
    yield None
    thread = is_thread(page, url, source)
    discussion = thread or looks_like_a_forum(page, model.lexicon)
    kept = select_blocks(page, chances, discussion, comments)
    if thread:
        kept |= find_replies(page, kept)
    yield None
    unread = find_unread(page, kept, source)
    if (
        unread.any()
        and not unread.all()
        and page.sizes[kept & unread].sum() > _MISLEADING_SHARE * page.sizes[kept].sum()
    ):
        page = measure_page(page.outline.without(unread.tolist()), page.title, page.description)
        chances = yield from model.score(page)
        kept = kept[~unread] | select_blocks(page, chances, discussion, comments)
        unread = find_unread(page, kept, source)
    kept &= ~unread
    yield None
    kept &= ~find_repeats(page, kept, discussion)
    return page, kept, chances


def _weigh(page: MeasuredOutline, kept: np.ndarray, chances: np.ndarray) -> dict[str, float]:
    sizes, chosen = page.sizes, page.sizes * kept
    whole, content = max(float(sizes.sum()), 1), max(float(chosen.sum()), 1)
    shares = (chosen @ page.linked / content, sizes @ page.linked / whole, content / whole, chosen @ chances / content)
    return {name: round(float(share), 3) for name, share in zip(EVIDENCE, shares, strict=True)}


def _prefer_linked_data(
    result: Extracted | Drop, source: bytes, settings: ExtractSettings, meta: dict[str, str]
) -> Extracted | Drop:
    """A page that a script fills in may give search engines its text as JSON-LD."""
    length = len(result.text) if isinstance(result, Extracted) else 0
    if length > _LONGEST_SHELL:
        return result
    markup = read_linked_data(source).encode(errors="replace")
    if len(markup) <= 2 * length or isinstance(scan := scan_page(markup, settings), Drop):
        return result
    outline = read_body(parse(markup), markup, scan)
    other = write_blocks(outline, list(range(len(outline.texts))), meta) if outline else result
    return other if isinstance(other, Extracted) and len(other.text) > 2 * length else result


def to_utf8(html: str | bytes, url: str | None, content_type: str | None) -> bytes:
    """Transcode for the parser, by byte order mark, header, markup and content, as a browser does.

    Unlike in a browser, UTF-8 outranks the markup, even with a few stray bytes: pages in data sets are often saved
    again with their old tag, and a footer in Latin-1 does not make the article so.
    """
    if isinstance(html, bytes) and _needs_transcoding(html, url, content_type):
        html = html_to_unicode(content_type, html, url=url)[1]
    return (html.encode(errors="replace") if isinstance(html, str) else html).removeprefix(codecs.BOM_UTF8)


def _needs_transcoding(html: bytes, url: str | None, content_type: str | None) -> bool:
    if html_encoding(content_type, html, url=url) == "utf-8":
        return False
    text = html.decode(errors="ignore")
    valid, stray = len(text) - len(text.encode("ascii", "ignore")), len(html) - len(text.encode())
    # Text in GBK or Shift JIS has about one character of valid UTF-8, by chance, for each four bytes that are not.
    return bool(http_content_type_encoding(content_type)) or valid <= stray


def parse(source: bytes) -> LexborHTMLParser:
    return LexborHTMLParser(source, options=LexborDocumentOptions.WO_EVENTS)


def read_body(tree: LexborHTMLParser, source: bytes, scan: Scan) -> Outline | None:
    return read_outline(tree.body, Stylesheet(source, scan.style_sheets)) if tree.body is not None else None


def robots_tags(meta: dict[str, str]) -> dict[str, str]:
    return {name: content for name, content in meta.items() if _ROBOTS_NAME.search(name)}


def read_summaries(meta: dict[str, str]) -> tuple[str, str]:
    """Return the page's title and its description."""
    description = next((meta[name] for name in _DESCRIPTIONS if meta.get(name)), "")
    return meta.get("<title>", meta.get("og:title", ""))[:300], description[:600]


def read_head(tree: LexborHTMLParser, scan: Scan) -> dict[str, str]:
    """Return the contents of the `meta` tags by name, with the page's `<title>` and its `<canonical>` address."""
    contents: dict[str, list[str]] = {}
    tags = []
    for node in tree.head.iter() if tree.head is not None else ():
        tag = node.tag
        if tag == "meta":
            tags.append(node.attributes)
        elif tag == "link" and node.attrs.get("rel") == "canonical":
            contents["<canonical>"] = [node.attrs.get("href") or ""]
        elif tag == "title":
            contents.setdefault("<title>", [node.text()])
    if "<title>" not in contents and (title := tree.css_first("title")):
        contents["<title>"] = [title.text()]
    # Where broken markup ends the head early, the parser puts the rest of its tags in the body.
    if sum("itemprop" not in attributes for attributes in tags) != scan.meta_tags:
        tags = [node.attributes for node in tree.tags("meta")]
    for attributes in tags:
        name = attributes.get("name") or attributes.get("http-equiv") or attributes.get("property")
        if name and (content := attributes.get("content")):
            contents.setdefault(name.strip().lower(), []).append(content)
    return {name: ",".join(values) for name, values in contents.items()}


def write_blocks(outline: Outline, blocks: list[int], meta: dict[str, str]) -> Extracted | Drop:
    pieces, kinds = [], bytearray()
    in_code = in_formulas = 0
    for block, text in zip(blocks, without_teasers([outline.texts[block] for block in blocks]), strict=True):
        if outline.tags[outline.owners[block]] == "pre":
            kind = outline.kinds[outline.owners[block]]
            if drop := check_lines(text):
                return drop
            pieces.append(text if kind == CODE else normalize_text(text))
            kinds += bytes([kind]) * (text.count("\n") + 1)
            in_code += len(text) * (kind == CODE)
            continue
        for line, kind, count in write_lines(text):
            if line:
                pieces.append(line)
                kinds.append(kind)
                in_formulas += count
    text = "\n".join(pieces)
    if not text or text.isspace():
        return Drop("no_text")
    return check_lines(text) or Extracted(
        text, bytes(kinds), in_code / len(text), min(in_formulas / len(text), 1), meta
    )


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
