from curation.document import Document, Drop
from curation.safety import SafetySettings, check_opt_out
from pipelines.engine import RowStage


class OptOuts(RowStage):
    """Drops pages whose owners ask that they are not used for training, and keeps none of their text."""

    part_of = "safety"
    settings: SafetySettings
    ignores = ("dirty_words", "gambling_words", "max_adult_score")
    reads = ("headers", "meta")
    writes = ("text", "line_kinds")

    @property
    def is_needed(self) -> bool:
        return self.settings.honor_opt_outs

    def apply(self, document: Document) -> Drop | None:
        if drop := check_opt_out(document.headers or {}, document.meta or {}):
            document.text, document.line_kinds = "", b""
        return drop
