"""Whether a tokenizer's tokens decode to the text that they were made from."""

import json
from operator import itemgetter
from typing import Any

from tokenizers import Tokenizer, models, pre_tokenizers

from mixes.word_cache import splits_at_words

# Byte-level tokenizers write each byte as one symbol. These bytes stand for themselves, and never occur in UTF-8.
_UNUSED_BYTES = {chr(byte) for byte in (0xC0, 0xC1, *range(0xF5, 0x100))}
_BYTE_SYMBOLS = sorted(set(pre_tokenizers.ByteLevel.alphabet()) - _UNUSED_BYTES)


def is_byte_level(tokenizer: Tokenizer, description: dict[str, Any]) -> bool:
    model = tokenizer.model
    is_plain = isinstance(model, models.BPE) and not (model.continuing_subword_prefix or model.end_of_word_suffix)
    return is_plain and "ByteLevel" in str(description.get("pre_tokenizer"))


def missing_bytes(tokenizer: Tokenizer) -> list[str]:
    """The symbols that a byte-level tokenizer has no token for. The library skips those bytes without a word."""
    return [symbol for symbol in _BYTE_SYMBOLS if tokenizer.model.token_to_id(symbol) is None]


def with_every_byte(content: str) -> str:
    """A byte-level `tokenizer.json` with a token for each byte that it lacks. Every old token keeps its id."""
    tokenizer, description = Tokenizer.from_str(content), json.loads(content)
    if not is_byte_level(tokenizer, description) or not (missing := missing_bytes(tokenizer)):
        return content
    # Special tokens join the model's own vocabulary. Left outside it, they would be renumbered when it grows.
    vocabulary = dict(sorted(tokenizer.get_vocab().items(), key=itemgetter(1)))
    new = [symbol for symbol in missing if symbol not in vocabulary]
    vocabulary |= {symbol: id_ for id_, symbol in enumerate(new, max(vocabulary.values()) + 1)}
    description["model"]["vocab"] = vocabulary
    return json.dumps(description, ensure_ascii=False)


def keeps_all_text(tokenizer: Tokenizer, description: dict[str, Any]) -> bool:
    """Whether the content of a `tokenizer.json` shows that no text can change, so that none need be decoded."""
    return splits_at_words(description) and is_byte_level(tokenizer, description) and not missing_bytes(tokenizer)


def first_change(text: str, decoded: str) -> str | None:
    """Where the two part, in words that quote none of the text."""
    if text == decoded:
        return None
    at = next((at for at, (old, new) in enumerate(zip(text, decoded, strict=False)) if old != new), len(decoded))
    return f"U+{ord(text[at]):04X}" if at < len(text) else "its end"
