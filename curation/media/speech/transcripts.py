"""Comparing a transcript with what a recogniser heard."""

import bisect
import itertools
import re
import zlib
from collections.abc import Mapping
from typing import NamedTuple

from anyascii import anyascii
from rapidfuzz import fuzz
from rapidfuzz.distance import Levenshtein

from curation.document import Drop
from curation.media.speech.numerals import in_digits
from curation.media.speech.settings import TranscriptSettings

_PLAUSIBLE_LANGUAGE = 0.05
_MOST_COMPRESSION = 2.4  # Whisper's own test for a model that repeats itself (Radford et al., 4.5).
_UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]\W*|[^\s{_UNSPACED}]+\s*")
_SLACK = 20
_NOT_SPOKEN = re.compile(r"\[[^\[\]]{0,40}\]|<[^<>]{0,40}>")


class Heard(NamedTuple):
    text: str
    language: str
    language_score: float
    log_probability: float
    """The mean of its tokens'."""


def choose_language(scores: Mapping[str, float], written: str | None) -> tuple[str, float]:
    """The transcript settles what the sound leaves in doubt, such as Hindi or Urdu."""
    is_plausible = scores.get(written or "", 0) >= _PLAUSIBLE_LANGUAGE
    language = written if written and is_plausible else max(scores, key=scores.__getitem__)
    return language, scores[language]


def distance(transcript: str, heard: Heard) -> float:
    """The share of letters that differ, from 0 to 1, whatever the case, punctuation, script or way to write numbers."""
    written, said = (_letters(text, heard.language) for text in (transcript, heard.text))
    return Levenshtein.normalized_distance(written, said) if written else 1.0


def check_heard(heard: Heard, settings: TranscriptSettings) -> Drop | None:
    """Whether what was heard is fit to be the transcript."""
    text = heard.text.encode()
    if not _letters(heard.text, heard.language):
        return Drop("unclear_speech", "no words were heard")
    if len(text) > _MOST_COMPRESSION * len(zlib.compress(text)):
        return Drop("unclear_speech", "the recogniser repeats itself")
    if heard.log_probability < settings.min_log_probability:
        return Drop("unclear_speech", f"log probability {heard.log_probability:.2f}")
    return None


def find_passage(transcript: str, heard: Heard) -> str:
    """The part of a long recording's transcript that is nearest to what was heard in one segment."""
    words = _WORD.findall(transcript)
    spelled = [_letters(word, "") for word in words]
    bounds = [0, *itertools.accumulate(map(len, spelled))]
    if not (found := fuzz.partial_ratio_alignment(_letters(heard.text, ""), "".join(spelled))):
        return ""
    wanted = _letters(heard.text, heard.language)

    def near(place: int) -> range:
        return range(max(0, place - _SLACK), min(len(bounds), place + _SLACK))

    def cost(first: int, last: int) -> int:
        return Levenshtein.distance(wanted, _letters("".join(words[first:last]), heard.language))

    # What was found is just as long as what was heard, so its ends may be some words off.
    start, end = (bisect.bisect_left(bounds, letter) for letter in (found.dest_start, found.dest_end))
    start = min(near(start), key=lambda place: cost(place, end))
    end = min(near(end), key=lambda place: cost(start, place))
    return " ".join("".join(words[start:end]).split())


def _letters(text: str, language: str) -> str:
    return re.sub("[^a-z0-9]", "", anyascii(in_digits(_NOT_SPOKEN.sub(" ", text), language)).lower())
