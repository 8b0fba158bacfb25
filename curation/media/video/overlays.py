"""The text on a frame, and how much of the picture it covers."""

from collections.abc import Sequence

from PIL import Image

from curation.media.ocr import Word, read_words
from curation.media.settings import OcrSettings

_WHITE = 210
# Tesseract sees a letter or two in many a branch and window.
_LEAST_CONFIDENCE, _FEWEST_LETTERS = 60, 3


def read_overlay(picture: Image.Image, settings: OcrSettings) -> tuple[str, float]:
    """Tesseract misses most white letters with an outline, so it also reads a version in which only white is ink."""
    whites = picture.convert("L").point(lambda level: 255 * (level < _WHITE))
    readings = [read_words(each, settings) for each in (picture, whites)]
    text = "\n".join(" ".join(word.text for word in words) for words in readings)
    return text, min(1, max(map(_area, readings)) / (picture.width * picture.height))


def _area(words: Sequence[Word]) -> int:
    area = 0
    for word in words:
        if word.confidence >= _LEAST_CONFIDENCE and sum(map(str.isalnum, word.text)) >= _FEWEST_LETTERS:
            left, top, right, bottom = word.box
            area += (right - left) * (bottom - top)
    return area
