"""Which files to read of a folder or archive in UT1's layout: a folder a category, with `domains` and `urls`."""

import os
import re
from pathlib import PurePosixPath

from curation.safety.list_files import ARCHIVE, COMPRESSED
from curation.safety.settings import HARMFUL_CATEGORIES
from fodder_core import storage
from fodder_core.errors import FodderError

_LIST = re.compile(rf"(?:domains|urls)(?:{COMPRESSED})?")
_OWN_LIST = re.compile(rf"(?:.+\.(?:txt|csv|tsv|list)|hosts)(?:{COMPRESSED})?", re.IGNORECASE)
_NO_LIST = re.compile(r"usage|\w*expressions?")


def is_ut1_list(path: str) -> bool:
    return bool(_LIST.fullmatch(PurePosixPath(path).name))


def short_name(address: str) -> str:
    """For `dropped/` and warnings, which hold no path of this machine."""
    path = PurePosixPath(os.path.abspath(address) if storage.is_local(address) else storage.redact(address))
    name = f"{path.parent.name}/{path.name}" if _LIST.fullmatch(path.name) else path.name
    return os.fsencode(name).decode(errors="backslashreplace")


def choose_blocked(
    address: str, categories: tuple[str, ...] | None, warnings: list[str], paths: list[str]
) -> list[str]:
    """In UT1's layout, the lists of the wanted categories. In any other folder, every file."""
    present = _categories(paths)
    if present <= {ARCHIVE.sub("", short_name(address)).lower()}:
        return _lists_of(present, warnings, paths)
    wanted = {category.strip().lower() for item in categories or HARMFUL_CATEGORIES for category in item.split(",")}
    if (categories and wanted - present) or not wanted & present:
        raise FodderError(
            f"{storage.redact(address)} has no category {' or '.join(sorted(wanted - present))}. "
            f"Set safety.categories to some of: {', '.join(sorted(present))}."
        )
    if not categories and present - wanted:
        warnings.append(
            f"Of {short_name(address)}, only {', '.join(sorted(present & wanted))} are blocked, and "
            f"{len(present - wanted)} other categories are not. Choose with safety.categories."
        )
    return _lists_of(wanted & present, warnings, paths)


def choose_allowed(address: str, warnings: list[str], paths: list[str]) -> list[str]:
    present = _categories(paths)
    if len(present) > 1 and (harmful := present.intersection(HARMFUL_CATEGORIES)):
        raise FodderError(
            f"As an allow list, {storage.redact(address)} would allow {min(harmful)} too. Name one category's folder."
        )
    return _lists_of(present, warnings, paths)


def _categories(paths: list[str]) -> set[str]:
    return {_folder(path) for path in paths if is_ut1_list(path)}


def _folder(path: str) -> str:
    return ARCHIVE.sub("", os.path.basename(os.path.abspath(os.path.dirname(path)))).lower()


def _lists_of(categories: set[str], warnings: list[str], paths: list[str]) -> list[str]:
    """With them, the lists that a user has put beside them."""
    if not categories:
        return paths
    chosen, unwanted = [], _categories(paths) - categories
    for path in paths:
        name = PurePosixPath(path).name
        if _folder(path) in unwanted:
            continue
        if _LIST.fullmatch(name) or _OWN_LIST.fullmatch(name):
            chosen.append(path)
        elif _folder(path) in categories and not _NO_LIST.fullmatch(name):
            warnings.append(f"{_folder(path)}/{short_name(path)} was not read. If it is a list, name it itself.")
    return chosen
