from curation.media import copies
from curation.media.row import SPEECH, MediaRow, all_but
from pipelines.engine import RowStage


class SpeechVectors(RowStage):
    """Fingerprints the sound of each segment, for the search for its copies."""

    part_of = "dedup"
    skips = all_but(SPEECH)
    reads = ("data",)
    writes = ("copy_vector",)

    def apply(self, row: MediaRow) -> None:
        from curation.media.speech.audio import to_samples
        from curation.media.speech.fingerprint import fingerprint

        row.copy_vector = copies.fingerprint(fingerprint(to_samples(row.data or b"")), "")
