"""The encoder's vector of each text. They are most of the cost of training, so each text pays it once."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xxhash

from classifiers.embedding import Embedder
from classifiers.models import encoder_folder
from fodder_core import storage

_TEXTS_AT_ONCE = 512


def embed(texts: Sequence[str], work: Path) -> np.ndarray:
    keys, folder = [xxhash.xxh3_64_intdigest(text.encode()) for text in texts], work / "embeddings"
    known: dict[int, np.ndarray] = {}
    for path in folder.glob("*.npz"):
        with np.load(path) as arrays:
            known |= zip(arrays["keys"].tolist(), arrays["vectors"], strict=True)
    if missing := list({key: text for key, text in zip(keys, texts, strict=True) if key not in known}.items()):
        embedder = Embedder(encoder_folder())
        for start in range(0, len(missing), _TEXTS_AT_ONCE):
            new, part = zip(*missing[start : start + _TEXTS_AT_ONCE], strict=True)
            vectors = embedder.embed(part).astype(np.float16)
            with storage.publish(str(folder / f"{new[0]:016x}.npz")) as file:
                np.savez(file, keys=np.array(new, np.uint64), vectors=vectors)
            known |= zip(new, vectors, strict=True)
    return np.array([known[key] for key in keys], np.float32)
