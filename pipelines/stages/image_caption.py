from collections.abc import Iterator

from curation.document import Drop
from curation.media.captions import check_caption
from curation.media.row import IMAGE, MediaRow, all_but
from curation.media.settings import CaptionSettings
from pipelines.curate.funnel import total
from pipelines.engine import RowStage
from pipelines.engine.tally import Tally


class ImageCaption(RowStage):
    """Drops images whose caption is missing, or is a file's name, an address or a placeholder."""

    name = "caption"
    settings: CaptionSettings
    skips = all_but(IMAGE)
    reads = ("text", "is_page")

    def apply(self, row: MediaRow) -> Drop | None:
        return None if row.is_page and row.text else check_caption(row.text, self.settings)

    def warnings(self, summary: Tally) -> Iterator[str]:
        funnel = summary.get("funnel", {})
        if 2 * total(funnel.get(self.name, {}).get("no_caption", {})) > total(funnel):
            yield "Most records came with no caption. If a field holds them, name it with --set input.text_field=NAME"
