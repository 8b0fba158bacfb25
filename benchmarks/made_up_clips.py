"""Sound and video files for the benchmarks and tests of speech and video."""

import io
from collections.abc import Iterable

import av
import numpy as np
from PIL import Image, ImageDraw, ImageFont

RATE = 16_000


def sound_file(samples, format="wav", codec="pcm_s16le", rate=RATE, layout="mono", bit_rate=0, tags=None) -> bytes:
    """`samples` are mono at 16 kHz, from -1 to 1."""
    file = io.BytesIO()
    with av.open(file, "w", format) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream(codec, rate, layout=layout, bit_rate=bit_rate)
        frame = av.AudioFrame.from_ndarray(np.float32(samples)[None], "flt", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        container.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def not_speech(seconds: int = 8) -> dict[str, np.ndarray]:
    random, time = np.random.default_rng(0), np.arange(seconds * RATE) / RATE
    white = random.normal(0, 0.2, len(time))

    def coloured(slope: float) -> np.ndarray:
        noise = np.fft.irfft(np.fft.rfft(white) / np.arange(1, len(time) // 2 + 2).clip(20 * seconds) ** slope)
        return 0.2 * noise / noise.std()

    pitch = 220 * 2 ** (random.integers(0, 13, 4 * seconds).repeat(RATE // 4) / 12)
    notes = sum(np.sin(2 * np.pi * overtone * pitch * time) / overtone for overtone in range(1, 6))
    return {
        "silence": 0 * time,
        "hiss": white / 200,
        "white noise": white,
        "pink noise": coloured(0.5),
        "brown noise": coloured(1),
        "noise in bursts": coloured(0.5) * np.sin(4 * np.pi * time) ** 2,
        "hum": 0.3 * np.sign(np.sin(2 * np.pi * 50 * time)),
        "siren": 0.3 * np.sin(2 * np.pi * (700 * time + 50 * np.sin(2 * np.pi * time))),
        "clicks": 0.8 * (random.random(len(time)) < 0.0005),
        "melody": 0.2 * notes * np.exp(-8 * (time % 0.25)),
    }


def video_file(pictures: Iterable[Image.Image], rate=10, format="mp4", tags=None, rotation=0, sound=False) -> bytes:
    file, pictures = io.BytesIO(), list(pictures)
    with av.open(file, "w", format) as container:
        container.metadata.update(tags or {})
        stream = container.add_stream("libx264", rate, {"preset": "superfast", "g": "12", "threads": "1"})
        stream.width, stream.height = pictures[0].size
        stream.pix_fmt = "yuv444p" if stream.width % 2 or stream.height % 2 else "yuv420p"
        if rotation:
            stream.set_display_rotation(rotation)
        if sound:
            track = container.add_stream("aac", RATE, layout="mono")
            frame = av.AudioFrame.from_ndarray(np.zeros((1, RATE // 2), np.float32), "flt", "mono")
            frame.sample_rate, frame.pts = RATE, 0
            container.mux([*track.encode(frame), *track.encode(None)])
        for picture in pictures:
            container.mux(stream.encode(av.VideoFrame.from_image(picture)))
        container.mux(stream.encode(None))
    return file.getvalue()


def with_text(picture: Image.Image, lines: list[str], size: float, top: float, on_band: bool = False) -> Image.Image:
    """`size` and `top` are shares of the height. The letters are white, with a black outline or on a black band."""
    picture, pixels = picture.copy(), round(size * picture.height)
    draw, place = ImageDraw.Draw(picture), (picture.width // 2, round(top * picture.height))
    text = {"text": "\n".join(lines), "font": ImageFont.load_default(pixels), "anchor": "ma", "align": "center"}
    if on_band:
        draw.rectangle((0, place[1], picture.width, draw.textbbox(place, **text)[3] + pixels // 4), "black")
    draw.text(place, **text, fill="white", stroke_width=0 if on_band else max(1, pixels // 12), stroke_fill="black")
    return picture
