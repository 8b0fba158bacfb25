"""A receipt is the tally that a task or a job writes last. Work that has one is not done again."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from fodder_core import storage
from pipelines.engine.tally import Tally, read_tally, write_tally

_THREADS = 16


def once(receipt: str, work: Callable[[], Tally | None], home: str = "") -> Tally:
    """Work that returns None writes the receipt itself.

    A tally may list `files` below the folder `home`, each as `path: [size]`. If one is gone, the work is done again.
    """
    if storage.is_file(receipt) and _has_files(tally := read_tally(receipt), home):
        return tally
    if (result := work()) is not None:
        write_tally(result, receipt)
    return read_tally(receipt)


def _has_files(tally: Tally, home: str) -> bool:
    def is_there(path: str) -> bool:
        address = storage.join(home, path)
        return storage.is_file(address) and [storage.stat(address).size] == tally["files"][path]

    with ThreadPoolExecutor(_THREADS) as pool:
        return all(pool.map(is_there, tally.get("files", ())))
