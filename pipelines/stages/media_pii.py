from collections.abc import Sequence

from curation import privacy
from curation.document import Drop
from curation.media.row import MediaRow
from pipelines.engine import Stage
from pipelines.stages.pii import Pii


class MediaPii(Pii):
    """Applies the policy for personal data to a caption or transcript, and to all else that is published as text."""

    name = "pii"

    def follow(self, stages: Sequence[Stage]) -> None:
        super().follow(stages)
        self.writes = (*self.writes, "page_url")

    def apply(self, row: MediaRow) -> Drop | None:  # type: ignore[override]
        row.page_url = row.page_url and privacy.scrub_url(row.page_url, self.settings)
        return super().apply(row)
