from pathlib import Path

from curation import safety
from curation.document import Document, Drop
from pipelines.engine import Asset, Limit, RowStage


class DirtyWords(RowStage):
    """Drops pages dense in listed words (Llama 3, 3.1.1)."""

    part_of, reasons = "safety", ("dirty_words",)
    settings: safety.SafetySettings
    reads = ("text", "language")
    writes = ("values",)

    @property
    def is_needed(self) -> bool:
        return self.settings.dirty_words.enabled

    def resolve(self) -> dict[str, Asset]:
        return {"dirty_words": Asset.of(safety.compile_dirty_words(self.settings))}

    def apply(self, document: Document) -> Drop | None:
        lists = self.load(_read_lists, "dirty_words")
        document.values["dirty_word_density"], drop = lists.check(
            document.split_words(), document.language, self.settings
        )
        return drop

    def limits(self, document: Document) -> list[Limit]:
        return [Limit(self.group, "dirty_word_density", "", None, self.settings.dirty_words.max_density)]

    def describe(self, document: Document) -> str:
        return ""


def _read_lists(path: str) -> safety.DirtyWords:
    return safety.DirtyWords(Path(path).read_bytes())
