"""Phone numbers. They have no checksum, so a number counts only by a telling form or by the words beside it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from curation.privacy.cues import REFERENCE, Cue, is_in_link, is_operand
from curation.privacy.settings import Hit

_EXTENSION = r"(?:,? ?(?:x|ext\.? ?)[0-9]{1,5})?"
_NORTH_AMERICAN = re.compile(
    r"(?:(?<![0-9])(?<![0-9][._-])|(?=\())(?:(?:\+|00)?1[ .-]?)?"
    r"(?:\([2-9][0-9]{2}\)[ -]?[0-9]{3}[ .-]?|[2-9][0-9]{2}(?:[-/][0-9]{3}-|\.[0-9]{3}\.| [2-9][0-9]{2}-))[0-9]{4}"
    + _EXTENSION
    + r"(?![0-9]|[.-][0-9])"
)
# Groups of digits, at most 17 digits in all: E.164's 15 and a dialling prefix.
_ANY_FORM = re.compile(
    r"(?<![0-9_+])(?<![0-9][.,:-])(?P<number>(?:\(?\+ ?|\((?=[0-9]{1,5}\)))?[0-9]"
    r"(?:(?:[ ./-]|[ -]?\((?=[0-9]{1,5}\))|\)[ .-]?| [/-] (?=[0-9]{2,8}\b))?[0-9]){6,16})"
    + _EXTENSION
    + r"(?![0-9_]|[.:-][0-9]|[a-z])"
)
_NATIONAL = re.compile(r"(?:0[1-9][0-9]{0,3}|8? ?\((?:0[1-9]|0?[1-9][0-9]{1,3})\))(?:[ ./-]{0,3}[0-9]{2,8}){1,4}")
_OTHER_NUMBER = re.compile(
    r"(?:19|20)\d\d([./-])[01]?\d\1[0-3]?\d(?: .*)?|[0-3]?\d([./-]) ?[0-3]?\d\2 ?(?:19|20)\d\d(?: .*)?"  # A date.
    r"|[0-3]\d([./])[01]\d\3\d\d .*|(?:\(?(?:1[5-9]|20)\d\d\)?[ /-]{0,3}){2,}"  # A date and time, or years.
    r"|(?:19|20)\d\d\.[01]\d\.\d{3}|97[89]-\d{1,5}-\d{1,7}-\d{1,6}-\d"  # An article's number, an ISBN.
    r"|(?:19|20)\d\d \d{1,3} ?\(\d{1,2}\).*"  # A journal's year, volume and issue.
    r"|\d{5}-\d{4}|\d+\.\d\.[\d.]+"  # A ZIP+4 code, a version.
    r"|\+?\d+\.\d+|\+?\d{1,3}(?:\.\d{1,3}){3}|.*(?:\b\d ){3}.*"  # A fraction, an IP address, a row of digits.
    r"|[0-2]?\d[.][0-5]\d ?- ?[0-2]?\d[.][0-5]\d.*|\+?[1-9]\d{0,2}(?:[ .]\d{3})?[ .]?000[ .]?000"  # Hours, millions.
)

_LABEL = Cue(
    r"(?:tele|cell|mobile|home|work)?phones?(?:n(?:o|um|umber))?|t[eé]l|tlf|tfno?|(?:tele)?fax|whatsapp|viber|hotline"
    r"|helpline|landline|toll[ -]free|t[eé]l[eé](?:f|ph)[oó]o?n\w*|rufnummer|fone|cellulare|celular|m[oó]vil|telemóvel"
    r"|puh(?:elin)?|тел|телефон\w*|факс|моб|τηλ\w*|điện thoại|sđt|telp"
    # These have other senses, so they must look like a label.
    r"|(?:mobile?|mob|cell?|desk|handy|gsm|(?<!-)ph)(?= ?[:.#-]| (?:number|no|is|at|on)\b)",
    unspaced="电话|電話|手机|手機|传真|傳真|热线|携帯|전화|휴대폰|연락처|โทร|फ़?ोन|मोबाइल|هاتف|جوال|تلفن",
    then=r"[^\W\d]{0,8}[\W_]{0,3}(?:(?:numbers?|no|nr|num|is|at|on|us|me|de|unter|au|al)[\W_]{1,3}){0,3}\W{0,4}",
)
_INVITATION = Cue(
    r"(?:call|dial|contact|(?:call|ring|text|contact) (?:me|us)|appele[rz]|llam[ae]r?|ligue|звоните|kontakt|contatti)"
    r"|(?:call(?:s|ed|ing)?|ring|text|sms|reach(?:ed)?|contact(?:ed|ez)?|answering|messages?|llam[ae]r?|ligue"
    r"|appele[rz])(?: [^\W\d]+){0,3} (?:at|on|to|au|al|para)(?: (?:my|our) [^\W\d]+)?",
    then=r":?\s",
    reach=50,
)
_LABEL_AFTER = re.compile(r"[ -]\(?(?:office|fax|mobile|cell|phone|home|work)\b(?! [a-z]|[:/])", re.IGNORECASE)
# A number joined to letters is part of a code, unless they are a word: AB-212-555-0147, but JONES-212-555-0147.
_TELLING_START = re.compile(r"\+|1-8|(?:1.?)?\(")
_JOINED_TO_CAPITAL = re.compile(r"(?:[A-Z][.-]?|_)\Z")
_JOINED_TO_LETTER = re.compile(r"[A-Za-z][/-]?\Z")
_JOINED_TO_WORD = re.compile(r"(?<![\w/-])(?:[A-Za-z]+-)?(?=[A-Za-z]*[AEIOUYaeiouy])[A-Za-z]{4,20}[.-]\Z")
_LIST_SEPARATOR = re.compile(r" ?(?:[,;/|]|or|and|ou|oder|o|или)? ?")
_POSSIBLE, _VALID = 0, 1  # phonenumbers.Leniency


def find_phones(text: str, start: int, end: int, regions: tuple[str, ...]) -> Iterator[Hit]:
    for match in _NORTH_AMERICAN.finditer(text, start, end):
        first = match.start()
        is_in_code = not _TELLING_START.match(match[0]) and _is_joined(_JOINED_TO_CAPITAL, text, first)
        if is_in_code and not (_is_joined(_JOINED_TO_WORD, text, first) or _LABEL.before(text, first)):
            continue
        if not (REFERENCE.before(text, first) or is_in_link(text, first) or text.startswith(("=", " ="), match.end())):
            yield Hit(*match.span(), "phone")
    previous_end = None
    for match in _ANY_FORM.finditer(text, start, end):
        if _OTHER_NUMBER.fullmatch(match["number"]):
            continue
        listed = previous_end is not None and _LIST_SEPARATOR.fullmatch(text, previous_end, match.start())
        if last := _end_by_form(text, match, regions) or ((listed or _is_announced(text, match)) and match.end()):
            previous_end = last
            yield Hit(match.start(), last, "phone")


def _is_joined(letters: re.Pattern[str], text: str, start: int) -> bool:
    return letters.search(text, max(0, start - 21), start) is not None


def _is_announced(text: str, match: re.Match[str]) -> bool:
    if _LABEL.before(text, match.start()):
        return True
    if match["number"].endswith("000") or is_operand(text, *match.span()):
        return False
    return bool(_LABEL_AFTER.match(text, match.end())) or _INVITATION.before(text, match.start())


def _end_by_form(text: str, match: re.Match[str], regions: tuple[str, ...]) -> int | None:
    """Where the number ends, if its form alone shows it to be a phone number."""
    number, start = match["number"], match.start()
    if "+" in number:
        return _end_of_international(text, match)
    groups = re.findall("[0-9]+", number)
    if len(groups) < 2 or not 9 <= sum(map(len, groups)) <= 12 or not _NATIONAL.fullmatch(number):
        return None
    is_sequence = len(groups) > 3 and groups == sorted(groups)
    is_in_code = _is_joined(_JOINED_TO_LETTER, text, start) and not (
        " " in number and _is_joined(_JOINED_TO_WORD, text, start)
    )
    if is_sequence or is_in_code or REFERENCE.before(text, start) or is_in_link(text, start):
        return None
    if is_operand(text, *match.span()):
        return None
    return match.end() if any(_is_number_of(region, number, _VALID) for region in regions) else None


def _end_of_international(text: str, match: re.Match[str]) -> int | None:
    number, start = match["number"], match.start()
    term_before = r"(?:[\d)}\]]|\b\w) ?\Z" if "+ " in number else r"(?:[)}\]]|\b[a-z])\Z"
    is_sum = re.fullmatch(r"\+ \d+", number) or re.search(term_before, text[max(0, start - 3) : start])
    grouped = len(re.findall("[0-9]+", number)) > 2 and "+ " not in number
    if is_sum or (is_operand(text, *match.span()) and not grouped):
        return None
    # A number may run on into the next one, such as a house number or the opening hours.
    ends = [len(number), *reversed([space.start() for space in re.finditer(" ", number)][-2:])]
    for end in ends:
        if end > 8 and _is_number_of("ZZ", number[:end], _VALID):
            return match.end() if end == len(number) else start + end
    return match.end() if grouped and _is_number_of("ZZ", number, _POSSIBLE) else None


@lru_cache(maxsize=4096)  # A site gives the same numbers on every page.
def _is_number_of(region: str, number: str, leniency: int) -> bool:
    from phonenumbers import PhoneNumberMatcher

    return any(found.raw_string == number for found in PhoneNumberMatcher(number, region, leniency))
