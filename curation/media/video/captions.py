"""A clip's caption: its capitals, and how well it fits the frames."""

import numpy as np
import regex

_REST_OF_SENTENCE = regex.compile(r"\w\K(?:(?![.!?]\W?\s).)*", regex.DOTALL)
_SHOUTED_SHARE, _FEWEST_LETTERS = 0.9, 12


def fix_capitals(caption: str, language: str | None) -> str:
    """A caption in capitals becomes sentences. Names lose their capital too, as nothing tells them apart."""
    letters = regex.findall(r"\p{L}", caption)
    if len(letters) < _FEWEST_LETTERS or sum(map(str.isupper, letters)) < _SHOUTED_SHARE * len(letters):
        return caption
    dots = str.maketrans("İI", "iı") if language in ("tr", "az") else {}
    caption = _REST_OF_SENTENCE.sub(lambda rest: rest[0].translate(dots).lower(), caption)
    return regex.sub(r"\bi\b(?!\.\w)", "I", caption) if language == "en" else caption


def match_score(frames: np.ndarray, caption: np.ndarray) -> float:
    """From unit vectors, the mean of the better half of the cosines: what a caption names is seldom always in view."""
    return float(np.sort(frames @ caption)[len(frames) // 2 :].mean())
