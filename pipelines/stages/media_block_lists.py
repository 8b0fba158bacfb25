from collections.abc import Iterator

from curation.document import Drop
from curation.media.row import MediaRow
from curation.safety.settings import SiteSettings
from pipelines.engine.tally import Tally
from pipelines.stages.block_lists import BlockLists


class MediaBlockLists(BlockLists):
    """Drops the media of listed sites, and those that a page of such a site showed."""

    name = "safety"
    settings: SiteSettings  # type: ignore[assignment]
    ignores = ("honor_opt_outs",)
    reads = ("url", "page_url")

    def apply(self, row: MediaRow) -> Drop | None:  # type: ignore[override]
        return next(filter(None, (self.check(url) for url in (row.url, row.page_url) if url)), None)

    def warnings(self, summary: Tally) -> Iterator[str]:
        if summary.get("sites", {}).get("records"):
            yield from super().warnings(summary)
