"""One pass over a page's tree, which cuts it into blocks of text and notes the elements that hold them."""

import re
from itertools import chain, compress, takewhile
from typing import NamedTuple

from selectolax.lexbor import LexborNode

from curation.document import CODE, PROSE
from curation.extraction import code, formulas, looks, marks, roles, typography
from curation.extraction.formulas import Attributes
from curation.extraction.inline import mark_typed_tex
from curation.extraction.marks import BREAK, LINK, LINK_END, SEAM
from curation.extraction.roles import BLOCK, BLOCK_TAGS, INLINE, SKIPPED, TAG_ROLES, class_role
from curation.extraction.stylesheet import Stylesheet
from curation.extraction.tables import find_gaps

HIDDEN = "xhidden"
"""A name given to each element that the page hides."""

_INLINE_MARKS = {"sup": (marks.SUP, marks.SCRIPT_END), "sub": (marks.SUB, marks.SCRIPT_END)}
_INLINE_MARKS |= dict.fromkeys(["b", "strong"], (marks.BOLD, marks.BOLD_END))
_INLINE_MARKS |= dict.fromkeys(["code", "tt", "kbd", "samp"], (marks.VERBATIM, marks.VERBATIM_END))
_RUNNING_TEXT_TAGS = frozenset(["p", "h1", "h2", "h3", "h4", "h5", "h6", "li", "td", "th", "dd", "dt"])
_FOOTNOTE_CLASS = re.compile(r"note|ref|cit|\bfn", re.I)
_LOOK_ATTRIBUTES = frozenset(["hidden", "style", "colspan", "rowspan"])
_TELLING_ATTRIBUTES = _LOOK_ATTRIBUTES | {"id", "role", "itemprop", "aria-hidden"}
_PICTURES = frozenset(["svg", "select", "input", "textarea", "iframe", "video", "audio", "canvas", "embed"])
_MEANINGFUL_WHEN_EMPTY = frozenset(["br", "hr", "img", "td", "th", "math"])
_LISTING_STYLE = re.compile(r"white-space\s*:\s*pre(?!-)")
_CHANGES_THE_TEXT = looks.HIDDEN | looks.TINY | looks.FADED | looks.TOOLTIP | looks.STRUCK | looks.IN_LINE
_LEFT_OUT = -1
_TEXT_ID = 2
"""Lexbor's `LXB_TAG__TEXT`."""
_BLANK = marks.ALL + " \t\n\xa0"
# Each is searched before it is walked, so nested ones would take quadratic time.
_MAX_FALSE_MENUS = 60
_MAX_CELL_BLOCKS, _MAX_JOINED_CELL = 4, 400
# A block takes two kilobytes of features. No menu has so many lines that it would matter where they are cut.
_MOST_BLOCKS_OF_A_RUN = 5_000


class Outline(NamedTuple):
    """A page's blocks and its block elements, both in document order. Element 0 is the page."""

    texts: tuple[str, ...]
    """Running text has the marks of `marks.py` and its source's white space. The text of a `pre` is final."""
    kinds: tuple[int, ...]
    owners: tuple[int, ...]
    """The innermost element around each block."""
    inline_names: tuple[str, ...]
    """The classes of the inline elements in each block."""
    images_before: tuple[int, ...]

    tags: tuple[str, ...]
    names: tuple[str, ...]
    """Each element's tag, class, id, role and item property."""
    parents: tuple[int, ...]
    hidden: dict[int, Attributes]
    """The attributes of each element that the page hides, unless a control stands beside it."""

    def without(self, unwanted: list[bool]) -> "Outline":
        """Leave out some blocks."""
        wanted = [not one for one in unwanted]
        return self._replace(**{name: tuple(compress(getattr(self, name), wanted)) for name in self._fields[:5]})  # type: ignore[arg-type]


def read_outline(body: LexborNode, sheet: Stylesheet) -> Outline | None:
    """Return None for a page without text."""
    walk = _Walk(sheet)
    walk.run(body)
    if not walk.blocks:
        return None
    # `zip(*rows)` would make an iterator for each row, and so many new objects set off the garbage collector.
    tables = [(tuple(chain.from_iterable(rows)), len(rows[0])) for rows in (walk.blocks, walk.elements)]
    columns = [cells[column::width] for cells, width in tables for column in range(width)]
    return Outline._make([*columns, walk.hidden])


class _Walk:
    def __init__(self, sheet: Stylesheet) -> None:
        self.sheet = sheet
        self.blocks: list[tuple[str, int, int, str, int]] = []
        self.elements: list[tuple[str, str, int]] = [("html", "html", 0)]
        self.element = 0
        self.parts: list[str] = []
        self.part_names: list[str] = []
        self.has_text = False
        self.links = 0
        self.images = 0
        self.false_menus = 0
        self.class_looks: dict[str, int] = {}
        self.hidden: dict[int, Attributes] = {}
        self.initial: tuple[str, bool] | None = None
        """A drop cap that waits for its word, and whether it is a picture."""
        self.rows: dict[int, bool] = {}
        self.gaps: dict[int, int] = {}
        self.spanned_sections: set[int] = set()
        self.gaps_of_elements: dict[int, int] = {}

    def run(self, body: LexborNode) -> None:
        """Visit every node without recursion. A third of all the time goes here, so common cases make few calls."""
        parts, elements = self.parts, self.elements
        # For each open element, the node after it and what ends it: a mark, or the block element to go back to.
        waiting: list[tuple[LexborNode | None, str | int]] = []
        node: LexborNode | None = body
        class_roles: dict[str, int] = {"": INLINE}
        tags: dict[int, tuple[str, int]] = {}
        touching, sheet = False, self.sheet
        styles_spans = "span" in sheet.names
        while True:
            while node is None:
                if not waiting:
                    return
                node, ending = waiting.pop()
                if isinstance(ending, str):
                    touching = True
                    if ending:
                        self.links -= ending == LINK_END
                        parts.append(ending)
                    continue
                if parts:
                    self._flush()
                if elements[self.element][0] == "tr":
                    self._join_row()
                self.element = ending
            tag_id = node.tag_id
            if tag_id == _TEXT_ID:
                text = node.text_content
                if text and not text.isspace():
                    parts.append(text)
                    self.has_text = True
                elif self.has_text:
                    parts.append(" ")
                node, touching = node.next, False
                continue
            if tag_id not in tags:
                tags[tag_id] = (tag := node.tag or "-comment"), TAG_ROLES.get(tag, INLINE)
            tag, role = tags[tag_id]
            if role == SKIPPED or ((child := node.first_child) is None and tag not in _MEANINGFUL_WHEN_EMPTY):
                if self.has_text:
                    self._pass_over(node, tag, role)
                node = node.next
                continue
            attributes = node.attributes
            if role == roles.IMAGE:
                self.images += 1
                if not self._write(formulas.read_image(attributes)):
                    if self.has_text:
                        parts.append(marks.GAP)
                    elif letter := typography.read_pictured_initial(node, attributes):
                        self.initial = letter, True
                node = node.next
                continue
            names = attributes.get("class") or ""
            by_class = class_roles.get(names)
            if by_class is None:
                by_class = class_roles[names] = self._read_classes(names)
            look = 0
            if role > SKIPPED or by_class:
                if (role > SKIPPED or by_class != roles.STYLED) and self._read_whole(
                    node, tag, attributes, role, by_class
                ):
                    node = node.next
                    continue
                role = BLOCK if tag in BLOCK_TAGS else role
                look = self._look_by_class(node, names, role) if names in self.class_looks else 0
            if styles_spans and tag == "span" and self.has_text and parts[-1][-1] != " ":
                look |= sheet.look(node, ("span",))
            if not _TELLING_ATTRIBUTES.isdisjoint(attributes):
                style = attributes.get("style")
                if style and "pre" in style and role == BLOCK and self._read_styled_listing(node, style):
                    node = node.next
                    continue
                if style or not _LOOK_ATTRIBUTES.isdisjoint(attributes) or attributes.get("id") in sheet.hiding:
                    look = self._look_by_attributes(node, tag, attributes, look)
                elif attributes.get("role") == "tooltip":
                    look |= looks.TOOLTIP
                names = _all_names(attributes, names) if role == BLOCK or "-" in tag else names
            is_block = role == BLOCK and tag != "button"
            if not is_block and (role == BLOCK or "-" in tag):
                is_block = self._stands_alone(node, tag)
            if look:
                if look & looks.PULLED and not typography.goes_on_after(node):
                    is_block = True
                if look & _CHANGES_THE_TEXT:
                    look = self._settle_look(node, attributes, names, look, is_block)
                    if look == _LEFT_OUT:
                        node = node.next
                        continue
                    is_block = is_block and not look & looks.IN_LINE
                    names += f" {HIDDEN}" * bool(look & looks.HIDDEN)
            if is_block:
                if parts:
                    self._flush()
                waiting.append((node.next, self.element))
                elements.append((tag, f"{tag} {names}", self.element))
                self.element = len(elements) - 1
                if self.gaps and node.mem_id in self.gaps:
                    self.gaps_of_elements[self.element] = self.gaps[node.mem_id]
            elif tag == "span" and not look and not (touching and self.has_text):
                if names:
                    self.part_names.append(names)
                waiting.append((node.next, ""))
            else:
                edge = (
                    self._edge(node, tag, look, touching)
                    if look or (touching and self.has_text) or tag == "button"
                    else ""
                )
                if edge and self.has_text:
                    parts.append(edge)
                ending = self._open_inline(tag, names, "href" in attributes, touching)
                if edge:
                    waiting.append((node.next, edge))
                waiting.append((None if edge else node.next, ending))
            node, touching = child, False

    def _read_classes(self, names: str) -> int:
        """Return the role that a class attribute gives, and note its look."""
        lower = names.lower()
        classes = lower.split()
        role, look = class_role(lower, classes), looks.look_of_classes(lower, classes)
        if look or (self.sheet.names and not self.sheet.names.isdisjoint(classes if lower == names else names.split())):
            self.class_looks[names] = look
            return role or roles.STYLED
        return role

    def _look_by_class(self, node: LexborNode, names: str, role: int) -> int:
        look, sheet = self.class_looks[names], self.sheet
        if not sheet.names or look & looks.DISPLAYED:
            return look
        classes = names.split()
        # How an element is laid out matters only where it touches running text.
        if (self.has_text and role != BLOCK) or ((self.has_text or role != BLOCK) and typography.goes_on_after(node)):
            return look | sheet.look(node, classes)
        return look if sheet.hiding.isdisjoint(classes) else look | sheet.look(node, classes, looks.HIDDEN | looks.TINY)

    def _look_by_attributes(self, node: LexborNode, tag: str, attributes: Attributes, look: int) -> int:
        if (name := attributes.get("id")) and name in self.sheet.hiding:
            look |= self.sheet.look(node, (name,))
        if "hidden" in attributes:
            look |= looks.HIDDEN
        if style := attributes.get("style"):
            own = looks.look_of_style(style)
            look = own | (look & looks.TOOLTIP if own & looks.DISPLAYED else look)
        if tag in ("td", "th") and ("rowspan" in attributes or "colspan" in attributes):
            section = node.parent and node.parent.parent
            if section is not None and section.mem_id not in self.spanned_sections:
                self.spanned_sections.add(section.mem_id)
                self.gaps |= find_gaps(section)
        return look | looks.TOOLTIP if attributes.get("role") == "tooltip" else look

    def _settle_look(self, node: LexborNode, attributes: Attributes, names: str, look: int, is_block: bool) -> int:
        """Return `_LEFT_OUT` for what a reader does not read, and otherwise what holds of the look in this place."""
        if not (is_block and self.has_text and typography.goes_on_after(node)):
            look &= ~looks.IN_LINE
        if look & looks.STRUCK and not is_block and self._leave_out_struck(node):
            return _LEFT_OUT
        if look & looks.TOOLTIP and typography.is_tip(node, attributes, self.has_text):
            return _LEFT_OUT
        # A box has no font size so that the spaces between its children take no room. They set their own.
        if look & looks.TINY and typography.has_own_text(node):
            look |= looks.HIDDEN
        # A script that is to fade an element in needs some attribute to find it by.
        if look & looks.FADED and len(attributes) == 1:
            look |= looks.HIDDEN
        if not look & looks.HIDDEN or node.tag == "body":
            return look
        if not is_block and not self.has_text and (letter := typography.read_initial(node)):
            if typography.goes_on_after(node):  # A picture stands in its place.
                self.initial = letter, False
            return _LEFT_OUT
        if not is_block:
            is_rest = typography.is_rest_of_text(node, f"{names} {attributes.get('id')}")
            return look & ~looks.HIDDEN if is_rest else _LEFT_OUT
        if not looks.is_beside_a_control(node):
            self.hidden[len(self.elements)] = attributes
        return look

    def _edge(self, node: LexborNode, tag: str, look: int, touching: bool) -> str:
        """Return the mark that sets an inline element apart from the text on both sides, if it needs one."""
        if look & looks.OWN_LINE:
            if self.has_text or not typography.read_initial(node):
                return BREAK
        elif look & (looks.APART | looks.STRUCK) or tag == "button":
            return marks.GAP if self.has_text or not typography.read_initial(node) else ""
        elif touching and self.has_text and self._is_a_row(node.parent):
            self.parts.append(marks.GAP)
        return ""

    def _is_a_row(self, node: LexborNode | None) -> bool:
        """Say whether an element sets its children apart, as a flex box does."""
        if node is None:
            return False
        if node.mem_id not in self.rows:
            attributes = node.attributes
            classes = (attributes.get("class") or "").split()
            look = looks.look_of_style(attributes.get("style") or "") | self.sheet.look(node, classes, looks.ROW)
            self.rows[node.mem_id] = bool(look & looks.ROW) or not looks.ROW_CLASSES.isdisjoint(classes)
        return self.rows[node.mem_id]

    def _pass_over(self, node: LexborNode, tag: str, role: int) -> None:
        """Note an element without text of its own that comes after running text."""
        if role == BLOCK:
            self._flush()
        elif tag in _PICTURES:
            attributes = node.attributes if tag == "input" else {}
            is_button = attributes.get("type") in ("button", "submit", "reset") and typography.goes_on_after(node)
            self.parts.append(f"{marks.GAP}{attributes.get('value') or ''}{marks.GAP}" if is_button else marks.GAP)

    def _leave_out_struck(self, node: LexborNode) -> bool:
        mark = typography.read_struck(node, self.has_text)
        if mark and self.has_text:
            self.parts.append(mark)
        return mark is not None

    def _open_inline(self, tag: str, names: str, is_link: bool, touching: bool) -> str:
        """Return the mark that ends the element."""
        if names:
            self.part_names.append(names)
        if touching and self.has_text and (names or is_link or tag == "span"):
            self.parts.append(SEAM)
        if is_link:
            self.links += 1
            self.parts.append(LINK)
            return LINK_END
        if tag not in _INLINE_MARKS:
            return ""
        self.parts.append(_INLINE_MARKS[tag][0])
        if tag == "sup" and _FOOTNOTE_CLASS.search(names):
            self.parts.append(LINK + LINK_END)
        return _INLINE_MARKS[tag][1]

    def _stands_alone(self, node: LexborNode, tag: str) -> bool:
        """Say whether a button, a custom element or `code` is a block of its own rather than part of a sentence."""
        around = self.elements[self.element][0]
        if tag == "button":
            if typography.goes_on_after(node):
                return False
            return not self.has_text or not (around == "p" or typography.awaits_a_word(self.parts[-1], around))
        return around not in _RUNNING_TEXT_TAGS and not self.has_text

    def _flush(self) -> None:
        """End the running text, which becomes a block for each of its lines."""
        if self.has_text:
            text, names = "".join(self.parts), " ".join(self.part_names)
            if self.initial:
                text, self.initial = typography.join_initial(*self.initial, text), None
            for line in _split_lines(text) if BREAK in text else (text,):
                self.blocks.append((LINK + line if self.links else line, PROSE, self.element, names, self.images))
                names = ""
            self.has_text = False
        self.parts.clear()
        self.part_names.clear()

    def _join_row(self) -> None:
        """Make a row of data one block, with tabs between its cells. A row that lays out a page stays as it is."""
        row, first = self.element, len(self.blocks)
        inside = self.elements[row + 1 : row + 2000]
        if len(inside) < len(self.elements) - row - 1 or any(tag == "table" for tag, _, _ in inside):
            return
        while first and self.blocks[first - 1][2] >= row:
            first -= 1
        cells: list[list[str]] = []
        cell_of: list[list[str]] = []
        for element, (_, _, parent) in enumerate(inside, row + 1):
            if parent == row:
                if self.gaps_of_elements:
                    cells += [[]] * self.gaps_of_elements.pop(element, 0)
                cells.append([])
            cell_of.append(cells[-1])
        blocks = [block for block in self.blocks[first:] if block[2] > row]
        hidden = set(takewhile(row.__lt__, reversed(self.hidden)))
        for text, _, owner, _, _ in blocks:
            if self.elements[owner][0] == "pre":
                if "\n" in text:
                    return
                text = marks.VERBATIM + text + marks.VERBATIM_END
            if not hidden or not self._lies_in(owner, hidden):
                cell_of[owner - row - 1].append(text)
        if len(cells) > 1 and blocks and all(map(_fits_a_cell, cells)):
            names = " ".join([names.partition(" ")[2] for _, names, _ in inside] + [block[3] for block in blocks])
            self.blocks[first:] = [(marks.CELL.join(map(" ".join, cells)), PROSE, row, names, blocks[0][4])]
            del self.elements[row + 1 :]
            for element in hidden:
                del self.hidden[element]

    def _lies_in(self, element: int, others: set[int]) -> bool:
        first = min(others)
        while element > first and element not in others:
            element = self.elements[element][2]
        return element in others

    def _read_whole(self, node: LexborNode, tag: str, attributes: Attributes, role: int, by_class: int) -> bool:
        """Read an image, a formula or a listing, or pass over a menu. Return False if it must be walked after all."""
        if role == roles.BREAK:
            return self._write(BREAK)
        if role == roles.SCRIPT:
            return self._write(formulas.read_script(node, attributes) or "")
        if tag == "body":
            return False
        if by_class == SKIPPED:
            return tag not in ("h1", "td", "th")
        if by_class == roles.COPY and code.is_copy_button(node):
            return True
        if roles.MATH in (role, by_class) and self._write(formulas.read_element(node, tag, attributes)):
            return True
        if role == roles.PREFORMATTED:
            return self._add_listing(node, code.read_listing(node, preformatted=True))
        if role == roles.CODE:
            return self._add_listing(node, code.read_code_element(node, self._stands_alone(node, tag)))
        if role == roles.TABLE and self._add_listing(node, code.read_line_table(node)):
            return True
        if by_class == roles.CONTAINER and tag in ("div", "table", "ol", "figure"):
            return self._add_listing(node, code.read_container(node))
        if role == roles.FALLBACK:
            if roles.is_a_second_copy(node) or roles.asks_for_scripts(node):
                return True
            if roles.is_a_stand_in(node):
                self.hidden[len(self.elements)] = attributes
            return False
        if role == roles.STRUCK:
            return self._leave_out_struck(node)
        if by_class >= roles.DROP_CAP and self._read_by_class(node, attributes, by_class):
            return True
        return self._pass_over_menu(node, role, by_class)

    def _read_by_class(self, node: LexborNode, attributes: Attributes, by_class: int) -> bool:
        if by_class == roles.DROP_CAP and not self.has_text and (letter := typography.read_initial(node)):
            self.initial = letter, False
            return True
        if by_class == roles.FRACTION:
            return self._write(typography.read_fraction(node))
        if by_class == roles.TIP:
            return self.has_text and typography.is_tooltip(node, (attributes.get("class") or "").lower())
        return by_class == roles.NOTICE and roles.asks_for_scripts(node)

    def _pass_over_menu(self, node: LexborNode, *its_roles: int) -> bool:
        if self.false_menus > _MAX_FALSE_MENUS or not (roles.MENU in its_roles or roles.PANEL in its_roles):
            return False
        if (roles.MENU in its_roles or roles.has_many_links(node)) and roles.is_only_a_menu(node):
            return self._write(BREAK)
        self.false_menus += 1
        return False

    def _read_styled_listing(self, node: LexborNode, style: str) -> bool:
        return bool(_LISTING_STYLE.search(style)) and self._add_listing(
            node, code.read_container(node, preformatted=True)
        )

    def _write(self, marked: str | None) -> bool:
        if marked and (self.has_text or marked != BREAK):
            self.parts.append(marked)
            self.has_text = True
        return marked is not None

    def _add_listing(self, node: LexborNode, listing: str | None) -> bool:
        if listing and not (code.is_gutter(listing) and code.is_in_cell(node)):
            self._flush()
            self.elements.append(("pre", f"pre {node.attributes.get('class') or ''}", self.element))
            kind = PROSE if code.is_prose(node, listing) else CODE
            self.blocks.append((listing, kind, len(self.elements) - 1, "", self.images))
        return listing is not None


def _split_lines(text: str) -> list[str]:
    """Cut text at its line breaks, except for those inside a formula. A link goes on over a break."""
    lines = [line for line in mark_typed_tex(text).split(BREAK) if line.strip(_BLANK)]
    lines = [LINK + line if LINK_END in line and LINK not in line else line for line in lines]
    step = len(lines) // _MOST_BLOCKS_OF_A_RUN + 1
    return lines if step == 1 else [BREAK.join(lines[start : start + step]) for start in range(0, len(lines), step)]


def _all_names(attributes: Attributes, names: str) -> str:
    names = f"{names} {attributes.get('id', '')} {attributes.get('role', '')} {attributes.get('itemprop', '')}"
    return f"{names} {HIDDEN}" if attributes.get("aria-hidden") == "true" else names


def _fits_a_cell(texts: list[str]) -> bool:
    if len(texts) > _MAX_CELL_BLOCKS:
        return False
    return len(texts) < 2 or sum(len(text.strip()) for text in texts) <= _MAX_JOINED_CELL
