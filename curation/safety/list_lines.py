"""What one line of a list says: a domain, a URL, a network, a hosts entry or an ad blocker's rule."""

import ipaddress
import re
from enum import Enum, auto
from typing import NamedTuple

from curation.safety.addresses import Address, split_address

LONGEST_PATH = 2048

_COMMENT = re.compile(r"^\s*(?:[#!;]|\[(?i:adblock|adguard|ublock)).*|\s[#;](?:\s.*|$)|\s#.*")
_HOSTS_ADDRESS = re.compile(r"[0-9.]+|[0-9a-fA-F:]*:[0-9a-fA-F:]*(?:%\w+)?")
_OWN_MACHINE = re.compile(r"localhost(?:\.localdomain)?|local|broadcasthost|ip6-[a-z]+|0\.0\.0\.0")
_NETWORK = re.compile(r"\d{1,3}(?:\.\d{1,3}){3}/\d\d?")
_ANY_SUBDOMAIN = re.compile(r"(?:(?:\*|https?)://)?\*?\.(?!\.)")
_E_MAIL = re.compile(r"(?:mailto:)?[^/]*@")

# The syntax of Adblock Plus, uBlock Origin and AdGuard.
_COSMETIC = re.compile(r"[^\s/|]*(?:#@?[$?%]{0,2}#|\$@?\$)")
_RULE = re.compile(r"[|/]|@@|[^/]*\$|.*\^")
_WHOLE_PAGE = {"document", "doc", "all"}
_NEUTRAL = {"important", "match-case", "reason", "first-party", "1p", "~third-party", "~3p", "badfilter"}
_PARTS_OF_PAGES = {
    *("popup", "popunder", "script", "image", "stylesheet", "css", "subdocument", "frame", "xmlhttprequest", "xhr"),
    *("media", "font", "object", "ping", "websocket", "other"),
}


class Effect(Enum):
    BLOCK = auto()
    INSIST = auto()
    """Blocks in spite of an exception for the same entry."""
    EXCEPT = auto()
    CANCEL = auto()
    """Takes back a rule of the same list."""
    NONE = auto()
    """An ad blocker's rule for parts of pages, or a pattern."""


class Rule(NamedTuple):
    effect: Effect
    entries: list[str]


def parse_line(line: str) -> Rule | None:
    """None if the line is of no known form. A comment has no entries."""
    line = _COMMENT.sub("", line).strip()
    if is_adblock_rule(line):
        return _parse_adblock_rule(line)
    items = line.split()
    if len(items) > 1:
        if not _HOSTS_ADDRESS.fullmatch(items[0]):
            return None
        items = [item for item in items[1:] if not _OWN_MACHINE.fullmatch(item)]
    # Spreadsheets add quotes and separators.
    parsed = [parse_entry(entry) for item in items if (entry := item.strip("\"',;"))]
    entries = [entry for each in parsed for entry in each]
    return Rule(Effect.BLOCK, entries) if all(parsed) or (entries and len(items) > 1) else None


def is_adblock_rule(line: str) -> bool:
    return bool(_COSMETIC.match(line) or (_RULE.match(line) and not line.startswith("//") and " " not in line))


def parse_entry(item: str) -> list[str]:
    """The entries that cover a domain, URL or network and no more. None may, as for `ads.*.org` or `ann@x.org`."""
    if _NETWORK.fullmatch(item):
        return _network_entries(item)
    wildcard = _ANY_SUBDOMAIN.match(item)
    item = re.sub(r"(?<=/)([^*]*)\*+$", r"\1", item[wildcard.end() :] if wildcard else item.removeprefix("*://"))
    address = None if "*" in item or _E_MAIL.match(item) else split_address(item)
    if address is None or len(address.path) > LONGEST_PATH or re.search("#[/!]", item):
        return []
    # Alone, a word is more likely a heading than a top-level domain, which "adult", "link" and "site" all are.
    if "." not in address.host and ":" not in address.host and not (wildcard and not item.endswith(".")):
        return []
    return [entry_of(address)]


def entry_of(address: Address) -> str:
    if not address.path:
        return address.host
    # UT1 lists URLs without their "www.".
    return re.sub(r"^www[0-9]*\.(?=.*\.)", "", address.host) + "/" + address.path.removeprefix("/")


def _network_entries(item: str) -> list[str]:
    """As whole numbers of bytes: 10.1.2.0/23 is 10.1.2.* and 10.1.3.*."""
    try:
        network = ipaddress.IPv4Network(item, strict=False)
    except ValueError:
        return []
    length = max(1, -(-network.prefixlen // 8))
    starts = (str(part.network_address).split(".") for part in network.subnets(new_prefix=8 * length))
    return [".".join([*start[:length], "*"][:4]) for start in starts]


def _parse_adblock_rule(line: str) -> Rule:
    pattern, _, listed = line.removeprefix("@@").partition("$")
    options = {option.partition("=")[0].lower() for option in listed.split(",") if option}
    others = options - _NEUTRAL
    is_for_pages = not others or (others & _WHOLE_PAGE and others <= _WHOLE_PAGE | _PARTS_OF_PAGES)
    item = re.sub(r"\^[*|]?$", "", pattern).lstrip("|")
    # A final bar means that address alone, and not all below it.
    if _COSMETIC.match(line) or not is_for_pages or re.search(r"^/|[\^|]|\.$", item):
        return Rule(Effect.NONE, [])
    entries = parse_entry(f".{item}" if re.fullmatch(r"\|\|[\w-]+\^", pattern) else item)
    if not entries or (line.startswith("@@") and "badfilter" in options):
        return Rule(Effect.NONE, [])
    if line.startswith("@@") or "badfilter" in options:
        return Rule(Effect.EXCEPT if line.startswith("@@") else Effect.CANCEL, entries)
    return Rule(Effect.INSIST if "important" in options else Effect.BLOCK, entries)
