"""The Public Suffix List, from the copy inside tldextract: no download, no cache folder."""

from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from tldextract import ExtractResult, TLDExtract

# Not delegated, yet in use inside organisations and in documentation.
_RESERVED = ("example", "test", "invalid", "local", "internal", "corp", "lan")


def split_host(host: str, *, tenants: bool = False) -> "ExtractResult":
    """Split a host at its public suffix. With `tenants`, shared hosts such as github.io are suffixes too."""
    return _extractor()(host, include_psl_private_domains=tenants)


def mail_suffix(host: str) -> str:
    """The public suffix of a host that could take mail, in lower case, or else ""."""
    parts = split_host(host)
    return parts.suffix.lower() if parts.domain else ""


@cache
def _extractor() -> "TLDExtract":
    from tldextract import TLDExtract

    return TLDExtract(cache_dir=None, suffix_list_urls=(), extra_suffixes=_RESERVED)
