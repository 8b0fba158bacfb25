"""The turns of a chat, in the layouts of OpenAI, ShareGPT, Gemini and their kin."""

import ast
import json
import re
from contextlib import suppress
from typing import Any, Literal, NamedTuple

_ROLE_KEYS = ("role", "from", "speaker", "author")
_TEXT_KEYS = ("content", "value", "text", "parts", "message")
_USERS = {"user", "human", "prompter"}
_SYSTEMS = {"system", "developer"}
_ASSISTANTS = {"assistant", "gpt", "model", "bot", "ai"}
_STORED_LIST = re.compile(r"""\s*\[[\s\[]*\{\s*["']""")
_DEEPEST = 6

Role = Literal["system", "user", "assistant", "tool"]


class Turn(NamedTuple):
    role: Role
    text: str


def turns_of(value: Any) -> list[Turn]:
    """The turns that have text. None if the value is no chat."""
    turns = _turns(_unpack(value), 0)
    return [turn for turn in turns if turn.text.strip()] if any(turn.role != "tool" for turn in turns) else []


def _unpack(value: Any) -> Any:
    """A cell of CSV holds a chat as JSON or, from pandas, as Python writes it."""
    for parse in (json.loads, ast.literal_eval) if isinstance(value, str) and _STORED_LIST.match(value) else ():
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            return parse(value)
    return value


def _turns(value: Any, depth: int) -> list[Turn]:
    if depth > _DEEPEST or not isinstance(value, dict | list | tuple):
        return []
    if isinstance(value, dict):
        role, content = _first(value, _ROLE_KEYS), _first(value, _TEXT_KEYS)
        role = role.get("role") if isinstance(role, dict) else role
        if isinstance(role, str):
            return [Turn(_role(role), _text(content, depth))]
        if isinstance(role, list) and isinstance(content, list):  # The `datasets` library turns a list inside out.
            return [Turn(_role(str(who)), _text(said, depth)) for who, said in zip(role, content, strict=False)]
        value = list(value.values())
    elif depth and len(value) == 2 and isinstance(value[0], str) and _role(value[0]) != "tool":
        return [Turn(_role(value[0]), _text(value[1], depth))]
    return [turn for item in value for turn in _turns(item, depth + 1)]


def _first(message: dict[str, Any], keys: tuple[str, ...]) -> Any:
    lowered = {str(key).lower(): value for key, value in message.items()}
    return next((lowered[key] for key in keys if lowered.get(key) is not None), None)


def _role(name: str) -> Role:
    name = name.strip().lower()
    return (
        "user" if name in _USERS else "system" if name in _SYSTEMS else "assistant" if name in _ASSISTANTS else "tool"
    )


def _text(content: Any, depth: int) -> str:
    """Of typed parts, those of text."""
    if isinstance(content, list) and depth < 2 * _DEEPEST:
        return "\n".join(filter(None, (_text(part, depth + 1) for part in content)))
    if isinstance(content, dict) and "text" in str(content.get("type") or "text") and depth < 2 * _DEEPEST:
        return _text(_first(content, _TEXT_KEYS), depth + 1)
    return content if isinstance(content, str) else ""
