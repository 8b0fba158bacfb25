"""Opening sound and video files with FFmpeg, which then reads those bytes and no others."""

import contextlib
from collections.abc import Iterator
from typing import IO

import av
from av.container import InputContainer

from curation.document import Drop

# Playlists, such as HLS, DASH and concat, are not among them.
_FORMATS = "aac,aiff,amr,asf,au,avi,caf,flac,flv,matroska,mov,mp3,mpeg,mpegts,nistsphere,ogg,w64,wav"


class Unfit(Exception):
    """A file that is damaged, or past a limit."""

    def __init__(self, reason: str, detail: str | float = "") -> None:
        self.drop = Drop(reason, detail)


@contextlib.contextmanager
def open_container(file: IO[bytes], max_pixels: int) -> Iterator[InputContainer]:
    """FFmpeg decodes a few frames as it opens a file, cover pictures too, so it needs the limit on pixels already."""
    # No protocol is named "none", so whatever a container refers to stays unopened.
    options = {"format_whitelist": _FORMATS, "protocol_whitelist": "none", "max_pixels": str(max_pixels)}
    with errors_as_damage(), av.open(file, "r", options=options, metadata_errors="replace") as container:
        yield container


@contextlib.contextmanager
def errors_as_damage() -> Iterator[None]:
    try:
        yield
    except av.FFmpegError as error:
        raise Unfit("damaged_record", f"it can't be decoded: {error.strerror}") from error
