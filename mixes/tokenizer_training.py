"""Byte-level BPE tokenizers: training a new one, and adding tokens to one that exists (Llama 3, section 3.2)."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import groupby
from operator import itemgetter

from tokenizers import Regex, Tokenizer, decoders, models, pre_tokenizers, trainers

from fodder_core.errors import FodderError
from mixes.round_trips import is_byte_level
from mixes.tokenizer import LoadedTokenizer
from mixes.word_cache import WORDS_WITH_MARKS

END_OF_TEXT = "<|endoftext|>"
MIN_VOCAB_SIZE = 257

# The first code point above the Basic Multilingual Plane. The million from here on hold no space and no surrogate.
_FIRST_SYMBOL = 0x10000


def train_tokenizer(texts: Iterable[str], vocab_size: int) -> LoadedTokenizer:
    """A tokenizer of `vocab_size` tokens, or fewer if the texts run out of pairs that occur twice."""
    if vocab_size < MIN_VOCAB_SIZE:
        raise FodderError(f"A vocabulary needs at least {MIN_VOCAB_SIZE} tokens: every byte, and the end of text.")
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(WORDS_WITH_MARKS), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    trainer = trainers.BpeTrainer(
        vocab_size=vocab_size,
        min_frequency=2,
        special_tokens=[END_OF_TEXT],
        initial_alphabet=pre_tokenizers.ByteLevel.alphabet(),
        show_progress=False,
    )
    tokenizer.train_from_iterator(texts, trainer)
    return LoadedTokenizer(tokenizer.to_str(), END_OF_TEXT)


def extend_tokenizer(base: LoadedTokenizer, texts: Iterable[str], new_tokens: int) -> LoadedTokenizer:
    """Continue the base's training on `texts`, for up to `new_tokens` tokens. Every old token keeps its id.

    The new merges rank after the old ones, so they only join tokens of the base, and no text gets longer. The first
    new tokens are the bytes that the base lacks.
    """
    old_size, tokenizer = base.build().get_vocab_size(), base.with_every_byte().build()
    description = json.loads(tokenizer.to_str())
    model = description["model"]
    if not is_byte_level(tokenizer, description):
        raise FodderError("Only a byte-level BPE tokenizer, such as Llama 3's or GPT-2's, can be extended.")
    # Special tokens join the model's own vocabulary. Left outside it, they would be renumbered when it grows.
    vocabulary = dict(sorted(tokenizer.get_vocab().items(), key=itemgetter(1)))
    unused_ids = max(vocabulary.values()) + 1 - len(vocabulary)
    for left, right in _further_merges(tokenizer, texts, new_tokens):
        if len(vocabulary) >= old_size + new_tokens:
            break
        if left + right not in vocabulary and left in vocabulary and right in vocabulary:
            vocabulary[left + right] = len(vocabulary) + unused_ids
            model["merges"].append([left, right])
    model["vocab"] = vocabulary
    return LoadedTokenizer(json.dumps(description, ensure_ascii=False), base.eos_token)


def _further_merges(tokenizer: Tokenizer, texts: Iterable[str], wanted: int) -> Iterator[list[str]]:
    """Learn merges of the tokenizer's tokens with the library's trainer, by writing each token as one character."""
    symbols = Tokenizer(models.BPE())
    symbols.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    # Room for the alphabet, and for merges that spell a token that the base has already.
    size = tokenizer.get_vocab_size() + 2 * wanted
    trainer = trainers.BpeTrainer(vocab_size=size, min_frequency=2, show_progress=False)
    symbols.train_from_iterator((_as_symbols(tokenizer, text) for text in texts), trainer)
    tokens = {chr(_FIRST_SYMBOL + id_): token for token, id_ in tokenizer.get_vocab().items()}
    for pair in json.loads(symbols.to_str())["model"]["merges"]:
        yield ["".join(tokens[symbol] for symbol in side) for side in pair]


def _as_symbols(tokenizer: Tokenizer, text: str) -> str:
    encoding = tokenizer.encode(text, add_special_tokens=False)
    words = groupby(zip(encoding.word_ids, encoding.ids, strict=True), itemgetter(0))
    return " ".join("".join(chr(_FIRST_SYMBOL + id_) for _, id_ in word) for _, word in words)


def characters_per_token(tokenizer: LoadedTokenizer, texts: Iterable[tuple[str, str]]) -> dict[str, float]:
    """For each language of some `(language, text)` pairs."""
    built, characters, tokens = tokenizer.build(), Counter[str](), Counter[str]()
    for language, text in texts:
        characters[language] += len(text)
        tokens[language] += len(built.encode(text, add_special_tokens=False))
    return {language: count / tokens[language] for language, count in characters.most_common() if tokens[language]}
