"""Whether a file is an image, a video or speech."""

import re

from curation.media.row import IMAGE, SPEECH, VIDEO
from fodder_core import storage

_EXTENSIONS = {
    IMAGE: "jpg jpeg jpe jfif png webp gif bmp tif tiff avif",
    VIDEO: "mp4 m4v mov mkv webm avi mpg mpeg ogv flv wmv",
    SPEECH: "wav flac mp3 ogg oga opus m4a aac aif aiff wma amr",
}
BY_EXTENSION = {extension: modality for modality, listed in _EXTENSIONS.items() for extension in listed.split()}
_MAGIC = {
    IMAGE: rb"\xff\xd8\xff|\x89PNG|GIF8|RIFF....WEBP|BM....\0\0\0\0|II\*\0|MM\0\*|....ftypavi[fs]",
    SPEECH: rb"RIFF....WAVE|fLaC|OggS(?!.{24}\x80theora)|ID3|\xff[\xe0-\xfb]|FORM|#!AMR|....ftypM4A",
    VIDEO: rb"....ftyp(?!hei|mif1)|\x1a\x45\xdf\xa3|RIFF....AVI |FLV|OggS|\0\0\x01\xba",
}


def modality_by_name(path: str) -> str | None:
    _, dot, extension = storage.name(path).rpartition(".")
    return BY_EXTENSION.get(extension.lower()) if dot else None


def modality_by_content(data: bytes) -> str | None:
    return next((modality for modality, magic in _MAGIC.items() if re.match(magic, data, re.DOTALL)), None)
