"""Numbers that are written as words."""

from text_to_num import alpha2digit

LANGUAGES = ("da", "de", "en", "es", "fr", "it", "nl", "pt")
"""Those whose number words are known."""


def in_digits(text: str, language: str) -> str:
    return alpha2digit(text, language, 0) if language in LANGUAGES else text
