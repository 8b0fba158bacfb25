"""Made-up pictures, and the files that hold them."""

import gzip
import io
import tarfile

import numpy as np
from PIL import Image, ImageDraw, ImageFont

GPS_INFO, MAKE, ORIENTATION = 0x8825, 0x010F, 0x0112


def picture(seed, size=(96, 80)):
    """Smooth blots of colour."""
    cells = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), np.uint8)
    return Image.fromarray(cells).resize(size, Image.Resampling.BICUBIC)


def sign(*lines, size=(640, 240)):
    image = Image.new("RGB", size, "white")
    for number, line in enumerate(lines):
        ImageDraw.Draw(image).text((20, 20 + 60 * number), line, "black", ImageFont.load_default(32))
    return image


def saved(image, format="JPEG", **options):
    image.save(file := io.BytesIO(), format, **options)
    return file.getvalue()


def jpeg(seed, **options):
    return saved(picture(seed), **options)


def camera_notes(orientation=1):
    exif = Image.Exif()
    exif.update({MAKE: "SecretCam", ORIENTATION: orientation})
    exif.get_ifd(GPS_INFO).update({1: "N", 2: (52.0, 31.0, 12.0)})
    return exif


def write_files(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def tar(files, mode="w"):
    with tarfile.open(fileobj=(file := io.BytesIO()), mode=mode) as archive:
        for name, content in files.items():
            content, header = content.encode() if isinstance(content, str) else content, tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return file.getvalue()


def response(url, content, headers=""):
    """A record of a WARC file."""
    kind, body = ("text/html", content.encode()) if isinstance(content, str) else ("image/jpeg", content)
    block = f"HTTP/1.1 200 OK\r\nContent-Type: {kind}\r\n{headers}\r\n".encode() + body
    head = f"WARC/1.0\r\nWARC-Type: response\r\nWARC-Target-URI: {url}\r\nContent-Length: {len(block)}\r\n\r\n"
    return gzip.compress(head.encode() + block + b"\r\n\r\n")
