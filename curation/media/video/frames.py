"""Decoding a clip within limits."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction
from typing import NamedTuple

import av
from PIL import Image

from curation.media.containers import Unfit, open_container
from curation.media.video.settings import MOST_PIXELS, ClipSettings

# FFmpeg holds its limit against a frame's padded size. It is there to save memory, and ours gives the reason.
_PADDING_PIXELS = 1 << 22
_USUAL_RATE, _WIDEST_PIXEL = 25, 3
_WIDEST = ClipSettings(max_pixels=MOST_PIXELS, max_frames=1 << 62, max_seconds=1e18)
"""For a clip that has passed the user's limits."""


class Frame(NamedTuple):
    start: float
    """In seconds from the clip's first frame."""
    rate: Fraction
    """The clip's usual frames a second."""
    raw: av.VideoFrame
    pixel_shape: Fraction

    @property
    def end(self) -> float:
        return self.start + 1 / self.rate

    def picture(self) -> Image.Image:
        """As a player shows it: upright, with square pixels."""
        width = max(1, round(self.raw.width * self.pixel_shape))
        image = self.raw.to_image(width=width, height=self.raw.height, threads=1)
        return image.rotate(turn, expand=True) if (turn := round(self.raw.rotation / 90) * 90) else image


def decode_video(data: bytes, limits: ClipSettings = _WIDEST) -> Iterator[Frame]:
    """Raises `Unfit`, possibly after some frames: a header may understate anything."""
    with open_container(io.BytesIO(data), decoder_pixels := limits.max_pixels + _PADDING_PIXELS) as container:
        streams = [each for each in container.streams.video if each.disposition.attached_pic not in each.disposition]
        if not streams:
            raise Unfit("no_video")
        stream = streams[0]
        if stream.codec_context is None:
            raise Unfit("damaged_record", "there is no decoder for its codec")
        _check(stream.width * stream.height, stream.frames, (container.duration or 0) / av.time_base, limits)
        stream.codec_context.options = {"max_pixels": str(decoder_pixels)}
        stream.codec_context.thread_count = 1
        shape = stream.sample_aspect_ratio or Fraction(1)
        shape = shape if 1 / _WIDEST_PIXEL <= shape <= _WIDEST_PIXEL else Fraction(1)
        rate = stream.guessed_rate or Fraction(_USUAL_RATE)
        step = 1 / float(rate)
        origin, start, tick = None, -step, float(stream.time_base or step)
        for count, raw in enumerate(container.decode(stream), 1):
            # AVI stores no times to show frames at. Elsewhere they may start again, where files were joined.
            time = raw.time if container.format.name != "avi" else None if raw.dts is None else raw.dts * tick
            if time is not None and (origin is None or time - origin <= start):
                origin = time - start - step
            start = start + step if time is None or origin is None else time - origin
            _check(raw.width * raw.height, count, start + step, limits)
            yield Frame(start, rate, raw, shape)
        if start < 0:
            raise Unfit("damaged_record", "it has no frame that can be decoded")


def pictures_at(data: bytes, times: Iterable[float]) -> Iterator[Image.Image]:
    """The frames that show at these rising times, each once."""
    times = iter(times)
    wanted = next(times, None)
    for frame in decode_video(data):
        if wanted is None:
            return
        if frame.end > wanted:
            yield frame.picture()
            wanted = next((time for time in times if time >= frame.end), None)


def middle_frame(data: bytes, seconds: float | None) -> Image.Image | None:
    """Of a clip that has not been measured, the first, if that is within the default limits."""
    try:
        if seconds is None:
            return next(decode_video(data, ClipSettings())).picture()
        return next(pictures_at(data, spread(seconds, 1)))
    except Unfit:
        return None


def spread(seconds: float, count: int) -> list[float]:
    """The middles of `count` equal parts of a clip."""
    return [seconds * (part + 0.5) / count for part in range(count)]


def _check(pixels: int, frames: int, seconds: float, limits: ClipSettings) -> None:
    if pixels > limits.max_pixels:
        raise Unfit("too_many_pixels", f"{pixels:,}")
    if frames > limits.max_frames:
        raise Unfit("too_many_frames", f"over {limits.max_frames:,}")
    if seconds > limits.max_seconds:
        raise Unfit("too_long", f"over {limits.max_seconds:,.0f} seconds")
