"""Real servers on loopback, behind a front that can be told to misbehave."""

import http.client
import json
import logging
import re
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import quote

import pytest

from fodder_core.storage import retries

FIRST_PAUSE_SECONDS = retries._FIRST_PAUSE_SECONDS
S3_CODES = {400: "InvalidRequest", 403: "AccessDenied", 501: "NotImplemented"}


class Front(ThreadingHTTPServer):
    """Serves `files`, or passes requests on to `upstream`. Each request first takes one of `faults`.

    A fault is a status, a status with headers, "cut", or a function that is given the request and may return one.
    """

    def __init__(self, upstream=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.upstream, self.files, self.faults, self.requests = upstream, {}, [], []
        self.ranges, self.sent = True, 0
        self.one_at_a_time = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, request, client_address):
        """Clients hang up when they have read enough."""


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def answer(self):
        front = self.server
        content = self.content = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        front.requests.append((self.path, self.headers))
        fault = front.faults.pop(0) if front.faults else None
        fault = fault(self) if callable(fault) else fault
        if isinstance(fault, int | tuple):
            status, headers = (fault, {}) if isinstance(fault, int) else fault
            body = f"<Error><Code>{S3_CODES.get(status, 'SlowDown')}</Code></Error>".encode()
        elif front.upstream:
            with front.one_at_a_time:
                status, headers, body = self.pass_on(content) if self.generation_matches() else (412, {}, b"{}")
        else:
            status, headers, body = self.look_up()
        self.send_response(status)
        for name, value in ({"content-length": len(body)} | headers).items():
            self.send_header(name, value)
        self.end_headers()
        if fault == "cut":
            body, self.close_connection = body[: len(body) // 2], True
        if self.command != "HEAD":
            for start in range(0, len(body), 1 << 16):
                front.sent += len(piece := body[start : start + (1 << 16)])
                self.wfile.write(piece)

    do_GET = do_HEAD = do_PUT = do_POST = do_DELETE = answer

    def look_up(self):
        body = self.server.files.get(self.path.partition("?")[0])
        if body is None:
            return 404, {"x-error-code": "EntryNotFound"}, b""
        headers = {"etag": f'"{hash(body)}"'}
        asked = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
        if not (asked and self.server.ranges):
            return 200, headers, body
        first, last = int(asked[1]), min(int(asked[2]), len(body) - 1)
        if first > last:
            return 416, {}, b""
        return 206, headers | {"content-range": f"bytes {first}-{last}/{len(body)}"}, body[first : last + 1]

    def generation_matches(self):
        """Cloud Storage's precondition, which the emulator lacks. 0 stands for no object."""
        if not (wanted := re.search(r"ifGenerationMatch=(\d+)", self.path)):
            return True
        name = json.loads(re.search(rb"\{.*\}", self.content)[0])["name"]
        connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        connection.request("GET", f"/storage/v1/b/bucket/o/{quote(name, safe='')}")
        found = connection.getresponse()
        return wanted[1] == (json.load(found)["generation"] if found.status == 200 else "0")

    def pass_on(self, content):
        connection = http.client.HTTPConnection("127.0.0.1", self.server.upstream)
        sent = {name: value for name, value in self.headers.items() if name.lower() != "expect"}
        connection.request(self.command, self.path, content, sent)
        response = connection.getresponse()
        headers = {name.lower(): value for name, value in response.getheaders()}
        for name in ("connection", "transfer-encoding", "date", "server"):
            headers.pop(name, None)
        return response.status, headers, response.read()

    def log_message(self, *_):
        pass


def serve(upstream=None):
    with Front(upstream) as front:
        yield front
        front.shutdown()


@pytest.fixture(autouse=True)
def no_waiting(monkeypatch, tmp_path):
    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", 0)
    monkeypatch.setattr(retries, "_last_notices", {})
    monkeypatch.setattr("botocore.retries.standard.ExponentialBackoff.delay_amount", lambda *_: 0)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_DISABLE_TELEMETRY", True)  # It is a request of its own.
    monkeypatch.setenv("FODDER_CACHE", str(tmp_path / "cache"))


@pytest.fixture
def pauses(monkeypatch):
    """The pauses of the real schedule, noted and not waited for."""
    taken = []
    monkeypatch.setattr(retries, "_FIRST_PAUSE_SECONDS", FIRST_PAUSE_SECONDS)
    monkeypatch.setattr(retries, "time", SimpleNamespace(sleep=taken.append, monotonic=lambda: sum(taken)))
    return taken


@pytest.fixture
def web():
    yield from serve()


@pytest.fixture(scope="session")
def s3_front():
    import boto3
    from moto.server import ThreadedMotoServer

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    port = server.get_host_and_port()[1]
    boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}", region_name="us-east-1").create_bucket(Bucket="bucket")
    yield from serve(port)
    server.stop()


@pytest.fixture(scope="session")
def gs_front():
    from gcp_storage_emulator.server import create_server

    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    server = create_server("127.0.0.1", port, in_memory=True, default_bucket="bucket")
    server.start()
    yield from serve(port)
    server.stop()


@pytest.fixture
def s3(s3_front, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", s3_front.url)
    monkeypatch.delenv("AWS_ENDPOINT_URL_S3", raising=False)
    s3_front.faults.clear()
    s3_front.requests.clear()
    return s3_front


@pytest.fixture
def gs(gs_front, monkeypatch):
    monkeypatch.setenv("STORAGE_EMULATOR_HOST", gs_front.url)
    gs_front.faults.clear()
    return gs_front


@pytest.fixture(params=["local", "s3", "gs"])
def folder(request, tmp_path):
    if request.param == "local":
        return str(tmp_path / "folder")
    request.getfixturevalue(request.param)
    return f"{request.param}://bucket/{tmp_path.name}"
