"""A page as a vector, by the lower layers of a multilingual encoder."""

import os
from collections.abc import Sequence

import numpy as np

# The top layers were tuned to forget all but a sentence's meaning, and tell junk worse than the middle ones.
_LAYERS = (4, 7)
_WINDOWS, _WINDOW_TOKENS, _WINDOW_CHARS = 3, 63, 600


class Embedder:
    """It reads three windows of each text, since raw pages start with menus and spam hides behind a sound start."""

    def __init__(self, folder: str, device: str | None = None) -> None:
        """Without a torch `device` it takes the GPU where there is one, and else runs in int8, without torch."""
        from tokenizers import Tokenizer  # Every run imports this module, with or without the encoder.

        self._tokenizer = Tokenizer.from_file(os.path.join(folder, "tokenizer.json"))
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._first, self._last = self._tokenizer.encode("").ids
        if device := device or find_gpu():
            from classifiers.encoder import LayerMeans

            self._run = LayerMeans(folder, _LAYERS, device).mean_tokens
        else:
            from classifiers.quantized_bert import QuantizedBert

            self._run = QuantizedBert(folder, _LAYERS).mean_tokens

    def embed(self, texts: Sequence[str]) -> np.ndarray:
        return self._run([self._tokenize(text) for text in texts])

    def _tokenize(self, text: str) -> list[int]:
        cut = " ".join(_windows(text, _WINDOW_CHARS)).encode(errors="replace").decode()
        ids = self._tokenizer.encode(cut, add_special_tokens=False).ids
        return [self._first, *(each for window in _windows(ids, _WINDOW_TOKENS) for each in window), self._last]


def find_gpu() -> str | None:
    """Importing torch takes seconds, so it is asked only where NVIDIA's driver, or that of WSL, has a device."""
    if not any(map(os.path.exists, ("/dev/nvidiactl", "/dev/dxg"))):
        return None
    import torch

    return "cuda" if torch.cuda.is_available() else None


def _windows(items: Sequence, width: int) -> list:
    if len(items) <= _WINDOWS * width:
        return [items]
    return [items[start : start + width] for start in (part * len(items) // _WINDOWS for part in range(_WINDOWS))]
