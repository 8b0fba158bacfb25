"""How a recipe is trained. What is left unset follows from the recipe and the model."""

import re
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from fodder_core.errors import FodderError
from fodder_core.settings import Settings
from fodder_core.tables import parse_number
from training.model.shapes import PRESETS, RopeScaling, Shape
from training.reliability.settings import ReliabilitySettings


def _read_count(value: Any) -> Any:
    number = parse_number(value) if isinstance(value, str) else None
    return value if number is None else round(number)


Count = Annotated[int, BeforeValidator(_read_count)]
"""A whole number, which may be written as 252M or 2.87e12."""


class ModelSettings(Settings):
    """Which model is trained."""

    size: str | Count | None = None
    """A preset (tiny, small, medium, 1b, 3b, 8b, 70b, 405b) or a parameter count such as 20M. Unset: tokens / 20."""
    shape: Shape | None = None
    """Exact dimensions, in place of `size`."""
    rope_base: float = Field(default=500_000.0, gt=1)
    """The base of the rotary frequencies."""
    rope_scaling: RopeScaling | Literal["auto"] | None = "auto"
    """Llama 3.1's long-context scaling. It starts with the first stage longer than the original context."""

    @field_validator("size", mode="before")
    @classmethod
    def _read_size(cls, size: Any) -> Any:
        if isinstance(size, str) and size.strip().lower() in PRESETS:
            return size.strip().lower()
        count = _read_count(size)
        if count is not None and not (isinstance(count, int | float) and 1 <= count <= 1e13):
            raise ValueError(f"give a parameter count up to 10T, such as 20M, or one of {', '.join(PRESETS)}")
        return count


class OptimizerSettings(Settings):
    """AdamW and its learning rate."""

    learning_rate: float | None = Field(default=None, gt=0)
    """The peak. Unset: 1.23 / width, which gives the paper's rates for 8B and 70B, and at most 0.006."""
    warmup_steps: Count | None = Field(default=None, ge=0)
    """Steps of linear warm-up. Unset: a twentieth of the run, up to 2,000. A new model gets 30% at least, up to 300."""
    decay: Literal["cosine", "linear"] | None = None
    """How the rate falls after that. Unset: along a cosine, and for an experiment's proxies in a line."""
    decay_steps: Count | None = Field(default=None, ge=1)
    """The step at which the rate reaches its floor. Unset: the last before annealing."""
    final_rate_share: float = Field(default=0.1, ge=0, le=1)
    """That floor, as a share of the peak. For an experiment's proxies it is 0."""
    betas: tuple[Annotated[float, Field(ge=0, lt=1)], Annotated[float, Field(ge=0, lt=1)]] = (0.9, 0.95)
    """The decay of Adam's two moments."""
    epsilon: float = Field(default=1e-8, gt=0)
    """Added to the root of the second moment."""
    weight_decay: float = Field(default=0.1, ge=0)
    """Multiplied by the learning rate at each step. Norms don't decay."""
    clip_norm: float = Field(default=1.0, gt=0)
    """Gradients are scaled down to this norm."""
    averaged_checkpoints: int = Field(default=4, ge=1, le=10_000)
    """The export is the mean of the weights at this many even steps of the annealing stage. 1 is the last alone."""
    averaged_share: float | None = Field(default=None, gt=0, le=1)
    """Those steps lie in this last share of the run instead. It is a tenth for an experiment's proxies."""


class EarlyBatch(Settings):
    """A smaller batch for the start of the run."""

    until_tokens: Count = Field(ge=1)
    """It applies until this many tokens have been trained on."""
    tokens: Count = Field(ge=1)
    """Tokens in a step."""
    sequence_length: Count | None = Field(default=None, ge=2)
    """A limit on the stage's sequence length meanwhile."""


class BatchSettings(Settings):
    """Tokens in a step, over all ranks. They are rounded to whole sequences."""

    tokens: Count | None = Field(default=None, ge=1)
    """Unset: a power of two that grows with the recipe, from 2,048 for 1M tokens to 16M for 15T."""
    stages: dict[str, Annotated[Count, Field(ge=1)]] = Field(default_factory=dict)
    """Another size for some stages, by their names in the recipe."""
    ramp: tuple[EarlyBatch, ...] = ()
    """Smaller batches for the start, in order."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        ends = [early.until_tokens for early in self.ramp]
        if ends != sorted(set(ends)):
            raise ValueError("each until_tokens of the ramp must be above the one before")
        return self


class Degrees(NamedTuple):
    """The size of the mesh along each dimension, outermost first. The paper's DP is `replicate` times `shard`."""

    replicate: int
    shard: int
    pipeline: int
    context: int
    tensor: int


class HardwareSettings(Settings):
    """How the work is laid out. These change the losses only by rounding, so they may change when a run resumes."""

    device: str = Field(default="auto", pattern=r"^(auto|cpu|cuda(:\d+)?)$")
    """`cpu`, `cuda` or `cuda:N`. `auto` takes a GPU if there is one."""
    precision: Literal["auto", "bf16", "fp32"] = "auto"
    """Of activations. `auto` is bf16 on Ampere and later. Weights, moments and gradient reduction are fp32."""
    compile: bool | None = None
    """Whether to use torch.compile. Unset: on a GPU, for runs of over 3e16 FLOPs."""
    cpu_kernels: bool | None = None
    """Whether a run in one process on a CPU uses fused kernels. Unset: for small models, given AVX-512."""
    micro_batch_tokens: Count | None = Field(default=None, ge=1)
    """Tokens in one pass. Unset: the most that should fit, up to 32,768 for each context rank, or 2,048 on a CPU."""
    activation_checkpointing: bool | None = None
    """Whether to recompute each block in the backward pass. Unset: if one sequence would not fit otherwise."""
    layout: Literal["manual", "auto"] = "manual"
    """`auto` chooses the degrees below that are left at 1: of the layouts that should fit, the fastest by estimate."""
    tensor_parallel: int = Field(default=1, ge=1)
    """Ranks that split each block between them. Keep them within a node."""
    context_parallel: int = Field(default=1, ge=1)
    """Ranks that split each sequence between them."""
    pipeline_parallel: int = Field(default=1, ge=1)
    """Ranks that split the layers between them."""
    pipeline_stages: int | None = Field(default=None, ge=1)
    """Stages on each of those ranks. More shrink the bubble and send more. Unset: as the layers allow, up to 8."""
    replicas: int = Field(default=1, ge=1)
    """Copies of the model, each sharded by FSDP over its part of the ranks. Above 1 this is hybrid sharding."""
    peak_tflops: float | None = Field(default=None, gt=0)
    """One device's dense peak, for MFU. Unset: from a table of NVIDIA's data-centre GPUs."""

    def degrees(self, ranks: int) -> Degrees:
        """FSDP shards over the ranks that the settings leave."""
        fixed = self.replicas * self.pipeline_parallel * self.context_parallel * self.tensor_parallel
        if ranks % fixed:
            names = ("replicas", "pipeline_parallel", "context_parallel", "tensor_parallel")
            asked = " with ".join(f"hardware.{name}={getattr(self, name)}" for name in names if getattr(self, name) > 1)
            raise FodderError(
                f"{asked} needs a multiple of {fixed} ranks, not {ranks}. "
                "Start that many with torchrun, or lower these settings."
            )
        return Degrees(
            self.replicas, ranks // fixed, self.pipeline_parallel, self.context_parallel, self.tensor_parallel
        )


class CheckpointSettings(Settings):
    """When the run is saved."""

    every_minutes: float = Field(default=15.0, gt=0)
    """The most work that a kill can lose."""
    every_steps: Count | None = Field(default=None, ge=1)
    """Also save at multiples of this step."""
    keep: int = Field(default=2, ge=1)
    """How many of the newest are kept."""
    at_end: bool = True
    """Whether the last step is saved too, so that another run can start from it with its optimizer."""
    bucket: str | None = None
    """An s3:// or gs:// folder that gets a copy of the run at each save. A run on an empty disk resumes from it."""

    @field_validator("bucket")
    @classmethod
    def _check_bucket(cls, bucket: str | None) -> str | None:
        if bucket is not None and not re.fullmatch(r"(s3|gs)://[^/@:]+(/.*)?", bucket):
            raise ValueError("give an s3:// or gs:// folder, and keep credentials in the environment")
        return bucket


class ValidationSettings(Settings):
    """The loss on each source's held-out documents, taken at the end of the run."""

    tokens: Count = Field(default=262_144, ge=0)
    """Tokens to sample from each source, as `fodder eval --max-tokens` does. 0 turns it off."""
    every_steps: Count | None = Field(default=None, ge=1)
    """Also take it at multiples of this step."""


class LongContextSettings(Settings):
    """Whether a `long_context` stage goes on until the model has adapted to its length."""

    wait: bool = False
    """Test the model at the end of each such stage, and make the stage longer while it fails."""
    needle_accuracy: float = Field(default=1.0, ge=0, le=1)
    """The share of the hidden numbers' tokens that it must get right, at the stage's length."""
    loss_tolerance: float = Field(default=0.0, ge=0)
    """The share by which the loss on short held-out windows may stay above that before the first such stage."""
    wait_share: float = Field(default=0.25, gt=0, le=100)
    """The tokens that a wait adds, as a share of the stage's."""
    max_waits: int = Field(default=4, ge=0)
    """If a stage still fails after this many, the run saves and stops."""


class TrainSettings(Settings):
    """Everything about a run but its recipe."""

    seed: int = Field(default=0, ge=0)
    """Decides the first weights and the order of the data."""
    model: ModelSettings = ModelSettings()
    optimizer: OptimizerSettings = OptimizerSettings()
    batch: BatchSettings = BatchSettings()
    hardware: HardwareSettings = HardwareSettings()
    checkpoints: CheckpointSettings = CheckpointSettings()
    validation: ValidationSettings = ValidationSettings()
    # An experiment knows its stored runs by a hash of these settings, which a section left alone must not change.
    reliability: ReliabilitySettings = Field(ReliabilitySettings(), exclude_if=ReliabilitySettings().__eq__)
    long_context: LongContextSettings = Field(LongContextSettings(), exclude_if=LongContextSettings().__eq__)
    tensorboard: bool = True
    """Whether metrics go to TensorBoard as well as to `metrics.jsonl`."""

    @model_validator(mode="after")
    def _check_waiting(self) -> Self:
        if self.long_context.wait and self.optimizer.averaged_share:
            raise ValueError("long_context.wait moves the run's end, so optimizer.averaged_share must be unset.")
        return self
