"""The error that users see."""

from collections.abc import Iterable

_NAMED = 8


class FodderError(Exception):
    """A fault that the user can mend. Its message names the thing, the cause and the way out."""


def name_some(names: Iterable[str]) -> str:
    """For a message: the first few, and how many more there are."""
    names = list(names)
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED:,} more" if len(names) > _NAMED else "")
