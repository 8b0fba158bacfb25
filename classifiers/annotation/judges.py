"""Chat models that answer a prompt: behind an OpenAI-compatible endpoint, or run here by transformers."""

import os
import threading
from typing import Any, NamedTuple, Protocol

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry

from fodder_core import storage
from fodder_core.errors import FodderError

KEY_VARIABLE = "OPENAI_API_KEY"

# Waits of 0, 2, 4, ... 60 seconds, or what Retry-After says. A reply that broke off is asked for only once more.
_RETRY = Retry(
    total=8,
    connect=2,
    read=1,
    status_forcelist=[408, 429, *range(500, 600)],
    allowed_methods=None,
    backoff_factor=1,
    backoff_max=60,
    backoff_jitter=1,
    raise_on_status=False,
)
_TIMEOUTS = (10, 600)
_REFUSALS = (400, 413, 422)


class Refused(Exception):
    """The judge won't take this one document, as when it is too long for the model."""


class Answer(NamedTuple):
    text: str
    finish_reason: str
    """As OpenAI's API names it: `stop`, `length`, `content_filter` and so on."""


class Judge(Protocol):
    model: str
    max_tokens: int
    concurrency: int

    def ask(self, prompt: str) -> Answer: ...


class Endpoint:
    def __init__(self, address: str, model: str, max_tokens: int, concurrency: int) -> None:
        if not address.lower().startswith(("http://", "https://")):
            raise FodderError(f"--endpoint takes an address such as http://localhost:8000/v1, not {address}.")
        self.model, self.concurrency = model, concurrency
        base, mark, query = address.partition("?")
        self._url = base.rstrip("/").removesuffix("/chat/completions") + "/chat/completions" + mark + query
        self._key = os.environ.get(KEY_VARIABLE, "").strip()
        if not (self._key.isascii() and self._key.isprintable()):
            raise FodderError(f"{KEY_VARIABLE} holds characters that no key has. Set it again.")
        self.max_tokens = max_tokens
        self._is_reasoning_model = False
        self._threads = threading.local()

    def ask(self, prompt: str) -> Answer:
        was_reasoning_model = self._is_reasoning_model
        response = self._post(prompt)
        if response.status_code == 400 and not was_reasoning_model and _rejects_usual_options(response):
            self._is_reasoning_model = True
            response = self._post(prompt)
        if response.status_code != 200:
            raise self._failure(response)
        try:
            choice = response.json()["choices"][0]
            # A content filter may leave out the message, and some servers give no reason.
            text = (choice.get("message") or {}).get("content") or ""
            return Answer(self._hide_key(text), str(choice.get("finish_reason") or "stop").lower())
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise FodderError(f"{self._shown} did not answer with a chat completion. Check --endpoint.") from error

    @property
    def _shown(self) -> str:
        return storage.redact(self._url)

    def _post(self, prompt: str) -> requests.Response:
        if not hasattr(self._threads, "session"):
            self._threads.session = requests.Session()
            self._threads.session.mount(self._url.partition("://")[0] + "://", HTTPAdapter(max_retries=_RETRY))
        body: dict[str, Any] = {"model": self.model, "messages": [{"role": "user", "content": prompt}]}
        if self._is_reasoning_model:
            body |= {"max_completion_tokens": self.max_tokens}
        else:
            body |= {"max_tokens": self.max_tokens, "temperature": 0}
        headers = {"Authorization": f"Bearer {self._key}"} if self._key else {}
        try:
            return self._threads.session.post(
                self._url, json=body, headers=headers, timeout=_TIMEOUTS, allow_redirects=False
            )
        except requests.RequestException as error:
            raise FodderError(
                f"No answer from {self._shown} ({type(error).__name__}). Check that the server is up, and run again."
            ) from error

    def _failure(self, response: requests.Response) -> Exception:
        said = f"{self._shown} answered {response.status_code}: {self._hide_key(response.text)[:300].strip()}"
        if response.status_code in _REFUSALS:
            return Refused(said)
        if response.status_code in (401, 403):
            return FodderError(f"{said}\nPut a valid key in the environment variable {KEY_VARIABLE}.")
        if response.status_code in _RETRY.status_forcelist:
            return FodderError(f"{said}\nIt did so after every retry. Run again later, or with a lower --concurrency.")
        return FodderError(f"{said}\nCheck --model, and --endpoint, which usually ends in /v1.")

    def _hide_key(self, text: str) -> str:
        # A server that needs no key is often given a word such as EMPTY, which is no secret and may be in an answer.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text.strip()


def _rejects_usual_options(response: requests.Response) -> bool:
    """OpenAI's reasoning models take neither `max_tokens` nor a temperature, and some other servers know no other."""
    return "unsupported" in response.text.lower() and any(n in response.text for n in ("max_tokens", "temperature"))


class LocalModel:
    concurrency = 1

    def __init__(self, model: str, max_tokens: int) -> None:
        import transformers

        from classifiers.encoder import default_device, load_pretrained
        from classifiers.models import local_folder

        self.model, self.max_tokens = model, max_tokens
        device = default_device()
        precision = "float32" if device == "cpu" else "auto"
        folder = local_folder(model)
        network, self._tokenizer = load_pretrained(transformers.AutoModelForCausalLM, folder, dtype=precision)
        if not self._tokenizer.chat_template:
            raise FodderError(f"{model} has no chat template. Name an instruction-tuned model.")
        self._network = network.to(device)

    def ask(self, prompt: str) -> Answer:
        for token in self._tokenizer.all_special_tokens:
            prompt = prompt.replace(token, " ")
        inputs = self._tokenizer.apply_chat_template(
            [{"role": "user", "content": prompt}], add_generation_prompt=True, return_dict=True, return_tensors="pt"
        ).to(self._network.device)
        length = inputs["input_ids"].shape[1]
        if length + self.max_tokens > getattr(self._network.config, "max_position_embeddings", float("inf")):
            raise Refused(f"A prompt of {length} tokens and its answer don't fit the context of {self.model}")
        tokens = self._network.generate(**inputs, max_new_tokens=self.max_tokens, do_sample=False)
        said, ends = tokens[0, length:].tolist(), self._network.generation_config.eos_token_id
        is_cut = len(said) == self.max_tokens and said[-1] not in (ends if isinstance(ends, list) else [ends])
        return Answer(self._tokenizer.decode(said, skip_special_tokens=True), "length" if is_cut else "stop")
