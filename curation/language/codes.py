"""One spelling for each language: ISO 639-1 where it or its macrolanguage has such a code, else ISO 639-3."""

import re

UNDETERMINED = "und"
ROMANIZED = frozenset({"ar", "bg", "bn", "el", "gu", "hi", "kn", "ko", "ml", "mr", "ne", "pa", "ru", "ta", "te", "uk"})
"""Languages with a script of their own that the shipped model also knows in Latin letters."""

# Codes in use that the ISO tables retire without a successor, or hold apart from the language that models mean by them.
_ALIASES = {"bh": "bho", "mo": "ro", "fil": "tl", "sh": "sh", "hbs": "sh", "eml": "egl"}
# lid.176 is labelled with Wikipedia's codes, two of which ISO gives to other languages.
_WIKIPEDIA_LABELS = {"als": "gsw", "no": "nb"}


def language_code(spelling: str) -> str | None:
    """Return the code for `en`, `EN`, `eng`, `eng_Latn`, `en-GB` or `English`, or None if no language is spelled so."""
    from iso639 import Lang
    from iso639.exceptions import DeprecatedLanguageValue, InvalidLanguageValue

    name = re.split(r"[-_]", spelling.strip())[0].lower()
    if name in _ALIASES:
        return _ALIASES[name]
    try:
        language = Lang(name if len(name) <= 3 else name.title())
    except DeprecatedLanguageValue as retired:
        return language_code(retired.change_to) if retired.change_to else None
    except InvalidLanguageValue:
        return None
    macrolanguage = language.macro()
    return language.pt1 or (macrolanguage and macrolanguage.pt1) or language.pt3 or language.pt5 or None


def label_codes(labels: list[str]) -> dict[str, str]:
    """Map a fastText model's labels to codes. A label that names no language stands for itself."""
    names = {label: label.removeprefix("__label__") for label in labels}
    exceptions = _WIKIPEDIA_LABELS if {"en", "no"} <= set(names.values()) else {}
    return {label: exceptions.get(name) or language_code(name) or name for label, name in names.items()}
