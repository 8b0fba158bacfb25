"""What a run watches for. These may change when it resumes."""

from typing import Literal

from pydantic import Field, field_validator

from fodder_core.settings import Settings


class ReliabilitySettings(Settings):
    """Slow and hung ranks, silent corruption, and loss spikes."""

    straggler_ratio: float = Field(default=1.25, gt=1)
    """A rank is named if its own work keeps taking this many times as long as that of its peers."""
    hang_minutes: float = Field(default=10.0, gt=0, le=120)
    """The ranks exit if none gets on for so long. Reading data, compiling and writing may take up to two hours."""
    checksum_every_steps: int | None = Field(default=100, ge=1)
    """Copies of a weight on several ranks are compared at these steps, and before each save. `null` turns it off."""
    spikes: Literal["auto", "ignore", "report", "skip", "roll_back"] = "auto"
    """What a loss spike leads to. `auto` skips it in pre-training with batches of 262,144 tokens or more."""
    spike_deviations: float = Field(default=8.0, gt=0)
    """A spike lies this many standard deviations above the recent losses, and at least 0.1."""

    @field_validator("spikes", mode="before")
    @classmethod
    def _read_off(cls, action: object) -> object:
        return "ignore" if action is False or action == "off" else action
