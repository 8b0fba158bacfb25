"""One run of an experiment: what it is, where it lives, and what came of it. Needs no torch."""

import hashlib
import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from fodder.experiments.order import Identity
from fodder.experiments.proxy_rule import with_proxy_defaults
from fodder.experiments.settings import ExperimentSettings
from fodder.experiments.targets import Targets
from fodder_core.errors import FodderError
from mixes.recipe import Recipe, Source, StageKind, TokenizerInfo, build_stage
from mixes.stored import Stored, load_json
from training.model.shapes import Shape
from training.settings import TrainSettings

FORMAT_VERSION = 2
JOB_NAME, RESULT_NAME, TRAINING_FOLDER = "job.json", "result.json", "train"

_FEWEST_SEQUENCES = 4
_WITHOUT_EFFECT: Any = {"keep_model": True, "training": {"hardware", "checkpoints"}}
_ADDED_IN_FORMAT_2 = {"order", "decay", "averaged_share"}


class Start(Stored):
    """The checkpoint that a run goes on from."""

    path: str
    identity: str


class Job(Stored):
    format_version: int = FORMAT_VERSION
    name: str
    params: int
    recipe: Recipe
    training: TrainSettings
    targets: Targets
    order: Identity | None = None
    """How documents are known in the order that arms share. Without it, the order is the trainer's."""
    start: Start | None = None
    stop_at_tokens: int | None = None
    keep_model: bool = False

    @property
    def tokens(self) -> int:
        return self.stop_at_tokens or self.recipe.tokens

    @property
    def folder_name(self) -> str:
        """Changes with whatever could change the result, so that a rerun reuses all that it can and nothing stale."""
        content = json.dumps(_essentials(self.model_dump(mode="json", exclude=_WITHOUT_EFFECT)), sort_keys=True)
        return re.sub(r"[^\w.-]+", "_", self.name)[:80] + "-" + hashlib.sha256(content.encode()).hexdigest()[:10]


class Result(Stored):
    format_version: int = FORMAT_VERSION
    name: str
    status: Literal["finished", "diverged"]
    seed: int
    params: int
    tokens: int
    seconds: float = 0
    """Spent in training steps."""
    device: str = ""
    weights: dict[str, float]
    losses: dict[str, float] = Field(default_factory=dict)
    """Nats for each token, by target. A run that diverged has none."""
    evaluated_tokens: dict[str, int] = Field(default_factory=dict)
    bytes_per_token: dict[str, float] = Field(default_factory=dict)

    def overall(self, shares: Mapping[str, float]) -> float:
        return sum(share * self.losses[target] for target, share in shares.items())


@dataclass(frozen=True)
class JobMaker:
    """What the runs of one experiment have in common."""

    settings: ExperimentSettings
    tokenizer: TokenizerInfo
    targets: Targets
    largest_params: int

    @property
    def sequence_length(self) -> int:
        usual = 256 if self.largest_params < 5e6 else 1024 if self.largest_params < 200e6 else 2048
        return self.settings.proxy_sequence_length or usual

    @property
    def fewest_tokens(self) -> int:
        return _FEWEST_SEQUENCES * self.sequence_length

    def check_length(self, tokens: int) -> None:
        if tokens < self.fewest_tokens:
            raise FodderError(
                f"A run of {tokens:,} tokens is too short for sequences of {self.sequence_length:,}. "
                "Give it more tokens, or lower proxy_sequence_length with --set."
            )

    def job(
        self,
        name: str,
        shape: Shape,
        sources: Mapping[str, Source],
        weights: Mapping[str, float],
        tokens: int,
        seed: int = 0,
        kind: StageKind = "main",
        identity: Identity = "place",
    ) -> Job:
        self.check_length(tokens)
        stage = build_stage(sources, weights, tokens, self.sequence_length, kind, kind)
        drawn = {source: Source(files=sources[source].files) for source in stage.mix}
        given, quiet = self.settings.training, self.settings.quiet
        if quiet and kind == "main":
            given = with_proxy_defaults(given, tokens, shape.width)
        changes = {
            "seed": given.seed + seed,
            "model": given.model.model_copy(update={"shape": shape}),
            "checkpoints": given.checkpoints.model_copy(update={"at_end": False}),
            "tensorboard": False,
        }
        return Job(
            format_version=FORMAT_VERSION if quiet else 1,
            name=name,
            params=shape.count_params(self.tokenizer.vocab_size),
            recipe=Recipe(tokenizer=self.tokenizer, stages=[stage], sources=drawn),
            training=given.model_copy(update=changes),
            targets=self.targets,
            order=identity if quiet else None,
            keep_model=self.settings.keep_models,
        )


def load_job(folder: Path) -> Job:
    return load_json(Job, str(folder / JOB_NAME), FORMAT_VERSION, "job")


def load_result(folder: Path) -> Result | None:
    path = folder / RESULT_NAME
    return load_json(Result, str(path), FORMAT_VERSION, "result") if path.exists() else None


def _essentials(value: Any) -> Any:
    """Every file is named by its checksum too, so a folder can move. A later setting counts only once it is set."""
    if isinstance(value, list):
        return [_essentials(item) for item in value]
    if not isinstance(value, dict):
        return value
    return {
        key: _essentials(item)
        for key, item in value.items()
        if not ((key == "path" and isinstance(item, str)) or (key in _ADDED_IN_FORMAT_2 and item is None))
    }
