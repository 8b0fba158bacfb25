"""The text that a page gives search engines as JSON-LD, in the vocabulary of schema.org."""

import html
import json
import re
from collections.abc import Iterator
from typing import Any

_BODIES = ("articleBody", "reviewBody", "recipeIngredient", "recipeInstructions", "text")
_PARTS = ("@graph", "mainEntity", "hasPart", "itemListElement", "step", "acceptedAnswer", "suggestedAnswer")
_SCRIPT = re.compile(rb"ld\+json[^<>]{0,300}>((?:[^<]++|<(?!/(?i:script)))*+)")
_WRAPPING = re.compile(r"^[\s/*]*(?:<!--|<!\[CDATA\[)[\s/*]*|^\s+")
_MARKUP = re.compile(r"</(?:p|div|h[1-6]|li|a|b|i|em|strong|span)>|<br\s*/?>|<p>", re.I)
_DEEPEST = 8


def read_linked_data(source: bytes) -> str:
    """Return as HTML the longest article, thread, recipe or list of questions that the page's scripts hold."""
    found = [""]
    for script in _SCRIPT.findall(source):
        try:
            data = json.JSONDecoder(strict=False).raw_decode(
                _WRAPPING.sub("", script.decode(errors="replace"), count=1)
            )[0]
        except (ValueError, RecursionError):
            continue
        items = data if isinstance(data, list) else data.get("@graph", data) if isinstance(data, dict) else []
        found += ["".join(_write(item, 0)) for item in _as_list(items) if isinstance(item, dict)]
    return max(found, key=len)


def _write(item: Any, depth: int) -> Iterator[str]:
    """Yield an item's texts, after its title if it has any."""
    if isinstance(item, str):
        yield _as_markup(item)
    if not isinstance(item, dict) or depth > _DEEPEST:
        return
    bodies = [item[key] for key in _BODIES if item.get(key) and not (key == "text" and item.get("articleBody"))]
    kind = str(item.get("@type"))
    if not bodies and "JobPosting" in kind:
        bodies = [item.get("description")]
    values = [value for body in bodies for value in _as_list(body)]
    # A string in one of these is an address.
    for key in (*_PARTS, "comment") if "Forum" in kind or "Comment" in kind else _PARTS:
        values += [value for value in _as_list(item.get(key)) if isinstance(value, dict)]
    texts = [text for value in values for text in _write(value, depth + 1) if text]
    title = item.get("headline") or item.get("title") or item.get("name")
    if texts and isinstance(title, str) and not _is_first_line(title, texts[0]):
        yield _as_markup(title)
    yield from texts


def _is_first_line(title: str, markup: str) -> bool:
    """A step of a recipe may have the start of its text as its name."""
    start = _as_markup(title).removesuffix("</p>")
    return markup.startswith(start if len(title) > 30 else f"{start}<")


def _as_list(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _as_markup(text: str) -> str:
    """Sites write these strings as plain text, as HTML, or as either with its signs escaped once more."""
    if _MARKUP.search(text):
        return f"<div>{text}</div>"
    text = html.unescape(text).strip()
    if _MARKUP.search(text):
        return f"<div>{text}</div>"
    return text and "<p>" + html.escape(text).replace("\n", "<br>") + "</p>"
