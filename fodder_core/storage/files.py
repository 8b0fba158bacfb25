"""The operations on files, wherever they are."""

import hashlib
import io
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from fodder_core.storage import local
from fodder_core.storage.addresses import is_local
from fodder_core.storage.leases import check_leases
from fodder_core.storage.ranges import RangeReader
from fodder_core.storage.schemes import find_store
from fodder_core.storage.store import FileInfo, no_such_file

_BUFFER_BYTES = 1 << 16


def is_file(path: str) -> bool:
    return os.path.isfile(path) if is_local(path) else find_store(path).stat(path) is not None


def exists(path: str) -> bool:
    """Whether it is a file or a folder. In a bucket, a folder exists while it holds something."""
    return os.path.exists(path) if is_local(path) else is_file(path) or find_store(path).has_files(path)


def stat(path: str) -> FileInfo:
    if is_local(path) and os.path.exists(path):
        return local.stat(path)
    if is_local(path) or (file := find_store(path).stat(path)) is None:
        raise no_such_file(path)
    return file


def list_files(folder: str) -> list[FileInfo]:
    """Every file below `folder`, sorted by path. A missing folder has none."""
    files = local.list_files(folder) if is_local(folder) else find_store(folder).list_files(folder)
    return sorted(files, key=lambda file: file.path)


def open_read(path: str) -> BinaryIO:
    """Open the stored bytes, seekable and never decompressed."""
    if is_local(path):
        return local.open_read(path)
    return io.BufferedReader(RangeReader(find_store(path), path), _BUFFER_BYTES)


def read_bytes(path: str) -> bytes:
    with open_read(path) as file:
        return file.read()


@contextmanager
def publish(path: str) -> Iterator[BinaryIO]:
    """Write a file that appears whole when the block ends, or not at all."""
    if is_local(path):
        with local.publish(path) as file:
            yield file
        return
    store = find_store(path)
    with tempfile.TemporaryDirectory(prefix="fodder-") as folder:
        spool = Path(folder, "upload")
        with spool.open("wb") as file:
            yield file
        check_leases(path)
        store.upload(spool, path)


def write_bytes(path: str, content: bytes) -> None:
    with publish(path) as file:
        file.write(content)


def sha256(path: str) -> str:
    with open_read(path) as file:
        return hashlib.file_digest(file, "sha256").hexdigest()  # type: ignore[call-overload]
