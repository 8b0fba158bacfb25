"""One run at a time in an output folder."""

import fcntl
import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from typing import Any

from fodder_core import storage
from fodder_core.errors import FodderError

_LEASE_SECONDS = 120


def hold(folder: str) -> AbstractContextManager[None]:
    return _lock(folder) if storage.is_local(folder) else _lease(folder)


@contextmanager
def _lock(folder: str) -> Iterator[None]:
    """The kernel frees this lock however the process ends."""
    os.makedirs(folder, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FodderError(f"Another run is using {folder}. Wait for it, or choose another folder.") from None
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _lease(folder: str) -> Iterator[None]:
    """Object stores have no locks, so the run keeps renewing a lease, which lapses if the run is killed."""
    path = storage.join(folder, ".fodder.lease")
    holder = {"run": uuid.uuid4().hex, "host": socket.gethostname(), "process": os.getpid()}
    released = threading.Event()

    def renew() -> None:
        storage.write_bytes(path, json.dumps({**holder, "until": time.time() + _LEASE_SECONDS}).encode())

    def keep_renewing() -> None:
        while not released.wait(_LEASE_SECONDS / 4):
            with suppress(FodderError, OSError):  # There are three more tries before it lapses.
                renew()

    if not storage.exists(path) or not _is_live(json.loads(storage.read_bytes(path))):
        renew()
    if json.loads(storage.read_bytes(path))["run"] != holder["run"]:
        raise FodderError(f"Another run is using {folder}. If it was killed, try again in {_LEASE_SECONDS} seconds.")
    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        storage.remove(path)


def _is_live(lease: dict[str, Any]) -> bool:
    if lease["host"] == socket.gethostname():
        try:
            os.kill(lease["process"], 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass  # It runs as another user.
    return lease["until"] > time.time()
