"""One spelling for each text: mojibake repaired, invisible characters removed, and Unicode's NFC."""

import re
import unicodedata
from itertools import groupby

from ftfy import fix_encoding
from ftfy.badness import is_bad

# Leading and continuation bytes of UTF-8, as the Latin code pages show them.
_LATIN_PAGES = ("latin-1", "cp1252", "cp1250", "cp1254", "cp1257", "iso-8859-2")


def _shown(first: int, last: int, pages: tuple[str, ...] = _LATIN_PAGES) -> str:
    return "".join(sorted({c for page in pages for c in bytes(range(first, last + 1)).decode(page, "ignore")}))


_NEXT = f"[{_shown(0x80, 0xBF)}\ufffd]"
_CYRILLIC_NEXT = f"[{_shown(0x80, 0xBF, ('cp1251',))}]"
_GREEK_NEXT = f"[{_shown(0x80, 0xBF, ('cp1253',))}]"
# Where to ask ftfy, whose own search costs many times as much. One class of first characters keeps this one fast.
_MAYBE_MOJIBAKE = re.compile(
    f"[{_shown(0xC2, 0xF4)}\x80-\x9fвГРСβΞΟ√‚Γ├]"
    f"(?:(?<=[{_shown(0xC2, 0xDF)}]){_NEXT}|(?<=[{_shown(0xE0, 0xF4)}]){_NEXT}{{2}}"
    "|(?<=[\x80-\x9f])|(?<=[a-z.,:;!?'][ÂÃ]) |(?<=â)€"
    f"|(?<=[ГРС]){_CYRILLIC_NEXT}[ГРСa-z]|(?<=в)Ђ|(?<=[ΞΟ]){_GREEK_NEXT}[ΞΟ]|(?<=β)€"
    "|(?<=[a-z]√)[^\0-\x7f]|(?<=‚)Ä|(?<=Γ)Ç|(?<=[a-z]├))"
)
# Sound text that is also valid UTF-8 as bytes, and that ftfy would change: “AMANHÃ”, NESCAFÉ®, 15 Å², Ø½.
_SOUND = re.compile(
    r"(?<=[A-ZÀ-Þ])[À-Þ](?:[”“»«’‘…™®©°–—\xa0](?![^\W\d])|[’\xa0\xad–—])|(?<![^\W\d])[ÅØ×][²³¹½¼¾°±\xa0]"
)
# ftfy takes one character off such a run in each pass over the line.
_ENDLESS_MOJIBAKE = re.compile("[ÂÃƒ‚\x82\x83]{200}")
_PILE_OF_MARKS = re.compile(r"[^\w\s]{200,}")
_LINE_BEYOND_ASCII = re.compile(r"^[\0-\t\v-\x7f]*+[^\n]+", re.MULTILINE)

_CONTROLS = "\0-\x08\v\f\x0e-\x1f\x7f"
_DIRECTIONS = "\u061c\u200e\u200f\u202a-\u202e\u2066-\u2069"
_SELECTORS = "\ufe00-\ufe0f\U000e0100-\U000e01ef"
_UNSEEN = (
    f"[{_CONTROLS}\x80-\x9f\xad\u034f\u180e\u200b-\u200d\u2060-\u2064\u206a-\u206f\u3164\ufeff\uffa0\ufff9-\ufffc"
    f"\ufffe\uffff{_DIRECTIONS}{_SELECTORS}\U000e0000-\U000e007f]"
)
_INVISIBLE_RUN = re.compile(f"{_UNSEEN}{_UNSEEN}*")
_TERMINAL_COLOUR = re.compile(r"\x1b\[[0-9;]*[mK]")
_NOT_CONTROLS = bytes(code for code in range(128) if not re.match(_UNSEEN, chr(code)))
# These part what stands around them: page breaks, field separators, "sin" from "x", and Hangul's blank letters.
_SEPARATOR = re.compile("[\v\f\x1c-\x1f\u2061\u2063\u2064\u3164\uffa0\ufffc]")

_RIGHT_TO_LEFT = re.compile("[\u05d0-\u05f2\u0620-\u08ff\ufb1d-\ufdff\ufe70-\ufefc\U0001e900-\U0001e95f]")
# Hebrew to Myanmar (with Arabic and the scripts of India), Tifinagh, Khmer to Sundanese, Javanese, Adlam.
_SHAPED = "\u0590-\u109f\u2d30-\u2d7f\u1780-\u1bbf\ua800-\uabff\ufb1d-\ufdff\ufe70-\ufefc\U00010a00-\U0001e95f"
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u1950-\u1b7f\ua980-\uaadf"
_EMOJI = "\u2190-\u2bff\U0001f000-\U0001faff"
# Each pattern is tried on a run of invisible characters with its two neighbours. Its group is what to keep.
_NEEDED = re.compile(
    f"[{_SHAPED}].*?([\u034f\u180e\u200c\u200d]{{1,3}})"
    f"|[{_EMOJI}]([\ufe0e\ufe0f]?\u200d\ufe0f?)[{_EMOJI}]"
    "|\U0001f3f4([\U000e0030-\U000e007a]{3,7}\U000e007f)"  # the flags of regions, such as Wales
    f"|[{_UNSPACED}].*?(\u200b)|.*(\u200b)[{_UNSPACED}]|[\u0620-\u06ff](\u200b)[\u0620-\u06ff]"
    f"|.(\u200d)[{_SHAPED}]"
    f"|[#*0-9©®\u203c-\U0003ffff]([{_SELECTORS}])",
    re.DOTALL,
)
_NOT_DIRECTION = re.compile(f"[^{_DIRECTIONS}]+")


def normalize_text(text: str) -> str:
    """Return `text` in NFC, with mojibake repaired and without the invisible characters that no script or emoji needs.

    Quotes, ligatures, widths, HTML entities and the number of lines stay. A second call changes nothing.
    """
    if text.isascii() and not text.encode().translate(None, _NOT_CONTROLS):
        return text
    # Repair comes first, because mojibake holds soft hyphens and controls. Each step can give another one work.
    while (changed := _compose(_remove_invisible(_repair_mojibake(text)))) != text:
        text = changed
    return text


def _repair_mojibake(text: str) -> str:
    return _LINE_BEYOND_ASCII.sub(_repair_line, text) if _holds_mojibake(text) else text


def _holds_mojibake(text: str) -> bool:
    return any(
        not _SOUND.match(text, found.start()) and is_bad(text[max(found.start() - 2, 0) : found.end() + 2])
        for found in _MAYBE_MOJIBAKE.finditer(text)
    )


def _repair_line(line: re.Match[str]) -> str:
    """In a damaged text ftfy judges every line, but for one whose only oddity is known to be sound."""
    is_sound = _SOUND.search(line[0]) and not _holds_mojibake(line[0])
    return line[0] if is_sound or _ENDLESS_MOJIBAKE.search(line[0]) else fix_encoding(line[0])


def _remove_invisible(text: str) -> str:
    if not _INVISIBLE_RUN.search(text):
        return text
    text = _TERMINAL_COLOUR.sub("", text)
    has_directions = _RIGHT_TO_LEFT.search(text) is not None

    def needed(run: re.Match[str]) -> str:
        before, after = text[run.start() - 1 : run.start()] or " ", text[run.end() : run.end() + 1] or " "
        if _SEPARATOR.search(run[0]):
            return "" if before.isspace() or after.isspace() else " "
        found = _NEEDED.match(before + run[0] + after)
        kept = found[found.lastindex or 0] if found else ""
        return kept + _NOT_DIRECTION.sub("", run[0]) if has_directions else kept

    return _INVISIBLE_RUN.sub(needed, text)


def _compose(text: str) -> str:
    if unicodedata.is_normalized("NFC", text):
        return text
    return unicodedata.normalize("NFC", _PILE_OF_MARKS.sub(_sort_marks, text))


def _sort_marks(pile: re.Match[str]) -> str:
    """Put combining marks in their canonical order, which `unicodedata` does in quadratic time."""
    decomposed = "".join(unicodedata.normalize("NFD", character) for character in pile[0])
    runs = groupby(decomposed, lambda character: unicodedata.combining(character) > 0)
    return "".join("".join(sorted(run, key=unicodedata.combining)) for _, run in runs)
