"""Moving and deleting files, many at a time. Each of these can be run again after a kill."""

import errno
import os
import shutil
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from fodder_core.storage.addresses import bucket_and_key, is_local
from fodder_core.storage.files import exists, is_file, list_files, open_read, publish
from fodder_core.storage.leases import check_leases
from fodder_core.storage.schemes import find_store
from fodder_core.storage.store import in_parallel, no_such_file


def move_all(pairs: Iterable[tuple[str, str]]) -> None:
    """Move each file to its target, which it replaces. A pair whose file is already at its target is left so."""
    moves = [(source, target) for source, target in pairs if source != target]
    copies = [move for move in moves if not _rename(*move)]
    in_parallel(lambda move: _copy(*move), copies)
    _delete_files([source for source, _ in copies])


def remove(path: str) -> None:
    """Delete a file, or a folder with all below it. What is missing is left so."""
    remove_all([path])


def remove_all(paths: Iterable[str]) -> None:
    """`remove` for many files and folders."""
    remote = []
    for path in paths:
        if not is_local(path):
            remote.append(path)
        elif os.path.isdir(path) and not os.path.islink(path):
            shutil.rmtree(path)
        else:
            Path(path).unlink(missing_ok=True)
    _delete_files([file for files in in_parallel(_files_at, remote) for file in files])


def _rename(source: str, target: str) -> bool:
    """False if the file must be copied."""
    if not (is_local(source) and is_local(target) and os.path.lexists(source)):
        return False
    Path(target).parent.mkdir(parents=True, exist_ok=True)
    try:
        os.replace(source, target)
    except OSError as error:
        if error.errno != errno.EXDEV:
            raise
        return False
    return True


def _copy(source: str, target: str) -> None:
    if not is_local(source) and source.partition("://")[0] == target.partition("://")[0]:
        check_leases(target)
        found = find_store(source).copy(source, target)
    elif found := is_file(source):
        with open_read(source) as content, publish(target) as file:
            shutil.copyfileobj(content, file)
    if not found and not exists(target):
        raise no_such_file(source)


def _files_at(address: str) -> list[str]:
    return [address] if is_file(address) else [file.path for file in list_files(address)]


def _delete_files(paths: list[str]) -> None:
    buckets = defaultdict(list)
    for path in paths:
        if is_local(path):
            Path(path).unlink(missing_ok=True)
        else:
            check_leases(path)
            buckets[find_store(path), bucket_and_key(path)[0]].append(path)
    for (store, _), addresses in buckets.items():
        store.delete(addresses)
