"""HTML as crawlers turn it into text: all of it, menus and footers too."""

import re

from selectolax.lexbor import LexborHTMLParser

_BLOCKS = """address article aside blockquote br button caption dd div dl dt fieldset figcaption figure footer form
h1 h2 h3 h4 h5 h6 header hr li main nav ol p pre section table textarea title tr ul"""
_SPACED = "img input label option select td th time"
_BREAK, _SPACE = "\ue000", "\ue001"
STYLES = ("blocks", "source", "cells")
"""Where lines end: at blocks, as in today's WET files; also where the source's do, as in older ones; also at cells."""


def render(source: bytes, style: str) -> list[str]:
    """Return the lines that aren't blank, from the title on."""
    tree = LexborHTMLParser(source)
    tree.strip_tags(["script", "style", "template", "svg", "noscript", "iframe"])
    for tags, mark in ((_BLOCKS, _BREAK), (_SPACED, _BREAK if style == "cells" else _SPACE)):
        for node in tree.css(",".join(tags.split())):
            node.insert_before(mark)
            node.insert_after(mark)
    for node in tree.css("pre"):
        node.replace_with(node.text().replace("\n", _BREAK))
    text = tree.root.text().replace(_SPACE, " ") if tree.root else ""
    lines = re.split(f"[{_BREAK}\n]" if style == "source" else _BREAK, text)
    return [line for line in (" ".join(line.split()) for line in lines) if line]
