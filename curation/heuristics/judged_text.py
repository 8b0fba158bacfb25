"""A document as the rules see it: prose to judge, beside code and math that they leave alone."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import compress

import numpy as np
from numpy.typing import NDArray

from curation.document import PROSE
from curation.heuristics.tokens import Tokens, group_tokens
from curation.language.codes import ROMANIZED
from curation.words import DIGIT, Words, split_lines, split_words

_END_OF_LATIN = 0x250
_LATIN_SHARE = 0.8


@dataclass(frozen=True)
class JudgedText:
    words: Words
    language: str
    lines: list[str]
    all_tokens: Tokens
    is_protected: NDArray[np.bool_]
    is_kept: NDArray[np.bool_]
    """For each line: whether it is code or math, and whether no rule has removed it."""

    @classmethod
    def read(cls, words: Words, line_kinds: bytes, language: str, protect: bool) -> "JudgedText":
        lines = split_lines(words.text)
        if len(line_kinds) != len(lines):
            raise ValueError(f"The text has {len(lines)} lines, but line_kinds has {len(line_kinds)}.")
        is_protected = (np.frombuffer(line_kinds, np.uint8) != PROSE) & protect
        return cls(
            words, language, lines, group_tokens(words, language, protect), is_protected, np.ones(len(lines), bool)
        )

    def without(self, removed: list[int]) -> "JudgedText":
        if not removed:
            return self
        is_kept = self.is_kept.copy()
        is_kept[removed] = False
        return replace(self, is_kept=is_kept)

    @cached_property
    def is_prose(self) -> NDArray[np.bool_]:
        return self.is_kept & ~self.is_protected

    @cached_property
    def prose_lines(self) -> list[str]:
        return list(compress(self.lines, self.is_prose.tobytes()))

    @cached_property
    def prose(self) -> str:
        return "\n".join(self.prose_lines)

    @cached_property
    def text(self) -> str:
        return "\n".join(compress(self.lines, self.is_kept.tobytes()))

    @cached_property
    def tokens(self) -> Tokens:
        """The tokens of the prose."""
        return self.all_tokens if self.is_prose.all() else self.all_tokens.where(self.is_prose[self.all_tokens.lines])

    @cached_property
    def protected_lines(self) -> int:
        return int(np.count_nonzero(self.is_protected))

    @cached_property
    def protected_words(self) -> int:
        return int(np.count_nonzero(self.is_protected[self.words.lines])) if self.protected_lines else 0

    @cached_property
    def is_romanized(self) -> bool:
        """Whether the language is typed in Latin letters in place of its own, which its word counts don't describe."""
        if self.language not in ROMANIZED:
            return False
        initials = self.words.characters[self.words.starts]
        initials = initials[self.is_prose[self.words.lines] & (self.words.classes[self.words.starts] != DIGIT)]
        return bool(np.count_nonzero(initials < _END_OF_LATIN) > _LATIN_SHARE * len(initials))

    def only(self, line: int) -> "JudgedText":
        """One line, as a text of its own."""
        return JudgedText.read(split_words(self.lines[line]), bytes(1), self.language, protect=True)

    def count_each(self, listed: str) -> NDArray[np.int64]:
        """Count each word of a fixed list in the prose."""
        wanted, present = _hashes_of(listed), np.sort(self.tokens.hashes)
        return present.searchsorted(wanted, "right") - present.searchsorted(wanted)

    # Code and math count in the whole but never in the part, so that a few odd lines of prose can't sink a listing.

    def share_of_characters(self, count: float) -> float:
        return count / max(len(self.text), 1)

    def share_of_tokens(self, count: float) -> float:
        return count / max(len(self.tokens.hashes) + self.protected_words, 1)

    def share_of_lines(self, count: float, among: list[str]) -> float:
        return count / max(len(among) + self.protected_lines, 1)


@cache
def _hashes_of(listed: str) -> NDArray[np.uint64]:
    return split_words(listed).hashes
