from collections.abc import Iterator

from curation.document import Document, Drop
from curation.safety import ADDRESS_WORDS, AddressRules, BlockList, SafetySettings, compile_lists
from fodder_core.manifest import UsedList
from pipelines.engine import Asset, RowStage
from pipelines.engine.tally import Tally


class BlockLists(RowStage):
    """Drops the pages of listed sites, and of those whose address gives them away, before any work is spent on them."""

    name = "safety"
    settings: SafetySettings
    ignores = ("honor_opt_outs", "dirty_words", "gambling_words")
    reads = ("url",)

    def resolve(self) -> dict[str, Asset]:
        sources = {
            "block_lists": compile_lists(self.settings),
            "address_rules": self.settings.address_rules and ADDRESS_WORDS.read_bytes(),
        }
        return {name: Asset.of(source) for name, source in sources.items() if source}

    def apply(self, document: Document) -> Drop | None:
        if not document.url:
            return None
        for name in self.assets:
            checker = self.load(AddressRules, name) if name == "address_rules" else self.load(BlockList, name)
            if drop := checker.check(document.url):
                return None if self._own is not None and self._own.allows(document.url) else drop
        return None

    def lists(self) -> Iterator[UsedList]:
        if rules := self.assets.get("address_rules"):
            yield UsedList(name="Fodder's address rules", sha256=rules.sha256)
        if self._own is not None:
            yield from self._own.used

    def warnings(self, summary: Tally) -> Iterator[str]:
        if self._own is not None:
            yield from self._own.warnings
        if not self.settings.block_lists:
            yield "No block list was used, so sites whose addresses look harmless were judged by their text alone."

    @property
    def _own(self) -> BlockList | None:
        return self.load(BlockList, "block_lists") if "block_lists" in self.assets else None
