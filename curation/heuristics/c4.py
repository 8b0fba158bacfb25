"""C4's rules (Raffel et al., 2020) as FineWeb ran them: without the demand that every line end a sentence."""

import re
from itertools import compress

from curation.heuristics.judged_text import JudgedText

_CITATION = re.compile(r"\[(?:\d*|edit|citation needed)\]")
_POLICY_PHRASES = ("terms of use", "privacy policy", "cookie policy", "uses cookies", "use of cookies", "use cookies")
# A full stop after an initial or a title, or in an ellipsis, ends no sentence.
_SENTENCE_BREAK = re.compile(r"[.!?](?<!\b\w\.)(?<!\.\.)(?<!\b[DM]r\.)(?<!\bMrs\.)(?<!\bSt\.)[^\w\n.!?]{1,8}\w")
_FEWEST_LINE_WORDS = 3
_LONGEST_WORD = 1000


def find_boilerplate_lines(judged: JudgedText) -> list[tuple[int, str]]:
    """Return the lines of prose that C4 removes, each with its reason."""
    lowered = _lower_ascii(judged.prose)
    phrases = [phrase for phrase in ("javascript", *_POLICY_PHRASES) if phrase.encode() in lowered]
    prose = compress(enumerate(judged.lines), judged.is_prose.tobytes())
    return [(index, reason) for index, line in prose if (reason := _judge_line(line, phrases))]


def _judge_line(line: str, phrases: list[str]) -> str | None:
    if len(line.split(maxsplit=_FEWEST_LINE_WORDS)) < _FEWEST_LINE_WORDS:
        return "short_line"
    if len(line) > _LONGEST_WORD and max(map(len, line.split())) > _LONGEST_WORD:
        return "long_word"
    for phrase in phrases:
        if phrase in line.lower():
            return "javascript_notice" if phrase == "javascript" else "policy_notice"
    return None


def strip_citations(judged: JudgedText) -> list[str]:
    """Return every line, the prose without marks such as `[1]` and `[edit]` and without outer spaces."""
    return [
        line if protected else _CITATION.sub("", line.strip()) if "[" in line else line.strip()
        for line, protected in zip(judged.lines, judged.is_protected.tobytes(), strict=True)
    ]


def measure_c4(judged: JudgedText) -> dict[str, float]:
    """Return C4's signals for a page whose boilerplate lines are gone."""
    return {
        "lorem_ipsum": _lower_ascii(judged.prose).count(b"lorem ipsum"),
        "curly_brackets": judged.prose.count("{"),
        "sentences": len(judged.prose_lines) + judged.protected_lines + len(_SENTENCE_BREAK.findall(judged.prose)),
    }


def _lower_ascii(text: str) -> bytes:
    # Several times as fast as `str.lower` once a text holds a single curly quote.
    return text.encode("ascii", "replace").lower()
