"""Files on s3://, with the endpoint and credentials that boto3 finds."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import boto3
import urllib3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from fodder_core.errors import FodderError
from fodder_core.storage.addresses import bucket_and_key, redact
from fodder_core.storage.store import (
    ATTEMPTS,
    Body,
    ConnectionCut,
    FileInfo,
    Store,
    no_such_file,
    parse_content_range,
    past_the_end,
)

_MAX_DELETED_AT_ONCE = 1000
_MISSING = ("404", "NoSuchKey")
# One request copies up to 5 GB.
_COPYING = TransferConfig(multipart_threshold=1 << 32, multipart_chunksize=1 << 30, use_threads=False)
_ADVICE = "Check the address, the credentials and AWS_ENDPOINT_URL."


class S3Store(Store):
    def __init__(self) -> None:
        with _explained("s3://"):
            session = boto3.Session()
            config = Config(retries={"mode": "standard", "total_max_attempts": ATTEMPTS}, max_pool_connections=32)
            if session.get_credentials() is None:  # Public buckets need none.
                config = config.merge(Config(signature_version=UNSIGNED))
            self._client = session.client("s3", config=config)

    def stat(self, address: str) -> FileInfo | None:
        bucket, key = bucket_and_key(address)
        if not key or key.endswith("/"):
            return None
        with _explained(address):
            try:
                head = self._client.head_object(Bucket=bucket, Key=key)
            except ClientError as error:
                if _code(error) in _MISSING:
                    return None
                raise
        return FileInfo(address, head["ContentLength"], head["ETag"])

    def list_files(self, folder: str) -> list[FileInfo]:
        bucket, prefix = bucket_and_key(folder.rstrip("/") + "/")
        with _explained(folder):
            pages = self._client.get_paginator("list_objects_v2").paginate(Bucket=bucket, Prefix=prefix)
            return [
                FileInfo(f"s3://{bucket}/{entry['Key']}", entry["Size"], entry["ETag"])
                for page in pages
                for entry in page.get("Contents", ())
                if not entry["Key"].endswith("/")
            ]

    def has_files(self, folder: str) -> bool:
        bucket, prefix = bucket_and_key(folder.rstrip("/") + "/")
        with _explained(folder):
            return "Contents" in self._client.list_objects_v2(Bucket=bucket, Prefix=prefix, MaxKeys=1)

    def open_range(self, address: str, start: int, end: int) -> Body:
        bucket, key = bucket_and_key(address)
        with _explained(address):
            try:
                answer = self._client.get_object(Bucket=bucket, Key=key, Range=f"bytes={start}-{end - 1}")
            except ClientError as error:
                if _code(error) == "InvalidRange":
                    return past_the_end(start)
                if _code(error) == "NoSuchKey":
                    raise no_such_file(address) from error
                raise

        def read(size: int) -> bytes:
            try:
                return answer["Body"].read(size)
            except (BotoCoreError, urllib3.exceptions.HTTPError, OSError) as error:
                raise ConnectionCut from error

        span = parse_content_range(answer.get("ContentRange") or f"0-/{answer['ContentLength']}")
        return Body(read, answer["Body"].close, *span, answer.get("ETag"))

    def upload(self, source: Path, address: str) -> None:
        with _explained(address):
            self._client.upload_file(str(source), *bucket_and_key(address))

    def copy(self, source: str, target: str) -> bool:
        bucket, key = bucket_and_key(source)
        with _explained(source):
            try:
                self._client.copy({"Bucket": bucket, "Key": key}, *bucket_and_key(target), Config=_COPYING)
            except ClientError as error:
                if _code(error) in _MISSING:
                    return False
                raise
        return True

    def delete(self, addresses: list[str]) -> None:
        bucket = bucket_and_key(addresses[0])[0]
        for start in range(0, len(addresses), _MAX_DELETED_AT_ONCE):
            keys = [{"Key": bucket_and_key(address)[1]} for address in addresses[start : start + _MAX_DELETED_AT_ONCE]]
            with _explained(addresses[start]):
                answer = self._client.delete_objects(Bucket=bucket, Delete={"Objects": keys, "Quiet": True})
            if refused := answer.get("Errors"):
                raise FodderError(f"Can't delete s3://{bucket}/{refused[0]['Key']}: {refused[0]['Code']}. {_ADVICE}")


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, Boto3Error, ClientError) as error:
        raise FodderError(f"Can't use {redact(address)}: {str(error).rstrip('.')}. {_ADVICE}") from error
