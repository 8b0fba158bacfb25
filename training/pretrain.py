"""Pre-training, from a recipe to an exported model."""

import math
from contextlib import ExitStack, closing
from pathlib import Path

from fodder_core import storage
from fodder_core.errors import FodderError
from mixes.recipe import Recipe, verify_recipe
from training.loop.planning import plan_folder
from training.loop.trainer import Observer, Run, explaining_memory_errors
from training.outputs import folders
from training.outputs.records import RunSummary
from training.parallelism.cluster import join_cluster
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
    """Train `recipe` into the folder `output`, or go on with the run that is there.

    `start_from` is another run, one of its checkpoints, or a Hugging Face model. `stop_at_tokens` saves and returns
    after the step that reaches it. `observe` is called on the first rank, before the first step and after each.
    Raises `Diverged` on a non-finite loss. On SIGTERM or Ctrl-C it saves, and raises `Terminated`.
    """
    settings = settings or TrainSettings()
    if not storage.is_local(str(output)):
        raise FodderError(f"Can't train into {output}: the output must be a folder on a disk that all ranks share.")
    folder = Path(output)
    with join_cluster(settings.hardware) as cluster, ExitStack() as stack:
        with cluster.failing_together():
            if cluster.leads:
                if verify:
                    verify_recipe(recipe)
                stack.enter_context(folders.claim(folder))
                folders.clear_partials(folder)
        with cluster.failing_together():
            plan = plan_folder(recipe, settings, folder, start_from)
        if plan.summary.status == "finished":
            return plan.summary
        stack.enter_context(explaining_memory_errors())
        run = stack.enter_context(closing(Run(plan, folder, cluster, observe)))
        return run.complete(stop_at_tokens or math.inf)
