"""Text that was decoded with the wrong character set, and that normalization could not repair."""

import re

# Any other script, read as Windows-1252 or 1250, gives runs of accented letters and signs that no language has.
_ACCENTED_RUN = re.compile(r"[\x80-\x9f\xa1-\u017f\u0192\u02c6-\u02dd\u2013-\u203a€™\ufffd]{4,}")
_LETTER = re.compile(r"[\xc0-\xd6\xd8-\xf6\xf8-\u017f\ufffd]")
_GARBLED_SHARE = 0.3
# Where UTF-8 was read as one of these, the text's bytes in it are UTF-8 again. By chance, under half of them are.
_MISTAKEN_FOR_UTF8 = ("cp1251", "gbk", "cp932", "cp874", "cp1256", "cp1253", "koi8_r")
_UTF8_SHARE, _FEWEST_BYTES = 0.8, 30
_CYRILLIC_WORD = re.compile(r"[А-яЁё]{3,}")
_FEWEST_WORDS = 8


def is_garbled(sample: str) -> bool:
    """Whether much of the text is mojibake or replacement characters."""
    if sample.isascii():
        return False
    length = len(sample) - sample.count(" ")
    accented = sum(len(run) for run in _ACCENTED_RUN.findall(sample) if _LETTER.search(run))
    return accented > _GARBLED_SHARE * length or _is_misread_utf8(sample, length) or _is_swapped_cyrillic(sample)


def _is_misread_utf8(sample: str, length: int) -> bool:
    plain = len(sample.encode("ascii", "ignore"))
    if len(sample) - plain < _GARBLED_SHARE * length:
        return False
    for encoding in _MISTAKEN_FOR_UTF8:
        content = sample.encode(encoding, "ignore")
        if len(content) - plain >= max(_FEWEST_BYTES, (len(sample) - plain) / 2):
            again = content.decode(errors="ignore")
            if len(again.encode()) - len(again.encode("ascii", "ignore")) > _UTF8_SHARE * (len(content) - plain):
                return True
    return False


def _is_swapped_cyrillic(sample: str) -> bool:
    """KOI8-R and Windows-1251 have their capitals in each other's place, so a mix-up writes "Привет" as "оПХБЕР"."""
    words = _CYRILLIC_WORD.findall(sample)
    capitals = [word for word in words if word[1:].isupper()]
    return len(capitals) >= max(_FEWEST_WORDS, 0.8 * len(words)) and sum(word[0].islower() for word in capitals) > len(
        words
    ) - len(capitals)
