"""Files on http:// and https://."""

import itertools
import re
import uuid
from contextlib import suppress
from urllib.parse import urlsplit

import requests
import urllib3

from fodder_core.errors import FodderError
from fodder_core.storage.addresses import redact
from fodder_core.storage.retries import ATTEMPTS, THROTTLED_ATTEMPTS, pause, pause_for_throttling
from fodder_core.storage.store import (
    Body,
    ConnectionCut,
    FileInfo,
    Store,
    no_such_file,
    parse_content_range,
    past_the_end,
)

_TIMEOUT_SECONDS = 60
_THROTTLED = (429, 503)
_FORBIDDEN = 403
_MISSING = (404, 410)
# How often each other status is tried.
_ATTEMPTS = {_FORBIDDEN: 3, **dict.fromkeys((408, 500, 502, 504), ATTEMPTS)}
# A host that has never been reached is more often mistyped than busy.
_FIRST_CONNECTION_ATTEMPTS = 4
# Its host, or its layout on a mirror. All of it is public, so a 403 can only be its rate limit.
_COMMON_CRAWL = re.compile(r"^https?://([^/?]*\.commoncrawl\.org/|[^?]*/crawl-data/CC-)", re.I)
# As the Hub writes the IETF's draft header: `"resolvers";r=0;t=55` means no requests left for 55 seconds.
_NONE_LEFT = re.compile(r";\s*r\s*=\s*0\s*;\s*t\s*=\s*(\d+)")


class WebStore(Store):
    # Web servers count requests. An answer is read as it arrives, so hanging up early wastes little.
    range_sizes = (1 << 18, 1 << 40)

    def __init__(self) -> None:
        self._session = requests.Session()
        self._reached_hosts: set[str] = set()
        self._public_files: set[str] = set()

    def stat(self, address: str) -> FileInfo | None:
        # Not HEAD, which a link signed for GET refuses.
        if (body := self._get(address, 0, 1)) is None:
            return None
        body.close()
        # Where the server names no version, nothing shows that earlier work still holds.
        version = body.version or uuid.uuid4().hex
        return FileInfo(address, body.file_size or 0, version, size_is_estimate=body.file_size is None)

    def open_range(self, address: str, start: int, end: int) -> Body:
        if (body := self._get(address, start, end)) is None:
            raise no_such_file(address)
        return body

    def locate(self, address: str) -> tuple[str, dict[str, str]]:
        """The URL to ask, and the headers it needs."""
        return address, {}

    def _get(self, address: str, start: int, end: int) -> Body | None:
        response = self._request(address, {"Range": f"bytes={start}-{end - 1}", "Accept-Encoding": "identity"})
        if response.status_code in (200, 206):
            return _to_body(response)
        response.close()
        if response.status_code in _MISSING:
            return None
        if response.status_code == 416:
            return past_the_end(start)
        advice = "Try again later" if response.status_code >= 500 else "Check the address and your access to it"
        raise FodderError(f"Can't read {redact(address)}: the server answered {response.status_code}. {advice}.")

    def _request(self, address: str, headers: dict[str, str]) -> requests.Response:
        """urllib3 could retry, but it logs the query as it does so. Its errors quote the query too."""
        url, more_headers = self.locate(address)
        host = redact(url).split("/")[2]
        for failures in itertools.count(1):
            try:
                response = self._session.get(url, headers=headers | more_headers, stream=True, timeout=_TIMEOUT_SECONDS)
            except requests.RequestException as error:
                attempts = THROTTLED_ATTEMPTS // 2 if host in self._reached_hosts else _FIRST_CONNECTION_ATTEMPTS
                if failures >= attempts or not isinstance(error, requests.ConnectionError | requests.Timeout):
                    raise FodderError(
                        f"Can't reach {redact(address)} ({type(error).__name__}). Check the address and the network."
                    ) from None
                pause(failures)
                continue
            self._reached_hosts.add(host)
            status, asked_seconds = response.status_code, _asked_wait(response)
            if status in _THROTTLED or (status == _FORBIDDEN and (asked_seconds or self._is_public(url))):
                response.close()
                if failures >= THROTTLED_ATTEMPTS:
                    raise FodderError(
                        f"Can't read {redact(address)}: the server is still throttling requests after {failures} tries "
                        f"(it answered {status}). Run the same command later, or with fewer --workers, to resume."
                    )
                pause_for_throttling(host, status, failures, asked_seconds)
            elif failures < _ATTEMPTS.get(status, 1):
                response.close()
                pause(failures, asked_seconds)
            else:
                break
        first = (response.history or [response])[0].request
        if response.ok and not urlsplit(url).query and "Authorization" not in first.headers:
            self._public_files.add(url)
        return response

    def _is_public(self, url: str) -> bool:
        """A signed link or a login can expire. A file that was served without either is refused only for a while."""
        return url in self._public_files or bool(_COMMON_CRAWL.match(url))


def _asked_wait(response: requests.Response) -> float:
    """In seconds, by `RateLimit` or `Retry-After`."""
    if resets := _NONE_LEFT.findall(response.headers.get("RateLimit", "")):
        return max(map(int, resets)) + 1  # It is rounded to whole seconds.
    with suppress(urllib3.exceptions.InvalidHeader):
        return urllib3.Retry().parse_retry_after(response.headers.get("Retry-After", "0"))
    return 0


def _to_body(response: requests.Response) -> Body:
    def read(size: int) -> bytes:
        try:
            return response.raw.read(size, decode_content=False)
        except (urllib3.exceptions.HTTPError, OSError):
            raise ConnectionCut from None

    headers = response.headers
    version = headers.get("ETag") or headers.get("Last-Modified")
    if response.status_code == 206 and "Content-Range" in headers:
        return Body(read, response.close, *parse_content_range(headers["Content-Range"]), version)
    length = headers.get("Content-Length", "")
    return Body(read, response.close, 0, int(length) if length.isdecimal() else None, version, whole=True)
