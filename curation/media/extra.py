"""The packages of the extra `fodder[media]`."""

from importlib.util import find_spec

from fodder_core.errors import FodderError

_MODULES = ("PIL", "anyascii", "av", "rapidfuzz", "silero_vad", "text_to_num")


def require_extra() -> None:
    if missing := [name for name in _MODULES if not find_spec(name)]:
        raise FodderError(
            f"Media need packages that are missing ({', '.join(missing)}). "
            "In Fodder's checkout, run: pip install '.[media]'"
        )
