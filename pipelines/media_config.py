"""The config of `fodder media curate`."""

from collections.abc import Iterator, Sequence
from typing import ClassVar, Self

from pydantic import model_validator

from curation.dedup import UrlDedupSettings
from curation.media import row as media
from curation.media.reading.files import describe_files, find_modalities
from curation.media.reading.records import MediaReaders
from curation.reading import InputFile
from fodder_core.schema import MODALITIES
from pipelines.config import with_sections
from pipelines.engine import Stage
from pipelines.engine.tally import Tally, add
from pipelines.kinds import RecordKind
from pipelines.media_presets import MEDIA, MEDIA_PRESETS
from pipelines.stages.media_read import ReadMedia

_WITHOUT = {
    "unsafe": "the shards may hold unsafe pictures, and the report has no thumbnails",
    "faces": "no face is blurred, and the report has no thumbnails",
    "ocr": "personal data that a picture shows as text is not covered, and the report has no thumbnails",
}


def profile(rows: Sequence[media.MediaRow]) -> Tally:
    """Sums over the kept records of each modality. They are whole numbers, which add up alike in any order."""
    tally: Tally = {}
    for row in (each for each in rows if not each.drop):
        sums = {
            "documents": 1,
            "pixels": (row.width or 0) * (row.height or 0),
            "milliseconds": round(1000 * (row.seconds or 0)),
            "characters": len(row.text),
            "faces": row.faces or 0,
        }
        for name, amount in sums.items():
            add(tally, "media", row.source_kind, name, amount=amount)
    return tally


class MediaConfig(with_sections(MEDIA)):  # type: ignore[misc]
    """All that decides what `fodder media curate` writes."""

    kind: ClassVar[RecordKind] = RecordKind(
        name="media",
        stages=MEDIA,
        presets=MEDIA_PRESETS,
        row_type=media.MediaRow,
        stored=ReadMedia.stored,
        corpus=media.CORPUS,
        signals=media.SIGNALS,
        profile=profile,
        preload=__name__,
        key_columns=("copy_vector",),
        payload="data",
    )
    url_dedup: ClassVar[UrlDedupSettings] = UrlDedupSettings()
    """How `explain` and `remove` compare URLs."""

    @model_validator(mode="after")
    def _refuse_jsonl(self) -> Self:
        if self.output.jsonl:
            raise ValueError("output.jsonl is for text. Media are written as WebDataset shards, with a Parquet index.")
        return self

    @property
    def readers(self) -> MediaReaders:
        return self.input.for_readers()

    def fit(self, files: list[InputFile]) -> tuple[Self, list[InputFile]]:
        files = describe_files(files, self.readers)
        found = self.input.modalities or find_modalities(files, self.readers)
        modalities = tuple(each for each in MODALITIES if each in found)
        return self.model_copy(update={"input": self.input.model_copy(update={"modalities": modalities})}), files

    def warnings(self) -> Iterator[str]:
        if {media.IMAGE, media.VIDEO} & set(self.input.modalities):
            yield from (f"{name} was skipped, so {loss}." for name, loss in _WITHOUT.items() if name in self.skip)

    def suits(self, stage: Stage) -> bool:
        if not set(getattr(stage, "safeguards", ())).isdisjoint(self.skip):
            return False
        return not stage.skips or not set(self.input.modalities) <= set(stage.skips)
