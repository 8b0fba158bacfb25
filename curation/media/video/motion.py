"""How much of a clip moves."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from curation.media.containers import errors_as_damage
from curation.media.video.frames import Frame

_STEP_SECONDS, _LONGEST_STEP = 0.24, 0.3
# Each cell is the mean of many pixels, which evens out grain and a codec's flicker.
_CELLS, _LEVELS, _MOVING_SHARE = 96, 8, 0.002


class Survey(NamedTuple):
    width: int
    height: int
    seconds: float
    motion: float


@errors_as_damage()
def survey(frames: Iterable[Frame]) -> Survey:
    """Frames a quarter of a second apart are compared. A cut counts for one step, so a slide show scores little."""
    sizes: dict[str, tuple[int, int]] = {}
    before, due, moving_seconds, end = None, 0.0, 0.0, 0.0
    for frame in frames:
        # A format of pixels that can't be converted must fail here, and not in a later stage.
        if (form := frame.raw.format.name) not in sizes:
            sizes[form] = frame.picture().size
        end = frame.end
        if frame.start < due:
            continue
        grey = frame.raw.to_ndarray(width=_CELLS, height=_CELLS, format="gray", interpolation="AREA", threads=1)
        if before is not None and (np.abs(grey - before) > _LEVELS).mean() > _MOVING_SHARE:
            moving_seconds += min(frame.start - due + _STEP_SECONDS, _LONGEST_STEP)
        before, due = grey.astype(int), frame.start + _STEP_SECONDS
    return Survey(*next(iter(sizes.values())), end, moving_seconds / end)
