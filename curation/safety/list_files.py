"""Find the files behind a list's address: one file, a folder, or an archive such as UT1's."""

import io
import re
import tarfile
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from typing import IO

from curation.reading.compression import codec_of, read_pieces
from curation.reading.folders import Folder
from fodder_core import storage
from fodder_core.errors import FodderError

Choose = Callable[[list[str]], list[str]]
Lists = Iterator[tuple[str, Iterable[str]]]

COMPRESSED = r"\.(?:gz|zst|bz2|xz)"
ARCHIVE = re.compile(r"\.(?:tar(?:\.(?:gz|bz2|xz))?|tgz|zip)$", re.IGNORECASE)
_NOT_A_LIST = re.compile(r"/(?:licen[cs]e|readme)[^/]*$|\.md$", re.IGNORECASE)
_HIDDEN = re.compile(r"(?:^|/)\.[^./]")
# As `split` names them, before or after they are compressed.
_PART = re.compile(
    rf"(?P<whole>(?:.*/)?(?:domains|urls)(?P<packed>{COMPRESSED})?)\.(?P<number>\d{{1,3}}|a[a-z])(?:{COMPRESSED})?"
)


def read_list_files(*addresses: str, choose: Choose = list) -> Lists:
    """Yield each file's name, without credentials, and its lines. Several addresses are the parts of one file.

    `choose` picks from the names in a folder or an archive.
    """
    address = addresses[0]
    if ARCHIVE.search(storage.name(address)):
        yield from _read_archive(address, choose)
        return
    on_web = address.startswith(("http://", "https://"))
    below = [] if on_web or storage.is_file(address) else Folder(address).files()
    files = group_parts([file.path for file in below if not _NOT_A_LIST.search(file.path)] or addresses)
    for name in choose(list(files)) if below else files:
        yield storage.redact(name), _lines(name, files[name], lambda path: storage.fetch(path).open("rb"))


def group_parts(paths: Iterable[str]) -> dict[str, list[str]]:
    """Each file's parts. UT1's mirror on GitHub cuts `domains` into `domains.0` and so on, in the middle of a line."""
    files: dict[str, list[str]] = defaultdict(list)
    for path in dict.fromkeys(paths):
        files[part["whole"] if (part := _as_part(path)) else path].append(path)
    return files


def _as_part(path: str) -> re.Match[str] | None:
    return _PART.fullmatch(storage.redact(path))


def _read_archive(address: str, choose: Choose) -> Lists:
    shown, path = storage.redact(address), storage.fetch(address)

    def read(members: list[str], open_member: Callable[[str], IO[bytes] | None]) -> Lists:
        names = (f"{shown}/{name}" for name in members if not _HIDDEN.search(name))
        files = group_parts(name for name in names if not _NOT_A_LIST.search(name))
        chosen = set(choose(sorted(files)))
        # In the order in which they are stored, since going back in a compressed archive starts it over.
        for name in filter(chosen.__contains__, files):
            yield name, _lines(name, files[name], lambda part: open_member(part.removeprefix(f"{shown}/")))

    try:
        if storage.name(address).lower().endswith(".zip"):
            with zipfile.ZipFile(path) as zipped:
                yield from read([each.filename for each in zipped.infolist() if not each.is_dir()], zipped.open)
        else:
            with tarfile.open(path) as tarred:
                yield from read([each.name for each in tarred if each.isfile()], tarred.extractfile)
    except (tarfile.TarError, zipfile.BadZipFile, EOFError, zlib.error, OSError) as error:
        raise FodderError(
            f"{shown} is damaged, or is not the archive that its name says. Download it again."
        ) from error


def _lines(name: str, paths: list[str], open_file: Callable[[str], IO[bytes] | None]) -> Iterable[str]:
    """A whole file may lie beside its parts, and is then read as well."""
    contents: dict[int, bytes] = {}
    for path in paths:
        part, file = _as_part(path), open_file(path)
        assert file is not None
        with file:
            contents[_number(part["number"]) if part else -1] = file.read()
    whole = _decompress(name, contents.pop(-1)) + b"\n" if -1 in contents else b""
    if missing := set(range(len(contents))) - set(contents):
        raise FodderError(f"{storage.redact(name)} is in parts, and part {min(missing)} is missing. Give all of them.")
    parts = [contents[number] for number in sorted(contents)]
    if re.search(f"{COMPRESSED}$", name):
        parts = [b"".join(parts)]
    content = b"".join([whole, *(_decompress(name, part) for part in parts)])
    return io.TextIOWrapper(io.BytesIO(content), "utf-8-sig", errors="replace")


def _number(suffix: str) -> int:
    return int(suffix) if suffix.isdecimal() else ord(suffix[1]) - ord("a")


def _decompress(name: str, stored: bytes) -> bytes:
    file = io.BytesIO(stored)
    pieces = list(read_pieces(file, codec_of(file)))
    if damage := next((piece.damage for piece in pieces if piece.damage), None):
        raise FodderError(f"{storage.redact(name)} is damaged: {damage.detail}. Download it again.")
    return b"".join(piece.data for piece in pieces)
