"""How a model is tuned on dialogues. What is left unset follows from the data and the model."""

from pydantic import Field

from fodder_core.settings import Settings
from training.reliability.settings import ReliabilitySettings
from training.settings import CheckpointSettings, Count, HardwareSettings, OptimizerSettings


class DataSettings(Settings):
    """Which rows are trained on, and how often."""

    epochs: float | None = Field(default=None, gt=0, le=1000)
    """Passes over the rows. Unset: 2 for `sft`, and 1 for `reward` and `dpo`."""
    max_length: Count | None = Field(default=None, ge=2)
    """A row is left out if it, or its prompt with any one response, has more tokens. Unset: the model's context."""
    held_out: float = Field(default=0.05, ge=0, lt=1)
    """The share of prompts that are kept for validation, unless `--validation` gives rows for that."""
    max_similarity: float = Field(default=0.95, gt=0, le=1)
    """Two responses are not compared if they have this share of their pairs of neighbouring tokens in common."""


class TuneBatchSettings(Settings):
    """The size of a step, over all ranks."""

    tokens: Count | None = Field(default=None, ge=1)
    """A longer row is a step of its own. Unset: the power of two nearest to 4 × the root of the run's tokens."""


class TuneOptimizerSettings(OptimizerSettings):
    """AdamW and its learning rate."""

    learning_rate: float | None = Field(default=None, gt=0)
    """The peak. Unset: 1e-5, more for `sft` and `reward` below a width of 4,096, and ten times that with LoRA."""


class LoraSettings(Settings):
    """Low-rank adapters on every projection of the blocks (Hu et al., 2021). The export has them merged in."""

    rank: int = Field(default=0, ge=0, le=1024)
    """0 trains all the weights, with no adapters."""
    alpha: float = Field(default=32.0, gt=0)
    """An adapter's output is multiplied by alpha / rank."""


class DpoSettings(Settings):
    """The loss of `fodder tune dpo`."""

    beta: float = Field(default=0.1, gt=0)
    """The higher it is, the nearer the model stays to the one that it started from."""
    nll_weight: float = Field(default=0.2, ge=0)
    """The weight of the best response's loss per token."""
    mask_formatting: bool = True
    """Whether header and termination tokens are left out where responses are compared."""


class TuneCheckpointSettings(CheckpointSettings):
    """When the run is saved."""

    at_end: bool = False
    """Whether the last step is saved too."""


class TuneValidationSettings(Settings):
    """The held-out rows are scored before the first step and after the last."""

    every_steps: Count | None = Field(default=None, ge=1)
    """Also score them at multiples of this step."""


class TuneSettings(Settings):
    """Everything about a run but its data and the model that it starts from."""

    seed: int = Field(default=0, ge=0)
    """Decides the order of the rows and the adapters' first weights, and not which rows are held out."""
    data: DataSettings = DataSettings()
    batch: TuneBatchSettings = TuneBatchSettings()
    optimizer: TuneOptimizerSettings = TuneOptimizerSettings()
    lora: LoraSettings = LoraSettings()
    dpo: DpoSettings = DpoSettings()
    hardware: HardwareSettings = HardwareSettings()
    checkpoints: TuneCheckpointSettings = TuneCheckpointSettings()
    validation: TuneValidationSettings = TuneValidationSettings()
    reliability: ReliabilitySettings = ReliabilitySettings()
    tensorboard: bool = True
    """Whether metrics go to TensorBoard as well as to `metrics.jsonl`."""
