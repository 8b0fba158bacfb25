"""One run at a time in a folder of a bucket.

Object stores have no locks, so a run keeps renewing a lease, which lapses if the run is killed. Each write of it is
conditional on the version that was read, so of two runs that race for it only one wins.
"""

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
from fodder_core.notices import notify
from fodder_core.storage.addresses import join
from fodder_core.storage.ranges import RangeReader
from fodder_core.storage.schemes import find_store

_LEASE_SECONDS = 120
# How long a renewal vouches for the run's writes. Cloud Storage allows one write a second to an object.
_TRUSTED_SECONDS = 5


class _Lease:
    def __init__(self, folder: str) -> None:
        self.folder = folder
        self._path = join(folder, ".fodder.lease")
        self._store = find_store(folder)
        self._holder = {"run": uuid.uuid4().hex, "host": socket.gethostname(), "process": os.getpid()}
        self._lock = threading.Lock()
        self._renewed_at = 0.0
        self._is_lost = False

    def take(self) -> None:
        found, version = self._read()
        if (found and _is_live(found)) or not self._write(version):
            raise FodderError(
                f"Another run is using {self.folder}. If it was killed, try again in {_LEASE_SECONDS} seconds."
            )

    def confirm(self) -> None:
        """Renew it, unless that has just been done. Raises if it is no longer this run's."""
        with self._lock:
            if not self._is_lost and time.time() - self._renewed_at >= _TRUSTED_SECONDS:
                found, version = self._read()
                self._is_lost = not (self._is_ours(found) and self._write(version))
                if self._is_lost:
                    notify(f"This run has lost its lease on {self.folder}, and will stop.")
        self.refuse_if_lost()

    def release(self) -> None:
        with suppress(FodderError, OSError):  # It lapses by itself.
            found = self._read()[0]
            has_lapsed = time.time() - self._renewed_at > _LEASE_SECONDS
            if not self._is_ours(found):
                self._is_lost |= bool(found) or has_lapsed  # Else the run has deleted the folder itself.
            elif not has_lapsed:  # Else another run may be taking it just now.
                self._store.delete([self._path])

    def refuse_if_lost(self) -> None:
        if self._is_lost:
            raise FodderError(
                f"This run lost its lease on {self.folder}, most likely to another run while it was paused or offline. "
                "Wait for that run, then run the same command again."
            )

    def _is_ours(self, lease: dict[str, Any]) -> bool:
        return lease.get("run") == self._holder["run"]

    def _write(self, version: str | None) -> bool:
        now = time.time()
        content = json.dumps({**self._holder, "until": now + _LEASE_SECONDS}).encode()
        self._store.write_if_unchanged(self._path, content, version)
        # The answer would not tell: a write that is retried is refused if its first try got through.
        if is_ours := self._is_ours(self._read()[0]):
            self._renewed_at = now
        return is_ours

    def _read(self) -> tuple[dict[str, Any], str | None]:
        """The lease, which is empty if there is none, and its version."""
        if (file := self._store.stat(self._path)) is None:
            return {}, None
        try:
            with RangeReader(self._store, self._path) as reader:
                return json.loads(reader.readall()), file.version
        except ValueError:  # Not written by a run.
            return {}, file.version


_held: list[_Lease] = []


@contextmanager
def lease(folder: str) -> Iterator[None]:
    held = _Lease(folder)
    held.take()
    released = threading.Event()

    def keep_renewing() -> None:
        while not released.wait(_LEASE_SECONDS / 4):
            with suppress(FodderError, OSError):  # The run's next write tries again, and raises.
                held.confirm()

    renewer = threading.Thread(target=keep_renewing, daemon=True)
    renewer.start()
    _held.append(held)
    try:
        yield
    finally:
        _held.remove(held)
        released.set()
        renewer.join()
        held.release()
    held.refuse_if_lost()


def check_leases(address: str | None = None) -> None:
    """Raise if this process has lost a lease that covers the address or, without one, is known to have lost any."""
    for held in list(_held):
        if address is None:
            held.refuse_if_lost()
        elif address.startswith(join(held.folder, "")):
            held.confirm()


def _is_live(lease: dict[str, Any]) -> bool:
    if lease["host"] == socket.gethostname():
        try:
            os.kill(lease["process"], 0)
        except ProcessLookupError:
            return False
        except PermissionError:
            pass  # It runs as another user.
    return lease["until"] > time.time()
