"""Models and lists that are downloaded once for all the processes of a machine."""

import hashlib
import os
import shutil
import tarfile
from collections.abc import Callable
from pathlib import Path
from typing import BinaryIO

from fodder_core.errors import FodderError
from fodder_core.locks import lock_file
from fodder_core.storage.addresses import is_local, name, redact
from fodder_core.storage.files import open_read, stat


def fetch(address: str) -> Path:
    """Return a local path to the file, downloading each version of it once into the cache if it is remote."""
    if is_local(address):
        if not os.path.isfile(address):
            raise FodderError(f"Can't read {address}: no such file.")
        return Path(address)
    file_name = name(address).strip(".") or "file"

    def download(source: BinaryIO, folder: Path) -> None:
        with (folder / file_name).open("wb") as target:
            shutil.copyfileobj(source, target)

    return _fill_once("files", address, download, file_name) / file_name


def fetch_folder(address: str) -> Path:
    """Return the folder that a tar file holds, unpacking each version of it once into the cache."""

    def unpack(source: BinaryIO, folder: Path) -> None:
        try:
            with tarfile.open(fileobj=source, mode="r|") as archive:
                archive.extractall(folder, filter="data")
        except tarfile.TarError as error:
            raise FodderError(f"Can't unpack {redact(address)}: {error}. Delete it, and run again.") from error

    return _fill_once("folders", address, unpack)


def _fill_once(kind: str, address: str, fill: Callable[[BinaryIO, Path], None], needed: str = "") -> Path:
    """One process fills the folder while the others wait. It appears whole, or not at all."""
    file = stat(address)
    key = hashlib.sha256(f"{redact(address)} {file.size} {file.version}".encode()).hexdigest()[:32]
    folder = cache_folder() / kind / key
    if (folder / needed).exists():
        return folder
    folder.parent.mkdir(parents=True, exist_ok=True)
    with lock_file(folder.with_suffix(".lock"), None):
        if not (folder / needed).exists():
            partial = folder.with_suffix(".partial")
            shutil.rmtree(partial, ignore_errors=True)  # What a killed process left.
            partial.mkdir()
            try:
                with open_read(address) as source:
                    fill(source, partial)
                shutil.rmtree(folder, ignore_errors=True)
                partial.rename(folder)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return folder


def cache_folder() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache"
    return Path(os.environ.get("FODDER_CACHE") or Path(user_cache, "fodder"))
