"""Markup that stands inside a word or a sentence: drop caps, fractions, struck words, buttons and tooltips."""

import re
from itertools import islice

from selectolax.lexbor import LexborNode

from curation.extraction import marks
from curation.extraction.formulas import Attributes
from curation.extraction.looks import is_beside_a_control

DROP_CAP_NAME = re.compile(r"drop[-_]?(?:cap|letter)|lettrine|capitular|initiale?\b|(?:first|big)[-_]?letter")
FRACTION_CLASS = re.compile(r"(?:^|[\s_-])(?:s?frac(?:tion)?|numerator|denominator)(?:\s|$)")

_INITIAL = re.compile(r"[\"'“‘„«¿¡]?[^\W\d_]['’]?")
_DESCRIBED_INITIAL = re.compile(r"(?i:(?:\w+ )?(?:letter|drop ?cap|initial|capital):?) ['\"]?(\w)['\"]?")
_ONE_LETTER_WORDS = "AIOEYUÀÉÈÅWZVKВКСУОЯИАΗΟ"
_BEFORE_TEXT = f" \t\n\xa0{marks.LINK}{marks.LINK_END}{marks.BOLD}{marks.BOLD_END}{marks.GAP}{marks.BREAK}"
_SLASH = re.compile("[/⁄∕]")
_TOOLTIP_NAME = re.compile(r"(?:^|[\s_-])(?:tool-?tip|tip|popover|popup)(?:\s|$)")
_TIP_ATTRIBUTES = frozenset(["title", "data-tooltip", "data-tip", "data-tippy-content", "data-content"])
_REST_NAME = re.compile(r"more|rest\b|remain|full|truncat|expand|collaps|spoiler|answer")
_LONGEST_CORRECTION = 300
_PROBE = 24


def short_texts(node: LexborNode) -> list[str] | None:
    """Return an element's pieces of text, or None if it is large. Reading each nested one whole would be quadratic."""
    parts = list(islice(node.traverse(include_text=True), _PROBE))
    return [text for part in parts if (text := part.text_content)] if len(parts) < _PROBE else None


def read_initial(node: LexborNode) -> str:
    """Return the letter that is all of an element's text, or ""."""
    text = "".join(short_texts(node) or ()).strip()
    return text if _INITIAL.fullmatch(text) and text.isupper() else ""


def read_pictured_initial(node: LexborNode, attributes: Attributes) -> str:
    """Return the letter that an image shows at the start of a paragraph, or "". An avatar has such an `alt` too."""
    alt = (attributes.get("alt") or "").strip()
    if len(alt) > 3:
        alt = described[1] if alt[-2] in " '\"" and (described := _DESCRIBED_INITIAL.fullmatch(alt)) else ""
    if not alt or not _INITIAL.fullmatch(alt):
        return ""
    parent = node.parent or node
    names = f"{attributes.get('class')} {parent.attributes.get('class')} {(attributes.get('src') or '')[-80:]}"
    if DROP_CAP_NAME.search(names.lower()):
        return alt.upper()
    following = node.next or (parent.next if parent.tag in ("span", "a") else None)
    start = "".join(short_texts(following) or ())[:2] if following is not None else ""
    return alt if alt.isupper() and start[:1].isalpha() and not (start.istitle() and start[1:].islower()) else ""


def join_initial(initial: str, is_pictured: bool, text: str) -> str:
    """Put a drop cap back on its word. A picture may stand in for a letter that the text has too."""
    rest = text.lstrip(_BEFORE_TEXT)
    lead = text[: len(text) - len(rest)]
    if is_pictured and rest.startswith(initial):
        return text
    is_word = " " in lead and initial[-1] in _ONE_LETTER_WORDS and "\n" not in lead
    return f"{initial}{' ' * is_word}{''.join(lead.replace(marks.GAP, '').replace(marks.BREAK, '').split())}{rest}"


def read_fraction(node: LexborNode) -> str | None:
    """Read a fraction that a style sheet stacks, with or without its whole number, as raised and lowered parts."""
    pieces = [piece.strip() for text in short_texts(node) or () for piece in _SLASH.split(text.replace("\u200b", ""))]
    pieces = [piece for piece in pieces if piece not in ("", "+")]
    if len(pieces) == 1:
        return _read_part_of_fraction(node, pieces[0])
    if len(pieces) != 2 and not (len(pieces) == 3 and "".join(pieces).isdigit()):
        return None
    *whole, above, below = pieces
    return f"{''.join(whole)}{marks.SUP}{above}{marks.SCRIPT_END}⁄{marks.SUB}{below}{marks.SCRIPT_END}"


def _read_part_of_fraction(node: LexborNode, text: str) -> str | None:
    if _has_class(node, "numerator") and _has_class(node.next, "denominator"):
        return f"{marks.SUP}{text}{marks.SCRIPT_END}⁄"
    is_denominator = _has_class(node, "denominator") and _has_class(node.prev, "numerator")
    return f"{marks.SUB}{text}{marks.SCRIPT_END}" if is_denominator else None


def _has_class(node: LexborNode | None, name: str) -> bool:
    return node is not None and node.is_element_node and name in (node.attributes.get("class") or "")


def read_struck(node: LexborNode, after_text: bool) -> str | None:
    """Return the space to leave for words that the author took back, or None if they are all there is to read."""
    following = node.next
    if following is not None and following.is_empty_text_node:
        following = following.next
    if following is None and not after_text:
        return None
    texts = short_texts(node)
    text = "".join(texts or ())
    if following is None or following.tag != "ins":
        alone = not after_text and following is not None and following.tag == "br"
        if alone or texts is None or len(text) > _LONGEST_CORRECTION:  # Such as a tag that was never closed.
            return None
    is_inside_sentence = text[:1].isspace() or text[-1:].isspace()
    return marks.GAP if is_inside_sentence else marks.CUT


def goes_on_after(node: LexborNode) -> bool:
    """Say whether the text right after an element continues a sentence."""
    following = node.next
    start = (following.text_content or "").lstrip()[:1] if following is not None else ""
    return bool(start) and (start in ".,;:!?)。，、" or (start.isalpha() and not start.isupper()))


def is_tooltip(node: LexborNode, names: str) -> bool:
    """The class `tooltip` is given to the word as often as to the tip. The tip ends an element that the word starts."""
    parent = node.parent
    if parent is None or parent.tag not in ("span", "a", "abbr", "dfn", "button") or not _TOOLTIP_NAME.search(names):
        return False
    before, after = node.prev, node.next
    return before is not None and not before.is_empty_text_node and (after is None or after.is_empty_text_node)


def is_tip(node: LexborNode, attributes: Attributes, after_text: bool) -> bool:
    """Say whether an element that is named as the text of a tooltip is one, rather than the word that has it."""
    if short_texts(node) is None or not _TIP_ATTRIBUTES.isdisjoint(attributes):
        return False
    if attributes.get("role") == "tooltip" and node.css_first("[class*=tip i]") in (None, node):
        return True
    return after_text and attributes.get("role") != "tooltip" and not (node.prev is None and node.next is not None)


def has_own_text(node: LexborNode) -> bool:
    """Say whether an element holds text that no child with a style or a class of its own is around."""
    parts = islice(node.traverse(), 1, _PROBE)
    return not any("class" in part.attrs or "style" in part.attrs for part in parts)


def is_rest_of_text(node: LexborNode, names: str) -> bool:
    """Say whether a hidden part of a paragraph is what "Read more" or a spoiler's button shows."""
    texts = short_texts(node)
    if texts is not None and sum(len(text.strip()) for text in texts) <= 40:
        return False
    return bool(_REST_NAME.search(names.lower())) or is_beside_a_control(node)


def awaits_a_word(text: str, tag: str) -> bool:
    """Say whether a list item or a cell stops in the middle of a sentence, as in "Then press "."""
    return tag in ("li", "td", "dd") and text[-1:] == " " and text[-2:-1].islower()
