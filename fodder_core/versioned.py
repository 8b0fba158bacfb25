"""Reading what Fodder stored: every format carries a `format_version`, and a newer one is refused."""

import json
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from fodder_core import storage
from fodder_core.errors import FodderError

M = TypeVar("M", bound=BaseModel)

_PROBLEMS_SHOWN = 5


def check_version(values: Any, address: str, version: int, noun: str) -> None:
    """`version` is the newest that this Fodder reads. `noun` names the format in messages."""
    if not isinstance(values, dict) or not isinstance(values.get("format_version"), int):
        raise FodderError(f'{address} has no "format_version", so it is damaged or is no {noun} of Fodder.')
    if values["format_version"] > version:
        raise FodderError(f"{address} has format {values['format_version']}, from a newer Fodder. Upgrade Fodder.")


def read_versioned(address: str, version: int, noun: str) -> dict[str, Any]:
    try:
        values = json.loads(storage.read_bytes(address))
    except (ValueError, RecursionError) as error:
        raise FodderError(f"{address} is not valid JSON, so it is damaged or is no {noun}: {error}.") from error
    check_version(values, address, version, noun)
    return values


def validate(kind: type[M], values: dict[str, Any], address: str, noun: str) -> M:
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        problems = [
            f"{'.'.join(map(str, problem['loc'])) or noun}: {problem['msg'].removeprefix('Value error, ')}"
            for problem in error.errors()[:_PROBLEMS_SHOWN]
        ]
        raise FodderError(f"{address} is not a valid {noun}.\n  " + "\n  ".join(problems)) from error


def read_model(kind: type[M], address: str, version: int, noun: str) -> M:
    return validate(kind, read_versioned(address, version, noun), address, noun)
