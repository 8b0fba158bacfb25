"""What a run writes about itself: `run.json` and `metrics.jsonl`. Needs no torch."""

import hashlib
import os
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.versioned import read_versioned, validate
from training.loop.waits import LongContext
from training.model.shapes import Architecture
from training.outputs.folders import METRICS_NAME, SUMMARY_NAME, name_folder
from training.outputs.time_use import TimeUse

FORMAT_VERSION = 2
SHARES = ("turn_ends", "accuracy", "likelier_wins", "longer_wins")
"""The held-out figures that lie between 0 and 1."""


class Diverged(FodderError):
    """The loss or the gradient stopped being finite."""


class SourceUse(BaseModel):
    unique_tokens: int
    planned_tokens: int
    drawn_tokens: int = 0
    """Counted as the loader handed them over."""
    epochs: float = 0.0
    skipped_tokens: int = 0
    """Passed over because the run that this one started from had drawn them."""
    validation_loss: float | None = None
    validation_extras: dict[str, float] = {}


class PhaseOutline(BaseModel):
    stage: str
    kind: str
    steps: int
    tokens: int
    sequence_length: int
    batch_tokens: int


class RunTokenizer(BaseModel):
    sha256: str
    vocab_size: int
    eos_id: int
    begin_id: int | None = None
    """The begin-of-text token of the model that the run started from, if it has one."""
    path: str | None = Field(default=None, exclude=True)
    """Its folder, in format 1. Since then each checkpoint holds a copy."""

    @property
    def start_id(self) -> int:
        """The input before a document's first token."""
        return self.eos_id if self.begin_id is None else self.begin_id


class Estimate(BaseModel):
    """A value, with its 95% interval where there are enough prompts to give one."""

    value: float
    low: float | None = None
    high: float | None = None


class Figure(BaseModel):
    """A measure of the held-out rows, with the first weights and with the latest."""

    before: Estimate
    after: Estimate
    change: Estimate


class Tuning(BaseModel):
    """What became of the rows of `fodder tune`."""

    trained: int
    held_out: int
    held_out_prompts: int
    left_out: dict[str, int]
    """By reason."""
    figures: dict[str, Figure] = {}

    @property
    def rows(self) -> int:
        return self.trained + self.held_out + sum(self.left_out.values())


class RankTime(BaseModel):
    pipeline_rank: int
    seconds: float
    """Of its own work in a usual step."""


class SpikeHistory(BaseModel):
    losses: list[float] = []
    """The latest that were no spikes."""
    in_a_row: int = 0
    """The spikes since then."""
    rollbacks: list[int] = []
    """The first step of each spike that the run went back for."""


class RunSummary(BaseModel):
    """The state of a run. Each checkpoint holds a copy, as of its step."""

    format_version: int = FORMAT_VERSION
    status: Literal["running", "stopped", "diverged", "finished"] = "running"
    step: int = 0
    tokens: int = 0
    flops: float = 0.0
    seconds: float = 0.0
    """Spent in steps, over all restarts."""
    loss: float | None = None
    learning_rate: float | None = None
    planned_steps: int
    planned_tokens: int
    peak_rate: float
    least_warmup: int = 0
    """The objective's, when the run began."""
    params: int
    architecture: Architecture
    long_context: LongContext = LongContext()
    phases: list[PhaseOutline]
    sources: dict[str, SourceUse]
    device: str = ""
    ranks: int = 1
    started_from: str | None = None
    """A hub name, or the name of a folder."""
    start_hashes: list[str] = []
    """Of the paths that lead to it, which tell it from others of that name and give no path away."""
    earlier_updates: int = 0
    """The steps behind the optimizer moments that were taken over from `started_from`."""
    objective: str
    fingerprint: str
    """The objective's."""
    tokenizer: RunTokenizer
    settings: dict[str, Any]
    tuning: Tuning | None = None
    time: TimeUse = Field(default_factory=TimeUse)
    rank_times: list[RankTime] = []
    """By rank, in the latest attempt that was timed."""
    spikes: SpikeHistory = SpikeHistory()


class Terminated(SystemExit):
    """SIGTERM or Ctrl-C came, and the run has been saved. Left alone, this ends the process as the signal asked."""

    def __init__(self, summary: RunSummary, signal_number: int) -> None:
        super().__init__(128 + signal_number)
        self.summary = summary


class StepMetrics(BaseModel):
    """A line of `metrics.jsonl`."""

    model_config = ConfigDict(ser_json_inf_nan="strings")

    step: int
    stage: str
    tokens: int
    """So far."""
    loss: float
    learning_rate: float
    gradient_norm: float
    sequence_length: int
    batch_tokens: int
    tokens_per_second: float
    mfu: float | None
    seconds_left: float
    skipped: bool = False
    """Whether its update was left out, for a loss spike."""
    extras: dict[str, float] = {}
    """What else the objective measures, such as an accuracy."""
    validation: dict[str, float] = {}
    """The loss, by source."""
    validation_extras: dict[str, dict[str, float]] = {}


def hash_path(path: str) -> str:
    return hashlib.sha256(os.fsencode(path)).hexdigest()[:16]


def read_summary(folder: str | Path) -> RunSummary:
    path, noun = storage.join(str(folder) or ".", SUMMARY_NAME), "training run"
    values = read_versioned(path, FORMAT_VERSION, noun)
    return validate(RunSummary, _from_format_1(values) if values["format_version"] == 1 else values, path, noun)


def _from_format_1(values: dict[str, Any]) -> dict[str, Any]:
    values |= {"format_version": 2, "objective": "pretraining", "fingerprint": values.get("recipe_sha256")}
    if isinstance(start := values.get("started_from"), str):
        values["start_hashes"] = [hash_path(start)]
        values["started_from"] = name_folder(Path(start)) if os.path.isabs(start) else start
    return values


def write_summary(folder: Path, summary: RunSummary) -> None:
    storage.write_bytes(str(folder / SUMMARY_NAME), summary.model_dump_json(indent=1).encode())


def read_metrics(folder: str | Path) -> list[StepMetrics]:
    """Every whole line. A run that is under way, or was killed, may have left half of one."""
    with storage.open_read(str(Path(folder, METRICS_NAME))) as file:
        try:
            return [StepMetrics.model_validate_json(line) for line in file if line.endswith(b"\n")]
        except ValidationError as error:
            raise FodderError(f"{Path(folder, METRICS_NAME)} is damaged.") from error


class MetricsLog:
    """Takes up after `step`, and forgets the later steps of an attempt that was killed."""

    def __init__(self, folder: Path, step: int, tensorboard: bool) -> None:
        self._file = (folder / METRICS_NAME).open("a+b", buffering=0)
        with (folder / METRICS_NAME).open("rb") as old:
            kept = sum(len(line) for _, line in zip(range(step), old, strict=False) if line.endswith(b"\n"))
            self.forgotten_steps = sum(line.endswith(b"\n") for line in old)
        self._file.truncate(kept)
        self._board = None
        if tensorboard:
            from torch.utils.tensorboard import SummaryWriter

            self._board = SummaryWriter(str(folder / "tensorboard"), purge_step=step + 1, flush_secs=30)

    def write(self, metrics: StepMetrics) -> None:
        self._file.write(metrics.model_dump_json(exclude_defaults=True).encode() + b"\n")
        if self._board:
            scalars = metrics.model_dump(
                exclude={"step", "stage", "skipped", "extras", "validation", "validation_extras"}, exclude_none=True
            )
            for name, value in (scalars | metrics.extras).items():
                self._board.add_scalar(f"train/{name}", value, metrics.step)
        self.write_validation(metrics.step, metrics.validation, metrics.validation_extras)

    def write_validation(self, step: int, losses: dict[str, float], extras: dict[str, dict[str, float]]) -> None:
        if self._board:
            for name, loss in losses.items():
                self._board.add_scalar(f"validation/{name}", loss, step)
                for measure, value in extras.get(name, {}).items():
                    self._board.add_scalar(f"validation_{measure}/{name}", value, step)

    def sync(self) -> None:
        """Make the steps so far outlast a crash, as the checkpoint that follows them will."""
        os.fsync(self._file.fileno())
        if self._board:
            self._board.flush()

    def close(self) -> None:
        self._file.close()
        if self._board:
            self._board.close()
