"""Public IP addresses, told apart from versions, section numbers and C++ scopes."""

import ipaddress
import re
from collections.abc import Iterator

from curation.privacy.cues import Cue
from curation.privacy.settings import Hit

_IPV4 = re.compile(r"(?<![0-9A-Za-z_])(?<![0-9A-Za-z]\.)[0-9]{1,3}(?:\.[0-9]{1,3}){3}(?![0-9A-Za-z_]|\.[0-9])")
_ADDRESS_CUE = Cue(
    r"(?:client|remote|server|host|src|dst)?ip(?:v4|s|addr|address)?|addr|address(?:es)?|adresse|host|hostname|servers?"
    r"|nameservers?|dns|resolver|gateway|proxy|ping|ssh|traceroute|inet|connect(?:ed|ion|ing)?|logged|login|port",
    unspaced=r"://\Z|(?:root|admin|user|ubuntu|\bpi|\b(?:ssh|scp|sftp|rsync) .*)@\Z|地址|服务器|アドレス|주소",
    then=r"(?:[\W_]{1,3}(?:is|was|are|at|of|to|as|in|from|by|ist|est|es)){0,3}[\W_是为は는]{0,5}",
)
_NUMBERING_CUE = Cue(
    r"v|ver|\w*versi[oó]ne?s?|versão|верси[яию]|release|build|firmware|update|patch|driver|rev(?:ision)?|sdk"
    r"|(?:sub)?sections?|sec|chapter|clause|paragraph|para|article|annex|appendix|table|fig(?:ure)?|item|rule|step"
    r"|theorem|lemma|proposition|definition|corollary|remark|example|exercise|eq(?:uation)?|ec|oid|abschnitt|kapitel"
    r"|up(?:graded?|dated)(?: from)?|chrom(?:e|ium)(?:driver| ?os)?|firefox|safari|edge|opera|brave|vivaldi|thunderbird"
    r"|webview2?|electron|android|ios|macos|skype|teams|zoom|whatsapp|spotify|itunes|acrobat|flash player|kernel|bios",
    unspaced=r"§|版本|バージョン|[=><~]=(?=[0-9]|\Z)|(?<![/.\w])[a-z]+/\Z|[a-z]-\Z",
    then=r"[\W_]{0,5}(?:(?:is|to|of|number) )?",
)
_PRODUCT = re.compile(r"(?:\b(?!User|From|By|Client|Host|Server|IP|DNS)[A-Z][\w+#.]*(?: Server)?|\b[a-z]+[A-Z]\w*) \Z")
_RELEASE = re.compile(
    r"[ -]\(?(?:alpha|beta|rc\d|stable|final|lts|x64|x86|(?:32|64)-bit|official build"
    r"|(?:or|and) (?:later|newer|earlier)|(?:was|is|has been) released|for (?:windows|mac|linux|android))",
    re.IGNORECASE,
)
_AMOUNT = re.compile(r" ?(?:[€$£₫]|,[0-9]{2}\b|(?i:eur|usd|đồng|rupiah|lire|pesos))")
_LARGEST_SECTION_NUMBER = 30
_LARGEST_MAJOR_VERSION = 160  # Browsers count this high.
_RESOLVERS = ("8.8.8.8", "8.8.4.4", "9.9.9.9")

_IPV6_MIDDLE = re.compile(r":[0-9A-Fa-f]{1,4}:[0-9A-Fa-f:]{1,34}+")
_IPV6_START = re.compile(r"(?<![0-9A-Za-z_])(?<![0-9A-Fa-f]:)[0-9A-Fa-f]{1,4}\Z")
_ALLOCATED_IPV6 = ipaddress.ip_network("2000::/3")


def find_ipv4(text: str, start: int, end: int) -> Iterator[Hit]:
    for match in _IPV4.finditer(text, start, end):
        address, first, last = match[0], match.start(), match.end()
        is_network = address.endswith(".0") and re.fullmatch("/[12][0-9]", text[last : last + 3])
        if _is_public(address) and not (is_network or _AMOUNT.match(text, last) or _is_numbering(text, match)):
            yield Hit(first, last, "ip")


def _is_numbering(text: str, match: re.Match[str]) -> bool:
    """Whether four numbers are a version or a section, by their sizes and the words beside them."""
    address, first = match[0], match.start()
    is_announced, is_small = _ADDRESS_CUE.before(text, first), _is_like_numbering(address)
    if is_announced and not is_small:
        return False
    if _NUMBERING_CUE.before(text, first) or _RELEASE.match(text, match.end()):
        return True
    starts_small = max(map(int, address.split(".")[:2])) <= _LARGEST_SECTION_NUMBER
    product = _PRODUCT.search(text, max(0, first - 30), first) if starts_small else None
    if is_announced:
        return product is not None and product[0].endswith(" Server ")
    return is_small or product is not None


def _is_like_numbering(address: str) -> bool:
    """Sections and versions have small parts, but for those that count builds; addresses seldom do."""
    major, minor, *rest = (int(part) for part in address.split("."))
    if address in _RESOLVERS or major > _LARGEST_MAJOR_VERSION:
        return False
    if major > _LARGEST_SECTION_NUMBER:
        return minor == 0
    large = sum(part > _LARGEST_SECTION_NUMBER for part in (minor, *rest))
    return max(major, minor) < 10 or large < (1 if min(major, minor) >= 10 else 2)


def find_ipv6(text: str) -> Iterator[Hit]:
    for middle in _IPV6_MIDDLE.finditer(text):
        first = _IPV6_START.search(text, max(0, middle.start() - 4), middle.start())
        if not first or re.match("[0-9A-Za-z_]", text[middle.end() : middle.end() + 1]):
            continue
        candidate = text[first.start() : middle.end()]
        candidate = candidate if candidate.endswith("::") else candidate.removesuffix(":")
        if not _is_public(candidate):
            continue
        # Eight groups of two digits are a hardware address or a fingerprint.
        written_in_full = "::" not in candidate and len(candidate) > 8 * 3
        if written_in_full or ipaddress.ip_address(candidate) in _ALLOCATED_IPV6:
            yield Hit(first.start(), first.start() + len(candidate), "ip")


def _is_public(candidate: str) -> bool:
    try:
        address = ipaddress.ip_address(candidate)
    except ValueError:
        return False
    is_network = candidate.endswith(".0.0")
    return address.is_global and not (address.is_multicast or is_network)
