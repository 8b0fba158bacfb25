"""Block lists and allow lists: compiled once into sorted hashes, 10 bytes an entry, which workers map into memory."""

import hashlib
import re
from array import array
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from os import PathLike

import numpy as np
from xxhash import xxh3_64_intdigest

from curation.array_file import locate, map_arrays, pack_arrays
from curation.document import Drop
from curation.safety.addresses import Address, is_ip_address, split_address
from curation.safety.list_files import Choose, group_parts, read_list_files
from curation.safety.list_lines import LONGEST_PATH, Effect, entry_of, parse_line
from curation.safety.list_tables import address_lines
from curation.safety.settings import SiteSettings
from curation.safety.ut1 import choose_allowed, choose_blocked, short_name
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.manifest import UsedList

FORMAT_VERSION = 3
_PLAIN_DOMAIN = re.compile(r"[a-z0-9_-]+(?:\.[a-z0-9_-]+)+\n")
_PATH_BOUNDARY = re.compile(r"(?<=.)[/?&]|\Z")
_MOST_FILES = 2**16
_NOTHING = np.zeros(0, np.uint64)
_FORMS = "A list is UTF-8 text with one entry a line, such as bad.org, bad.org/page or .xxx, or a table of those."


@dataclass(frozen=True)
class _File:
    name: str
    entries: np.ndarray
    exceptions: np.ndarray
    """They hold for this file's entries alone, so that a downloaded list can't undo another."""
    is_placeholder: bool
    """Whether it has comments and nothing else, as `dense_sites.txt` has where no site is dense."""


def compile_lists(settings: SiteSettings) -> bytes | None:
    """Read every list, on the driver. Return the file that `BlockList` opens, or None if there is no list."""
    if not settings.block_lists and not settings.allow_lists:
        return None
    warnings: list[str] = []
    blocked: list[_File] = []
    used: list[dict[str, str]] = []
    allowed = [_NOTHING]
    for name, parts in group_parts(settings.block_lists).items():
        files = _read_list(parts, partial(choose_blocked, name, settings.categories, warnings), warnings)
        if not any(len(file.entries) for file in files):
            if not any(file.is_placeholder for file in files):
                raise FodderError(f"The block list {storage.redact(name)} blocks no page. {_FORMS}")
            warnings.append(f"The list {short_name(name)} has no entries.")
        blocked += files
        used.append(_describe(name, files))
    for name, parts in group_parts(settings.allow_lists).items():
        files = _read_list(parts, partial(choose_allowed, name, warnings), warnings)
        allowed += (hashes := [hashes for file in files for hashes in (file.entries, file.exceptions)])
        used.append(_describe(name, files))
        if not any(map(len, hashes)):
            warnings.append(f"The list {short_name(name)} has no entries.")
    if len(blocked) > _MOST_FILES:
        raise FodderError(f"The block lists are over {_MOST_FILES:,} files. Join some of them.")
    entries = np.concatenate([_NOTHING, *(file.entries for file in blocked)])
    order = entries.argsort(kind="stable")
    exceptions = [file.exceptions + np.uint64(number) for number, file in enumerate(blocked)]
    arrays: dict[str, np.ndarray] = {
        "blocked": entries[order],
        "lists": np.arange(len(blocked), dtype=np.uint16).repeat([len(file.entries) for file in blocked])[order],
        "exceptions": np.sort(np.concatenate([_NOTHING, *exceptions])),
        "allowed": np.sort(np.concatenate(allowed)),
    }
    notes = {"names": [file.name for file in blocked], "warnings": warnings, "used": used}
    return pack_arrays(arrays, notes, FORMAT_VERSION)


def _describe(address: str, files: list[_File]) -> dict[str, str]:
    digest = hashlib.sha256()
    for hashes in ([file.entries for file in files], [file.exceptions for file in files]):
        digest.update(np.sort(np.concatenate([_NOTHING, *hashes])).tobytes() + b"\n")
    return {"name": short_name(address), "sha256": digest.hexdigest()}


class BlockList:
    """The compiled lists. `warnings` tells of lines and categories that were left out."""

    def __init__(self, path: str | PathLike[str]) -> None:
        arrays, notes = map_arrays(path, FORMAT_VERSION)
        self._blocked, self._lists = arrays["blocked"], arrays["lists"]
        self._exceptions, self._allowed = arrays["exceptions"], arrays["allowed"]
        self._names: list[str] = notes["names"]
        self.warnings: list[str] = notes["warnings"]
        self.used = [UsedList(**each) for each in notes["used"]]

    def __len__(self) -> int:
        return len(self._blocked)

    def allows(self, url: str) -> bool:
        address = split_address(url)
        return bool(address and locate(self._allowed, _hashes(_covering_entries(address)))[1].any())

    def check(self, url: str | None) -> Drop | None:
        address = split_address(url) if url else None
        if address is None:
            return None
        entries = list(_covering_entries(address))
        hashes = _hashes(entries)
        places, listed = locate(self._blocked, hashes)
        if not listed.any() or locate(self._allowed, hashes)[1].any():
            return None
        for at in listed.nonzero()[0]:
            for number in self._lists[places[at] : self._blocked.searchsorted(hashes[at], "right")]:
                if not locate(self._exceptions, hashes + number)[1].any():
                    reason = "blocked_url" if "/" in entries[at] else "blocked_domain"
                    return Drop(reason, f"{entries[at]} is in {self._names[number]}")
        return None


def _hashes(entries: Iterable[str]) -> np.ndarray:
    return np.array([xxh3_64_intdigest(entry.encode(errors="replace")) for entry in entries], np.uint64)


def _covering_entries(address: Address) -> Iterator[str]:
    """Every entry that would cover the address: its host, the domains above it, and the folders above its page."""
    labels = address.host.split(".")
    if is_ip_address(address.host):
        yield address.host
        yield from (".".join([*labels[:length], "*"]) for length in range(1, len(labels)))
    else:
        yield from (".".join(labels[first:]) for first in range(len(labels)))
    for boundary in _PATH_BOUNDARY.finditer(address.path):
        if not 0 < boundary.start() <= LONGEST_PATH:
            break
        yield entry_of(Address(address.host, address.path[: boundary.start()]))


def _read_list(addresses: list[str], choose: Choose, warnings: list[str]) -> list[_File]:
    return [_read_file(name, lines, warnings) for name, lines in read_list_files(*addresses, choose=choose)]


def _read_file(name: str, lines: Iterable[str], warnings: list[str]) -> _File:
    hashes = {effect: array("Q") for effect in Effect}
    add_domain = hashes[Effect.BLOCK].append
    unreadable = first_unreadable = idle_rules = comments = 0
    for number, line in enumerate(address_lines(name, lines), 1):
        if _PLAIN_DOMAIN.fullmatch(line):  # Nearly every line of a long list, at a tenth of the cost.
            add_domain(xxh3_64_intdigest(line[:-1].encode()))
        elif (rule := parse_line(line)) is None:
            unreadable, first_unreadable = unreadable + 1, first_unreadable or number
        else:
            hashes[rule.effect].extend(xxh3_64_intdigest(entry.encode()) for entry in rule.entries)
            idle_rules += rule.effect is Effect.NONE
            comments += line.lstrip().startswith("#")
    found = {effect: np.frombuffer(values, np.uint64) for effect, values in hashes.items()}
    if unreadable:
        fault = f"{unreadable:,} line(s), from line {first_unreadable} on, hold no domain, URL or hosts entry."
        if unreadable > sum(map(len, found.values())):
            raise FodderError(f"{name}: {fault} {_FORMS}")
        warnings.append(f"{short_name(name)}: {fault} They were left out.")
    if idle_rules:
        warnings.append(
            f"{short_name(name)}: {idle_rules:,} rule(s) are patterns or for parts of pages, and block nothing."
        )
    entries = np.concatenate([found[Effect.BLOCK], found[Effect.INSIST]])
    return _File(
        short_name(name),
        entries[~np.isin(entries, found[Effect.CANCEL])],
        np.setdiff1d(found[Effect.EXCEPT], found[Effect.INSIST]),
        comments > 0 and not idle_rules and not any(hashes.values()),
    )
