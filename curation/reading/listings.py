"""Common Crawl's `*.paths.gz` files, which list the archives of a crawl."""

import os

from curation.reading.buffer import Buffer
from curation.reading.compression import codec_of, read_pieces
from curation.reading.model import InputFile
from curation.reading.names import name_file
from curation.reading.sizes import guess_sizes
from fodder_core import storage
from fodder_core.errors import FodderError

_COMMON_CRAWL = "https://data.commoncrawl.org"
_MAX_LISTING_BYTES = 256 << 20


def is_listing(address: str) -> bool:
    return storage.name(address).lower().endswith((".paths", ".paths.gz"))


def read_listing(address: str) -> list[InputFile]:
    """The listed files. Local ones are named by their path below the entries' root, or below the folder they share."""
    root, paths = listed_paths(address)
    local = [os.path.abspath(path) for path in paths if storage.is_local(path)]
    if local and not storage.is_local(address):
        raise FodderError(f"The remote listing {storage.redact(address)} names a local file. Download the listing.")
    root = os.path.abspath(root)
    outside = {path for path in local if not path.startswith(storage.join(root, ""))}
    shared = os.path.commonpath([os.path.dirname(path) for path in outside]) if outside else root
    files = [name_file(storage.stat(path), shared if path in outside else root) for path in local]
    return files + guess_sizes(path for path in paths if not storage.is_local(path))


def listed_paths(address: str) -> tuple[str, list[str]]:
    """The folder in which relative entries start, and each entry's address."""
    with storage.open_read(address) as file:
        buffer = Buffer(read_pieces(file, codec_of(file)))
        if buffer.fill(_MAX_LISTING_BYTES) or buffer.barrier:
            raise FodderError(f"The listing {storage.redact(address)} is damaged or over 256 MB. Download it again.")
    lines = buffer.data.decode("utf-8-sig", "surrogateescape").splitlines()
    entries = [entry for line in lines if (entry := line.strip().removeprefix("file://"))]
    if not entries:
        raise FodderError(f"The listing {storage.redact(address)} names no file.")
    root = _root(address, entries[0])
    return root, [entry if "://" in entry or os.path.isabs(entry) else storage.join(root, entry) for entry in entries]


def _root(address: str, entry: str) -> str:
    """Entries start at the top of the bucket, so a listing read from a mirror leads to that mirror's files."""
    top = entry.partition("/")[0]
    if not storage.is_local(address):
        root, found, _ = address.partition(f"/{top}/")
        if found:
            return root
        beside = address.partition("?")[0].rpartition("/")[0]
        return _COMMON_CRAWL if top == "crawl-data" else beside
    beside = os.path.dirname(address)
    for root in (beside, address.partition(f"/{top}/")[0]):
        if os.path.isfile(os.path.join(root, entry)):
            return root
    return _COMMON_CRAWL if top == "crawl-data" else beside
