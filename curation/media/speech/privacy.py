"""Personal data as people say it and as recognisers spell it: in words, or in digits grouped any way."""

import itertools
import re
from collections.abc import Iterator

from stdnum import luhn

from curation.media.speech.numerals import LANGUAGES, in_digits
from curation.privacy import PiiSettings, find_pii
from curation.privacy.cues import Cue
from curation.privacy.settings import PiiType

_HAN_DIGITS = str.maketrans("〇零幺一二三四五六七八九", "001123456789")
_HYPHEN_IN_WORDS = re.compile(r"(?<=[^\W\d])-(?=[^\W\d])")
_DIGIT_WORDS = {"oh": "0", "o": "0", "nought": "0", "meia": "6"}
_DIGIT_WORD = "|".join(_DIGIT_WORDS)
_TIMES = {"double": 2, "triple": 3, "treble": 3}
_REPEATED = re.compile(rf"\b(?a:(double|triple|treble))[ -](\d|{_DIGIT_WORD})", re.IGNORECASE)
_GROUP = rf"(?:\d+|\b(?:{_DIGIT_WORD})\b)"
_NUMBER = re.compile(rf"{_GROUP}(?:(?:[\s,./、，-]{{1,3}}| dash | hyphen ){_GROUP})*", re.IGNORECASE)
_QUANTITY = re.compile(
    r"[1-9]\d{0,2}(?:,\d{3})+(?:\.\d+)?"  # Thousands with commas. With spaces they could be a Spanish phone number.
    r"|[1-9]\d{0,2}(?:[ .]?\d{3})*[ .]?\d\d0[ .]?000"  # A round number.
    r"|\d{1,3}[.,]\d+|(?:\d+[.,]\d\d?,? )+\d+[.,]\d\d?"  # A fraction, or a list of prices.
)
_DATES = re.compile(r"(?:(?:[0-3]?\d[\s,./-]{1,2}){0,2}(?:1[4-9]|20) ?\d\d(?:[\s,./-]+|\Z)){1,8}")
_NO_NAMES = PiiSettings()
_DIGITS, _CUED_DIGITS, _CARD_DIGITS = 9, 7, range(13, 20)
_NUMBER_CUE = Cue(r"numbers?|\w*nummer|n[uú]m[eé]ro", then=r"(?:\W{1,3}\w{1,6}){0,2}\W{1,3}")

_DOT = r"(?:\.| (?:dot|punkt|punto|ponto|point|punt) )"
_AT = r" (?:at|ät|arroba|arobase|chiocciola) "
_HOST = rf"{_DOT}(?:com|org|net|edu|gov|info|io|co|de|fr|es|it|nl|pt|br|uk|ca|au|ch|eu|dk)\b"
# Nothing in speech tells "Ann at x.org" from a sentence about a site. Recognisers may also swallow the "at".
_EMAIL = re.compile(
    rf"(?<!\bus){_AT}(?!www\b)(?:[\w-]+[ .]){{0,3}}[\w-]+{_HOST}"
    rf"|\w[.-]?(?<!www\.)(?:g-?mail|hotmail|outlook|yahoo|icloud|protonmail|gmx){_HOST}"
    rf"|(?:\be-?mail|\bcorreo|\bcourriel)\b.{{0,60}}\w{_HOST}",
    re.IGNORECASE,
)


def find_spoken_pii(text: str, settings: PiiSettings) -> set[PiiType]:
    """The types in a transcript that must stay out of the output. A short clip's language is unsure, so all count."""
    found = {hit.type for hit in find_pii(text, settings)}
    if _EMAIL.search(text):
        found.add("email")
    words = _HYPHEN_IN_WORDS.sub(" ", text.translate(_HAN_DIGITS))
    for spelling in {in_digits(words, language) for language in LANGUAGES}:
        spelling = _REPEATED.sub(lambda said: " ".join([said[2]] * _TIMES[said[1].lower()]), spelling)
        found.update(_long_numbers(spelling))
        # With its digits joined, a shorter number is known by the words before it, and an IBAN by its checksum.
        joined = _NUMBER.sub(lambda number: _digits(number[0]) or number[0], spelling)
        found.update(hit.type for hit in find_pii(joined, _NO_NAMES))
    return set(filter(settings.hides, found))


def _long_numbers(text: str) -> Iterator[PiiType]:
    """Speech has none of the forms that mark a phone number in writing, so any long string of digits counts as one."""
    for number in _NUMBER.finditer(text):
        digits = _digits(number[0])
        if len(digits) >= (_CUED_DIGITS if _NUMBER_CUE.before(text, number.start()) else _DIGITS):
            yield "card" if len(digits) in _CARD_DIGITS and luhn.is_valid(digits) else "phone"


def _digits(number: str) -> str:
    """None of them if it is a quantity, dates, counting or only sighs."""
    groups = [_DIGIT_WORDS.get(group.lower(), group) for group in re.findall(_GROUP, number, re.IGNORECASE)]
    steps = {int(after[-9:]) - int(before[-9:]) for before, after in itertools.pairwise(groups)}
    is_counting = len(groups) > 3 and len(steps) == 1 and steps != {0}
    is_harmless = is_counting or not re.search(r"\d", number) or _QUANTITY.fullmatch(number) or _DATES.fullmatch(number)
    return "" if is_harmless else "".join(groups)
