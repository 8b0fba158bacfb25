"""Reads a picture of a page with the program Tesseract."""

from collections import defaultdict
from statistics import median

import pypdfium2 as pdfium

from curation.pdf.bidi import is_right_to_left
from curation.pdf.page import Page, Span
from curation.tesseract import run_tesseract

_LONGEST_SIDE = 3_300
"""In pixels: 300 to the inch on letter paper. The size that a scan states for its pages is often arbitrary."""
_LEAST_CONFIDENCE = 50
_CELL_GAP = 2
_LINE, _WORD = "4", "5"


def recognize(page: pdfium.PdfPage, languages: str) -> Page:
    """Raises `CalledProcessError` where Tesseract fails."""
    scale = _LONGEST_SIDE / max(page.get_size())
    bitmap = page.render(scale=scale, grayscale=True)
    pixels = bytes(bitmap.buffer)
    rows = (pixels[start : start + bitmap.width] for start in range(0, bitmap.height * bitmap.stride, bitmap.stride))
    image = b"P5 %d %d 255\n" % (bitmap.width, bitmap.height) + b"".join(rows)
    spans = _to_spans(run_tesseract(image, languages, "--dpi", "300"), scale)
    return Page(spans, page.get_height(), is_right_to_left("".join(span.text for span in spans)))


def _to_spans(table: str, scale: float) -> list[Span]:
    """From Tesseract's table of words. Lines that it is unsure of are mostly specks and parts of pictures."""
    lines: dict[tuple[str, ...], list[tuple[Span, float]]] = defaultdict(list)
    heights: dict[str, list[float]] = defaultdict(list)
    for row in table.split("\n")[1:-1]:
        level, _, block, paragraph, line, _, *box, confidence, text = row.rstrip("\r").split("\t", 11)
        left, top, width, height = (int(value) / scale for value in box)
        if level == _LINE:
            heights[block].append(height)
        elif level == _WORD and text.strip():
            word = Span(text.strip(), left, left + width, top + height, height)
            lines[block, paragraph, line].append((word, float(confidence)))
    spans: list[Span] = []
    for (block, *_), found in lines.items():
        if sum(confidence for _, confidence in found) < _LEAST_CONFIDENCE * len(found):
            continue
        size, baseline = max(1.0, median(heights[block])), median(word.baseline for word, _ in found)
        last = None
        for word, _ in found:
            if last and max(word.left - last.right, last.left - word.right) < _CELL_GAP * size:
                last.text += f" {word.text}"
                last.left, last.right = min(last.left, word.left), max(last.right, word.right)
            else:
                spans.append(last := Span(word.text, word.left, word.right, baseline, size, len(spans)))
    return spans
