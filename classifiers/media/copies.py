"""Vectors by which copies of a picture are known."""

from collections.abc import Sequence

import numpy as np
from PIL import Image

from classifiers.media.vision import VisionModel, unit

_SIDE = 256


class CopyEncoder(VisionModel):
    def embed(self, images: Sequence[Image.Image]) -> np.ndarray:
        """Each is made square first, as the model's own crop would compare only the middles of wide pictures."""
        squares = [image.resize((_SIDE, _SIDE), Image.Resampling.BICUBIC) for image in images]
        return unit(self.look(squares, lambda **given: self.network(**given).pooler_output))
