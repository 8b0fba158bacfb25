"""From the bytes of a PDF to its text. This calls the native library, so only `isolation.py` should run it."""

import subprocess
from collections import Counter
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

import pypdfium2 as pdfium
from pypdfium2 import raw

from curation.document import Drop
from curation.pdf.glyphs import MAX_PAGE_CHARACTERS, TooManyCharactersError, read_glyphs
from curation.pdf.hyphens import join_paragraphs
from curation.pdf.legibility import has_wrong_letters, is_garbled, is_scan
from curation.pdf.margins import remove_margins
from curation.pdf.ocr import recognize
from curation.pdf.page import Page
from curation.pdf.paragraphs import find_paragraphs
from curation.pdf.settings import PdfSettings
from curation.pdf.spans import build_pages

T = TypeVar("T")

MAX_CHARACTERS = 10_000_000
_FAULTS = {"scanned_pdf": "are pictures", "garbled_pdf": "have fonts without a right table of characters"}

# The machine's own fonts would stand in for those that a file lacks, and move its characters.
raw.FPDF_SetSystemFontInfo(None)


def convert(data: bytes, settings: PdfSettings) -> str | Drop:
    pages = with_document(data, lambda document: check_pages(document, settings) or _read_pages(document, settings))
    if isinstance(pages, Drop):
        return pages
    remove_margins(pages)
    return join_paragraphs(find_paragraphs(pages)) or Drop("no_text")


def with_document(data: bytes, read: Callable[[pdfium.PdfDocument], T]) -> T | Drop:
    if b"%PDF-" not in data[:1030]:
        return Drop("damaged_pdf", "it doesn't start as a PDF does")
    if _is_cut_off(data):
        return Drop("truncated_pdf", f"it breaks off after {len(data):,} bytes")
    try:
        with pdfium.PdfDocument(data) as document:
            return read(document)
    except pdfium.PdfiumError as error:
        if error.err_code in (raw.FPDF_ERR_PASSWORD, raw.FPDF_ERR_SECURITY):
            return Drop("encrypted_pdf", "it needs a password or a key")
        return Drop("damaged_pdf", str(error))
    except TooManyCharactersError:
        return Drop("too_many_characters", f"a page may have {MAX_PAGE_CHARACTERS:,}, and a PDF {MAX_CHARACTERS:,}")
    except subprocess.CalledProcessError as error:
        return Drop("ocr_failed", f"tesseract ended with status {error.returncode}")


def check_pages(document: pdfium.PdfDocument, settings: PdfSettings) -> Drop | None:
    if len(document) > settings.max_pages:
        return Drop("too_many_pages", f"{len(document):,}; input.pdf.max_pages is {settings.max_pages:,}")
    return None


def _is_cut_off(data: bytes) -> bool:
    """PDFium opens some such files, and then reads their pages without the fonts that are missing."""
    return max(data.rfind(b"startxref"), data.rfind(b"trailer"), data.rfind(b"%%EOF")) < data.rfind(b" obj")


def _read_pages(document: pdfium.PdfDocument, settings: PdfSettings) -> list[Page] | Drop:
    pages: list[Page] = []
    faults: Counter[str] = Counter()
    characters = printed = 0
    for number in range(len(document)):
        with closing(document[number]) as page:
            glyphs = read_glyphs(page)
            if (characters := characters + len(glyphs)) > MAX_CHARACTERS:
                raise TooManyCharactersError
            fault = "scanned_pdf" if is_scan(page, glyphs) else "garbled_pdf" if is_garbled(glyphs) else None
            built = [] if fault == "garbled_pdf" else build_pages(glyphs, page.get_bbox())
            if has_wrong_letters(" ".join(span.text for part in built for span in part.spans)):
                fault, built = "garbled_pdf", []
            printed += bool(glyphs or fault)
            if fault and settings.ocr:
                pages.append(recognize(page, settings.ocr_languages))
                continue
            if fault:
                faults[fault] += 1
            pages += built
    if 2 * faults.total() > printed:
        [(fault, count)] = faults.most_common(1)
        return Drop(fault, f"{count:,} of {len(document):,} pages {_FAULTS[fault]}; input.pdf.ocr=true reads them")
    return pages
