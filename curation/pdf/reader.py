"""The package's entry points. PDFium is never loaded into the caller's process."""

from curation.document import Drop, Record
from curation.pdf.isolation import convert_in_isolation
from curation.pdf.settings import PdfSettings
from curation.reading.model import InputSettings
from curation.tesseract import check_languages


def read_pdf(content: bytes, name: str, settings: InputSettings) -> Record:
    text = extract_pdf(content, settings.pdf)
    return Record(0, drop=text) if isinstance(text, Drop) else Record(0, text=text, kind="prose")


def extract_pdf(content: bytes, settings: PdfSettings) -> str | Drop:
    """Return a PDF's text, with a line for each paragraph, or why it has none."""
    if settings.ocr:
        check_languages(settings.ocr_languages, "input.pdf.ocr", "input.pdf.ocr_languages")
    return convert_in_isolation(content, settings)
