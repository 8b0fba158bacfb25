"""What a remote store must be able to do."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from fodder_core.errors import FodderError
from fodder_core.storage.addresses import redact

REQUESTS_AT_ONCE = 32

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


@dataclass(frozen=True)
class FileInfo:
    path: str
    size: int
    version: str
    """Changes whenever the content does."""
    size_is_estimate: bool = False


@dataclass
class Body:
    """An answer to a request for a range. A server may send another range than was asked for, or the whole file."""

    read: Callable[[int], bytes]
    close: Callable[[], None]
    start: int
    file_size: int | None
    version: str | None
    whole: bool = False
    """Whether it runs to the end of the file."""


class ConnectionCut(Exception):
    """Raised by `Body.read`. Asking again from the same place may work."""


class Store(ABC):
    """Each store retries throttled and failed requests itself, and reports what remains as a FodderError."""

    range_sizes: tuple[int, ...] = (1 << 18, 1 << 21, 1 << 24, 1 << 27, 1 << 30)
    """Of the requests while reading goes straight on: a look at a header costs little, and a file few requests."""

    @abstractmethod
    def stat(self, address: str) -> FileInfo | None:
        """None if there is no such file."""

    @abstractmethod
    def open_range(self, address: str, start: int, end: int) -> Body: ...

    def list_files(self, folder: str) -> list[FileInfo]:
        return []

    def has_files(self, folder: str) -> bool:
        return bool(self.list_files(folder))

    def upload(self, source: Path, address: str) -> None:
        raise _read_only(address)

    def write_if_unchanged(self, address: str, content: bytes, version: str | None) -> None:
        """Write only over this version of the file or, with None, only if there is no file. Else do nothing."""
        raise _read_only(address)

    def copy(self, source: str, target: str) -> bool:
        """On the server. False if there is no such source."""
        raise _read_only(target)

    def delete(self, addresses: list[str]) -> None:
        """Files of one bucket. Those that are gone already are no fault."""
        raise _read_only(addresses[0])


def _read_only(address: str) -> FodderError:
    return FodderError(f"Can't write to {redact(address)}. Use a local folder, s3:// or gs://.")


def no_such_file(address: str) -> FodderError:
    return FodderError(f"Can't read {redact(address)}: no such file. Check the address.")


def past_the_end(start: int) -> Body:
    return Body(lambda _: b"", lambda: None, start, start, None)


def parse_content_range(header: str) -> tuple[int, int | None]:
    """The first byte and the file's size, from `bytes 0-9/100` or `bytes 0-9/*`."""
    span, _, size = header.removeprefix("bytes").partition("/")
    return int(span.partition("-")[0]), int(size) if size.strip().isdecimal() else None


def in_parallel(request: Callable[[_Item], _Result], items: Sequence[_Item]) -> list[_Result]:
    """After an error, the requests that have not begun are dropped."""
    with ThreadPoolExecutor(REQUESTS_AT_ONCE) as threads:
        return list(threads.map(request, items))
