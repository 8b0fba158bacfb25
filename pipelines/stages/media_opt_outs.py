from curation.document import Drop
from curation.media.row import MediaRow
from curation.safety import check_opt_out
from curation.safety.settings import SiteSettings
from pipelines.engine import RowStage


class MediaOptOuts(RowStage):
    """Drops crawled images whose owners, or whose pages' owners, refuse training. It keeps nothing of them."""

    part_of = "safety"
    settings: SiteSettings
    reads = ("headers", "meta")
    writes = ("text", "data")

    @property
    def is_needed(self) -> bool:
        return self.settings.honor_opt_outs

    def apply(self, row: MediaRow) -> Drop | None:
        if drop := check_opt_out(row.headers or {}, row.meta or {}, is_media=True):
            row.text, row.data = "", None
        return drop
