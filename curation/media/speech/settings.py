"""The settings of the speech stages."""

from pydantic import Field

from fodder_core.settings import Settings


class SegmentSettings(Settings):
    """Find the speech in a recording, and cut it at pauses (Llama 3, 8.1.1)."""

    model: str | None = None
    """A file with Silero VAD's sequence model, as ONNX. Left out, the one in the `silero-vad` package."""
    min_score: float = Field(0.7, gt=0, lt=1)
    """Speech is what the voice-activity model scores over this."""
    min_speech_seconds: float = Field(0.25, gt=0)
    """A segment holds at least this much speech."""
    max_seconds: float = Field(60, ge=5, le=600)
    """The longest segment."""
    max_pause_seconds: float = Field(2, ge=1)
    """A longer pause ends a segment, and is left out."""
    max_hours: float = Field(10, gt=0)
    """Drop longer recordings."""


class TranscriptSettings(Settings):
    """Identify the spoken language, write the transcripts that are missing, and check the others."""

    model: str = "openai/whisper-small"
    """A multilingual Whisper model: its name on the Hugging Face hub, or its folder."""
    max_distance: float = Field(0.4, ge=0, le=1)
    """Drop a pair if more than this share of the letters differ between its transcript and what is heard."""
    min_log_probability: float = Field(-1, le=0)
    """Where the model writes the transcript, drop it if its tokens are less probable than this on average."""


class SpeechCopySettings(Settings):
    """Keep one of each set of copies of a recording. The same words, said anew, are no copy."""

    threshold: float = Field(0.9, gt=0, lt=1)
    """Segments are copies from this cosine of their fingerprints on."""
