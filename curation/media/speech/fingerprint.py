"""What the copies of a recording share, however they were compressed, resampled, amplified or padded."""

import numpy as np

from curation.media.speech.audio import RATE

_WINDOW, _HOP = 512, 128
_EDGES = np.geomspace(300, 3400, 17) * _WINDOW // RATE
"""The telephone's band, which every codec keeps."""
_MOMENTS, _REACH = 33, 1.7
_FLOOR = 0.05  # Hides the noise of the pauses.


def fingerprint(samples: np.ndarray) -> np.ndarray:
    """A unit vector: how the spectrum changes from moment to moment (after Haitsma and Kalker, 2002).

    The moments are placed by the mean and the spread of the energy in time, which silence at either end doesn't move.
    """
    frames = np.lib.stride_tricks.sliding_window_view(np.pad(samples, _WINDOW), _WINDOW)[::_HOP]
    power = np.abs(np.fft.rfft(frames * np.hanning(_WINDOW))) ** 2
    bands = np.add.reduceat(power, _EDGES.astype(int), axis=1)[:, :-1] + 1e-20
    times, energy = np.arange(len(bands)), bands.sum(1)
    mean = np.average(times, weights=energy)
    spread = max(1, np.average((times - mean) ** 2, weights=energy) ** 0.5)
    moments, step = np.linspace(mean - _REACH * spread, mean + _REACH * spread, _MOMENTS, retstep=True)
    grid = np.exp(-0.5 * ((times - moments[:, None]) / step) ** 2) @ bands
    vector = np.diff(np.diff(np.sqrt(grid / grid.mean(0) + _FLOOR), axis=0), axis=1).ravel()
    return vector / (np.linalg.norm(vector) or 1)
