"""Files by address, with atomic writes: local paths, s3:// and gs://, and for reading https:// and hf://."""

from fodder_core.storage.addresses import is_local, join, name, readable, redact, require_utf8
from fodder_core.storage.bulk import move_all, remove, remove_all
from fodder_core.storage.cache import cache_folder, fetch, fetch_folder
from fodder_core.storage.files import (
    exists,
    is_file,
    list_files,
    open_read,
    publish,
    read_bytes,
    sha256,
    stat,
    write_bytes,
)
from fodder_core.storage.leases import check_leases
from fodder_core.storage.store import FileInfo

__all__ = [
    "FileInfo",
    "cache_folder",
    "check_leases",
    "exists",
    "fetch",
    "fetch_folder",
    "is_file",
    "is_local",
    "join",
    "list_files",
    "move_all",
    "name",
    "open_read",
    "publish",
    "read_bytes",
    "readable",
    "redact",
    "remove",
    "remove_all",
    "require_utf8",
    "sha256",
    "stat",
    "write_bytes",
]
