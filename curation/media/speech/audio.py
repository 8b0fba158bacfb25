"""Any recording as 16 kHz mono samples, a few seconds at a time, and samples as FLAC."""

import io
import itertools
from collections.abc import Iterable, Iterator
from typing import IO

import av
import numpy as np
from av.container import InputContainer

from curation.media.containers import Unfit, open_container

RATE = 16_000
CHUNK = 1 << 16
"""Samples in each chunk but the last."""

_LOWEST_RATE = 4_000
_SPARE_PACKETS, _SPARE_SHARE = 2, 0.01


def decode_audio(file: IO[bytes], max_seconds: float) -> Iterator[np.ndarray]:
    """Chunks of 16-bit samples. Raises `Unfit`, possibly after some chunks."""
    too_long = Unfit("too_long", f"over {max_seconds:,.0f} seconds")
    with open_container(file, max_pixels=1) as container:
        if not container.streams.audio:
            raise Unfit("no_sound")
        if (container.duration or 0) > max_seconds * av.time_base:
            raise too_long
        held, count = bytearray(), 0
        for frame in _resample(_decode(container)):
            if (count := count + frame.samples) > max_seconds * RATE:
                raise too_long
            held += frame.to_ndarray().tobytes()
            while len(held) >= 2 * CHUNK:
                yield np.frombuffer(held[: 2 * CHUNK], np.int16)
                del held[: 2 * CHUNK]
        if held:
            yield np.frombuffer(held, np.int16)


def _decode(container: InputContainer) -> Iterator[av.AudioFrame]:
    """MP3 files that play well often have a tag or some junk between their packets, so a few may fail."""
    failures = 0
    for count, packet in enumerate(container.demux(container.streams.audio[0])):
        try:
            yield from packet.decode()
        except av.InvalidDataError:
            if (failures := failures + 1) > _SPARE_PACKETS + _SPARE_SHARE * count:
                raise


def _resample(frames: Iterable[av.AudioFrame]) -> Iterator[av.AudioFrame]:
    """The format may change midway, as where two MP3 files were joined."""
    for (rate, *_), alike in itertools.groupby(frames, lambda f: (f.sample_rate, f.format.name, f.layout.name)):
        if rate < _LOWEST_RATE:
            raise Unfit("low_sample_rate", f"{rate} Hz")
        resampler = av.AudioResampler("s16", "mono", RATE, threads=1)
        for frame in itertools.chain(alike, [None]):
            yield from resampler.resample(frame)


def to_flac(samples: np.ndarray) -> bytes:
    """The file holds the samples and nothing else: no tags, and no encoder's version."""
    file = io.BytesIO()
    with av.open(file, "w", "flac", container_options={"fflags": "bitexact", "metadata_header_padding": "0"}) as flac:
        stream = flac.add_stream("flac", RATE, layout="mono", format="s16")
        frame = av.AudioFrame.from_ndarray(samples[None], "s16", "mono")
        frame.sample_rate, frame.pts = RATE, 0
        flac.mux([*stream.encode(frame), *stream.encode(None)])
    return file.getvalue()


def to_samples(data: bytes) -> np.ndarray:
    """All of a short recording, from -1 to 1."""
    return np.concatenate(list(decode_audio(io.BytesIO(data), np.inf))) / np.float32(1 << 15)
