"""The records of a tar or zip file, which is read as the folder that it would unpack to.

The members are laid end to end and scaled to the stored size, so a split may start in the middle of one.
"""

import io
import shutil
import sys
import tarfile
import tempfile
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass, replace
from typing import BinaryIO, cast

from curation.document import Drop, Record
from curation.reading.containers import Member, list_tar, list_zip
from curation.reading.documents import may_be_claimed
from curation.reading.formats import (
    BUNDLES,
    SHARED_BY_BYTES,
    format_by_content,
    format_by_name,
    format_of_folder,
    read_head,
)
from curation.reading.model import InputSettings, Items, Skipped, Split, Tree
from curation.reading.shapes import as_damage, read_stored, read_tree
from curation.reading.streams import DamagedInput, Decompressed, Section
from curation.reading.trees import is_history
from fodder_core import storage

MAX_DEPTH, MAX_MEMBERS = 3, 1_000_000
ALWAYS_ALLOWED_BYTES = 256 << 20
_IN_MEMORY_BYTES = 16 << 20
_DEEPEST_CLAIM = 32
_OF_A_FAULT = -(1 << 32)  # A position that no reader gives.
_NEEDS_SEEKING = ("parquet", *BUNDLES)
_SUFFIXES = ("gz", "zst", "bz2", "xz", "tar", "tgz", "tbz2", "txz", "zip", "crate", "whl")


@dataclass(frozen=True)
class _Unit:
    """One member, or all below a folder that a reader claims."""

    path: str
    members: Sequence[Member]
    tree_format: str | None = None

    @property
    def length(self) -> int:
        # In compressed data, the last records may seem to start at the very end.
        return sum(member.size for member in self.members) + 1


@dataclass(frozen=True)
class _Place:
    """What a unit lies in."""

    is_zip: bool
    is_compressed: bool
    depth: int
    allowed: int
    """The unit's share of the bytes that may be unpacked."""


def read_bundle(file: BinaryIO, split: Split, settings: InputSettings, depth: int = 1, allowed: int = 0) -> Items:
    """`allowed` is how many bytes a bundle within another may unpack to."""
    stored = max(1, file.seek(0, io.SEEK_END))
    allowed = allowed or max(ALWAYS_ALLOWED_BYTES, settings.max_archive_ratio * stored)
    stream = Decompressed(file)
    listing = list_zip(io.BufferedReader(stream)) if split.format == "zip" else list_tar(stream)
    with closing(listing):
        members, faults = within_limits(listing, allowed)
    for number, fault in enumerate(faults if split.holds(0) else (), 1):
        yield Record(_OF_A_FAULT - number, drop=fault) if isinstance(fault, Drop) else fault, 0, 0
    order = {member.path: number for number, member in enumerate(members)}
    units = sorted(_find_units("", members, split.domain), key=lambda unit: order[unit.members[0].path])
    total, before = sum(unit.length for unit in units), 0

    def inward(bound: int) -> int:
        return min(max(-(-bound * total // stored) - before, 0), unit.length)

    def outward(offset: int) -> int:
        return (before + min(offset, unit.length - 1)) * stored // total

    for unit in units:
        end = unit.length if split.last else inward(split.end)
        part = replace(split, start=inward(split.start), end=end, last=end == unit.length, direct=False)
        part = replace(part, windows=tuple(map(inward, split.windows)), name=f"{split.name}/{unit.path}".rstrip("/"))
        if part.start < part.end and (not part.windows or part.windows[::2] != part.windows[1::2]):
            place = _Place(split.format == "zip", bool(stream.codec), depth, max(1, allowed * unit.length // total))
            for item, at, reached in _read_unit(unit, part, settings, place):
                if isinstance(item, Record):
                    item.member = "/".join(filter(None, (unit.path, item.member)))
                yield item, outward(at), outward(reached)
        before += unit.length


def within_limits(listing: Iterator[Member | Drop], allowed: int) -> tuple[list[Member], list[Drop | Skipped]]:
    """Of members with one path, the last counts, as when they are unpacked."""
    members: dict[str, Member] = {}
    faults: list[Drop | Skipped] = []
    for number, member in enumerate(listing):
        if number >= MAX_MEMBERS:
            faults.append(Drop("too_large", f"all but its first {MAX_MEMBERS:,} members"))
            break
        if isinstance(member, Drop):
            faults.append(member)
        elif (allowed := allowed - member.size) < 0:
            faults.append(Drop("too_large", f"all from member {number + 1:,} on is over input.max_archive_ratio"))
            break
        elif not (is_history(member.path) or _is_resource_fork(member.path)):
            faults += [Skipped("replaced")] if members.pop(member.path, None) else []
            members[member.path] = member
    return list(members.values()), faults


def _is_resource_fork(path: str) -> bool:
    return path.startswith("__MACOSX/") or path.rpartition("/")[2].startswith("._")


def _find_units(folder: str, members: Sequence[Member], domain: str | None) -> Iterator[_Unit]:
    """`folder` is empty or ends in a slash. As in a folder on a disk, hidden names are left out."""
    entries: dict[str, list[Member]] = defaultdict(list)
    for member in members:
        name, slash, _ = member.path[len(folder) :].partition("/")
        entries[name + slash].append(member)
    format = format_of_folder(list(entries), domain)
    if format and may_be_claimed({member.path[len(folder) :]: member.size for member in members}, format, domain):
        yield _Unit(folder.rstrip("/"), members, format)
        return
    for name, below in entries.items():
        if name.startswith("."):
            continue
        if name.endswith("/") and folder.count("/") < _DEEPEST_CLAIM:
            yield from _find_units(folder + name, below, domain)
        else:
            yield from (_Unit(member.path, [member]) for member in below)


def _read_unit(unit: _Unit, part: Split, settings: InputSettings, place: _Place) -> Items:
    """Many splits may meet a fault, and one of them counts it."""
    counted_at = 0
    try:
        with ExitStack() as stack:
            if unit.tree_format:
                if part.holds(0):
                    tree = stack.enter_context(_as_tree(unit, part.name, place.is_compressed))
                    yield from _at_start(read_tree(tree, _whole(part, unit.tree_format), settings))
                return
            [member] = unit.members
            file = _buffered(stack.enter_context(member.open()), member.size)
            format = format_by_name(member.path) or format_by_content(read_head(file))
            if format not in _NEEDS_SEEKING:
                counted_at = unit.length - 1 if format in SHARED_BY_BYTES else 0
                yield from read_stored(file, replace(part, format=format), settings)
            elif part.holds(0):
                yield from _at_start(_read_by_seeking(file, _whole(part, format), settings, place))
    except Exception as error:
        drop = as_damage(error)
        if part.holds(counted_at) and not part.ends_before(counted_at):
            yield Record(_OF_A_FAULT, drop=drop), counted_at, unit.length


def _buffered(file: BinaryIO, size: int) -> BinaryIO:
    """A small member has passed its checksum before it is used. One that breaks off is read as far as it goes."""
    try:
        return io.BytesIO(file.read()) if size <= _IN_MEMORY_BYTES else file
    except tarfile.ReadError:
        return file


def _read_by_seeking(file: BinaryIO, whole: Split, settings: InputSettings, place: _Place) -> Items:
    if whole.format in BUNDLES and place.depth >= MAX_DEPTH:
        yield Record(0, drop=Drop("too_deep", f"archives are read {MAX_DEPTH} deep")), 0, 0
        return
    with ExitStack() as stack:
        if (place.is_compressed or place.is_zip) and not isinstance(file, io.BytesIO):
            file.seek(0)
            shutil.copyfileobj(file, copy := stack.enter_context(tempfile.TemporaryFile()))
            file = cast(BinaryIO, copy)
        if whole.format in BUNDLES:
            yield from read_bundle(file, whole, settings, place.depth + 1, place.allowed)
        else:
            yield from read_stored(file, whole, settings)


def _whole(part: Split, format: str) -> Split:
    return replace(part, format=format, start=0, end=sys.maxsize, last=True, windows=())


def _at_start(items: Items) -> Items:
    """For a unit that is not shared between splits."""
    yield from ((item, 0, 0) for item, _, _ in items)


@contextmanager
def _as_tree(unit: _Unit, name: str, is_compressed: bool) -> Iterator[Tree]:
    """A tree's reader opens files in any order, so those of a compressed tar file are copied first."""
    members = {member.path[len(unit.path) :].lstrip("/"): member for member in unit.members}
    sizes = {path: members[path].size for path in sorted(members)}
    is_whole = unit.path in ("", "package")  # Each of npm's archives has a folder of this name.
    name = storage.readable((name.removesuffix("/package") if is_whole else name).rpartition("/")[2])
    while is_whole and "." in name and name.rpartition(".")[2].lower() in _SUFFIXES:
        name = name.rpartition(".")[0]
    if not is_compressed:
        yield Tree(name, sizes, lambda path: members[path].open())
        return
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as copy:
        places: dict[str, tuple[int, int] | Exception] = {}
        for path, member in members.items():
            start = copy.tell()
            try:
                with member.open() as file:
                    shutil.copyfileobj(file, copy)
                places[path] = start, copy.tell() - start
            except Exception as error:
                places[path] = DamagedInput(as_damage(error))

        def open_copy(path: str) -> BinaryIO:
            if isinstance(place := places[path], Exception):
                raise place
            return io.BufferedReader(Section(copy, *place))

        yield Tree(name, sizes, open_copy)
