"""UT1, the block list that a run uses unless told otherwise: downloaded on first use, and kept compiled."""

import hashlib
import os
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from curation.safety.block_lists import FORMAT_VERSION, BlockList, compile_lists
from curation.safety.settings import SafetySettings
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.locks import lock_file
from fodder_core.manifest import UsedList
from fodder_core.notices import notify

NAME, LICENCE = "UT1, by Université Toulouse Capitole", "CC BY-SA 4.0"
CATEGORIES = ("adult", "gambling", "malware", "phishing")
# UT1's own address serves a new list each day. A commit of its mirror never changes.
_COMMIT = "000880d9b1819098c6004799cd188c9238f76bc5"
_ADDRESS = f"https://github.com/olbat/ut1-blacklists/archive/{_COMMIT}.tar.gz"
_VARIABLE = "FODDER_UT1_URL"
_CONNECT_SECONDS, _SILENT_SECONDS, _MOST_SECONDS = 3, 20, 300
_MOST_BYTES = 500 << 20


def fetch_default_list() -> Path | None:
    """Return the compiled list, or None if the environment turns it off. Raise a FodderError if it can't be had."""
    if not (address := _address()):
        return None
    key = hashlib.sha256(f"{storage.redact(address)} {CATEGORIES} {FORMAT_VERSION}".encode()).hexdigest()[:32]
    path = storage.cache_folder() / "block_lists" / key
    try:
        if not _is_whole(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            with lock_file(path.with_suffix(".lock"), None):
                if not _is_whole(path):
                    storage.write_bytes(str(path), _download_and_compile(address))
    except OSError as error:
        raise FodderError(f"the cache can't be written: {error.strerror}") from error
    return path


def describe_default_list(compiled: BlockList) -> UsedList:
    version = _COMMIT if _address() == _ADDRESS else storage.name(_address())
    return UsedList(name=NAME, version=version, sha256=compiled.used[0].sha256, licence=LICENCE)


def _address() -> str:
    return os.environ.get(_VARIABLE, _ADDRESS).strip()


def _is_whole(path: Path) -> bool:
    with suppress(FodderError):
        return len(BlockList(path)) > 0
    return False


def _download_and_compile(address: str) -> bytes:
    with tempfile.TemporaryDirectory() as folder:
        _download(address, archive := Path(folder, "UT1.tar.gz"))
        try:
            return compile_lists(SafetySettings(block_lists=(str(archive),), categories=CATEGORIES)) or b""
        except FodderError as error:
            raise FodderError(f"what arrived is no whole archive of {', '.join(CATEGORIES)}") from error


def _download(address: str, path: Path) -> None:
    """Not with `storage`, which waits minutes for a server, as it should for a run's input."""
    import requests

    deadline = time.monotonic() + _MOST_SECONDS
    try:
        with requests.get(address, stream=True, timeout=(_CONNECT_SECONDS, _SILENT_SECONDS)) as response:
            if not response.ok:
                raise FodderError(f"its server answered {response.status_code}")
            notify(f"Downloading the block list {NAME} ({LICENCE}). Later runs find it in the cache.")
            with path.open("wb") as file:
                for piece in response.iter_content(1 << 16):
                    file.write(piece)
                    if time.monotonic() > deadline or file.tell() > _MOST_BYTES:
                        raise FodderError("the download is too slow or too large")
    except requests.RequestException as error:
        raise FodderError(f"its server can't be reached: {type(error).__name__}") from None
