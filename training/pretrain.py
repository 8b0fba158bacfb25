"""Pre-training, from a recipe to an exported model."""

from pathlib import Path

from mixes.recipe import Recipe
from training.loop.planning import Plan, plan_run
from training.loop.run import Observer
from training.loop.trainer import train_objective
from training.objectives.pretraining.objective import Pretraining
from training.outputs.records import RunSummary
from training.settings import TrainSettings


def train(
    recipe: Recipe,
    output: str | Path,
    settings: TrainSettings | None = None,
    *,
    start_from: str | Path | None = None,
    stop_at_tokens: int | None = None,
    observe: Observer | None = None,
    verify: bool = True,
) -> RunSummary:
    """`train_objective` for a recipe. `verify=False` is for a caller that has checked the recipe's files itself."""
    settings = settings or TrainSettings()
    objective = Pretraining(recipe, settings, verify)
    return train_objective(
        objective, output, settings, start_from=start_from, stop_at_tokens=stop_at_tokens, observe=observe
    )


def plan_pretraining(recipe: Recipe, settings: TrainSettings, start_from: str | Path | None = None) -> Plan:
    """What `train` would do in an empty folder."""
    return plan_run(Pretraining(recipe, settings), settings, start_from)
