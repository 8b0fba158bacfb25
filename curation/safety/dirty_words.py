"""The rule for dirty words, with the built-in lists and the user's own."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import TYPE_CHECKING

from curation.document import Drop
from curation.safety.list_files import read_list_files
from curation.safety.settings import SafetySettings
from curation.safety.term_lists import EVERY_LANGUAGE, Lists, TermCounter, Tier, built_in_lists
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.versioned import check_version

if TYPE_CHECKING:
    from curation.words import Words

_FORMAT_VERSION = 2
_LANGUAGE_FILE = re.compile(r"([a-z]{2,3})(?:[-_][a-z]{2}(?:-.*)?)?(?:\.txt)?(?:\.gz)?")
# Adult pages in every language borrow English terms.
_OTHER_CODES = {"fil": ("fil", "tl"), "no": ("no", "nb", "nn"), "en": ("en", EVERY_LANGUAGE)}


def compile_dirty_words(settings: SafetySettings) -> bytes:
    """Read the lists, on the driver."""
    rule, built_in = settings.dirty_words, built_in_lists()
    mild = {term for terms in built_in.values() for term, (tier, _) in terms.items() if tier == Tier.MILD}
    lists: Lists = built_in if rule.built_in else defaultdict(dict)
    for address in rule.lists:
        listed = list(_read_terms(address))
        # A list with fewer explicit terms than `min_terms` could never drop a page, so its terms count for more.
        weight = math.ceil(rule.min_terms / max(1, len({term for _, term in listed} - mild)))
        for language, term in listed:
            entry = (
                (Tier.MILD, 1) if term in mild else (Tier.EXPLICIT, max(weight, lists[language].get(term, (0, 0))[1]))
            )
            lists[language][term] = entry
    return json.dumps({"format_version": _FORMAT_VERSION, "terms": lists}, sort_keys=True).encode()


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
        self._counter = TermCounter(content["terms"])

    def check(self, words: "Words", language: str | None, settings: SafetySettings) -> tuple[float, Drop | None]:
        """Return the share of the words that lie in listed terms, and the drop if it is too high."""
        rule, counts = settings.dirty_words, self._counter.count(words, language)
        density = counts.adult_density + counts.mild_density
        if rule.enabled and density > rule.max_density and counts.adult_terms >= rule.min_terms:
            return density, Drop("dirty_words", density)
        return density, None
