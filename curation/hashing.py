"""Mixing arrays of hashes."""

import numpy as np


def scramble(values: np.ndarray) -> np.ndarray:
    """MurmurHash3's 64-bit finalizer: one to one, and every bit in moves every bit out."""
    values = (values ^ (values >> np.uint64(33))) * np.uint64(0xFF51AFD7ED558CCD)
    values = (values ^ (values >> np.uint64(33))) * np.uint64(0xC4CEB9FE1A85EC53)
    return values ^ (values >> np.uint64(33))
