"""Runs PDFium where a crash, a hang or a decompression bomb costs one document.

Each process that reads PDFs starts one small server, which forks for each document. So a document starts from the same
state whatever came before it, and its limits count its own processor time and memory alone.
"""

import atexit
import json
import os
import resource
import signal
import subprocess
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import IO

from curation.document import Drop
from curation.pdf.settings import PdfSettings
from fodder_core.errors import FodderError

Convert = Callable[[bytes, PdfSettings], str | Drop]

_CRASHES = {signal.SIGSEGV, signal.SIGBUS, signal.SIGABRT, signal.SIGILL, signal.SIGTRAP, signal.SIGFPE}
_CRASHED = Drop("pdf_crashed", "PDFium failed, or needed more than input.pdf.max_memory_bytes")
_lock = threading.Lock()
_servers: dict[int, subprocess.Popen[bytes]] = {}
"""By the id of the process that started it, so that a fork doesn't use its parent's."""


def convert_in_isolation(data: bytes, settings: PdfSettings, **pages: int) -> str | Drop:
    """With `pages`, which are the further arguments of `rendering.render`, that runs instead."""
    with _lock:
        server = _servers.get(os.getpid()) or _start_server()
        assert server.stdin and server.stdout
        answer = b""
        try:
            with suppress(BrokenPipeError):
                _send(server.stdin, json.dumps([settings.model_dump(), pages]).encode(), data)
                answer = _receive(server.stdout)
        finally:
            if not answer:  # Also after Ctrl-C, when the next caller would get this document's answer.
                stop_server()
    if not answer:
        # That says nothing of the document, so dropping it would make the output depend on the machine.
        raise FodderError("The process that reads PDFs was killed, perhaps for want of memory. Run the command again.")
    found = json.loads(answer)
    return found if isinstance(found, str) else Drop(*found)


def _start_server() -> subprocess.Popen[bytes]:
    environment = os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    command = [sys.executable, "-P", "-m", __name__]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    _servers[os.getpid()] = server
    return server


@atexit.register
def stop_server() -> None:
    """The next document starts another."""
    if server := _servers.pop(os.getpid(), None):
        with suppress(BrokenPipeError), server:
            server.kill()


def _send(pipe: IO[bytes], *messages: bytes) -> None:
    for message in messages:
        pipe.write(len(message).to_bytes(8))
        pipe.write(message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    """Empty if the other side is gone."""
    size = int.from_bytes(pipe.read(8))
    message = pipe.read(size)
    return message if len(message) == size else b""


def _serve(convert: Convert, render: Callable[..., str | Drop] | None = None) -> None:
    if signal.getsignal(signal.SIGINT) != signal.SIG_IGN:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    while options := _receive(sys.stdin.buffer):
        settings, pages = json.loads(options)
        work = partial(render, **pages) if render and pages else convert
        _send(sys.stdout.buffer, _run_forked(work, _receive(sys.stdin.buffer), PdfSettings(**settings)))


def _run_forked(convert: Convert, data: bytes, settings: PdfSettings) -> bytes:
    """The answer as JSON, or nothing if the fork was killed from outside."""
    reading, writing = os.pipe()
    if (child := os.fork()) == 0:
        status = 1
        try:
            os.close(reading)
            _confine(settings)
            with open(writing, "wb") as pipe:
                pipe.write(_encode(_attempt(convert, data, settings)))
            status = 0
        finally:
            os._exit(status)
    os.close(writing)
    with open(reading, "rb") as pipe:
        answer = pipe.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if status == -signal.SIGXCPU:
        return _encode(Drop("pdf_too_slow", f"input.pdf.max_cpu_seconds is {settings.max_cpu_seconds:,}"))
    if status > 0 or -status in _CRASHES:
        return _encode(_CRASHED)
    return b"" if status else answer


def _confine(settings: PdfSettings) -> None:
    nowhere = os.open(os.devnull, os.O_RDWR)
    for stream in (0, 1, 2):
        os.dup2(nowhere, stream)
    signal.signal(signal.SIGXCPU, signal.SIG_DFL)
    limits = {
        resource.RLIMIT_CPU: settings.max_cpu_seconds,
        resource.RLIMIT_AS: settings.max_memory_bytes,
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in limits.items():
        with suppress(ValueError):  # The system's own limit is lower, or it has none of this kind.
            resource.setrlimit(kind, (limit, resource.getrlimit(kind)[1]))


def _attempt(convert: Convert, data: bytes, settings: PdfSettings) -> str | Drop:
    try:
        return convert(data, settings)
    except MemoryError:
        return _CRASHED
    except Exception as error:  # A fault that one file in a million meets must not stop a crawl.
        return Drop("extractor_failed", f"pdf: {type(error).__name__}")


def _encode(answer: str | Drop) -> bytes:
    return json.dumps(answer if isinstance(answer, str) else [answer.reason, answer.detail]).encode()


if __name__ == "__main__":
    from curation.pdf import conversion, rendering

    _serve(conversion.convert, rendering.render)
