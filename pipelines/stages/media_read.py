import tempfile
from collections.abc import Iterable, Iterator, Sequence
from typing import BinaryIO, cast

import pyarrow as pa
import xxhash

from curation.document import Drop, Record
from curation.media import pictures
from curation.media import row as media
from curation.media.reading.records import MediaReaders, MediaRecord
from curation.media.row import IMAGE, MediaRow
from curation.media.settings import MediaInputSettings
from curation.reading import Skipped, Split
from curation.reading.model import too_large
from curation.reading.shapes import as_damage
from pipelines.engine import Stage
from pipelines.engine.cache_keys import code_hash
from pipelines.engine.tally import Tally
from pipelines.stages.cutting import Cutting
from pipelines.stages.read import Read, to_document

_PIECE_BYTES, _IN_MEMORY_BYTES = 1 << 20, 32 << 20


class ReadMedia(Read):
    """Input files as images, videos and recordings, each with an id."""

    name = "read"
    settings: MediaInputSettings  # type: ignore[assignment]
    row_type, corpus = MediaRow, media.CORPUS
    stored = pa.schema(
        {field.name: field.type for field in (*media.CORPUS, *Read.stored) if field.name != "id"}
        | {name: pa.float64() for name in media.CORPUS.names if name.endswith("_score")}
        | {"data": pa.large_binary(), "copy_vector": pa.binary(), "is_page": pa.bool_()}
        | dict.fromkeys(("ocr_words", "ocr_text"), pa.string())
        | dict.fromkeys(("face_boxes", "text_boxes"), pa.list_(pa.list_(pa.int32())))
    )
    _cutters: Sequence[Cutting] = ()

    @property
    def readers(self) -> MediaReaders:
        return self.settings.for_readers()

    def identity(self) -> list:
        return [*super().identity(), code_hash(MediaReaders.reader.partition(":")[0])]

    def precede(self, stages: Sequence[Stage]) -> None:
        self._cutters = [stage for stage in stages if isinstance(stage, Cutting)]

    def to_rows(self, items: Iterable[Record | Skipped], split: Split) -> Iterator[MediaRow | Skipped]:
        for item in items:
            if isinstance(item, Skipped):
                yield item
                continue
            row = cast(MediaRow, to_document(item, split, MediaRow))
            row.source_kind = row.domain = item.modality if isinstance(item, MediaRecord) else None  # type: ignore[assignment]
            if isinstance(item, MediaRecord):
                row.page_url, row.meta = item.page_url, item.meta
                row.is_page, row.ocr_words = item.page_words is not None, item.page_words
                if not row.drop and row.source_kind not in self.settings.modalities:
                    row.drop = Drop("other_modality", row.source_kind)
            yield from [row] if row.drop else self._with_bytes(row, cast(MediaRecord, item))

    def warnings(self, summary: Tally) -> Iterator[str]:
        if by_language := summary.get("funnel", {}).get(self.name, {}).get("other_modality"):
            others = sorted({domain for domains in by_language.values() for domain in domains})
            listed = ",".join([*self.settings.modalities, *others])
            yield f"The input also has {' and '.join(others)}. To curate that, add --set input.modalities={listed}"

    def _with_bytes(self, row: MediaRow, record: MediaRecord) -> Iterator[MediaRow]:
        """A decoder gets a copy, as seeking is dear in a compressed archive or over a network."""
        cutter = next((each for each in self._cutters if row.source_kind not in each.skips), None)
        with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES) as spool:
            file = cast(BinaryIO, spool)
            self._copy(row, record, file, None if cutter else self.settings.max_file_bytes)
            if cutter and not row.drop:
                yield from _cut(cutter, row, file)
                return
            row.data = None if row.drop else file.read()
        if row.data is not None and row.source_kind == IMAGE:
            if isinstance(size := pictures.measure(row.data, self.settings.max_pixels), Drop):
                row.drop, row.data = size, None
            else:
                row.width, row.height = size
        yield row

    def _copy(self, row: MediaRow, record: MediaRecord, target: BinaryIO, limit: int | None) -> None:
        """The bytes become a part of the id."""
        assert record.open
        digest = xxhash.xxh3_128(row.id.encode())
        try:
            with record.open() as source:
                while not row.drop and (piece := source.read(_PIECE_BYTES)):
                    digest.update(piece)
                    target.write(piece)
                    row.drop = too_large(limit, "max_file_bytes") if limit and target.tell() > limit else None
        except Exception as error:
            row.drop = _as_damage(error)
        row.id = record.id or digest.hexdigest()
        target.seek(0)


def _cut(cutter: Cutting, row: MediaRow, file: BinaryIO) -> Iterator[MediaRow]:
    try:
        for part in cutter.cut(row, file):
            part.stage = cutter.group if part.drop else None
            yield part
    except Exception as error:
        row.drop, row.stage, row.data = _as_damage(error), cutter.group, None
        yield row


def _as_damage(error: Exception) -> Drop:
    """A fault of the system, such as a full disk, says nothing of the file."""
    if type(error).__module__ == "builtins" and isinstance(error, OSError) and error.errno:
        raise error
    return as_damage(error)
