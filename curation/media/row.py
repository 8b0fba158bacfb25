"""An image, a video or a stretch of speech on its way through the stages, and the columns of a curated media folder."""

from dataclasses import dataclass, replace
from typing import Any

import pyarrow as pa
import xxhash

from curation.document import Document
from fodder_core import schema

IMAGE, VIDEO, SPEECH = schema.MODALITIES
"""A record's `source_kind` and `domain`."""
EXTENSIONS = {IMAGE: "jpg", VIDEO: "mp4", SPEECH: "flac"}
"""All that is published is written anew in these formats."""

MEASURES = pa.schema(
    [
        ("page_url", pa.string()),
        *((name, pa.int32()) for name in ("width", "height")),
        *((name, pa.float64()) for name in ("start", "seconds")),
        *((name, pa.float32()) for name in ("match_score", "unsafe_score")),
        ("faces", pa.int32()),
    ]
)
PLACE = pa.schema([("shard", pa.string()), ("offset", pa.int64()), ("length", pa.int64())])
"""Where a record's bytes are: in which WebDataset shard, from which byte on, and how many."""
_SHARED = ("id", "url", "date", "source", "text", "language", "language_score", "metadata", "dataset", "source_kind")
CORPUS = pa.schema([*map(schema.CORPUS.field, _SHARED), *MEASURES, *PLACE])
SIGNALS = pa.schema([*schema.SIGNALS, *MEASURES])


def all_but(*modalities: str) -> tuple[str, ...]:
    """For the `skips` of a stage that works on these alone."""
    return tuple(each for each in schema.MODALITIES if each not in modalities)


@dataclass(slots=True)
class MediaRow(Document):
    """Its `text` is its caption or transcript, so the stages that only read text work on it as they are."""

    data: bytes | None = None
    page_url: str | None = None
    """Of the page that gave a crawled image its caption."""
    is_page: bool = False
    """Whether it is a page of a PDF, whose text is all that it shows."""
    width: int | None = None
    height: int | None = None
    start: float | None = None
    """Where a segment starts in its recording, in seconds."""
    seconds: float | None = None
    match_score: float | None = None
    unsafe_score: float | None = None
    faces: int | None = None
    copy_vector: bytes | None = None
    """An embedding in int8, by which copies of an image are known."""
    ocr_words: str | None = None
    """As JSON."""
    ocr_text: str | None = None
    """The lines of those that Tesseract is sure of."""
    face_boxes: list[Any] | None = None
    text_boxes: list[Any] | None = None
    """What is to be blurred, and what is to be covered."""

    def size(self) -> int:
        return Document.size(self) + len(getattr(self, "data", b"") or b"")

    def whole_text(self) -> str:
        return self.text

    def erase(self) -> None:
        """Its bytes, its caption, and all that could lead to it."""
        self.text = self.uncut_text = ""
        self.data = self.url = self.page_url = self.metadata = self.own_fields = None

    def segment(self, start: float, seconds: float, data: bytes | None) -> "MediaRow":
        """A part of this recording, as a record of its own."""
        id = xxhash.xxh3_128_hexdigest(f"{self.id} {start:.4f}".encode())
        return replace(self, id=id, start=start, seconds=seconds, data=data, values=dict(self.values), removed_lines=[])
