"""How recipes and inventories are stored: versioned JSON, with paths relative to the file so that folders can move."""

import json
import os
import posixpath
from collections.abc import Callable
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict

from fodder_core import storage
from fodder_core.versioned import read_versioned, validate


class Stored(BaseModel):
    """A part of a stored format. Every field named `path` holds an address, which is absolute once loaded."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


S = TypeVar("S", bound=Stored)


def save_json(value: Stored, address: str) -> None:
    folder = _folder_of(address)
    values = _map_paths(value.model_dump(mode="json", exclude_none=True), lambda path: relative_to(folder, path))
    storage.write_bytes(address, _format(values).encode() + b"\n")


def load_json(kind: type[S], address: str, version: int, noun: str) -> S:
    """Read a `kind` whose `format_version` is at most `version`."""
    folder, values = _folder_of(address), read_versioned(address, version, noun)
    return validate(kind, _map_paths(values, lambda path: _resolve(folder, path)), address, noun)


def absolute(address: str) -> str:
    """Links are followed, since a stored `..` is taken from where the folder really is."""
    if not storage.is_local(address):
        return address
    folder, name = os.path.split(os.path.abspath(address))
    return os.path.join(os.path.realpath(folder), name)


def relative_to(folder: str, address: str) -> str:
    if storage.is_local(folder) and storage.is_local(address):
        return os.path.relpath(absolute(address), folder)
    if address.split("/")[:3] == folder.split("/")[:3]:
        return posixpath.relpath(address, folder)
    return absolute(address)


def _folder_of(address: str) -> str:
    return posixpath.dirname(os.path.realpath(address) if storage.is_local(address) else address)


def _resolve(folder: str, path: str) -> str:
    if not storage.is_local(path) or os.path.isabs(path):
        return path
    scheme, separator, rest = folder.rpartition("://")
    return scheme + separator + posixpath.normpath(posixpath.join(rest, path))


def _map_paths(value: Any, change: Callable[[str], str]) -> Any:
    if isinstance(value, list):
        return [_map_paths(item, change) for item in value]
    if isinstance(value, dict):
        return {
            key: change(item) if key == "path" and isinstance(item, str) else _map_paths(item, change)
            for key, item in value.items()
        }
    return value


def _format(value: Any, indent: str = "") -> str:
    """Indented JSON in which what holds no object stays on one line, so that ranges don't take four lines each."""
    inner = indent + "  "
    if isinstance(value, dict) and any(isinstance(item, dict | list) for item in value.values()):
        lines = [f"{inner}{json.dumps(key)}: {_format(item, inner)}" for key, item in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    if isinstance(value, list) and value and isinstance(value[0], dict):
        return "[\n" + ",\n".join(inner + _format(item, inner) for item in value) + f"\n{indent}]"
    return json.dumps(value)
