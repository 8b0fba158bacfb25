"""Opening an input, so that a step back in a remote file costs no new request."""

import io
from typing import BinaryIO, cast

from fodder_core import storage

# More than a reader looks ahead to tell a format, or to prove that a record starts.
_KEPT_BYTES = 2 << 20


def open_input(path: str) -> BinaryIO:
    file = storage.open_read(path)
    return file if storage.is_local(path) else cast(BinaryIO, _Rewindable(file))


class _Rewindable(io.BufferedIOBase):
    """Keeps the bytes that were read last, which end where `file` stands."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._kept = bytearray()
        self._position = self._end = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def tell(self) -> int:
        return self._position

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        if whence == io.SEEK_END:
            self._kept.clear()
            self._position = self._end = self._file.seek(offset, whence)
        else:
            self._position = offset + self._position * (whence == io.SEEK_CUR)
        return self._position

    def read(self, size: int | None = -1) -> bytes:
        if not 0 <= self._end - self._position <= len(self._kept):
            self._kept.clear()
            self._end = self._file.seek(self._position)
        start, held = len(self._kept) - (self._end - self._position), self._end - self._position
        if size is None or size < 0 or size > held:
            more = self._file.read(-1 if size is None or size < 0 else size - held)
            self._kept += more
            self._end += len(more)
            size = held + len(more)
        data = bytes(self._kept[start : start + size])
        self._position += size
        del self._kept[: max(0, len(self._kept) - _KEPT_BYTES)]
        return data

    def close(self) -> None:
        self._file.close()
        super().close()
