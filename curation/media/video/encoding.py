"""A clip written anew from its pixels, with its faces blurred."""

import io
from collections.abc import Iterable, Iterator
from fractions import Fraction

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

from curation.media.containers import Unfit, errors_as_damage
from curation.media.pictures import blur
from curation.media.video.frames import Frame

FACE = np.dtype([("time", "<f8"), ("box", "<i4", 4)])
"""A face that was found in the frame that starts at `time`."""

_CARRY_SECONDS = 0.25
_TICK = Fraction(1, 90_000)
_MOST_BYTES, _LONGEST_SIDE = 1 << 30, 16_384
# With one thread and no shortcuts of its CPU, x264 writes the same bytes everywhere.
_X264 = {"crf": "20", "preset": "veryfast", "x264-params": "threads=1:cpu-independent=1"}


def with_faces_blurred(frames: Iterable[Frame], faces: np.ndarray) -> Iterator[tuple[Frame, Image.Image]]:
    """A detector misses a face in some frames, so each place stays blurred for a moment before and after."""
    times = np.ascontiguousarray(faces["time"])
    for frame in frames:
        first, last = times.searchsorted([frame.start - _CARRY_SECONDS, frame.start + _CARRY_SECONDS])
        blur(picture := frame.picture(), faces["box"][first:last].tolist())
        yield frame, picture


@errors_as_damage()
def to_mp4(pictures: Iterable[tuple[Frame, Image.Image]]) -> bytes:
    """H.264 at the frames' own times. No sound, subtitles, tags, location or other track comes along."""
    file = io.BytesIO()
    with av.open(file, "w", "mp4", container_options={"fflags": "bitexact"}) as mp4:
        stream, tick = None, -1
        for frame, picture in pictures:
            if stream is None:
                if max(picture.size) > _LONGEST_SIDE:
                    raise Unfit("too_many_pixels", f"a side is over {_LONGEST_SIDE:,}, which H.264 can't hold")
                stream = mp4.add_stream("libx264", frame.rate, _X264, pix_fmt="yuv420p", time_base=_TICK)
                codec = stream.codec_context
                codec.width, codec.height = map(even, picture.size)
                codec.color_trc, codec.color_primaries = frame.raw.color_trc, frame.raw.color_primaries
                codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
            new = av.VideoFrame.from_image(picture).reformat(
                codec.width, codec.height, "yuv420p", dst_colorspace="ITU709", dst_color_range="MPEG", threads=1
            )
            new.pts = tick = max(tick + 1, round(frame.start / _TICK))
            new.time_base = _TICK
            mp4.mux(stream.encode(new))
            if file.tell() > _MOST_BYTES:
                raise Unfit("too_large", "over 1 GiB as H.264")
        assert stream
        mp4.mux(stream.encode(None))
    return file.getvalue()


def even(side: int) -> int:
    """H.264 keeps one colour for four pixels, so it takes only even sizes."""
    return side + side % 2
