"""One run at a time in a folder of a bucket."""

import json
import os
import socket
import threading
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from fodder_core.errors import FodderError
from fodder_core.storage import files
from fodder_core.storage.addresses import join

_LEASE_SECONDS = 120


@contextmanager
def lease(folder: str) -> Iterator[None]:
    """Object stores have no locks, so the run keeps renewing a lease, which lapses if the run is killed."""
    path = join(folder, ".fodder.lease")
    holder = {"run": uuid.uuid4().hex, "host": socket.gethostname(), "process": os.getpid()}
    released = threading.Event()

    def renew() -> None:
        files.write_bytes(path, json.dumps({**holder, "until": time.time() + _LEASE_SECONDS}).encode())

    def keep_renewing() -> None:
        while not released.wait(_LEASE_SECONDS / 4):
            with suppress(FodderError, OSError):  # There are three more tries before it lapses.
                renew()

    if not files.exists(path) or not _is_live(json.loads(files.read_bytes(path))):
        renew()
    if json.loads(files.read_bytes(path))["run"] != holder["run"]:
        raise FodderError(f"Another run is using {folder}. If it was killed, try again in {_LEASE_SECONDS} seconds.")
    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    try:
        yield
    finally:
        released.set()
        renewer.join()
        files.find_store(path).delete([path])


def _is_live(lease: dict[str, Any]) -> bool:
    if lease["host"] == socket.gethostname():
        try:
            os.kill(lease["process"], 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass  # It runs as another user.
    return lease["until"] > time.time()
