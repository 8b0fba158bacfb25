"""Files on s3://, with the endpoint and credentials that boto3 finds."""

import base64
import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import boto3
import urllib3
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError

from fodder_core.errors import FodderError
from fodder_core.storage.addresses import bucket_and_key, redact
from fodder_core.storage.retries import ATTEMPTS, THROTTLED_ATTEMPTS, pause_for_throttling
from fodder_core.storage.store import (
    REQUESTS_AT_ONCE,
    Body,
    ConnectionCut,
    FileInfo,
    Store,
    in_parallel,
    no_such_file,
    parse_content_range,
    past_the_end,
)

_MAX_DELETED_AT_ONCE = 1000
_MISSING = ("404", "NoSuchKey")
_CHANGED = ("PreconditionFailed", "ConditionalRequestConflict")
_UNSUPPORTED = ("501", "NotImplemented")
_THROTTLED = (429, 503)
# One request copies up to 5 GB.
_COPYING = TransferConfig(multipart_threshold=1 << 32, multipart_chunksize=1 << 30, use_threads=False)
_ADVICE = "Check the address, the credentials and AWS_ENDPOINT_URL."


class S3Store(Store):
    def __init__(self) -> None:
        with _explained("s3://"):
            session = boto3.Session()
            config = Config(
                retries={"mode": "standard", "total_max_attempts": ATTEMPTS},
                max_pool_connections=REQUESTS_AT_ONCE,
                # Since 1.36, boto3 sends checksums of a kind that many stores other than Amazon's refuse.
                request_checksum_calculation="when_required",
                response_checksum_validation="when_required",
            )
            if session.get_credentials() is None:  # Public buckets need none.
                config = config.merge(Config(signature_version=UNSIGNED))
            self._client = session.client("s3", config=config)
        for operation in ("PutObject", "UploadPart", "DeleteObjects"):
            self._client.meta.events.register(f"before-call.s3.{operation}", _use_content_md5)
        self._client.meta.events.register_first("needs-retry.s3", self._outlast_throttling)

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

    def write_if_unchanged(self, address: str, content: bytes, version: str | None) -> None:
        bucket, key = bucket_and_key(address)
        condition = {"IfMatch": version} if version else {"IfNoneMatch": "*"}
        with _explained(address):
            try:
                self._client.put_object(Bucket=bucket, Key=key, Body=content, **condition)
            except ClientError as error:
                if _code(error) in _UNSUPPORTED:
                    self._client.put_object(Bucket=bucket, Key=key, Body=content)
                elif _code(error) not in (*_CHANGED, *_MISSING):
                    raise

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
        for start in range(0, len(addresses), _MAX_DELETED_AT_ONCE):
            with _explained(addresses[start]):
                self._delete_batch(addresses[start : start + _MAX_DELETED_AT_ONCE])

    def _delete_batch(self, addresses: list[str]) -> None:
        bucket = bucket_and_key(addresses[0])[0]
        keys = [{"Key": bucket_and_key(address)[1]} for address in addresses]
        try:
            refused = self._client.delete_objects(Bucket=bucket, Delete={"Objects": keys, "Quiet": True}).get("Errors")
        except ClientError as error:
            if _code(error) not in _UNSUPPORTED:
                raise
            refused = keys
        # One by one, each is retried if it was throttled, and raises if it was forbidden.
        in_parallel(lambda each: self._client.delete_object(Bucket=bucket, Key=each["Key"]), refused or [])

    def _outlast_throttling(self, response: Any, attempts: int, **_: Any) -> int | None:
        """Asked before boto3's own rule, which gives up within a minute or two. 0 means to try again now."""
        if response is None or response[0].status_code not in _THROTTLED or attempts >= THROTTLED_ATTEMPTS:
            return None
        pause_for_throttling(redact(self._client.meta.endpoint_url), response[0].status_code, attempts)
        return 0


def _use_content_md5(params: dict[str, Any], **_: Any) -> None:
    """The one checksum that every store takes, and that many require of a batch delete."""
    if "--x-s3" in params["url"]:  # Amazon's directory buckets alone don't.
        return
    body = params["body"]
    if not isinstance(body, bytes):  # At most a part of an upload.
        start, body = body.tell(), body.read()
        params["body"].seek(start)
    params["headers"]["Content-MD5"] = base64.b64encode(hashlib.md5(body, usedforsecurity=False).digest()).decode()
    params["context"].pop("checksum", None)


def _code(error: ClientError) -> str:
    return error.response.get("Error", {}).get("Code", "")


@contextmanager
def _explained(address: str) -> Iterator[None]:
    try:
        yield
    except (BotoCoreError, Boto3Error, ClientError) as error:
        is_throttled = re.search(r"\((429|503|SlowDown)\)", str(error))  # An upload's error keeps only the text.
        advice = "The store is throttling requests. Run again later." if is_throttled else _ADVICE
        raise FodderError(f"Can't use {redact(address)}: {str(error).rstrip('.')}. {advice}") from error
