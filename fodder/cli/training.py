"""`fodder train` and `fodder eval`."""

import os
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fodder.cli.terminal import console, printable, warn
from fodder_core.errors import FodderError

if TYPE_CHECKING:
    from training.evaluation.training_text import TrainingText
    from training.outputs.records import RunSummary

app = typer.Typer()

_UNASKED_SEARCH_TOKENS = 10**9


def _count(text: str | int) -> int:
    from fodder_core.tables import parse_number

    number = parse_number(str(text))
    if number is None or number < 1:
        raise typer.BadParameter(f'"{printable(str(text))}" is not a count such as 4096 or 2M.')
    return round(number)


def count_option(purpose: str, *names: str) -> Any:
    return typer.Option(*names, help=purpose, parser=_count, metavar="N")


@app.command()
def train(
    recipe: Annotated[str, typer.Argument(metavar="RECIPE.json", help="From `fodder mix plan` or `mix optimize`.")],
    output: Annotated[str | None, typer.Option(metavar="DIR", help="The run's folder. A run there resumes.")] = None,
    model: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE",
            help="tiny, small, medium, 1b, 3b, 8b, 70b, 405b, or a parameter count such as 20M. "
            "By default, a parameter for every 20 tokens.",
        ),
    ] = None,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Settings in YAML.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as optimizer.learning_rate=3e-4.")
    ] = None,
    start_from: Annotated[
        str | None, typer.Option(metavar="MODEL", help="Another run, a checkpoint, or a Hugging Face Llama model.")
    ] = None,
    stop_at: Annotated[int | None, count_option("Save and stop after this many tokens. The schedule stays.")] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Print size, FLOPs, memory and time, and rank the layouts. Train nothing.")
    ] = False,
    gpus: Annotated[
        int | None, count_option("With --dry-run: estimate for this many GPUs (H100s if none is here).")
    ] = None,
) -> None:
    """Train a Llama 3 model on a recipe. On many GPUs, start it with `torchrun ... -m fodder train`."""
    from fodder.cli import training_output as show
    from fodder_core.settings import build_settings, read_yaml
    from mixes.recipe import load_recipe
    from training.settings import TrainSettings

    if gpus and not dry_run:
        raise FodderError(
            f"--gpus is for --dry-run. To train on them: torchrun --nproc-per-node {gpus} -m fodder train ..."
        )
    settings = build_settings(TrainSettings, read_yaml(config) if config else {}, overrides or [])
    if model:
        values = settings.model_dump()
        values["model"].update(size=model, shape=None)
        settings = build_settings(TrainSettings, values)
    loaded = load_recipe(recipe)
    if dry_run:
        from training.loop.estimates import estimate_run
        from training.pretrain import plan_pretraining

        if leads():
            plan = plan_pretraining(loaded, settings, start_from)
            plan.objective.check(resuming=False)
            show.print_estimate(plan.summary, estimate_run(plan, gpus, stop_at))
        return
    if not output:
        raise FodderError("Give the run a folder with --output DIR.")

    from training import pretrain

    run = partial(pretrain.train, loaded, output, settings, start_from=start_from, stop_at_tokens=stop_at)
    run_and_report(run, output, settings.hardware.device)


def leads() -> bool:
    """Whether this is the one process that prints."""
    return os.environ.get("RANK", "0") == "0"


def run_and_report(run: Callable[..., "RunSummary"], output: str, device: str) -> None:
    """Call `run` with an observer that prints its steps. Then write the report, and print the outcome."""
    from fodder.cli import training_output as show
    from fodder.reports.folders import REPORT_NAME, reporting
    from training.inference.samples import write_samples
    from training.outputs.records import Terminated

    try:
        with reporting(output) if leads() else nullcontext():
            summary = run(observe=show.Progress())
            if leads() and summary.status == "finished":
                write_samples(output, device)
    except Terminated as stop:
        if leads():
            show.print_outcome(stop.summary, output)
        raise
    if leads():
        show.print_outcome(summary, output)
        console.print(printable(f"Report: {Path(output, REPORT_NAME)}"))


@app.command("eval")
def evaluate(
    model: Annotated[str, typer.Argument(help="A run, a checkpoint, or a Hugging Face Llama folder or hub name.")],
    recipe: Annotated[
        str | None,
        typer.Option(
            metavar="FILE", help="Score its sources' validation documents. With no other test: the run's own."
        ),
    ] = None,
    text: Annotated[
        list[str] | None,
        typer.Option(metavar="FILE", help="Your own text: a plain file, or a table with a text column."),
    ] = None,
    benchmarks: Annotated[list[str] | None, typer.Option(metavar="FILE", help="Questions with their answers.")] = None,
    trained_on: Annotated[
        str | None,
        typer.Option(
            metavar="RUN|RECIPE", help="Look for the questions in its tokens. By default, the model's own run."
        ),
    ] = None,
    needle: Annotated[list[int] | None, count_option("Run the needle-in-a-haystack test at this length.")] = None,
    max_tokens: Annotated[int, count_option("Tokens to sample from each source or text.")] = 262_144,
    limit: Annotated[int | None, count_option("Questions to sample from each benchmark.")] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "auto",
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Measure a model: validation loss, bits per byte, benchmark accuracy and long-context recall."""
    from fodder.cli.training_output import print_scorecard
    from fodder_core.settings import build_settings
    from mixes.recipe import load_recipe
    from training.evaluation.questions import read_questions
    from training.evaluation.texts import read_texts
    from training.evaluation.training_text import read_training_text
    from training.outputs.folders import find_recipe
    from training.settings import HardwareSettings

    hardware = build_settings(HardwareSettings, {"device": device})
    if trained_on and not benchmarks:
        raise FodderError("--trained-on estimates the contamination of benchmarks. Give --benchmarks too.")
    if not (recipe or text or benchmarks or needle):
        if not (own := find_recipe(Path(model))):
            raise FodderError(
                f"{model} is not the output of `fodder train`, so there is no recipe to take validation sources from. "
                "Check the path, or give --recipe, --text, --benchmarks or --needle."
            )
        recipe = str(own)
    loaded = load_recipe(recipe) if recipe else None
    texts = {path: read_texts(path) for path in text or []}
    questions = {path: read_questions(path) for path in benchmarks or []}
    for name, source in loaded.sources.items() if loaded else ():
        if not source.validation:
            warn(f'Source "{name}" has no validation documents.')
    seen = read_training_text(trained_on) if trained_on else _own_training_text(model) if benchmarks else None

    from training.evaluation.scorecard import score_model
    from training.inference.language_model import load_model

    scored = load_model(model, hardware.device)
    card = score_model(scored, loaded, texts, questions, needle or [], max_tokens, limit, seen)
    if as_json:
        console.print(card.model_dump_json(indent=1))
    else:
        print_scorecard(card)


def _own_training_text(model: str) -> "TrainingText | None":
    """If the model is a run whose tokens are at hand, and quick to read."""
    from fodder_core.storage import is_local
    from mixes.recipe import load_recipe
    from training.evaluation.training_text import read_training_text
    from training.outputs.folders import find_recipe

    if not (own := find_recipe(Path(model))):
        return None
    try:
        recipe = load_recipe(str(own))
        files = {part.file for source in recipe.sources.values() for part in source.files}
        if recipe.tokens <= _UNASKED_SEARCH_TOKENS and all(is_local(file.path) for file in files):
            return read_training_text(model)
        warn(f"The gain from contamination takes a pass over the training tokens. For it, add --trained-on {model}.")
    except FodderError as error:
        warn(f"The gain from contamination is left out. {error}")
    return None
