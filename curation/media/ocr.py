"""The words in a picture, by the program Tesseract."""

import io
import json
from bisect import bisect
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from statistics import fmean
from typing import NamedTuple

from PIL import Image

from curation import privacy
from curation.media.pictures import Box, shrink
from curation.media.settings import OcrSettings
from curation.tesseract import check_languages, run_tesseract

_MOST_PIXELS = 8_000_000
_LONGEST_SIDE = 32_000  # Tesseract's limit.
_SPARSE_TEXT = ("--psm", "11")
_FEWEST_LETTERS = 4
_MARGIN = 0.2


class Word(NamedTuple):
    text: str
    box: Box
    line: int
    confidence: float = 100


def check_tesseract(settings: OcrSettings) -> None:
    check_languages(settings.languages, "The ocr stage", "ocr.languages", " To do without, add --skip ocr")


def read_words(image: Image.Image, settings: OcrSettings) -> list[Word]:
    """All that may be words, however unsure Tesseract is. Raises `CalledProcessError` where it fails."""
    (small := shrink(image, _MOST_PIXELS)).thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
    small.save(file := io.BytesIO(), "PPM")
    scale, lines, words = image.width / small.width, dict[tuple[str, ...], int](), []
    for row in run_tesseract(file.getvalue(), settings.languages, *_SPARSE_TEXT).split("\n")[1:-1]:
        _, _, *place, _, left, top, width, height, confidence, text = row.rstrip("\r").split("\t", 11)
        if text.strip():
            x, y, w, h = (round(scale * int(value)) for value in (left, top, width, height))
            line = lines.setdefault(tuple(place), len(lines))
            words.append(Word(text.strip(), (x, y, x + w, y + h), line, float(confidence)))
    return words


def stored_words(listed: str) -> list[Word]:
    """From their JSON."""
    return [Word(text, tuple(box), *rest) for text, box, *rest in json.loads(listed)]


def sure_lines(words: Sequence[Word], settings: OcrSettings) -> Iterator[str]:
    """In a photograph, Tesseract sees a letter or two in many a branch and window."""
    for line in (list(group) for _, group in groupby(words, lambda word: word.line)):
        text, confidence = " ".join(word.text for word in line), fmean(word.confidence for word in line)
        if confidence >= settings.min_confidence and sum(map(str.isalnum, text)) >= _FEWEST_LETTERS:
            yield text


def personal_boxes(words: Sequence[Word], settings: privacy.PiiSettings) -> list[Box]:
    """Of the words that hold personal data, with a margin."""
    starts = list(accumulate((len(word.text) + 1 for word in words), initial=0))
    hits = (
        hit for hit in privacy.find_pii(" ".join(word.text for word in words), settings) if settings.hides(hit.type)
    )
    boxes = []
    for word in (word for hit in hits for word in words[bisect(starts, hit.start) - 1 : bisect(starts, hit.end - 1)]):
        left, top, right, bottom = word.box
        margin = 1 + round(_MARGIN * (bottom - top))
        boxes.append((left - margin, top - margin, right + margin, bottom + margin))
    return boxes
