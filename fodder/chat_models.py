"""The client for chat models, with Fodder's own batching engine for the local models that it can run."""

import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import TYPE_CHECKING

from classifiers.chat_models import Answer, ChatClient, ChatModelSettings, Refused, Request, open_client
from classifiers.chat_models.local import TransformersModel, folder_fingerprint, no_chat_template
from classifiers.chat_models.protocol import Backend
from classifiers.chat_models.settings import stored_name
from fodder_core.errors import FodderError

if TYPE_CHECKING:
    from training.inference.writer import Reply, TextRequest

# Threads that start together reach the queue a moment apart, and the engine stops reading at the first gap.
_GATHERING_SECONDS = 0.02


def open_model(settings: ChatModelSettings, cache: str | os.PathLike[str] | None = None) -> ChatClient:
    return open_client(settings, cache, _open_local)


def model_folder(model: str) -> str:
    """The folder of a model on the hub, or in a folder, or that a run of Fodder has exported."""
    from classifiers.models import local_folder
    from training.outputs.folders import local_export

    return local_folder(str(local_export(Path(model)) or model))


def _open_local(model: str) -> Backend:
    from training.huggingface.config import read_architecture

    folder = model_folder(model)
    try:
        read_architecture(Path(folder))
    except FodderError:
        return TransformersModel(model)
    return _BatchedLlama(model, folder) if Path(folder, "tokenizer.json").is_file() else TransformersModel(model)


class _BatchedLlama:
    """One thread runs the engine on whatever the others have put in the queue."""

    shares_prompts = True

    def __init__(self, model: str, folder: str) -> None:
        from training.inference.engine import default_batch_size
        from training.inference.writer import load_writer

        self.name, self.fingerprint = stored_name(model), folder_fingerprint(folder)
        self._writer = load_writer(folder)
        if not self._writer.chats:
            raise no_chat_template(model)
        # Twice the engine's batch, so that a request is waiting whenever it has room.
        self.concurrency = 2 * default_batch_size(self._writer.model.network.device)
        self._queue: SimpleQueue[tuple[TextRequest, Future[list[Reply]]] | None] = SimpleQueue()
        self._unanswered: set[Future[list[Reply]]] = set()
        self._failure: BaseException | None = None
        self._lock = threading.Lock()
        self._thread = threading.Thread(target=self._serve, daemon=True)
        self._thread.start()

    def answer(self, request: Request, samples: Sequence[int]) -> list[Answer]:
        from training.inference.settings import Sampling

        sampling = Sampling(
            max_tokens=request.max_tokens,
            temperature=request.temperature,
            top_p=request.top_p,
            samples=max(samples) + 1,
            seed=request.seed,
            stop=tuple(request.stop),
        )
        result: Future[list[Reply]] = Future()
        with self._lock:
            if self._failure:
                raise self._failure
            try:
                encoded = self._writer.request(request.messages, sampling)
            except FodderError as error:
                raise Refused(str(error)) from error
            self._unanswered.add(result)
        self._queue.put((encoded, result))
        replies = [result.result()[sample] for sample in samples]
        return [Answer(each.text, each.finish_reason, len(encoded.prompt), len(each.tokens)) for each in replies]

    def close(self) -> None:
        self._fail(CancelledError())
        self._queue.put(None)
        self._thread.join()

    def _serve(self) -> None:
        try:
            while not self._failure and (first := self._queue.get()):
                results: dict[int, Future[list[Reply]]] = {}
                for number, replies in self._writer.write_as_ready(self._waiting(first, results)):
                    with self._lock:
                        if self._failure:
                            return
                        self._unanswered.remove(result := results.pop(number))
                    result.set_result(replies)
        except BaseException as failure:
            self._fail(failure)

    def _waiting(
        self, job: "tuple[TextRequest, Future[list[Reply]]] | None", results: "dict[int, Future[list[Reply]]]"
    ) -> Iterator["TextRequest"]:
        number = 0
        with suppress(Empty):
            while job:
                request, results[number] = job
                yield request
                number, job = number + 1, self._queue.get(timeout=_GATHERING_SECONDS)

    def _fail(self, failure: BaseException) -> None:
        with self._lock:
            self._failure = self._failure or failure
            while self._unanswered:
                self._unanswered.pop().set_exception(failure)
