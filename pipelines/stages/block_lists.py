from collections.abc import Iterator

from curation.document import Document, Drop
from curation.safety import ADDRESS_WORDS, AddressRules, BlockList, SafetySettings, compile_lists
from curation.safety.default_list import describe_default_list, fetch_default_list
from fodder_core.errors import FodderError
from fodder_core.manifest import UsedList
from fodder_core.notices import notify
from pipelines.engine import Asset, RowStage
from pipelines.engine.tally import Tally


class BlockLists(RowStage):
    """Drops the pages of listed sites, and of those whose address gives them away, before any work is spent on them."""

    name = "safety"
    settings: SafetySettings
    ignores: tuple[str, ...] = ("honor_opt_outs", "dirty_words", "gambling_words", "max_adult_score")
    reads: tuple[str, ...] = ("url",)
    _fetch_failure = ""

    def resolve(self) -> dict[str, Asset]:
        sources = {
            "block_lists": compile_lists(self.settings),
            "default_list": self.settings.default_list and self._fetch(),
            "address_rules": self.settings.address_rules and ADDRESS_WORDS.read_bytes(),
        }
        return {name: Asset.of(source) for name, source in sources.items() if source}

    def apply(self, document: Document) -> Drop | None:
        return self.check(document.url) if document.url else None

    def check(self, url: str) -> Drop | None:
        for name in self.assets:
            checker = self.load(AddressRules, name) if name == "address_rules" else self.load(BlockList, name)
            if drop := checker.check(url):
                return None if self._own is not None and self._own.allows(url) else drop
        return None

    def lists(self) -> Iterator[UsedList]:
        if rules := self.assets.get("address_rules"):
            yield UsedList(name="Fodder's address rules", sha256=rules.sha256)
        if "default_list" in self.assets:
            yield describe_default_list(self.load(BlockList, "default_list"))
        if self._own is not None:
            yield from self._own.used

    def warnings(self, summary: Tally) -> Iterator[str]:
        if self._own is not None:
            yield from self._own.warnings
        if self._fetch_failure:
            yield f"The block list UT1 was not used ({self._fetch_failure}). The next run tries again."
        elif not self.settings.block_lists and "default_list" not in self.assets:
            yield "No block list was used, so sites whose addresses look harmless were judged by their text alone."

    def _fetch(self) -> str | None:
        try:
            path = fetch_default_list()
        except FodderError as error:
            self._fetch_failure = str(error)
            notify(f"Going on without the block list UT1, as {error}.")
            return None
        return str(path) if path else None

    @property
    def _own(self) -> BlockList | None:
        return self.load(BlockList, "block_lists") if "block_lists" in self.assets else None
