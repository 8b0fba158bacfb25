"""An output folder: whose it is, who is using it, and the work in it that a rerun may build on."""

import functools
import hashlib
import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.locks import hold

_MARKER = ".fodder"
_FORMAT_VERSION = 1
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_CODE = ("fodder_core", "curation", "classifiers", "mixes", "pipelines")


def fingerprint(*parts: Any) -> str:
    """A short name for JSON values and settings, the same wherever it is computed."""
    encoded = json.dumps(parts, sort_keys=True, default=_plain)
    return hashlib.sha256(encoded.encode()).hexdigest()[:20]


def _plain(value: Any) -> Any:
    if isinstance(value, BaseModel):
        return dict(value)
    return sorted(value) if isinstance(value, set | frozenset) else str(value)


@functools.cache
def _algorithm_version() -> str:
    """The source itself is the version, so no change to it can be answered from older work."""
    root = Path(__file__).parent.parent
    digest = hashlib.sha256()
    for path in sorted(path for package in _CODE for path in (root / package).rglob("*.py")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


class Workspace:
    """Hands out a folder under `work/` for each step, named by all that the step's result depends on."""

    def __init__(self, folder: str) -> None:
        self.folder = folder
        self.work = storage.join(folder, "work")
        self._ledger = storage.join(self.work, "steps.json")
        self._known = set(json.loads(storage.read_bytes(self._ledger))) if storage.exists(self._ledger) else set()
        self._used: set[str] = set()

    def step(self, name: str, *depends_on: Any) -> str:
        """The step's folder. Pass the folder of the step before it among `depends_on` to chain them."""
        step = storage.name(self.cache(name, *depends_on))
        self._used.add(step)
        if step not in self._known:
            self._record(self._known | {step})
        return storage.join(self.work, step)

    def cache(self, name: str, *depends_on: Any) -> str:
        """Like `step`, for results so dear that they outlive the runs that don't use them."""
        return storage.join(self.work, f"{name}-{fingerprint(_algorithm_version(), *depends_on)}")

    def prune(self) -> None:
        """Delete the work of steps that this run didn't ask for. Call it when the run has succeeded."""
        for step in self._known - self._used:
            storage.remove(storage.join(self.work, step))
        self._record(set(self._used))

    def _record(self, steps: set[str]) -> None:
        self._known = steps
        storage.write_bytes(self._ledger, json.dumps(sorted(steps)).encode())


@contextmanager
def open_workspace(folder: str, command: str) -> Iterator[Workspace]:
    """Claim a folder that is new, empty, or an earlier output of `fodder <command>`, for one run at a time."""
    if storage.is_local(folder):
        folder = str(Path(folder).expanduser().resolve())
    marker = storage.join(folder, _MARKER)
    if not storage.exists(marker):
        _refuse_foreign(folder)
    with hold(folder):
        if storage.exists(marker):
            _check_owner(marker, folder, command)
        else:
            storage.write_bytes(marker, json.dumps({"format_version": _FORMAT_VERSION, "command": command}).encode())
        yield Workspace(folder)


def _refuse_foreign(folder: str) -> None:
    if storage.is_local(folder) and Path(folder).is_file():
        raise FodderError(f"{folder} is a file. --output takes a folder.")
    if storage.is_local(folder):
        names = [path.name for path in Path(folder).glob("*")]
    else:
        names = [file.path.rpartition("/")[2] for file in storage.list_files(folder)]
    foreign = [name for name in names if name not in _LITTER and not name.lstrip(".").startswith("fodder.")]
    if foreign:
        raise FodderError(
            f"{folder} holds files that Fodder didn't write, such as {min(foreign)}. Choose a new or empty folder."
        )


def _check_owner(marker: str, folder: str, command: str) -> None:
    try:
        owner = json.loads(storage.read_bytes(marker))
        version, made_by = int(owner["format_version"]), owner["command"]
    except (ValueError, KeyError, TypeError) as error:
        raise FodderError(f"{marker} was not written by Fodder. Choose a new or empty folder.") from error
    if version > _FORMAT_VERSION:
        raise FodderError(f"{folder} was written by a newer Fodder. Upgrade, or choose another folder.")
    if made_by != command:
        raise FodderError(f"{folder} is the output of `fodder {made_by}`. Choose a new or empty folder.")
