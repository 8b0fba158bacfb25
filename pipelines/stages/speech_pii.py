from collections.abc import Sequence

from curation.document import Drop
from curation.media.row import SPEECH, MediaRow, all_but
from curation.privacy import PiiSettings
from pipelines.engine import RowStage, Stage


class SpeechPii(RowStage):
    """Drops a segment with personal data. To redact its transcript would leave the data in the sound."""

    part_of = "pii"
    settings: PiiSettings
    skips = all_but(SPEECH)
    reads: tuple[str, ...] = ("text",)

    def follow(self, stages: Sequence[Stage]) -> None:
        if any("heard" in stage.working_columns for stage in stages):
            self.reads = ("text", "heard")

    def apply(self, row: MediaRow) -> Drop | None:
        from curation.media.speech.privacy import find_spoken_pii

        # A transcript may leave out what is said, or hide it.
        texts = {getattr(row, column) for column in self.reads}
        found = sorted({kind for text in texts for kind in find_spoken_pii(text, self.settings)})
        return Drop("personal_data", ", ".join(found)) if found else None
