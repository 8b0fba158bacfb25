"""Generation from text or a conversation to text."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, Self

import numpy as np

from fodder_core.chat import Dialogue, Message, Unusable, parse_row
from fodder_core.errors import FodderError
from mixes.tokenizer import load_tokenizer
from training.chat import has_chat_template, load_chat_format
from training.chat.export import read_if_there
from training.inference.cache import Cache
from training.inference.engine import Completion, FinishReason, Request, generate_as_ready, in_order, room_after
from training.inference.language_model import LanguageModel, load_model
from training.inference.settings import Sampling

Prompt = str | Dialogue | Sequence[Message] | Sequence[Mapping[str, Any]]

_SPEAKERS = {"system": "System", "user": "User", "assistant": "Assistant", "ipython": "Tool"}
_LONGEST_TOKEN = 256
"""In characters. With it, a huge prompt is refused before it is tokenized."""


@dataclass(frozen=True)
class Reply:
    message: Message
    finish_reason: FinishReason
    tokens: list[int]
    logprob: float

    @property
    def text(self) -> str:
        """The message's content, then any tool calls as lines of JSON."""
        return _spell(self.message)


@dataclass(frozen=True, eq=False, kw_only=True)
class TextRequest(Request):
    read: Callable[[list[int]], Message]
    """What a reply's tokens say."""

    def with_seed(self, seed: int) -> Self:
        return replace(self, sampling=self.sampling.model_copy(update={"seed": seed}))


class Writer:
    def __init__(self, model: LanguageModel) -> None:
        self.model = model
        folder = Path(model.tokenizer.path)
        config = read_if_there(folder, "config.json")
        if "LlamaForSequenceClassification" in (config.get("architectures") or ()):
            raise FodderError(f"{folder} is a reward model, which writes no text. Give a language model.")
        self._chat = load_chat_format(folder) if has_chat_template(folder) else None
        if self._chat and self._chat.vocab_size > model.network.architecture.vocab_size:
            raise FodderError(f"The chat template in {folder} needs tokens that its model lacks.")
        self._tokenizer = load_tokenizer(model.tokenizer.file).build()
        ends = self._chat.stop_ids if self._chat else _configured_ends(folder)
        self._stop_ids = frozenset([model.tokenizer.eos_id, *ends])

    @property
    def chats(self) -> bool:
        return self._chat is not None

    def request(
        self, prompt: Prompt, sampling: Sampling, tools: Sequence[dict[str, Any]] = (), raw: bool = False
    ) -> TextRequest:
        """A chat model gets a text as a user's message, unless `raw`. A base model gets a dialogue as a transcript."""
        if isinstance(prompt, str) and (raw or not self._chat):
            return self._continuing(prompt, sampling)
        dialogue = _as_dialogue(prompt, tools)
        if raw or not self._chat:
            stops = (*sampling.stop, *(f"\n{speaker}:" for speaker in _SPEAKERS.values()))
            request = self._continuing(_transcript(dialogue), sampling.model_copy(update={"stop": stops}))
            return replace(request, read=lambda tokens: Message("assistant", request.read(tokens).content.strip()))
        self._check("".join(message.content for message in dialogue.messages))
        read = partial(self._chat.decode, tools=dialogue.tools)
        return self._request(self._chat.encode_prompt(dialogue), sampling, read)

    def write(self, requests: Iterable[TextRequest], batch_size: int | None = None) -> Iterator[list[Reply]]:
        """The replies to each request, in the requests' order."""
        return in_order(self.write_as_ready(requests, batch_size))

    def write_as_ready(
        self, requests: Iterable[TextRequest], batch_size: int | None = None
    ) -> Iterator[tuple[int, list[Reply]]]:
        under_way: dict[int, TextRequest] = {}
        noted = (under_way.setdefault(number, request) for number, request in enumerate(requests))
        for number, completions in generate_as_ready(self.model.network, noted, batch_size, self.new_cache()):
            request = under_way.pop(number)
            yield number, [_reply(request, completion) for completion in completions]

    def new_cache(self) -> Cache:
        return Cache(self.model.network)

    def sample_weights(self) -> list[list[float]]:
        """Some of every weight, which tells two models apart wherever they lie, and reads little of a large one."""
        return [each.flatten()[:: each.numel() // 61 + 1].float().tolist() for each in self.model.network.parameters()]

    def _continuing(self, text: str, sampling: Sampling) -> TextRequest:
        self._check(text)
        [tokens] = self.model.encode([text])
        prompt = np.concatenate([self.model.prompt_start, tokens]) if len(tokens) else np.array([self.model.start_id])
        return self._request(prompt, sampling, partial(self._read_text, tokens[-4:].tolist()))

    def _request(self, prompt: np.ndarray, sampling: Sampling, read: Callable[[list[int]], Message]) -> TextRequest:
        room_after(prompt, self.model.network)

        def decode(tokens: list[int]) -> Message:
            message = read(tokens)
            ends = [at for stop in sampling.stop if (at := message.content.find(stop)) >= 0]
            return replace(message, content=message.content[: min(ends, default=None)])

        is_complete = partial(self._has_stop, sampling.stop, prompt[-1:].tolist()) if sampling.stop else None
        return TextRequest(prompt, sampling, self._stop_ids, is_complete, read=decode)

    def _check(self, text: str) -> None:
        if len(text) > _LONGEST_TOKEN * self.model.context_length:
            raise FodderError(
                f"The prompt has {len(text):,} characters, and the context {self.model.context_length:,} tokens."
            )
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise FodderError("The prompt is not valid Unicode. Give it as UTF-8.") from error

    def _read_text(self, before: list[int], tokens: list[int]) -> Message:
        return Message("assistant", self._decode(before, tokens[:-1] if tokens[-1] in self._stop_ids else tokens))

    def _decode(self, before: list[int], tokens: list[int]) -> str:
        """SentencePiece drops the space that starts a text, so tokens are decoded behind those before them."""
        start, whole = (self._tokenizer.decode(ids, skip_special_tokens=False) for ids in (before, before + tokens))
        return whole.removeprefix(start)

    def _has_stop(self, stops: Sequence[str], before: list[int], tokens: list[int]) -> bool:
        # A token has at least a byte, so this many hold any stop that the last one completes.
        reach = 4 * max(map(len, stops)) + 1
        tail = self._decode(before, tokens[-reach:])
        return any(stop in tail for stop in stops)


def load_writer(name: str | Path, device: str = "auto", precision: str = "auto") -> Writer:
    """From a run, a checkpoint, or a Hugging Face folder or hub name."""
    return Writer(load_model(name, device, precision))


def _reply(request: TextRequest, completion: Completion) -> Reply:
    return Reply(request.read(completion.tokens), completion.finish_reason, completion.tokens, completion.logprob)


def _configured_ends(folder: Path) -> Iterator[int]:
    for name in ("config.json", "generation_config.json"):
        ends = read_if_there(folder, name).get("eos_token_id")
        yield from (end for end in (ends if isinstance(ends, list) else [ends]) if isinstance(end, int))


def _as_dialogue(prompt: Prompt, tools: Sequence[dict[str, Any]]) -> Dialogue:
    if isinstance(prompt, Dialogue):
        return replace(prompt, tools=tuple(tools) or prompt.tools)
    messages = [Message("user", prompt)] if isinstance(prompt, str) else prompt
    rows = [message.to_openai() if isinstance(message, Message) else message for message in messages]
    dialogue = parse_row({"messages": rows, "tools": list(tools) or None})[0]
    if isinstance(dialogue, Unusable):
        raise FodderError(f"The conversation can't be answered: {dialogue.detail or dialogue.reason}")
    return dialogue


def _transcript(dialogue: Dialogue) -> str:
    tools = [f"Tools: {json.dumps(list(dialogue.tools), ensure_ascii=False)}"] if dialogue.tools else []
    turns = [f"{_SPEAKERS[message.role]}: {_spell(message)}" for message in dialogue.messages]
    return "\n\n".join([*tools, *turns, "Assistant:"])


def _spell(message: Message) -> str:
    calls = [json.dumps(call.to_dict(), ensure_ascii=False) for call in message.tool_calls]
    return "\n".join(filter(None, [message.content, *calls]))
