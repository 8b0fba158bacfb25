"""The settings of reading media, and of the stages for images. Those for safety and matching serve video too."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from curation.dedup.settings import DedupSettings
from curation.media.reading.records import MediaReaders
from curation.pdf.settings import PdfLimits, PdfSettings
from curation.safety.settings import OneOrMore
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
    pdf: PdfLimits = PdfLimits()

    def for_readers(self) -> MediaReaders:
        names = ("text_field", "media_field", "url_field", "max_file_bytes", "page_pixels")
        pdf, given = PdfSettings(**dict(self.pdf)), {name: getattr(self, name) for name in names}
        return MediaReaders(html_field=None, date_field=None, max_record_bytes=self.max_file_bytes, pdf=pdf, **given)


class CopySettings(DedupSettings):
    """Keep one of each set of copies."""

    model: str = Field("facebook/dinov2-small", min_length=1)
    """A transformers image encoder: a folder, or a name on the hub."""
    threshold: float = Field(0.87, gt=0, lt=1)
    """Images are copies from this cosine of their vectors on. Each model needs its own."""
    cluster_size: int = Field(4000, ge=2)
    """The images of a cluster, on average. Each is compared with all the others."""
    probes: int = Field(3, ge=1, le=16)
    """How many of its nearest clusters an image joins."""
    max_edges_in_memory: int = Field(2_000_000, ge=1)
    """The most matches that one task joins into clusters, at about 150 bytes each. More are first thinned in rounds."""


class HashListSettings(Settings):
    """Drop pictures that are on your lists of perceptual hashes."""

    files: OneOrMore = ()
    """Lists with a hash in each line: PDQ as 64 hex digits, or ImageHash's pHash as 16."""
    max_pdq_distance: int = Field(31, ge=0, le=128)
    """The most bits in which a match may differ from a listed PDQ hash."""
    max_phash_distance: int = Field(4, ge=0, le=32)
    """The same for a pHash."""


class SizeSettings(Settings):
    """Drop icons, banners and rules."""

    min_side: int = Field(64, ge=1)
    """The fewest pixels that the shorter side may have."""
    max_aspect_ratio: float = Field(4, ge=1)
    """The longer side may be this many times the shorter."""


class CaptionSettings(Settings):
    """Drop images whose caption is missing, or says nothing."""

    max_characters: int = Field(5000, ge=1)
    """A longer text is no caption. The limit does not apply to the pages of a PDF."""


class MatchSettings(Settings):
    """Drop pictures that don't show what their caption says."""

    model: str = Field("google/siglip2-base-patch16-224", min_length=1)
    """A transformers model in the style of CLIP: a folder, or a name on the hub."""
    min_score: float = Field(0.05, ge=-1, le=1)
    """The least cosine of the picture's vector and the caption's. Each model needs its own."""


class OcrSettings(Settings):
    """Read the text in pictures with the program `tesseract`."""

    languages: str = Field("eng", pattern=r"^\w[\w/]*(\+\w[\w/]*)*$")
    """Tesseract's names for the languages to expect, such as `eng+deu`."""
    join_caption: bool = True
    """Add the text to the caption, in a new line. Personal data in the picture is covered either way."""
    min_confidence: float = Field(80, ge=0, le=100)
    """A line joins the caption only if Tesseract is this sure of its words, on average."""


class ResamplingSettings(Settings):
    """Thin out the pairs whose captions hold only frequent n-grams."""

    threshold: int = Field(20_000, ge=1)
    """T: an n-gram that f captions hold is drawn with probability sqrt(T / f)."""
    max_words: int = Field(2, ge=1, le=8)
    """The longest n-gram."""
    seed: int = Field(0, ge=0, lt=1 << 63)
    """Another seed gives another draw."""


class UnsafeSettings(Settings):
    """Drop pictures that a classifier finds unsafe."""

    model: str = Field("Falconsai/nsfw_image_detection", min_length=1)
    """A transformers image classifier: a folder, or a name on the hub."""
    labels: OneOrMore = Field(("nsfw",), min_length=1)
    """The model's labels that mean unsafe. Their probabilities are added."""
    max_score: float = Field(0.2, ge=0, le=1)
    """A picture with a higher `unsafe_score` is dropped."""


class FaceSettings(Settings):
    """Blur faces."""

    model: str = Field("hf://opencv/face_detection_yunet/face_detection_yunet_2023mar.onnx", min_length=1)
    """A YuNet detector as an ONNX file: a path, an address, or `hf://OWNER/NAME/FILE`."""
    min_score: float = Field(0.5, ge=0.05, le=1)
    """The least score that counts as a face. A lower one misses fewer faces, and blurs more other things."""
