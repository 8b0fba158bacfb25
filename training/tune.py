"""Tuning, from dialogues to an exported chat model or reward model."""

from collections.abc import Sequence
from pathlib import Path

from fodder_core.errors import FodderError
from training.loop.run import Observer
from training.loop.trainer import train_objective
from training.objectives.tuning.base_model import open_base_model
from training.objectives.tuning.dpo import Dpo
from training.objectives.tuning.objective import TuningObjective, Watcher
from training.objectives.tuning.reward import Reward
from training.objectives.tuning.sft import Sft
from training.outputs.records import RunSummary
from training.tune_settings import TuneSettings

_OBJECTIVES: dict[str, type[TuningObjective]] = {"sft": Sft, "reward": Reward, "dpo": Dpo}


def tune(
    kind: str,
    data: Sequence[str | Path],
    model: str | Path,
    output: str | Path,
    settings: TuneSettings | None = None,
    *,
    validation: Sequence[str | Path] = (),
    stop_at_tokens: int | None = None,
    observe: Observer | None = None,
    watch: Watcher | None = None,
) -> RunSummary:
    """`train_objective` for `sft`, `reward` or `dpo`, on files of dialogues or curated chat folders."""
    objective = prepare(kind, data, model, settings or TuneSettings(), validation)
    objective.watch = watch or objective.watch
    return train_objective(
        objective, output, objective.settings, start_from=model, stop_at_tokens=stop_at_tokens, observe=observe
    )


def prepare(
    kind: str,
    data: Sequence[str | Path],
    model: str | Path,
    settings: TuneSettings,
    validation: Sequence[str | Path] = (),
) -> TuningObjective:
    """Read and encode the rows. No weights are loaded yet."""
    if kind not in _OBJECTIVES:
        raise FodderError(f'There is no tuning called "{kind}". Choose one of {", ".join(_OBJECTIVES)}.')
    return _OBJECTIVES[kind](open_base_model(model), list(map(str, data)), settings, list(map(str, validation)))
