"""Cutting documents into passages and snippets, and models' replies down to what was asked for."""

import re
import textwrap
from collections.abc import Iterator

from fodder.synthesis.kinds.kind import Rejected
from mixes.token_estimate import load_estimator

_BREAKS = ("\n\n", "\n", ". ", "。", " ")
_AFTER_A_BLANK_LINE = re.compile(r"\n[ \t]*\n([ \t]*)(?=\S)")
_NO_LOGIC = re.compile(r"\s*(?:$|#|//|/?\*|--|;|(?:import|from|use|using|require|package)\b|[\W_]*$)")
_MIN_LINES_OF_LOGIC = 4
_MAX_NESTING = 4
_FIRST_BLOCK = re.compile(r"^[^\n`]*```[^\n`]*\n.*?```", re.DOTALL | re.MULTILINE)
_HEADING = r"^[#* ]*(?:{})[* ]*(?::[* ]*|$)"
_OPENING_LABEL = re.compile(_HEADING.format("question|problem|request|user"), re.IGNORECASE | re.MULTILINE)
_NONE = re.compile(r"\A\W*(?i:none)\W*\Z|^[*\"' ]*NONE[*\"'. ]*$", re.MULTILINE)
_UNSEEN_SOURCE = re.compile(r"\b(?:the|this) (?:passage(?! of)|excerpt)\b", re.IGNORECASE)
_ANSWER_LABEL = re.compile(_HEADING.format("(?:final )?answer|solution|assistant"), re.IGNORECASE | re.MULTILINE)


def count_tokens(text: str) -> int:
    """About as many as Llama 3's tokenizer makes."""
    return load_estimator().estimate(text, None)


def split_passages(text: str, tokens: int) -> list[str]:
    """Parts of about equal length and at most about `tokens`, cut at the largest break. Joined, they are the text."""
    size = max(1, len(text) * tokens // count_tokens(text))
    passages, start = [], 0
    while (rest := len(text) - start) > size:
        length = rest // -(-rest // size)
        breaks = ((text.rfind(mark, start + length // 2, start + length), mark) for mark in _BREAKS)
        end = next((at + len(mark) for at, mark in breaks if at >= 0), start + length)
        passages.append(text[start:end])
        start = end
    return [*passages, text[start:]]


def split_snippets(source: str, tokens: int, depth: int = 0) -> Iterator[str]:
    """The functions and other blocks of a source file, in any language. One that is too long gives those inside it."""
    if count_tokens(source) <= tokens:
        if "(" in source and sum(not _NO_LOGIC.match(line) for line in source.split("\n")) >= _MIN_LINES_OF_LOGIC:
            yield textwrap.dedent(source).strip()
    elif depth < _MAX_NESTING and (starts := list(_AFTER_A_BLANK_LINE.finditer(source))):
        outermost = min(len(start[1]) for start in starts)
        cuts = [start.start(1) for start in starts if len(start[1]) == outermost]
        for start, end in zip([0, *cuts], [*cuts, len(source)], strict=True):
            yield from split_snippets(source[start:end].rstrip(), tokens, depth + 1)


def fence(code: str, language: str = "") -> str:
    marks = "`" * max(3, 1 + max(map(len, re.findall("`+", code)), default=0))
    return f"{marks}{language.lower().replace(' ', '-')}\n{code.rstrip()}\n{marks}"


def through_first_block(reply: str) -> str:
    """What a model writes after code or a call is its guess at the result."""
    block = _FIRST_BLOCK.search(reply)
    return reply[: block.end()] if block else reply


def bare_question(reply: str) -> str:
    """Without its label, and without an answer that the model went on to give. Our prompts let it say NONE."""
    question = _ANSWER_LABEL.split(reply, maxsplit=1)[0].strip()
    if label := _OPENING_LABEL.match(question):
        question = question[label.end() :].strip()
    if not question or _NONE.search(question):
        raise Rejected("no_question", "The model found nothing to ask.")
    if source := _UNSEEN_SOURCE.search(question):
        raise Rejected("refers_to_passage", f'The question speaks of "{source[0]}", which its reader will not see.')
    return question[1:-1] if question.count('"') == 2 and question[0] == question[-1] == '"' else question
