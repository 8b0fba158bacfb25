"""What a web page says of the images that it shows."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import unquote, urldefrag, urljoin

from selectolax.lexbor import LexborNode

from curation.document import Drop
from curation.extraction.limits import scan_page
from curation.extraction.page import parse, read_head, robots_tags, to_utf8
from curation.extraction.settings import ExtractSettings

# Pages that load their images late keep the real address in a `data-` attribute.
_SOURCES = ("src", "data-src", "data-lazy-src", "data-original")
_SOURCE_SETS = ("srcset", "data-srcset", "data-lazy-srcset")
_IN_A_SET = re.compile(r"([^\s,]\S*?)(?:,+(?:\s|$)|\s[^,]*(?:,|$)|$)")
_WRAPPERS, _NEIGHBOURS = 4, 8
_LONGEST_TEXT = 10_000


class Mention(NamedTuple):
    address: str
    """As `address_key` gives it."""
    texts: tuple[str, ...]
    """The alt text, the figure's caption and the title, where it has them."""
    robots: dict[str, str]
    """The page's robots-like meta tags."""


def find_mentions(html: bytes, url: str, content_type: str | None) -> Iterator[Mention]:
    source = to_utf8(html, url, content_type)
    if isinstance(scan := scan_page(source, ExtractSettings()), Drop):
        return
    tree = parse(source)
    robots, captions = robots_tags(read_head(tree, scan)), dict[int, str]()
    with suppress(ValueError):
        url = urljoin(url, base.attrs.get("href") or "") if (base := tree.css_first("base[href]")) else url
    for image in tree.css("img"):
        told = (image.attrs.get("alt"), _figure_caption(image, captions), image.attrs.get("title"))
        texts = tuple(filter(None, (" ".join((text or "")[:_LONGEST_TEXT].split()) for text in told)))
        for address in _addresses(image):
            with suppress(ValueError):
                yield Mention(address_key(urljoin(url, address.strip())), texts, robots)


def address_key(url: str) -> str:
    """A crawler escapes what a page may not have, and follows a redirect to HTTPS."""
    host, _, path = unquote(urldefrag(url).url.partition("://")[2]).partition("/")
    return f"{host.lower()}/{path}"


def _addresses(image: LexborNode) -> Iterator[str]:
    tags, before = [image], image.prev
    for _ in range(2 * _NEIGHBOURS if image.parent and image.parent.tag == "picture" else 0):
        if before:
            tags, before = tags + [before] * (before.tag == "source"), before.prev
    for attributes in (tag.attributes for tag in tags):
        yield from filter(None, map(attributes.get, _SOURCES))
        yield from (address for name in _SOURCE_SETS for address in _IN_A_SET.findall(attributes.get(name) or ""))


def _figure_caption(image: LexborNode, known: dict[int, str]) -> str:
    """A figure may hold many images, so its caption is `known` after the first."""
    node = image.parent
    for _ in range(_WRAPPERS):
        if node and node.tag == "figure":
            if node.mem_id not in known:
                known[node.mem_id] = next((each.text() for each in node.iter() if each.tag == "figcaption"), "")
            return known[node.mem_id]
        node = node and node.parent
    return ""
