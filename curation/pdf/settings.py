"""The settings of reading PDFs."""

from pydantic import Field

from fodder_core.settings import Settings


class PdfLimits(Settings):
    """What one PDF may cost."""

    max_pages: int = Field(2_000, ge=1)
    """A PDF with more pages is dropped as `too_many_pages`."""
    max_cpu_seconds: int = Field(300, ge=1, le=1_000_000)
    """A PDF that takes more processor time is dropped as `pdf_too_slow`. Time spent waiting doesn't count."""
    max_memory_bytes: int = Field(2 << 30, ge=256 << 20, le=1 << 50)
    """A PDF that needs more memory is dropped as `pdf_crashed`."""


class PdfSettings(PdfLimits):
    """How a PDF becomes text."""

    ocr: bool = False
    """Read scanned and garbled pages with the program `tesseract`, which takes some seconds a page."""
    ocr_languages: str = Field("eng", pattern=r"^\w[\w/]*(\+\w[\w/]*)*$")
    """Tesseract's names for the languages to expect, such as `eng+deu`."""
