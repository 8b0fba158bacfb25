"""Hugging Face tokenizers: finding one, keeping a copy with the token files, and encoding documents."""

import hashlib
import json
import os
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

import numpy as np
from tokenizers import Tokenizer

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.recipe import TokenizerInfo
from mixes.round_trips import first_change, keeps_all_text, with_every_byte
from mixes.stored import absolute
from mixes.token_files import token_dtype
from mixes.word_cache import WordCache, splits_at_words

DEFAULT_BASE = "HuggingFaceTB/SmolLM2-135M"
"""Byte-level BPE of 49,152 tokens, under Apache 2.0 and not gated. The default adds the eight bytes that it lacks."""
_DEFAULT_REVISION = "93efa2f097d58c2a74874c7e644dbc9b0cee75a2"

# Before the configured one, because chat models configure the token that ends a turn.
_END_OF_TEXT = ("<|end_of_text|>", "<|endoftext|>")
_OTHER_ENDS = ("</s>", "<eos>", "[SEP]")

# The library needs over 100 bytes of memory for each character that it encodes at once.
_MAX_PIECE = 1_000_000
_LAST_WORD_END = re.compile(r".*\w(?= \w)", re.DOTALL)


@dataclass(frozen=True)
class LoadedTokenizer:
    """The content of a `tokenizer.json`, and the token that ends a document."""

    content: str
    eos_token: str

    def build(self) -> Tokenizer:
        """A tokenizer that cuts nothing off, adds nothing, and doesn't look for special tokens in text."""
        tokenizer = Tokenizer.from_str(self.content)
        tokenizer.no_truncation()
        tokenizer.no_padding()
        tokenizer.encode_special_tokens = True
        if getattr(tokenizer.model, "dropout", None):
            tokenizer.model.dropout = None
        return tokenizer

    @property
    def sha256(self) -> str:
        return hashlib.sha256(self.content.encode()).hexdigest()

    def with_every_byte(self) -> "LoadedTokenizer":
        return LoadedTokenizer(with_every_byte(self.content), self.eos_token)

    def save(self, folder: str) -> TokenizerInfo:
        """Write a folder that `load_tokenizer` and transformers' `AutoTokenizer` can read."""
        config = {"tokenizer_class": "PreTrainedTokenizerFast", "eos_token": self.eos_token}
        vocabulary = self.build().get_vocab()
        size, eos_id = max(vocabulary.values()) + 1, vocabulary[self.eos_token]
        # `tokenizer.json` makes a folder a tokenizer, so it is written first and appears last.
        with storage.publish(storage.join(folder, "tokenizer.json")) as file:
            file.write(self.content.encode())
            file.flush()
            storage.write_bytes(storage.join(folder, "tokenizer_config.json"), json.dumps(config, indent=2).encode())
        return TokenizerInfo(path=absolute(folder), sha256=self.sha256, vocab_size=size, eos_id=eos_id)


def load_tokenizer(name: str | None = None, eos_token: str | None = None) -> LoadedTokenizer:
    """Read a `tokenizer.json`, a folder that holds one, or the tokenizer of a model on the Hugging Face hub."""
    if name is None:
        return load_tokenizer(DEFAULT_BASE, eos_token).with_every_byte()
    path, config_path = _locate(name)
    try:
        content = storage.read_bytes(path).decode("utf-8-sig")
        tokenizer = Tokenizer.from_str(content)
    except FodderError:
        raise
    except Exception as error:  # The library raises no narrower type.
        raise FodderError(
            f"{path} is not a Hugging Face tokenizer.json ({error}). "
            "For a tokenizer.model, give the tokenizer.json of the same model."
        ) from error
    if eos_token is not None and tokenizer.token_to_id(eos_token) is None:
        raise FodderError(f'{name} has no token "{eos_token}" to end documents with.')
    return LoadedTokenizer(content, eos_token or _find_eos(name, tokenizer, _configured_eos(config_path)))


def _locate(name: str) -> tuple[str, str | None]:
    is_hub_name = re.fullmatch(r"\w[\w.-]*(/[\w.-]+)?", name) and not name.endswith((".json", ".model"))
    if is_hub_name and not os.path.exists(name):
        return _download(name)
    name = os.path.expanduser(name)
    path = name if name.endswith(".json") or os.path.isfile(name) else storage.join(name, "tokenizer.json")
    config = path.removesuffix("tokenizer.json") + "tokenizer_config.json"
    return path, config if storage.exists(config) else None


def _download(name: str) -> tuple[str, str | None]:
    from huggingface_hub import errors, hf_hub_download

    revision = _DEFAULT_REVISION if name == DEFAULT_BASE else None
    try:
        path = hf_hub_download(name, "tokenizer.json", revision=revision)
    except (OSError, ValueError, errors.EntryNotFoundError) as error:
        raise FodderError(
            f'"{name}" is no file or folder here, and its tokenizer.json can\'t be had from the Hugging Face hub '
            f"({str(error).strip().splitlines()[0]}). For a gated model such as Llama 3, accept its licence and set "
            "HF_TOKEN. Without a network, give the path of a tokenizer.json."
        ) from error
    try:
        return path, hf_hub_download(name, "tokenizer_config.json", revision=revision)
    except errors.EntryNotFoundError:
        return path, None


def _configured_eos(config_path: str | None) -> Any:
    if config_path is None:
        return None
    try:
        token = json.loads(storage.read_bytes(config_path)).get("eos_token")
    except (ValueError, AttributeError) as error:
        raise FodderError(f"{config_path} is not a JSON object. Mend or remove it.") from error
    return token.get("content") if isinstance(token, dict) else token


def _find_eos(name: str, tokenizer: Tokenizer, configured: Any) -> str:
    for token in (*_END_OF_TEXT, configured, *_OTHER_ENDS):
        if isinstance(token, str) and tokenizer.token_to_id(token) is not None:
            return token
    raise FodderError(f"{name} doesn't say which token ends a document. Name one with --set eos_token=TOKEN.")


class Encoder:
    """Turns texts into documents: their tokens, then the end-of-document token. Text never yields a special token."""

    def __init__(self, info: TokenizerInfo) -> None:
        content = storage.read_bytes(info.file).decode()
        self._tokenizer = LoadedTokenizer(content, "").build()
        self._eos_id, self._dtype = info.eos_id, token_dtype(info.vocab_size)
        description = json.loads(content)
        self._encode_batch = WordCache(self._tokenizer).encode if splits_at_words(description) else self._encode_whole
        self._keeps_all_text = keeps_all_text(self._tokenizer, description)
        model = description["model"]
        self._unknown_id = model.get("unk_id", self._tokenizer.token_to_id(model.get("unk_token") or ""))
        special = [id_ for id_, token in self._tokenizer.get_added_tokens_decoder().items() if token.special]
        self._is_special = np.zeros(info.vocab_size, bool)
        self._is_special[[id_ for id_ in special if id_ != self._unknown_id] + [info.eos_id]] = True

    def encode(self, texts: Sequence[str]) -> list[np.ndarray]:
        pieces = [list(_pieces(text)) for text in texts]
        encoded = self._encode_pieces(list(chain.from_iterable(pieces)))
        end = np.array([self._eos_id], self._dtype)
        return [np.concatenate([*islice(encoded, len(of_text)), end]) for of_text in pieces]

    def find_change(self, text: str, document: np.ndarray) -> str | None:
        """The first character of a text that its document does not decode to, if there is one."""
        if self._keeps_all_text:
            return None
        return first_change(text, self._tokenizer.decode(document[:-1].tolist(), skip_special_tokens=False))

    def _encode_pieces(self, pieces: list[str]) -> Iterator[np.ndarray]:
        start = size = 0
        for stop, piece in enumerate(pieces, 1):
            size += len(piece)
            if size >= _MAX_PIECE or stop == len(pieces):
                yield from (
                    self._without_specials(ids.astype(self._dtype)) for ids in self._encode_batch(pieces[start:stop])
                )
                start, size = stop, 0

    def _encode_whole(self, texts: list[str]) -> list[np.ndarray]:
        encodings = self._tokenizer.encode_batch_fast(texts, add_special_tokens=False)
        return [np.array(encoding.ids, np.uint32) for encoding in encodings]

    def _without_specials(self, ids: np.ndarray) -> np.ndarray:
        """Some models, such as T5's, have special tokens among their ordinary ones, and match them in text."""
        if not self._is_special[ids].any():
            return ids
        spelled = (self._spell(id_) if self._is_special[id_] else [id_] for id_ in ids.tolist())
        return np.fromiter(chain.from_iterable(spelled), self._dtype)

    def _spell(self, id_: int) -> list[int]:
        letters = map(self._tokenizer.token_to_id, self._tokenizer.id_to_token(id_) or "")
        known = [self._unknown_id if letter is None else letter for letter in letters]
        return [letter for letter in known if letter is not None]


def _pieces(text: str) -> Iterator[str]:
    """Cut a very long text between words where it has any, which is where tokenizers cut too."""
    start = 0
    while len(text) - start > _MAX_PIECE:
        word = _LAST_WORD_END.match(text, start + _MAX_PIECE // 2, start + _MAX_PIECE)
        stop = word.end() if word else start + _MAX_PIECE
        yield text[start:stop]
        start = stop
    yield text[start:]
