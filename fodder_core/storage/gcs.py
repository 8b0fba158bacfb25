"""Files on gs://, with Google's application default credentials."""

import io
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import requests
import urllib3
from google.api_core.exceptions import GoogleAPIError, NotFound, PreconditionFailed
from google.auth.exceptions import DefaultCredentialsError, GoogleAuthError
from google.cloud.storage import Blob, Client
from google.cloud.storage.retry import DEFAULT_RETRY

from fodder_core.errors import FodderError
from fodder_core.storage.addresses import bucket_and_key, redact
from fodder_core.storage.store import Body, ConnectionCut, FileInfo, Store, in_parallel, no_such_file, past_the_end


class GcsStore(Store):
    range_sizes = (1 << 18, 1 << 21, 1 << 24, 1 << 25)  # The client holds a whole range in memory.

    def __init__(self) -> None:
        try:
            self._client = Client(project=None)
        except DefaultCredentialsError:  # Public buckets need none.
            self._client = Client.create_anonymous_client()

    def stat(self, address: str) -> FileInfo | None:
        blob = self._find(address)
        return _describe(blob) if blob else None

    def list_files(self, folder: str) -> list[FileInfo]:
        return [_describe(blob) for blob in self._list(folder) if not blob.name.endswith("/")]

    def has_files(self, folder: str) -> bool:
        return bool(self._list(folder, limit=1))

    def open_range(self, address: str, start: int, end: int) -> Body:
        if (blob := self._find(address)) is None:
            raise no_such_file(address)
        described = _describe(blob)
        if start >= described.size:
            return past_the_end(start)
        with _explained(address):
            try:
                # Raw, or an object stored with `Content-Encoding: gzip` would come decompressed and whole.
                last = min(end, described.size) - 1
                content = io.BytesIO(blob.download_as_bytes(start=start, end=last, raw_download=True, checksum=None))
            except urllib3.exceptions.HTTPError as error:
                raise ConnectionCut from error
        return Body(content.read, content.close, start, described.size, described.version)

    def upload(self, source: Path, address: str) -> None:
        with _explained(address):
            self._blob(address).upload_from_filename(str(source), retry=DEFAULT_RETRY)

    def write_if_unchanged(self, address: str, content: bytes, version: str | None) -> None:
        with _explained(address), suppress(PreconditionFailed):
            self._blob(address).upload_from_string(content, if_generation_match=int(version or 0), retry=DEFAULT_RETRY)

    def copy(self, source: str, target: str) -> bool:
        original, copy = self._blob(source), self._blob(target)
        with _explained(source):
            try:
                token = None
                # Between regions or storage classes, a large file takes several calls.
                while token := copy.rewrite(original, token, retry=DEFAULT_RETRY)[0]:
                    pass
            except NotFound:
                if original.exists():
                    raise
                return False
        return True

    def delete(self, addresses: list[str]) -> None:
        in_parallel(self._delete, addresses)

    def _delete(self, address: str) -> None:
        with _explained(address), suppress(NotFound):
            self._blob(address).delete(retry=DEFAULT_RETRY)

    def _blob(self, address: str) -> Blob:
        bucket, key = bucket_and_key(address)
        return self._client.bucket(bucket).blob(key)

    def _find(self, address: str) -> Blob | None:
        bucket, key = bucket_and_key(address)
        with _explained(address):
            return self._client.bucket(bucket).get_blob(key) if key and not key.endswith("/") else None

    def _list(self, folder: str, limit: int | None = None) -> list[Blob]:
        bucket, prefix = bucket_and_key(folder.rstrip("/") + "/")
        with _explained(folder):
            return list(self._client.list_blobs(bucket, prefix=prefix, max_results=limit))


def _describe(blob: Blob) -> FileInfo:
    return FileInfo(f"gs://{blob.bucket.name}/{blob.name}", blob.size, str(blob.generation))


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except (GoogleAPIError, GoogleAuthError, requests.RequestException) as error:
        raise FodderError(
            f"Can't use {redact(address)}: {str(error).rstrip('.')}. "
            "Check the address, and sign in with `gcloud auth application-default login`."
        ) from error
