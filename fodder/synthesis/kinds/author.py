"""The models and prompts, as the steps use them for one seed."""

import hashlib
import random
import threading
from collections.abc import Sequence
from concurrent.futures import CancelledError
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from classifiers.annotation.rubric import Rubric
from classifiers.chat_models import Answer, ChatClient, Refused, Request
from classifiers.chat_models.prompts import Prompts
from curation.verifiers.fences import without_thoughts
from fodder.synthesis.kinds.kind import Rejected, Step, Turn

YES_OR_NO = ("yes", "no")


class Judgement(NamedTuple):
    label: str | None
    """None if the judge's last line names no label."""
    text: str


@dataclass
class Author:
    model: ChatClient
    judge: ChatClient
    prompts: Prompts
    settings: Any
    key: str = ""
    """Decides every draw, so that a rerun finds its requests in the cache."""
    stop: threading.Event = field(default_factory=threading.Event)
    results: dict[Step, Any] = field(default_factory=dict)
    transcript: list[dict[str, Any]] = field(default_factory=list)

    def random(self, purpose: str) -> random.Random:
        return random.Random(f"{self.key} {purpose}")

    def sample(self, prompt: str | Sequence[Turn], count: int, *, draw: object = 0, **values: Any) -> list[str]:
        """Those of `count` answers that can go into a row. `prompt` is an entry of the prompt file, or a dialogue."""
        texts = map(_text, self._draw(self.model, prompt, values, count, draw))
        return [text for text in texts if text and not self.prompts.are_quoted_in(text)]

    def write(self, prompt: str | Sequence[Turn], *, draw: object = 0, by_judge: bool = False, **values: Any) -> str:
        (answer,) = self._draw(self.judge if by_judge else self.model, prompt, values, 1, draw)
        if not (text := _text(answer)):
            raise _unfinished(answer, prompt)
        if self.prompts.are_quoted_in(text):
            raise Rejected("quotes_prompt", f'The answer to "{_name(prompt)}" repeats a part of the instructions.')
        return text

    def ask_judge(self, prompt: str, labels: tuple[str, ...] = YES_OR_NO, **values: Any) -> Judgement:
        request = Request(self.prompts.messages(prompt, **values), max_tokens=self.settings.max_tokens)
        (answer,) = self._ask(self.judge, prompt, request)
        if not (text := _text(answer)):
            raise _unfinished(answer, prompt)
        label = Rubric(name=prompt, instructions=prompt, labels=labels).parse(text)
        return Judgement(None if label is None else str(label), text)

    def objection(self, prompt: str, **values: Any) -> str | None:
        """The judge's reasons for a no, or None for a yes."""
        label, text = self.ask_judge(prompt, **values)
        if label is None:
            raise Rejected("no_verdict", f'The judge ended "{prompt}" with: {text[-200:]}')
        return None if label == "yes" else text

    def require(self, prompt: str, reason: str, **values: Any) -> None:
        if objection := self.objection(prompt, **values):
            raise Rejected(reason, objection)

    def _draw(
        self, client: ChatClient, prompt: str | Sequence[Turn], values: dict[str, Any], count: int, draw: object
    ) -> list[Answer]:
        messages = self.prompts.messages(prompt, **values) if isinstance(prompt, str) else list(prompt)
        seed = int.from_bytes(hashlib.sha256(f"{self.key} {draw}".encode()).digest()[:4]) >> 2
        request = Request(
            messages, self.settings.max_tokens, temperature=self.settings.temperature, samples=count, seed=seed
        )
        return self._ask(client, prompt, request)

    def _ask(self, client: ChatClient, prompt: str | Sequence[Turn], request: Request) -> list[Answer]:
        if self.stop.is_set():
            raise CancelledError
        try:
            answers = client.ask(request)
        except Refused as refusal:
            raise Rejected("request_refused", str(refusal)) from refusal
        texts = [answer.text for answer in answers]
        self.transcript.append({"prompt": _name(prompt), "messages": request.messages, "answers": texts})
        return answers


def _text(answer: Answer) -> str:
    return without_thoughts(answer.text).strip() if answer.is_whole else ""


def _name(prompt: str | Sequence[Turn]) -> str:
    return prompt if isinstance(prompt, str) else "dialogue"


def _unfinished(answer: Answer, prompt: str | Sequence[Turn]) -> Rejected:
    if answer.is_cut_off:
        return Rejected("cut_off", f'The answer to "{_name(prompt)}" is longer than --max-tokens.')
    return Rejected("empty_answer", f'The answer to "{_name(prompt)}" is empty or was filtered.')
