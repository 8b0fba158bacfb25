from collections.abc import Iterator
from typing import BinaryIO

from curation.document import Drop
from curation.media.row import SPEECH, MediaRow, all_but
from curation.media.speech.settings import SegmentSettings
from pipelines.engine import Asset
from pipelines.stages.cutting import Cutting


class SpeechSegments(Cutting):
    """Turns a recording into segments of speech, as 16 kHz mono FLAC."""

    settings: SegmentSettings
    skips = all_but(SPEECH)
    columns = {"speech_share": float}
    working_columns = {"whole_transcript": str}

    def resolve(self) -> dict[str, Asset]:
        from classifiers.media.voice_activity import find_voice_model

        return {"voice_activity": Asset.of(find_voice_model(self.settings.model))}

    def cut(self, row: MediaRow, file: BinaryIO) -> Iterator[MediaRow]:
        from classifiers.media.voice_activity import VoiceActivity
        from curation.media.containers import Unfit
        from curation.media.speech.audio import RATE, decode_audio, to_flac
        from curation.media.speech.segments import find_segments

        frames = self.load(VoiceActivity, "voice_activity").score(decode_audio(file, 3600 * self.settings.max_hours))
        drop: Drop | None = Drop("no_speech")
        try:
            for segment in find_segments(frames, self.settings, has_transcript=bool(row.text)):
                part = row.segment(segment.start, len(segment.samples) / RATE, to_flac(segment.samples))
                part.speech_share, part.whole_transcript, drop = segment.speech_share, None, None
                if not segment.is_whole:
                    part.whole_transcript, part.text, part.uncut_text = row.text or None, "", ""
                yield part
        except Unfit as unfit:
            drop = unfit.drop
        if drop:
            row.drop = drop
            yield row

    def describe(self, row: MediaRow) -> str:
        return f"{row.seconds:.1f} seconds from {row.start:.1f} on"
