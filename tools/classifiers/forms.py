"""Prose recast as songs and as statutes. The crawls have few of either, and both repeat themselves as spam does."""

import random
import re

_CLAUSE = re.compile(r"[^\s,;.!?][^\n,;.!?]{18,85}[,;.!?]")
_SENTENCE = re.compile(r"[^\s.!?][^\n.!?。]{40,300}[.。]")
_NUMBERINGS = ("{}.", "({})", "§ {}", "Section {}.", "Article {}", "{}.1", "Rule {}:")


def as_song(text: str) -> str:
    """A clause a line, with a refrain after each verse. Empty if the text is too short."""
    choose = random.Random(text)
    lines = [clause[0].upper() + clause[1:] for clause in _CLAUSE.findall(text)][: choose.randint(14, 30)]
    chorus, verse = choose.randint(1, 4), choose.choice((2, 4, 4))
    verses = [[*lines[at : at + verse], *lines[:chorus]] for at in range(chorus, len(lines), verse)]
    return choose.choice(("\n", "\n\n")).join(map("\n".join, verses)) if len(lines) >= 12 else ""


def as_statute(text: str) -> str:
    """Numbered sentences that start or end in one formula. Empty if the text is too short."""
    choose = random.Random(text)
    formula, *sentences = _SENTENCE.findall(text)[: choose.randint(7, 14)] or [""]
    numbering, opening = choose.choice(_NUMBERINGS), " ".join(formula.split()[: choose.randint(0, 5)])
    closing = formula[:1].lower() + formula[1:]
    sections = [f"{numbering.format(at)} {opening} {each[:-1]} {closing}" for at, each in enumerate(sentences, 1)]
    return "\n".join(" ".join(each.split()) for each in sections) if len(sections) >= 4 else ""
