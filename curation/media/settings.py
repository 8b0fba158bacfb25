"""The settings of reading media, and of the stages for images. Those for safety and matching serve video too."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from curation.dedup.settings import DedupSettings
from curation.media.reading.records import MediaReaders
from curation.pdf.settings import PdfSettings
from fodder_core.schema import Modality
from fodder_core.settings import Settings


def _split_commas(value: Any) -> Any:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value or ()


class MediaInputSettings(Settings):
    """How input files are read. Field names match in any letter case."""

    modalities: Annotated[tuple[Modality, ...], BeforeValidator(_split_commas)] = ()
    """Which of `image`, `video` and `speech` to curate. By default, those that the start of the input shows."""
    text_field: str | None = None
    """The field with the caption or transcript. By default, the first of `caption`, `text`, `sentence` and the like."""
    media_field: str | None = None
    """The column of a Parquet file that holds the bytes. By default, `image`, `audio`, `video`, `jpg` or the like."""
    url_field: str | None = None
    """The field with the address that the file came from. By default, `url`, `image_url` or the like."""
    max_file_bytes: int = Field(128 << 20, ge=1, le=1 << 30)
    """A larger image, video or PDF is dropped. Recordings of speech may have any size."""
    max_pixels: int = Field(50_000_000, ge=1, le=178_000_000)
    """An image whose header states more is dropped, and not decoded."""
    max_damaged_share: float = Field(0.1, ge=0, le=1)
    """The run fails if a larger share of the records is damaged."""
    page_pixels: int = Field(1_500_000, ge=10_000, le=50_000_000)
    """About how many pixels a page of a PDF is rendered with."""
    max_pages: int = Field(2_000, ge=1)
    """A PDF with more pages is dropped."""

    def for_readers(self) -> MediaReaders:
        names = ("text_field", "media_field", "url_field", "max_file_bytes", "page_pixels")
        pdf, given = PdfSettings(max_pages=self.max_pages), {name: getattr(self, name) for name in names}
        return MediaReaders(html_field=None, date_field=None, max_record_bytes=self.max_file_bytes, pdf=pdf, **given)


class CopySettings(DedupSettings):
    """Keep one of each set of copies."""
