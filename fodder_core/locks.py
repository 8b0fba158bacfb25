"""One process at a time in a file or a folder."""

import errno
import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager

from fodder_core.errors import FodderError

# Some cluster file systems have no locks. Refusing to run there would protect nobody.
_NO_LOCKS = (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP)


def hold(folder: str) -> AbstractContextManager[None]:
    """Keep other runs out of a folder, here or in a bucket."""
    from fodder_core.storage import is_local, leases  # Its cache takes locks too.

    if not is_local(folder):
        return leases.lease(folder)
    os.makedirs(folder, exist_ok=True)
    return lock_file(folder, f"Another run is using {folder}. Wait for it, or choose another folder.")


@contextmanager
def lock_file(path: str | os.PathLike[str], busy_message: str | None) -> Iterator[None]:
    """Lock a folder, or a file, which is created if it is missing. The kernel frees it however the process ends.

    If it is busy, raise a FodderError with the message or, without one, wait.
    """
    descriptor = os.open(path, os.O_RDONLY if os.path.isdir(path) else os.O_RDWR | os.O_CREAT, 0o666)
    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX if busy_message is None else fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise FodderError(busy_message) from None
        except OSError as error:
            if error.errno not in _NO_LOCKS:
                raise
        yield
    finally:
        os.close(descriptor)
