"""Llama 3's rule for whole sites: drop those whose pages are dense in personal data."""

import re
import zlib
from collections.abc import Iterable, Sequence
from functools import lru_cache

from curation.privacy.search import find_pii
from curation.privacy.settings import PiiSettings
from curation.safety.addresses import is_ip_address, split_address
from curation.suffixes import split_host

# Hosts that give each tenant a subdomain, and that the Public Suffix List lacks.
_SHARED_HOST = re.compile(
    r"blogspot\..+|(?:wordpress|tumblr|substack|medium|livejournal|weebly|typepad|squarespace|over-blog|canalblog"
    r"|jimdo|jimdofree|fandom|wikia|tistory|tripod|webs|proboards|forumotion|bandcamp|fc2)\.com"
    r"|(?:dreamwidth|neocities|edublogs)\.org|(?:narod|ucoz)\.ru|(?:home|over-blog)\.blog|free\.fr|ghost\.io"
)
# Hosts that give each tenant a folder.
_TENANT_FOLDER = re.compile(
    r"(?:sites\.google\.com/(?:site|view)/|medium\.com/|git(?:hub|lab)\.com/|ameblo\.jp/|blog\.naver\.com/|[^/]+/~)"
    r"[\w@.-]{1,64}(?=[/?]|\Z)"
)

_BUCKETS = 8
_LARGEST_CONTACT_BLOCK = 8
_MOST_IN_ONE_BUCKET = 0.8
PAGE_EVIDENCE_LENGTH = 2 + _BUCKETS


def site_of(url: str | None) -> str | None:
    """The registered domain or the tenant that a page belongs to, written as a block list's entry."""
    address = split_address(url) if url else None
    if address is None:
        return None
    tenant = _TENANT_FOLDER.match(address.host.removeprefix("www.") + address.path)
    return tenant[0] if tenant else _site_of_host(address.host)


@lru_cache(maxsize=4096)
def _site_of_host(host: str) -> str | None:
    if is_ip_address(host):
        return host
    parts = split_host(host, tenants=True)
    labels = host.split(".")
    length = parts.suffix.count(".") + 2
    length += bool(_SHARED_HOST.fullmatch(".".join(labels[-length:])))
    # A shared host's own pages have no site: in a block list, its name would cover every tenant.
    return ".".join(labels[-length:]) if len(labels) >= length else None


def measure_page(text: str, settings: PiiSettings) -> tuple[int, ...]:
    """One page's evidence, to be summed over its site: 1, then a 1 in one of the other places if the page is dense.

    A footer that gives the owner's phone, fax and address on every page must not condemn a site. So a page with few
    values is counted in a bucket chosen by their hash: pages that all share one bucket only repeat each other.
    """
    rule = settings.sites
    without_names = settings.model_copy(update={"name_model": None}) if settings.name_model else settings
    values = sorted({text[start:end].lower() for start, end, _ in find_pii(text, without_names)})
    evidence = [1] + [0] * (PAGE_EVIDENCE_LENGTH - 1)
    if len(values) >= max(rule.min_values, rule.min_density * len(text) / 1000):
        bucket = zlib.crc32("\n".join(values).encode(errors="replace")) % 251 % _BUCKETS
        evidence[1 if len(values) > _LARGEST_CONTACT_BLOCK else 2 + bucket] = 1
    return tuple(evidence)


def is_dense_site(sums: Sequence[int], settings: PiiSettings) -> bool:
    """Judge a site by the sums of `measure_page` over all its pages."""
    pages, long_lists, *buckets = sums
    dense = long_lists + sum(buckets)
    if dense > 1 and max(buckets) > _MOST_IN_ONE_BUCKET * dense:
        dense -= max(buckets) - 1
    rule = settings.sites
    return bool(rule.enabled and dense >= rule.min_pages and dense >= rule.min_share * pages)


def format_site_list(sites: Iterable[str]) -> str:
    """The text of a file that `safety.block_lists` accepts."""
    return "".join(f"{line}\n" for line in ["# Sites whose pages are dense in personal data.", *sorted(set(sites))])
