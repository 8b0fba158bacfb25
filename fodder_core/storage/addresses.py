"""Addresses as text. Nothing here touches a file."""

import hashlib
import re

from fodder_core.errors import FodderError

_WEB = ("http://", "https://")
_WEB_LOGIN = re.compile(r"^(\w+://)[^/?#]*@")
# A secret key may hold slashes. A bucket's name holds no colon, so this can't match an object's name.
_KEY_LOGIN = re.compile(r"^((?!http)\w+://)[^/@:]+:[^@]*@")
# What changes when a link is signed again by S3, Cloud Storage, CloudFront or Azure.
_SIGNING = re.compile(
    r"x-amz-|x-goog-|(\w*token|\w*access(key)?id|key-pair-id|sig|signature|expires|policy|s[epstvr]|spr)=", re.I
)


def is_local(address: str) -> bool:
    return "://" not in address


def join(base: str, *parts: str) -> str:
    return "/".join([base.rstrip("/"), *parts])


def name(address: str) -> str:
    """The last part of the path."""
    path = re.split("[?#]", address)[0] if address.startswith(_WEB) else address
    return path.rpartition("/")[2]


def readable(name: str) -> str:
    r"""A file's name as it can be stored in text. A byte that isn't UTF-8 is spelled out, as `\xe9`."""
    return name.encode(errors="surrogateescape").decode(errors="backslashreplace")


def require_utf8(folder: str, option: str) -> None:
    """For a folder whose path goes to Arrow, JSON or TensorBoard, which take no other."""
    try:
        folder.encode()
    except UnicodeEncodeError as error:
        raise FodderError(f"The path {folder} is not UTF-8. Rename it, or give {option} another folder.") from error


def redact(address: str) -> str:
    """The address without credentials, for manifests and messages. It stays the same when a link is signed again.

    Any parameter of a query may be a secret, so those that might tell two files apart are kept only as a hash.
    """
    address = _KEY_LOGIN.sub(r"\1", _WEB_LOGIN.sub(r"\1", address))
    if not address.startswith(_WEB):
        return address
    path, _, query = address.partition("?")
    kept = "&".join(part for part in query.split("&") if part and not _SIGNING.match(part))
    return f"{path}#{hashlib.sha256(kept.encode()).hexdigest()[:12]}" if kept else path


def bucket_and_key(address: str) -> tuple[str, str]:
    if redact(address) != address:
        raise FodderError(f"The address {redact(address)} holds credentials. Put them in the environment instead.")
    bucket, _, key = address.partition("://")[2].partition("/")
    if not bucket:
        raise FodderError(f"The address {address} names no bucket.")
    return bucket, key
