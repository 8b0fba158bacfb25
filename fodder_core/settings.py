"""The base of all settings, and how they are read from YAML and `KEY=VALUE` overrides."""

import difflib
from collections.abc import Iterable, Iterator, Mapping
from functools import reduce
from types import UnionType
from typing import Annotated, Any, TypeVar, Union, get_args, get_origin

from pydantic import BaseModel, ConfigDict, ValidationError

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.yaml_reading import load_value, load_yaml


class Settings(BaseModel):
    """Immutable settings that refuse unknown keys. The string under a field is its documentation."""

    model_config = ConfigDict(extra="forbid", frozen=True, use_attribute_docstrings=True, allow_inf_nan=False)


S = TypeVar("S", bound=BaseModel)


def read_yaml(path: str) -> dict[str, Any]:
    """Return the mapping that a YAML file holds."""
    values = load_yaml(storage.read_bytes(path), path)
    if not isinstance(values, dict | None):
        raise FodderError(f"{path} must hold settings as `key: value` lines.")
    return values or {}


def merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """Lay `changes` over `base`, section by section. A section left empty changes nothing."""
    merged = dict(base)
    for key, value in changes.items():
        if isinstance(merged.get(key), Mapping) and isinstance(value, Mapping | None):
            value = merge(merged[key], value or {})
        merged[key] = value
    return merged


def build_settings(kind: type[S], values: Mapping[str, Any], overrides: Iterable[str] = ()) -> S:
    """Validate `values`, changed by `section.key=value` overrides, or say which key is wrong and what is near it."""
    values = _nest(kind, values)
    for override in overrides:
        values = merge(values, _nest(kind, _parse_override(override)))
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        raise FodderError("\n".join(_describe(kind, problem) for problem in error.errors())) from error


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals or not key.strip():
        raise FodderError(f'--set takes KEY=VALUE, not "{override}".')
    return {key.strip(): load_value(text, f"The value in --set {override}")}


def _nest(annotation: Any, values: Any) -> Any:
    """Turn dotted keys into sections. The types tell a path of settings from a user's name that holds a dot."""
    if isinstance(values, list):
        items = next((get_args(kind)[0] for kind in _choices(annotation) if get_origin(kind) in (list, tuple)), None)
        return [_nest(items, item) for item in values]
    if not isinstance(values, Mapping):
        return values
    fields, entry = _fields(annotation), _entry(annotation)
    nested: dict[Any, Any] = {}
    for key, value in values.items():
        name = key
        if isinstance(key, str) and "." in key:
            name = key.partition(".")[0] if fields else _entry_name(key, entry, value)
        if name != key:
            value = {key[len(name) + 1 :]: value}
        value = _nest(fields.get(name, entry), value)
        if name in nested:
            sections = [part for part in (nested[name], value) if part is not None]
            if not all(isinstance(part, Mapping) for part in sections):
                raise FodderError(f'"{name}" is given both as one value and as a section. Keep one.')
            value = reduce(merge, sections)
        nested[name] = value
    return nested


def _entry_name(key: str, entry: Any, value: Any) -> str:
    """The user's name at the start of a key in a map: `web.v2` of `web.v2`, and of `web.v2.language`."""
    parts, fields = key.split("."), _fields(entry)
    for at, part in enumerate(parts[1:], 1):
        # A misspelt setting ends the name too, so that it is reported.
        for field in difflib.get_close_matches(part, fields, n=1, cutoff=0.8):
            if not isinstance(value, Mapping) or _fields(fields[field]) or _entry(fields[field]):
                return ".".join(parts[:at])
    return key.rpartition(".")[0] if _entry(entry) and not isinstance(value, Mapping) else key


def _fields(annotation: Any) -> dict[str, Any]:
    """The type of each setting, if this is a section."""
    sections = [kind for kind in _choices(annotation) if _is_section(kind)]
    return {name: field.annotation for section in sections for name, field in section.model_fields.items()}


def _entry(annotation: Any) -> Any:
    """The type of the values, if this is a map."""
    return next((get_args(kind)[1] for kind in _choices(annotation) if get_origin(kind) in (dict, Mapping)), None)


def _choices(annotation: Any) -> Iterator[Any]:
    if get_origin(annotation) in (Annotated, Union, UnionType):
        for argument in get_args(annotation):
            yield from _choices(argument)
    else:
        yield annotation


def _is_section(annotation: Any) -> bool:
    return isinstance(annotation, type) and not get_args(annotation) and issubclass(annotation, BaseModel)


def _describe(kind: type[BaseModel], problem: Mapping[str, Any]) -> str:
    key = ".".join(str(part) for part in problem["loc"])
    if problem["type"] == "extra_forbidden":
        names = list(_key_names(kind))
        same_leaf = [name for name in names if name.rpartition(".")[2] == problem["loc"][-1]]
        nearest = difflib.get_close_matches(key, names, n=1, cutoff=0.8) or difflib.get_close_matches(
            key, same_leaf or names, n=1, cutoff=0
        )
        return f'Unknown setting "{key}".' + "".join(f' The nearest is "{name}".' for name in nearest)
    message = problem["msg"].removeprefix("Value error, ")
    if not key:
        return message
    if problem["type"] == "missing":
        return f'The setting "{key}" is missing.'
    if problem["type"] == "literal_error":
        choices = problem["ctx"]["expected"].split("'")[1::2]
        for choice in difflib.get_close_matches(str(problem["input"]).lower(), choices, n=1):
            message += f'. The nearest is "{choice}"'
    shown = "" if isinstance(problem["input"], Mapping) else f" {problem['input']!r}"
    return f'Bad value{shown} for "{key}": {message.rstrip(".")}.'


def _key_names(annotation: Any, prefix: str = "") -> Iterator[str]:
    if _is_section(annotation):
        for name, field in annotation.model_fields.items():
            yield prefix + name
            yield from _key_names(field.annotation, f"{prefix}{name}.")
    for argument in get_args(annotation):
        yield from _key_names(argument, prefix)
