"""Beam's own client submits a job to a stand-in for Dataflow's REST API."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread
from types import SimpleNamespace

import apache_beam as beam
import pytest

from fodder_core import storage
from fodder_core.errors import FodderError
from pipelines.runners import Execution, dataflow_job, open_runner
from tests.pipelines.runners.sample import DATAFLOW_OPTIONS

CONSOLE = "https://console.cloud.google.com/dataflow/jobs/europe-west4/job-17?project=some-project"


class Service(BaseHTTPRequestHandler):
    """Each poll takes one of `states`, and each listing one of `messages`. A number among them is an HTTP error."""

    def do_POST(self):
        self.server.received.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.answer({"id": "job-17", "currentState": "JOB_STATE_PENDING"})

    do_PUT = do_POST

    def do_GET(self):
        script = self.server.messages if "/messages" in self.path else self.server.states
        step = script.pop(0) if len(script) > 1 else script[0]
        if isinstance(step, int):
            self.answer({"error": {"code": step, "message": "Not now"}}, step)
        elif isinstance(step, str):
            self.answer({"id": "job-17", "currentState": f"JOB_STATE_{step}"})
        else:
            messages = [
                {"time": "2026-01-01T00:00:00Z", "messageImportance": f"JOB_MESSAGE_{importance}", "messageText": text}
                for importance, text in step
            ]
            self.answer({"jobMessages": messages})

    def answer(self, content, status=200):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(content).encode())

    def log_message(self, *_):
        pass


@pytest.fixture
def service(gs, loopback_only, monkeypatch):
    monkeypatch.setattr(dataflow_job, "_POLL_SECONDS", 0)
    monkeypatch.setattr("fodder_core.storage.retries._FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr("apache_beam.utils.retry.Clock.sleep", lambda *_: None)

    def run(states, messages=((),), *options):
        server.states, server.messages = list(states), list(messages)
        endpoint = f"--dataflow_endpoint=http://localhost:{server.server_port}"
        with open_runner(Execution(runner="dataflow", beam_options=(*DATAFLOW_OPTIONS, endpoint, *options))) as runner:
            runner.run("Read it", lambda job: job | beam.Impulse() | beam.Map(len))

    with HTTPServer(("127.0.0.1", 0), Service) as server:
        server.received, server.run = [], run
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_the_extra_is_enough_to_submit_a_job_and_a_workers_fault_comes_back(service):
    fault = "Traceback (most recent call last):\nfodder_core.errors.FodderError: No text. [while running 'Read']"
    late = [("ERROR", fault), ("ERROR", "Workflow failed. A work item was attempted 4 times.")]
    with pytest.raises(FodderError, match=r"^No text\.$"):
        service.run(["RUNNING", "FAILED"], [[], [], [], late], "--job_name=may")
    (job,) = service.received
    machines = job["environment"]["workerPools"][0]
    assert job["name"].startswith("may-read-it-")
    assert (machines["machineType"], machines["diskSizeGb"]) == ("n2-standard-8", 100)
    assert "use_sibling_sdk_workers" in job["environment"]["experiments"]
    assert {storage.name(file.path) for file in storage.list_files("gs://bucket/temp")} == {"pipeline.pb"}


def test_throttled_polls_are_outlasted_and_the_job_and_its_quota_warnings_are_shown_once(service, capfd):
    said = [
        ("BASIC", "Executing operation Read"),
        ("WARNING", "Unable to reach resize target. QUOTA_EXCEEDED: CPUS"),
        ("BASIC", "The project's quota allows 24 machines"),
    ]
    service.run(["PENDING", 429, 429, "RUNNING", *[503] * 12, 500, "DONE"], [429, said], "--disk_size_gb=40")
    assert capfd.readouterr().err.splitlines() == [
        f'"Read it" is the Dataflow job job-17: {CONSOLE}',
        "Dataflow: Unable to reach resize target. QUOTA_EXCEEDED: CPUS",
        "Dataflow: The project's quota allows 24 machines",
    ]
    assert service.received[0]["environment"]["workerPools"][0]["diskSizeGb"] == 40


@pytest.mark.parametrize(
    ("end", "message"),
    [(429, "may still be running"), (403, "may still be running"), ("CANCELLED", "someone stopped it")],
)
def test_a_job_that_is_out_of_reach_or_was_stopped_is_named_with_its_page(service, end, message):
    with pytest.raises(FodderError, match=message) as error:
        service.run(["RUNNING", end])
    assert CONSOLE in str(error.value)


def test_ctrl_c_cancels_the_job(service, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    monkeypatch.setattr(dataflow_job, "time", SimpleNamespace(sleep=interrupt))
    with pytest.raises(KeyboardInterrupt):
        service.run(["RUNNING"])
    assert service.received[-1]["requestedState"] == dataflow_job.JobState.JOB_STATE_CANCELLED
