"""Dirty-word counting, on whole words and by language."""

import json
import math
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from curation.array_file import locate
from curation.document import Drop
from curation.safety.list_files import read_list_files
from curation.safety.settings import SafetySettings
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.versioned import check_version

if TYPE_CHECKING:
    from curation.words import Words

_FORMAT_VERSION = 1
_BUILT_IN = Path(__file__).with_name("dirty_words.json")
_LANGUAGE_FILE = re.compile(r"([a-z]{2,3})(?:[-_][a-z]{2}(?:-.*)?)?(?:\.txt)?(?:\.gz)?")
_OTHER_CODES = {"fil": ("fil", "tl"), "no": ("no", "nb", "nn")}
# Adult pages in every language borrow English terms.
_EVERY_LANGUAGE = "en"


def compile_dirty_words(settings: SafetySettings) -> bytes:
    """Read the lists, on the driver. Each language maps its terms to what they count towards `min_terms`."""
    rule = settings.dirty_words
    terms: dict[str, dict[str, int]] = defaultdict(dict)
    built_in = json.loads(_BUILT_IN.read_text("utf-8"))["languages"]
    mild = {term for tiers in built_in.values() for term in tiers["mild"].split(", ")}
    for language, tiers in built_in.items() if rule.built_in else ():
        for tier, joined in tiers.items():
            terms[language] |= dict.fromkeys(joined.split(", "), int(tier == "explicit"))
    for address in rule.lists:
        listed = list(_read_terms(address))
        # A list with fewer explicit terms than `min_terms` could never drop a page, so its terms count for more.
        weight = math.ceil(rule.min_terms / max(1, len({term for _, term in listed} - mild)))
        for language, term in listed:
            terms[language][term] = 0 if term in mild else max(weight, terms[language].get(term, 0))
    return json.dumps({"format_version": _FORMAT_VERSION, "terms": terms}, sort_keys=True).encode()


def _read_terms(address: str) -> Iterator[tuple[str, str]]:
    found = False
    for name, lines in read_list_files(address):
        code = _LANGUAGE_FILE.fullmatch(storage.name(name).lower())
        # Three letters are a word (bad.txt) more often than a code, unless they are the whole name, as in LDNOOBW.
        is_code = code and (len(code[1]) == 2 or code[0] == code[1])
        languages = _OTHER_CODES.get(code[1], (code[1],)) if code and is_code else (_EVERY_LANGUAGE,)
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
        self._terms: dict[str, dict[str, int]] = content["terms"]
        self._matchers: dict[str, _Matcher] = {}

    def check(self, words: "Words", language: str | None, settings: SafetySettings) -> tuple[float, Drop | None]:
        """Return the share of the words that lie in listed terms, and the drop if it is too high."""
        rule = settings.dirty_words
        covered, explicit = self._matcher(language).count(words.hashes)
        density = covered / max(1, len(words))
        if rule.enabled and density > rule.max_density and explicit >= rule.min_terms:
            return density, Drop("dirty_words", density)
        return density, None

    def _matcher(self, language: str | None) -> "_Matcher":
        language = language if language and language in self._terms else _EVERY_LANGUAGE
        if language not in self._matchers:
            self._matchers[language] = _Matcher(self._terms.get(_EVERY_LANGUAGE, {}) | self._terms.get(language, {}))
        return self._matchers[language]


class _Matcher:
    """Terms as sequences of word hashes, so that a phrase and a Thai word are matched alike."""

    def __init__(self, terms: dict[str, int]) -> None:
        from curation.words import split_words

        self._weights = {tuple(split_words(term).hashes.tolist()): weight for term, weight in terms.items()}
        lengths: dict[int, set[int]] = defaultdict(set)
        for sequence in filter(None, self._weights):
            lengths[sequence[0]].add(len(sequence))
        self._lengths = {first: sorted(values, reverse=True) for first, values in lengths.items()}
        self._first_words = np.array(sorted(lengths), np.uint64)

    def count(self, hashes: np.ndarray) -> tuple[int, int]:
        """The words that lie in terms, and the number of different explicit terms. The longest term wins."""
        starts = np.flatnonzero(locate(self._first_words, hashes)[1]).tolist()
        sequence = hashes.tolist() if starts else []
        covered, done, found = 0, 0, set()
        for start in starts:
            for length in self._lengths[sequence[start]] if start >= done else ():
                term = tuple(sequence[start : start + length])
                if term in self._weights:
                    covered, done = covered + len(term), start + len(term)
                    found.add(term)
                    break
        return covered, sum(self._weights[term] for term in found)
