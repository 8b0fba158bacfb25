from curation.media.row import SPEECH, MediaRow, all_but
from curation.privacy import PiiSettings
from pipelines.engine import RowStage


class SpeechDroppedText(RowStage):
    """Keeps a transcript with personal data out of `dropped/`, where redaction would miss what is spelled out."""

    pii: PiiSettings
    skips = all_but(SPEECH)
    can_skip = can_drop = False
    sees_dropped = True
    reads = writes = ("text", "uncut_text")

    def apply(self, row: MediaRow) -> None:
        from curation.media.speech.privacy import find_spoken_pii

        if row.drop and find_spoken_pii(row.uncut_text or row.text, self.pii.hiding_all()):
            row.text = row.uncut_text = ""

    def describe(self, row: MediaRow) -> None:
        return None
