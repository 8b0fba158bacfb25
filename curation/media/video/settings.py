"""The settings of the video stages."""

from pydantic import Field

from fodder_core.settings import Settings

MOST_PIXELS = 8192 * 4608


class ClipSettings(Settings):
    """Limits on a clip. They are held against its header, and again as it is decoded."""

    max_pixels: int = Field(4096 * 2304, ge=1, le=MOST_PIXELS)
    """In one frame."""
    max_frames: int = Field(36_000, ge=1)
    """Ten minutes at 60 frames a second."""
    max_seconds: float = Field(600, gt=0)
    """Drop longer clips."""


class ScreeningSettings(Settings):
    """Which frames are held against the hash lists, and judged by the classifier of unsafe images."""

    every_seconds: float = Field(1, ge=0.01)
    """The time from one such frame to the next."""


class VideoCaptionSettings(Settings):
    """Clean up the captions of clips (Llama 3, 7.1.2)."""

    required: bool = False
    """Drop clips that have no caption."""
    min_words: int = Field(3, ge=0)
    """Drop clips whose caption is shorter. In scripts without spaces, each character counts as a word."""
    fix_capitals: bool = True
    """Turn captions in capitals into sentences."""


class MotionSettings(Settings):
    """Drop still pictures and slide shows."""

    min_motion: float = Field(0.2, ge=0, le=1)
    """The least share of a clip's time in which something moves."""


class OverlaySettings(Settings):
    """Drop clips with much text on them."""

    max_text_share: float = Field(0.05, ge=0, le=1)
    """The greatest share of the picture that words may cover, on average."""
    frames: int = Field(3, ge=1)
    """How many are read, spread over the clip."""


class VideoMatchSettings(Settings):
    """Drop clips that match their caption poorly. The model is `quality.model`, and each model needs its own limits."""

    min_frame_score: float = Field(0.0, ge=-1, le=1)
    """The least cosine of the caption and the middle frame. It is mild, as that frame may miss the action."""
    min_score: float = Field(0.07, ge=-1, le=1)
    """The least mean cosine of the caption and the better half of the frames."""
    frames: int = Field(8, ge=1, le=256)
    """How many are compared with the caption, spread over the clip."""
