"""Putting new files in the place of an earlier output, which stays whole until its manifest is replaced."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.manifest import MANIFEST_NAME, Manifest, Shard, write_manifest


@contextmanager
def staging(output: str) -> Iterator[str]:
    """A hidden folder for the new files. It is in the output, so that they need only be renamed."""
    storage.remove(folder := storage.join(output, ".staging"))
    try:
        yield folder
    finally:
        with suppress(FodderError, OSError):
            storage.remove(folder)


def publish(staged: str, output: str, manifest: Manifest) -> set[str]:
    """Move the staged files in, and write the manifest last. Returns the addresses of all of them.

    A shard's name gets a part of its checksum, so that none takes the place of a different one. A shard that
    isn't staged is in the output already.
    """
    names = {name: name for file in storage.list_files(staged) if (name := file.path[len(staged) + 1 :])[0] != "."}
    names = {name: name for name in names if "/." not in name}
    for shard in (shard for shard in manifest.shards if shard.path in names):
        final = published_path(shard)
        del names[shard.path]
        names[shard.path], shard.path = final, final
    moves = {storage.join(staged, old): storage.join(output, new) for old, new in names.items()}
    shards = {storage.join(output, shard.path) for shard in manifest.shards}
    added = shards - {file.path for file in storage.list_files(output)}
    write_manifest(staged, manifest)  # A disk that is full fails here, and not between two moves.
    try:
        storage.move_all(move for move in moves.items() if move[1] in shards)
    except BaseException:
        with suppress(FodderError, OSError):
            storage.remove_all(added)
        raise
    storage.move_all(move for move in moves.items() if move[1] not in shards)
    storage.move_all([(storage.join(staged, MANIFEST_NAME), storage.join(output, MANIFEST_NAME))])
    return set(moves.values())


def published_path(staged: Shard) -> str:
    stem, _, suffix = staged.path.rpartition("/")[2].partition(".")
    return f"{staged.path.rpartition('/')[0]}/{stem}-{staged.sha256[:12]}.{suffix}"


def remove_stale(output: str, published: Collection[str], patterns: Collection[str]) -> None:
    """Delete what earlier runs wrote. `patterns` are the starts of such paths; users' own files stay."""
    starts = tuple(storage.join(output, pattern) for pattern in patterns)
    paths = (file.path for file in storage.list_files(output))
    storage.remove_all(path for path in paths if path.startswith(starts) and path not in published)
    for folder in (start for start in starts if start.endswith("/")):
        if not any(path.startswith(folder) for path in published):
            storage.remove(folder.rstrip("/"))
