"""Which texts are page dumps, and which of their lines go."""

import numpy as np

from curation.document import PROSE
from curation.menus.features import (
    DENSE,
    DIVIDERS,
    IN_TITLE,
    PARAGRAPH,
    PHRASE_SHARE,
    STOPS,
    WIDTH,
    Lines,
    measure_lines,
)
from curation.menus.model import Model
from curation.words import Words

# Under a half, since losing a line of an article costs more than keeping a line of a menu.
_CONTENT = 0.4
_PLAINLY_MENU, _PLAINLY_CONTENT = 0.15, 0.7
_FEWEST_PHRASES, _FEWEST_MENU_LINES, _FEWEST_HEADER_LINES = 3, 8, 4
_BYLINES, _NARROWEST_HEADLINE, _HEADLINE_IN_TITLE = 10, 15, 0.75


def find_menus(model: Model, words: Words, line_kinds: bytes, is_conversion: bool) -> list[int]:
    """Return the indexes of the lines to remove. Code and math always stay."""
    if not is_conversion and len(line_kinds) < _FEWEST_MENU_LINES:
        return []
    lines = measure_lines(words)
    is_prose = np.frombuffer(line_kinds, np.uint8)[lines.numbers] == PROSE
    # Most clean text has too few phrases, and never meets the model.
    if not is_prose.any() or (not is_conversion and _count_phrases(lines, is_prose) < _FEWEST_PHRASES):
        return []
    chances = np.where(is_prose, model.score(lines), 1)
    paragraphs = np.flatnonzero((chances > _PLAINLY_CONTENT) & (lines.shapes[WIDTH] >= PARAGRAPH))
    body = int(paragraphs[0]) if len(paragraphs) else len(chances) // 2
    if not is_conversion and not _is_dump(lines, chances < _PLAINLY_MENU, body):
        return []
    is_menu = chances < _CONTENT
    if len(paragraphs):
        is_menu[_find_headline(lines, body)] = False
    return lines.numbers[is_menu].tolist()


def _is_dump(lines: Lines, is_menu: np.ndarray, body: int) -> bool:
    """Poems, tables and lists have short lines too, but no header that says "Log in", "Contact" or "Search"."""
    in_header = is_menu & (np.arange(len(is_menu)) < body)
    return bool(
        np.count_nonzero(is_menu) >= _FEWEST_MENU_LINES
        and np.count_nonzero(in_header) >= _FEWEST_HEADER_LINES
        and _count_phrases(lines, is_menu) >= _FEWEST_PHRASES
        and _count_phrases(lines, in_header) > 0
    )


def _count_phrases(lines: Lines, chosen: np.ndarray) -> int:
    """Distinct phrases that are most of their line, or items in a row, which Chinese and Japanese part by spaces."""
    shapes = lines.shapes
    is_row = (shapes[DIVIDERS] >= 2) | ((shapes[DENSE] > 0.5) & (shapes[STOPS] == 0))
    found = lines.phrases[np.repeat(chosen & (is_row | (shapes[PHRASE_SHARE] >= 0.5)), np.diff(lines.offsets))]
    return len(set(found[found > 0].tolist()))


def _find_headline(lines: Lines, body: int) -> np.ndarray:
    """A page's text starts with its title. The last line above the body that says the same is the headline."""
    above = np.arange(max(body - _BYLINES, 1), body)
    shapes = lines.shapes[:, above]
    return above[(shapes[IN_TITLE] >= _HEADLINE_IN_TITLE) & (shapes[WIDTH] >= _NARROWEST_HEADLINE)][-1:]
