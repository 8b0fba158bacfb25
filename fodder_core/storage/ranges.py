"""A remote file that is read by ranges, and goes on where a connection was cut."""

import io
from typing import TYPE_CHECKING

from fodder_core.errors import FodderError
from fodder_core.storage.addresses import redact
from fodder_core.storage.retries import ATTEMPTS, pause
from fodder_core.storage.store import Body, ConnectionCut, Store

if TYPE_CHECKING:
    from _typeshed import WriteableBuffer

_SKIP_BYTES = 1 << 16


class RangeReader(io.RawIOBase):
    def __init__(self, store: Store, address: str) -> None:
        self._store, self._address = store, address
        self._position = 0
        self._size: int | None = None
        self._version: str | None = None
        self._body: Body | None = None
        self._body_position = 0
        self._requests_in_a_row = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            offset += self._find_size()
        self._position = offset + self._position if whence == io.SEEK_CUR else offset
        return self._position

    def readinto(self, buffer: "WriteableBuffer") -> int:
        view = memoryview(buffer)
        for failures in range(ATTEMPTS):
            if failures > 1:
                pause(failures - 1)
            try:
                data = self._read(len(view))
            except ConnectionCut:
                self._close_body()
                continue
            view[: len(data)] = data
            self._position += len(data)
            return len(data)
        raise FodderError(
            f"Can't read {redact(self._address)}: the connection keeps breaking at byte {self._position}. Try again."
        )

    def readall(self) -> bytes:
        return b"".join(iter(lambda: self.read(1 << 20), b""))

    def close(self) -> None:
        self._close_body()
        super().close()

    def _read(self, size: int) -> bytes:
        if not 0 <= self._position - self._body_position <= _SKIP_BYTES:
            self._close_body()
            self._requests_in_a_row = 0
        if self._at_end():
            return b""
        if self._body and ((data := self._read_body(self._body, size)) or self._body.whole):
            return data
        data = self._read_body(self._request(size), size)
        if not data and self._size is not None and not self._at_end():
            raise ConnectionCut
        return data

    def _at_end(self) -> bool:
        return self._size is not None and self._position >= self._size

    def _read_body(self, body: Body, size: int) -> bytes:
        while (behind := self._position - self._body_position) > 0:
            if not (skipped := body.read(min(behind, _SKIP_BYTES))):
                return b""
            self._body_position += len(skipped)
        data = body.read(size)
        self._body_position += len(data)
        return data

    def _request(self, size: int) -> Body:
        self._close_body()
        sizes = self._store.range_sizes
        # A buffered reader follows a long read with a short one for its tail.
        end = self._position + max(size + _SKIP_BYTES, sizes[min(self._requests_in_a_row, len(sizes) - 1)])
        end = end if self._size is None else min(end, self._size)
        self._requests_in_a_row += 1
        body = self._body = self._store.open_range(self._address, self._position, end)
        if self._version and body.version and body.version != self._version:
            raise FodderError(f"{redact(self._address)} changed while it was being read. Run again.")
        if body.start > self._position:
            raise ConnectionCut
        self._body_position, self._version = body.start, body.version or self._version
        self._size = body.file_size if self._size is None else self._size
        return body

    def _find_size(self) -> int:
        if self._size is None:
            first_byte = self._store.open_range(self._address, 0, 1)
            first_byte.close()
            self._size, self._version = first_byte.file_size, self._version or first_byte.version
        if self._size is None:
            raise FodderError(f"The server does not tell the size of {redact(self._address)}. Download it first.")
        return self._size

    def _close_body(self) -> None:
        if self._body:
            self._body.close()
        self._body = None
