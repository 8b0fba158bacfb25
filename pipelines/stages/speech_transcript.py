from typing import TYPE_CHECKING

import xxhash

from curation.document import Drop
from curation.language import LanguageIdentifier, LanguageSettings, check_language, resolve_model
from curation.media.row import SPEECH, MediaRow, all_but
from curation.media.speech.settings import TranscriptSettings
from pipelines.engine import Asset, Batch, Limit, RowStage

if TYPE_CHECKING:
    from curation.media.speech.transcripts import Heard


class SpeechTranscript(RowStage):
    """Whisper names a segment's language, and writes its transcript or checks the one that it has."""

    settings: TranscriptSettings
    language: LanguageSettings
    skips = all_but(SPEECH)
    reads = ("data", "whole_transcript")
    writes = ("text", "uncut_text", "language", "language_score", "words")
    columns = {"transcribed": bool, "transcript_distance": float}
    working_columns = {"heard": str}
    memoizes = wants_gpu = True
    cost = 100

    def resolve(self) -> dict[str, Asset]:
        from classifiers.media.speech_model import find_recognizer

        written = Asset.of(str(resolve_model(self.language)))
        return {"speech_recognition": Asset(*find_recognizer(self.settings.model)), "language": written}

    def apply_batch(self, batch: Batch) -> None:
        for row in batch.rows:
            row.drop = self._judge(row, self._hear(row, batch.memo))

    def limits(self, row: MediaRow) -> list[Limit]:
        return [
            Limit(self.name, "language_score", "", self.language.min_score, None),
            Limit(self.name, "transcript_distance", "", None, self.settings.max_distance),
        ]

    def describe(self, row: MediaRow) -> str:
        return row.language or ""

    def _hear(self, row: MediaRow, memo: dict) -> "Heard":
        from curation.media.speech.audio import to_samples
        from curation.media.speech.transcripts import Heard

        written, _ = self.load(LanguageIdentifier, "language").identify(row.text or row.whole_transcript or "")
        if (key := f"{xxhash.xxh3_128_hexdigest(row.data or b'')} {written}") not in memo:
            from classifiers.media.speech_recognition import Recognizer

            memo[key] = list(self.load(Recognizer, "speech_recognition").hear(to_samples(row.data or b""), written))
        return Heard(*memo[key])

    def _judge(self, row: MediaRow, heard: "Heard") -> Drop | None:
        from curation.media.speech.transcripts import check_heard, distance, find_passage

        row.heard, row.language, row.language_score = heard.text, heard.language, heard.language_score
        row.transcribed = not (row.text or row.whole_transcript)
        if not row.text:
            row.text = row.uncut_text = heard.text if row.transcribed else find_passage(row.whole_transcript, heard)
        row.words = len(row.split_words())
        if drop := check_language(heard.language, heard.language_score, self.language):
            return drop
        if row.transcribed:
            return check_heard(heard, self.settings)
        row.transcript_distance = distance(row.text, heard)
        if row.transcript_distance <= self.settings.max_distance:
            return None
        # A recogniser that is unsure proves no transcript wrong. The pair is dropped still, as nothing has checked it.
        return check_heard(heard, self.settings) or Drop("transcript_mismatch", row.transcript_distance)
