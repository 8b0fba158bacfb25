"""Adult, gambling, malware and phishing sites, told by the words of their addresses alone."""

import re
import tomllib
from collections.abc import Mapping
from pathlib import Path

from curation.document import Drop
from curation.safety.addresses import Address, is_ip_address, split_address
from curation.suffixes import split_host

ADDRESS_WORDS = Path(__file__).with_name("address_words.toml")
_CATEGORIES = ("adult", "gambling", "malware")
_LONGEST_PATH = 500
# An encyclopedia's articles are named after their subjects.
_ARTICLE = re.compile(r"/wiki/|/index\.php\?title=")
_PROGRAM = re.compile(r"\.(?:exe|scr|apk|msi|dll|bat|ps1|vbs|hta|arm\d?|mips|mpsl|x86)$|/mozi\.[am]$")


class AddressRules:
    def __init__(self, path: str | Path = ADDRESS_WORDS) -> None:
        words = tomllib.loads(Path(path).read_text("utf-8"))
        self._trusted = _any_of(words["trusted"], r"(?:^|\.)(?:{})$")
        self._serious = _any_of(words["serious"])
        self._categories = {name: _Category(words[name]) for name in _CATEGORIES}
        self._brands, self._lures, self._bare_lures, self._own = (
            _any_of(words["phishing"][key]) for key in ("brands", "lures", "bare_lures", "own")
        )
        self._free_hosts = _any_of(words["phishing"]["free_hosts"], r"\.(?:{})$")
        self._brand_domain = _any_of(words["phishing"]["brands"], r"(?:^|\.)(?:{})\.(?:com|co\.[a-z]{{2}})\.")

    def check(self, url: str | None) -> Drop | None:
        address = split_address(url) if url else None
        if address is None or self._trusted.search(address.host):
            return None
        return self._check_host(address.host) or self._check_path(address)

    def _check_host(self, host: str) -> Drop | None:
        name = host.removeprefix("www.").rpartition(".")[0]
        for reason, category in self._categories.items():
            if suffix := category.suffixes.search(host):
                return Drop(f"{reason}_address", f"the host ends in {suffix[0]}")
            if (found := category.in_host(name)) and not self._serious.search(name):
                return Drop(f"{reason}_address", f"{found} in the host")
        if brand := self._brands.search(name):
            lure = self._lures.search(name) or self._brand_domain.search(name)
            if lure and not self._is_the_brand_s(host):
                return Drop("phishing_address", f'"{brand[0]}" in a host that is not its own')
        if self._free_hosts.search(host) and (lure := self._bare_lures.search(name)):
            return Drop("phishing_address", f'"{lure[0]}" in the name of a free site')
        return None

    def _is_the_brand_s(self, host: str) -> bool:
        domain = split_host(host, tenants=True).domain
        return bool(self._brands.fullmatch(domain) or self._own.fullmatch(domain))

    def _check_path(self, address: Address) -> Drop | None:
        path = address.path[:_LONGEST_PATH]
        if is_ip_address(address.host) and (program := _PROGRAM.search(path.partition("?")[0])):
            return Drop("malware_address", f"a program ({program[0]}) on a host without a name")
        if _ARTICLE.search(path):
            return None
        for reason, category in self._categories.items():
            if found := category.in_path(path):
                return Drop(f"{reason}_address", f"{found} in the path")
        return None


class _Category:
    def __init__(self, words: Mapping[str, str]) -> None:
        self.suffixes = _any_of(words["suffixes"], r"\.(?:{})$")
        self._innocent, self._strong, self._weak, self._plain = (
            _any_of(words[key]) for key in ("innocent", "strong", "weak", "plain")
        )
        self._path = _any_of(words["path"], r"(?<![a-z])(?:{})(?![a-z])")

    def in_host(self, name: str) -> str:
        name = self._innocent.sub("_", name)
        if strong := self._strong.search(name):
            return f'"{strong[0]}"'
        return self._pair(self._weak, name)

    def in_path(self, path: str) -> str:
        return self._pair(self._path, path) and self._pair(self._path, self._innocent.sub("_", path))

    def _pair(self, pattern: re.Pattern[str], text: str) -> str:
        """The words found, if there are two and not all are plain. A plural is no other word."""
        words = {word.rstrip("s"): word for word in pattern.findall(text)}.values()
        if len(words) < 2 or all(map(self._plain.fullmatch, words)):
            return ""
        return " and ".join(f'"{word}"' for word in words)


def _any_of(words: str, frame: str = "{}") -> re.Pattern[str]:
    return re.compile(frame.format("|".join(words.split()) or "(?!)"))
