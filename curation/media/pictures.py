"""Decoding, blurring and encoding pictures."""

import io
import math
import warnings
from collections.abc import Iterable
from contextlib import suppress

import numpy as np
from PIL import Image, ImageCms, ImageOps, JpegImagePlugin

from curation.document import Drop

Box = tuple[int, int, int, int]
"""Left, top, right and bottom, in pixels."""

# Pillow knows many more. Some are little tested, and for EPS it would run Ghostscript.
_FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF")
_LONGEST_JPEG_SIDE = 65_500
_QUALITY = 95
_CELLS = 4


def measure(data: bytes, max_pixels: int) -> tuple[int, int] | Drop:
    """The width and height of a picture that decodes. One that is too large is told by its header."""
    too_large = f"over input.max_pixels ({max_pixels:,})"
    try:
        width, height = _open(data).size
        if width * height > max_pixels:
            return Drop("too_many_pixels", f"{width:,} × {height:,} is {too_large}")
        if max(width, height) > _LONGEST_JPEG_SIDE:
            return Drop("too_many_pixels", f"a side is over {_LONGEST_JPEG_SIDE:,}, which JPEG can't hold")
        return decode(data).size
    except Image.DecompressionBombError:
        return Drop("too_many_pixels", too_large)
    except Image.UnidentifiedImageError:
        return Drop("damaged_record", f"it is none of {', '.join(_FORMATS)}")
    except MemoryError:
        raise
    except Exception as error:  # Pillow's readers fail in ways that they don't list.
        return Drop("damaged_record", f"decoding it failed with {type(error).__name__}")


def decode(data: bytes) -> Image.Image:
    """The first frame as a browser shows it: upright, in sRGB, and on white. It has no metadata."""
    with warnings.catch_warnings(action="ignore"):  # Of broken EXIF.
        image = ImageOps.exif_transpose(_open(data))
    profile = image.info.get("icc_profile")
    if image.mode.startswith("I"):  # Converting 16 bits would clip them.
        image = Image.fromarray((np.asarray(image) >> 8).clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA")).convert("RGB")
    if profile:
        with suppress(ImageCms.PyCMSError):  # Browsers, too, pass over a profile that is broken or doesn't fit.
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, io.BytesIO(profile), srgb, outputMode="RGB") or image
    image = image.convert("RGB")
    image.info = {}
    return image


def encode(image: Image.Image, original: bytes = b"", quality: int = _QUALITY) -> bytes:
    """As JPEG. With the tables of an `original` that is one too, it loses next to nothing and keeps its size."""
    options: dict = {"quality": quality, "subsampling": "4:4:4"}
    if isinstance(old := original and _open(original), JpegImagePlugin.JpegImageFile) and old.mode in ("RGB", "L"):
        options = {"qtables": list(old.quantization.values()), "subsampling": JpegImagePlugin.get_sampling(old)}
    image.save(file := io.BytesIO(), "JPEG", **options)
    return file.getvalue()


def blur(image: Image.Image, boxes: Iterable[Box]) -> None:
    """In place. A box keeps only the mean colours of 4 × 4 cells: unlike a Gaussian blur, that can't be undone."""
    for left, top, right, bottom in boxes:
        box = max(0, left), max(0, top), min(image.width, right), min(image.height, bottom)
        if box[0] < box[2] and box[1] < box[3]:
            part = image.crop(box)
            cells = part.resize((_CELLS, _CELLS), Image.Resampling.BOX)
            image.paste(cells.resize(part.size, Image.Resampling.BILINEAR), box)


def cover(image: Image.Image, boxes: Iterable[Box]) -> None:
    """In place, with black. Blurred text can be guessed."""
    for box in boxes:
        image.paste("black", tuple(box))  # type: ignore[arg-type]


def shrink(image: Image.Image, pixels: int) -> Image.Image:
    """To about this many pixels, if it has more."""
    scale = min(1, math.sqrt(pixels / (image.width * image.height)))
    return image.resize((math.ceil(scale * image.width), math.ceil(scale * image.height)), Image.Resampling.LANCZOS)


def _open(data: bytes) -> Image.Image:
    with warnings.catch_warnings(action="ignore"):  # Of large pictures, for which we have a limit of our own.
        return Image.open(io.BytesIO(data), formats=_FORMATS)
