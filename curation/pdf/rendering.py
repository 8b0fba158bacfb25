"""The pages of a PDF as pictures, each with its text. This calls the native library, so run it in isolation."""

import base64
import io
import json
import math
from collections.abc import Iterator
from contextlib import closing
from itertools import groupby

import pypdfium2 as pdfium
from pypdfium2 import raw

from curation.document import Drop
from curation.pdf.conversion import check_pages, with_document
from curation.pdf.glyphs import read_glyphs
from curation.pdf.hyphens import join_paragraphs
from curation.pdf.legibility import is_garbled
from curation.pdf.paragraphs import find_paragraphs
from curation.pdf.settings import PdfSettings
from curation.pdf.spans import build_pages

_QUALITY = 90


def render(data: bytes, settings: PdfSettings, first: int, count: int, pixels: int) -> str | Drop:
    """As JSON, some pages: for each its JPEG in Base64, its text, and its words with their boxes in the picture."""

    def render_pages(document: pdfium.PdfDocument) -> str | Drop:
        numbers = range(first, min(first + count, len(document)))
        return check_pages(document, settings) or json.dumps([_render(document[each], pixels) for each in numbers])

    return with_document(data, render_pages)


def _render(page: pdfium.PdfPage, pixels: int) -> list:
    with closing(page):
        bitmap = page.render(scale=math.sqrt(pixels / max(1, math.prod(page.get_size()))), draw_annots=False)
        bitmap.to_pil().convert("RGB").save(file := io.BytesIO(), "JPEG", quality=_QUALITY, subsampling="4:4:4")
        glyphs = read_glyphs(page)
        text = "" if is_garbled(glyphs) else join_paragraphs(find_paragraphs(build_pages(glyphs, page.get_bbox())))
        return [base64.b64encode(file.getvalue()).decode(), text, list(_words(page, bitmap))]


def _words(page: pdfium.PdfPage, bitmap: pdfium.PdfBitmap) -> Iterator[list]:
    with closing(page.get_textpage()) as layer:
        to_bitmap = bitmap.get_posconv(page).to_bitmap
        characters = [chr(min(raw.FPDFText_GetUnicode(layer, at), 0x10FFFF)) for at in range(layer.count_chars())]
        for is_space, run in groupby(range(len(characters)), lambda at: characters[at].isspace()):
            if not is_space:
                places = list(run)
                boxes = [layer.get_charbox(at, loose=True) for at in places]
                xs, ys = zip(*(to_bitmap(*corner) for box in boxes for corner in (box[:2], box[2:])), strict=True)
                yield ["".join(characters[at] for at in places), [min(xs), min(ys), max(xs), max(ys)], 0]
