"""Cutting a recording at its pauses. No more than one segment is in memory."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import numpy as np

from curation.media.speech.audio import RATE
from curation.media.speech.settings import SegmentSettings

FRAME = 512
"""The samples that get one score from the voice-activity model."""

_PER_SECOND = RATE / FRAME
# A score takes a moment to rise, and falls before a soft ending, so a segment has 0.4 s to spare on each side.
_MARGIN = 12
_PAUSE_WINDOW = np.hanning(_PER_SECOND // 1)


class Frame(NamedTuple):
    number: int
    samples: np.ndarray
    score: float


class Segment(NamedTuple):
    start: float
    """In seconds from the start of the recording."""
    samples: np.ndarray
    speech_share: float
    is_whole: bool = False
    """Whether it is the recording, uncut."""


def find_segments(frames: Iterable[Frame], settings: SegmentSettings, has_transcript: bool) -> Iterator[Segment]:
    """A recording with a transcript stays whole if it is short enough, since a cut might take a soft word away."""
    frames, longest = iter(frames), int(settings.max_seconds * _PER_SECOND)
    first = list(itertools.islice(frames, longest + 1))
    is_whole = has_transcript and len(first) <= longest
    for part in [first] if is_whole else _cut(itertools.chain(first, frames), longest, settings):
        speech = [at for at, frame in enumerate(part) if frame.score > settings.min_score]
        if len(speech) >= settings.min_speech_seconds * _PER_SECOND:
            kept = part if is_whole else part[max(0, speech[0] - _MARGIN) : speech[-1] + 1 + _MARGIN]
            samples = np.concatenate([frame.samples for frame in kept])
            yield Segment(kept[0].number / _PER_SECOND, samples, len(speech) / len(kept), is_whole)


def _cut(frames: Iterable[Frame], longest: int, settings: SegmentSettings) -> Iterator[list[Frame]]:
    held: list[Frame] = []
    last_speech = -1
    for frame in frames:
        held.append(frame)
        if frame.score > settings.min_score:
            last_speech = frame.number
        if last_speech < held[0].number:
            del held[:-_MARGIN]
        elif frame.number - last_speech > settings.max_pause_seconds * _PER_SECOND:
            yield held[:-_MARGIN]
            del held[:-_MARGIN]
        elif len(held) > longest:
            at = _clearest_pause(held)
            yield held[:at]
            del held[:at]
    yield held


def _clearest_pause(frames: Sequence[Frame]) -> int:
    """It lies in the second half, so that no segment is a scrap."""
    half = len(frames) // 2
    smooth = np.convolve([frame.score for frame in frames[half:]], _PAUSE_WINDOW, "valid")
    return half + int(smooth.argmin()) + len(_PAUSE_WINDOW) // 2
