"""The package's entry points. Numba and the model are loaded when the first text is read, not on import."""

import hashlib
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

if TYPE_CHECKING:
    from curation.words import Words

MODEL_PATH = Path(__file__).with_name("model.npz")
PHRASES_PATH = Path(__file__).with_name("phrases.txt")


class MenuFree(NamedTuple):
    """A text without its menus. It is empty if it had nothing else."""

    text: str
    line_kinds: bytes
    removed: list[int]
    """The menus' indexes in the lines of the given text."""
    kept: list[int] | None
    """Those of the lines that stay, or None if all do. Blank lines between menus are in neither list."""


def remove_menus(text: str, line_kinds: bytes, is_conversion: bool = False, words: "Words | None" = None) -> MenuFree:
    """Remove the lines that aren't main content: from a WET record always, from other text if it is a page dump.

    `words` saves splitting the text again.
    """
    from curation.dedup.lines import lines_to_keep
    from curation.menus.model import shipped_model
    from curation.menus.selection import find_menus
    from curation.words import split_lines, split_words

    removed = find_menus(shipped_model(), words or split_words(text), line_kinds, is_conversion)
    if not removed:
        return MenuFree(text, line_kinds, [], None)
    lines = split_lines(text)
    kept = lines_to_keep(lines, set(removed))
    return MenuFree("\n".join(lines[at] for at in kept), bytes(line_kinds[at] for at in kept), removed, kept)


@cache
def model_hash() -> str:
    """Return the SHA-256 of the model and the phrases."""
    return hashlib.sha256(MODEL_PATH.read_bytes() + PHRASES_PATH.read_bytes()).hexdigest()
