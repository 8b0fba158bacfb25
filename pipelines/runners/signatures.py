"""A cache for Beam, which inspects every method of every DoFn eight times over.

Without it, curating 54 documents in a warm process takes 2.9 CPU-seconds and not 2.3. A cluster's jobs would gain
nothing that shows, so only local ones use it.
"""

import functools
import types
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from apache_beam.transforms import core

_inspect_arguments = core.get_function_args_defaults


@contextmanager
def remembering_signatures() -> Iterator[None]:
    """Beam is as it was when the block ends."""
    core.get_function_args_defaults = _arguments_of
    try:
        yield
    finally:
        core.get_function_args_defaults = _inspect_arguments


def _arguments_of(f: Callable[..., Any]) -> tuple[list[str], list[Any]]:
    if not isinstance(f, types.MethodType):
        return _inspect_arguments(f)
    names, defaults = _inspect_method(f.__func__)
    return list(names), list(defaults)


@functools.lru_cache(maxsize=256)
def _inspect_method(function: Callable[..., Any]) -> tuple[list[str], list[Any]]:
    return _inspect_arguments(types.MethodType(function, object()))
