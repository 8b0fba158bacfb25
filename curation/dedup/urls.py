"""The form in which two spellings of one address are equal."""

import fnmatch
import functools
import re
from urllib.parse import urlsplit, urlunsplit

from w3lib.url import canonicalize_url

from curation.dedup.settings import UrlDedupSettings

_DEFAULT_PORTS = {"http": ":80", "https": ":443"}
# Most addresses are in that form already, and this tells it twenty times as fast as parsing does.
_NORMAL = re.compile(r"https?://(?:[a-z0-9-]+\.)+[a-z]+/(?:[\w~-][\w.~-]*/)*(?:[\w~-][\w.~-]*)?", re.ASCII)


def normalize_url(url: str, settings: UrlDedupSettings) -> str:
    """Fold host case, percent-encoding and parameter order; leave out fragment, default port and tracking."""
    if _NORMAL.fullmatch(url := url.strip()):
        return url
    try:
        parts = urlsplit(canonicalize_url(url))
    except ValueError:  # No parser takes it, so it equals only itself.
        return url
    tracking = _any_of(settings.tracking_parameters)
    query = "&".join(pair for pair in parts.query.split("&") if not tracking.match(pair.partition("=")[0]))
    host = parts.netloc.removesuffix(_DEFAULT_PORTS.get(parts.scheme, ""))
    return urlunsplit((parts.scheme, host, parts.path, query, ""))


@functools.cache
def _any_of(patterns: tuple[str, ...]) -> re.Pattern[str]:
    return re.compile("|".join(map(fnmatch.translate, patterns)) or "(?!)", re.IGNORECASE)
