from collections.abc import Iterator

from curation.document import Document, Drop
from curation.safety import BlockList, SafetySettings, compile_lists
from pipelines.engine import Asset, RowStage
from pipelines.engine.tally import Tally


class BlockLists(RowStage):
    """Drops the pages of listed sites, before any work is spent on them."""

    name = "safety"
    settings: SafetySettings
    ignores = ("honor_opt_outs", "dirty_words", "gambling_words")
    reads = ("url",)

    def resolve(self) -> dict[str, Asset]:
        compiled = compile_lists(self.settings)
        return {"block_lists": Asset.of(compiled)} if compiled else {}

    def apply(self, document: Document) -> Drop | None:
        return self.load(BlockList, "block_lists").check(document.url) if self.assets and document.url else None

    def warnings(self, summary: Tally) -> Iterator[str]:
        if self.assets:
            yield from self.load(BlockList, "block_lists").warnings
        else:
            yield "No block list is set (safety.block_lists), so no site was blocked by name."
