"""The rules for dirty words and gambling words, with the built-in lists and the user's own."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from curation.document import Drop
from curation.safety.list_files import read_list_files
from curation.safety.settings import DirtyWordRule, GamblingWordRule, SafetySettings
from curation.safety.term_lists import (
    EVERY_LANGUAGE,
    Lists,
    TermCounter,
    Tier,
    built_in_counter,
    built_in_digest,
    built_in_lists,
)
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.versioned import check_version

if TYPE_CHECKING:
    from curation.words import Words

_FORMAT_VERSION = 2
_MANY = 3
_LANGUAGE_FILE = re.compile(r"([a-z]{2,3})(?:[-_][a-z]{2}(?:-.*)?)?(?:\.txt)?(?:\.gz)?")
# Adult pages in every language borrow English terms.
_OTHER_CODES = {"fil": ("fil", "tl"), "no": ("no", "nb", "nn"), "en": ("en", EVERY_LANGUAGE)}


def compile_dirty_words(settings: SafetySettings) -> bytes:
    """Read the user's lists, on the driver."""
    rule = settings.dirty_words
    terms = _adult_lists(rule) if rule.lists or not rule.built_in else None
    content = {"format_version": _FORMAT_VERSION, "built_in": built_in_digest(), "terms": terms}
    return json.dumps(content, sort_keys=True).encode()


def _adult_lists(rule: DirtyWordRule) -> Lists:
    """Without the gambling terms, which could hide one of the user's."""
    built_in = built_in_lists()
    mild = {term for terms in built_in.values() for term, (tier, _) in terms.items() if tier == Tier.MILD}
    lists: Lists = defaultdict(dict)
    for language, terms in built_in.items() if rule.built_in else ():
        lists[language] = {term: each for term, each in terms.items() if each[0] not in (Tier.GAMBLING, Tier.PROMOTION)}
    for address in rule.lists:
        listed = list(_read_terms(address))
        # A list with fewer explicit terms than `min_terms` could never drop a page, so its terms count for more.
        weight = math.ceil(rule.min_terms / max(1, len({term for _, term in listed} - mild)))
        for language, term in listed:
            entry = (Tier.MILD, 1) if term in mild else (Tier.OWN, weight)
            lists[language][term] = max(entry, lists[language].get(term, entry))
    return lists


def _read_terms(address: str) -> Iterator[tuple[str, str]]:
    found = False
    for name, lines in read_list_files(address):
        code = _LANGUAGE_FILE.fullmatch(storage.name(name).lower())
        # Three letters are a word (bad.txt) more often than a code, unless they are the whole name, as in LDNOOBW.
        is_code = code and (len(code[1]) == 2 or code[0] == code[1])
        languages = _OTHER_CODES.get(code[1], (code[1],)) if code and is_code else (EVERY_LANGUAGE,)
        for line in lines:
            if "\ufffd" in line or "\0" in line:
                raise FodderError(f"{name} is not UTF-8 text. Save it as UTF-8, with one term a line.")
            if (term := line.strip().lower()) and not term.startswith("#"):
                found = True
                yield from ((language, term) for language in languages)
    if not found:
        raise FodderError(f"The dirty-word list {storage.redact(address)} has no terms. Give one term a line.")


class DirtyWords:
    """The compiled lists."""

    def __init__(self, compiled: bytes) -> None:
        content = json.loads(compiled)
        check_version(content, "The file of dirty words", _FORMAT_VERSION, "list")
        self._own = None if content["terms"] is None else TermCounter(content["terms"])

    def check(
        self, words: "Words", language: str | None, settings: SafetySettings
    ) -> tuple[dict[str, float], Drop | None]:
        """Return the shares of the words that lie in adult and in gambling terms, and the drop if one is too high."""
        size = max(1, len(words))
        covered, different = built_in_counter().count(words, language)
        gambling = (covered[Tier.PROMOTION] + covered[Tier.GAMBLING]) / size
        promotion = different[Tier.PROMOTION] - different[Tier.REPORTING]
        if self._own:
            covered, different = self._own.count(words, language)
        adult = (covered[Tier.EXPLICIT] + covered[Tier.OWN] + covered[Tier.MILD]) / size
        explicit = max(0, different[Tier.EXPLICIT] - different[Tier.REPORTING]) + different[Tier.OWN]
        densities = {"dirty_word_density": adult, "gambling_word_density": gambling}
        if _is_over(settings.dirty_words, adult, explicit):
            return densities, Drop("dirty_words", adult)
        if _is_over(settings.gambling_words, gambling, promotion):
            return densities, Drop("gambling_words", gambling)
        return densities, None


def _is_over(rule: DirtyWordRule | GamblingWordRule, density: float, terms: int) -> bool:
    """Long spam is thin in terms, but has many different ones."""
    factor = _MANY if terms >= _MANY * rule.min_terms else 1
    return rule.enabled and terms >= rule.min_terms and factor * density > rule.max_density
