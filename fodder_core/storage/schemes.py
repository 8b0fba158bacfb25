"""Which store serves an address."""

import functools
import importlib
import os

from fodder_core.errors import FodderError
from fodder_core.storage.addresses import redact
from fodder_core.storage.store import Store

# Each scheme's module and class. They are imported when first used: their clients are slow to import, or optional.
_STORES = {
    "http": ("web", "WebStore"),
    "https": ("web", "WebStore"),
    "hf": ("hub", "HubStore"),
    "s3": ("s3", "S3Store"),
    "gs": ("gcs", "GcsStore"),
}
_CLIENTS = {"s3": "boto3", "gs": "google-cloud-storage"}


def find_store(address: str) -> Store:
    scheme = address.partition("://")[0]
    if scheme not in _STORES:
        raise FodderError(f"Can't use {redact(address)}. Give a local path, or https://, s3://, gs:// or hf://.")
    endpoints = tuple(os.environ.get(key) for key in ("AWS_ENDPOINT_URL", "STORAGE_EMULATOR_HOST", "HF_ENDPOINT"))
    return _connect(scheme, os.getpid(), endpoints)


@functools.cache
def _connect(scheme: str, process: int, endpoints: tuple[str | None, ...]) -> Store:
    """A client is dear to make, but can't be shared with a forked process or moved to another endpoint."""
    module, kind = _STORES[scheme]
    try:
        return getattr(importlib.import_module(f"fodder_core.storage.{module}"), kind)()
    except ImportError as error:
        client = _CLIENTS.get(scheme, error.name)
        raise FodderError(f"{scheme}:// needs a client that is not installed. Run: pip install {client}") from error
