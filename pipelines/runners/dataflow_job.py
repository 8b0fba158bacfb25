"""A job that Dataflow is running. Beam's own waiting hides its warnings, and fails an assertion at the first 429."""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

from google.api_core import exceptions as api
from google.auth.exceptions import GoogleAuthError
from google.cloud.dataflow import JobMessageImportance, JobState

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.notices import notify
from fodder_core.storage.retries import ATTEMPTS, THROTTLED_ATTEMPTS, pause

_POLL_SECONDS = 5
_POLLS_FOR_A_CAUSE = 10  # The message that explains a failure can come half a minute after it.
_MAX_WARNINGS = 50
_MAX_WARNING_LENGTH = 500
_STOPPED = (JobState.JOB_STATE_CANCELLED, JobState.JOB_STATE_DRAINED, JobState.JOB_STATE_UPDATED)
_ENDED = (JobState.JOB_STATE_DONE, JobState.JOB_STATE_FAILED, *_STOPPED)
_FAULTS = (api.GoogleAPIError, GoogleAuthError, OSError)
_LASTING_FAULTS = (api.BadRequest, api.Forbidden, api.NotFound)

_Answer = TypeVar("_Answer")


class DataflowJob:
    def __init__(self, client: Any, job_id: str, project: str, region: str) -> None:
        self._client = client
        self._id = job_id
        self._console = f"https://console.cloud.google.com/dataflow/jobs/{region}/{job_id}?project={project}"
        self._read_until = None
        self._warnings: set[str] = set()
        self._error = ""

    def wait(self, name: str) -> None:
        notify(f'"{name}" is the Dataflow job {self._id}: {self._console}')
        try:
            state = self._wait_for_the_end()
        except (KeyboardInterrupt, FodderError):
            self._cancel()
            raise
        except _FAULTS as error:
            raise FodderError(
                f"Dataflow no longer answers about the job {self._id} ({error}). It may still be running: see "
                f"{self._console} and, once it has ended, run the same command to resume."
            ) from None
        if state != JobState.JOB_STATE_DONE:
            failure = "someone stopped it" if state in _STOPPED else self._wait_for_a_cause()
            cause = failure.strip().rpartition("\n")[2].rstrip(".")
            # The cause holds a worker's traceback, in which `Runner.run` looks for a fault of the user's.
            raise FodderError(
                f"The Dataflow job {self._id} failed: {cause}. See {self._console} and run the same command to resume."
            ) from RuntimeError(failure)

    def _wait_for_the_end(self) -> JobState:
        while True:
            state = _insist(lambda: self._client.get_job(self._id), THROTTLED_ATTEMPTS).current_state
            self._read_messages()
            if state in _ENDED:
                return state
            storage.check_leases()
            time.sleep(_POLL_SECONDS)

    def _wait_for_a_cause(self) -> str:
        for _ in range(_POLLS_FOR_A_CAUSE):
            if self._error:
                break
            time.sleep(_POLL_SECONDS)
            self._read_messages()
        return self._error or "the service gives no cause"

    def _cancel(self) -> None:
        try:
            _insist(lambda: self._client.modify_job_state(self._id, "JOB_STATE_CANCELLED"), ATTEMPTS)
        except _FAULTS:
            notify(f"The Dataflow job {self._id} could not be cancelled. If it is still running, see {self._console}")

    def _read_messages(self) -> None:
        since, page = self._read_until, None
        with suppress(*_FAULTS):  # The next poll asks for them again.
            while page != "":
                messages, page = self._client.list_messages(self._id, start_time=since, page_token=page)
                for message in messages:
                    self._take(message.message_importance, message.message_text)
                    self._read_until = message.time or self._read_until

    def _take(self, importance: JobMessageImportance, text: str) -> None:
        if importance == JobMessageImportance.JOB_MESSAGE_ERROR and _rank(text) >= _rank(self._error):
            self._error = text
        is_grave = importance in (JobMessageImportance.JOB_MESSAGE_WARNING, JobMessageImportance.JOB_MESSAGE_ERROR)
        # A task that raised is retried, and its traceback matters only if the job fails.
        is_news = "Traceback" not in text and text not in self._warnings
        if is_news and ("quota" in text.lower() or (is_grave and len(self._warnings) < _MAX_WARNINGS)):
            self._warnings.add(text)
            notify(f"Dataflow: {text[:_MAX_WARNING_LENGTH]}")


def _rank(error: str) -> int:
    """A worker's traceback says most, and the service's summary of a failed step least."""
    if not error or "work item was attempted" in error:
        return 0
    return 2 if "Traceback" in error else 1


def _insist(request: Callable[[], _Answer], attempts: int) -> _Answer:
    for failures in range(1, attempts):
        try:
            return request()
        except _LASTING_FAULTS:
            raise
        except _FAULTS:
            pause(failures)
    return request()
