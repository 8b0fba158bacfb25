"""Where the wall-clock time of a run went, over all its restarts. Needs no torch."""

import time
from typing import Literal, Self

from pydantic import BaseModel, Field

Use = Literal["training", "starting", "saving", "lost", "paused"]


class TimeUse(BaseModel):
    """In seconds."""

    training: float = 0.0
    """In steps whose updates the model has kept."""
    starting: float = 0.0
    """Checking, loading and compiling, up to the end of each attempt's first step."""
    saving: float = 0.0
    """Checkpoints, validation and the export."""
    lost: float = 0.0
    """Steps that were skipped or had to be taken again, hangs, and the time until the restart."""
    paused: float = 0.0
    """After the run had saved and stopped."""
    until: float = Field(default_factory=time.time)
    """The moment up to which all this is counted."""

    @property
    def elapsed(self) -> float:
        return self.training + self.starting + self.saving + self.lost

    def charge(self, use: Use, now: float | None = None) -> None:
        """Count the time since the last charge."""
        now = time.time() if now is None else now
        setattr(self, use, getattr(self, use) + max(0, now - self.until))
        self.until = now

    def resumed(self, kept_training: float, failed: bool, now: float) -> Self:
        """The count as a new attempt begins, from a checkpoint that holds so many seconds of training."""
        undone = max(0, self.training - kept_training)
        count = self.model_copy(update={"training": self.training - undone, "lost": self.lost + undone})
        count.charge("lost" if failed else "paused", now)
        return count
