"""Resampling by the n-grams of captions (Llama 3, section 7.1.1)."""

import numpy as np

from curation.hashing import scramble
from curation.words import split_words


def grams_of(caption: str, max_words: int) -> np.ndarray:
    """The hashes of its distinct n-grams."""
    words = split_words(caption).hashes
    grams = [scramble(words)]
    for length in range(1, max_words):
        grams.append(scramble(grams[-1][:-1] + words[length:]))
    return np.unique(np.concatenate(grams))


def is_drawn(grams: np.ndarray, frequencies: np.ndarray, threshold: int, seed: int) -> bool:
    """Whether any is drawn, each with probability sqrt(threshold / frequency). A caption without words stays."""
    lots = scramble(grams ^ np.uint64(seed)) / 2.0**64
    return not len(grams) or bool((lots <= np.sqrt(threshold / frequencies)).any())
