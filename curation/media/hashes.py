"""Perceptual hashes, bit for bit as the tools that people make their lists with have them."""

import numpy as np
from PIL import Image
from scipy.fft import dctn

_PDQ_LARGEST, _PDQ_SAMPLES, _PDQ_WAVES = 512, 64, 16


def phash(image: Image.Image) -> bytes:
    """The 8 bytes of ImageHash's `phash`."""
    waves = dctn(np.asarray(image.convert("L").resize((32, 32), Image.Resampling.LANCZOS), float))[:8, :8]
    return np.packbits(waves > np.median(waves)).tobytes()


def pdq(image: Image.Image) -> bytes:
    """The 32 bytes of Meta's PDQ."""
    (small := image.copy()).thumbnail((_PDQ_LARGEST, _PDQ_LARGEST))
    luma = np.asarray(small) @ np.array([0.299, 0.587, 0.114])
    waves = dctn(_tent(small.height) @ luma @ _tent(small.width).T)[1 : 1 + _PDQ_WAVES, 1 : 1 + _PDQ_WAVES]
    return np.packbits((waves > np.median(waves)).ravel()[::-1]).tobytes()


def _tent(length: int) -> np.ndarray:
    """As a matrix: two passes of a box filter, and then evenly spaced samples."""
    window = -(-length // (2 * _PDQ_SAMPLES))
    ahead = np.arange(length) - np.arange(length)[:, None]
    box = (ahead <= window // 2) & (ahead > window // 2 - window)
    box = box / box.sum(1, keepdims=True)
    return box[((np.arange(_PDQ_SAMPLES) + 0.5) * length / _PDQ_SAMPLES).astype(int)] @ box
