"""`fodder tune`."""

from functools import partial
from typing import Annotated

import typer

from fodder.cli.terminal import console
from fodder.cli.training import count_option, leads, run_and_report

app = typer.Typer()

_PURPOSES = {
    "sft": "Teach a model to answer as the assistant of these dialogues does.",
    "reward": "Train a model to score answers, from answers that are ranked.",
    "dpo": "Move a chat model towards the better of ranked answers, by direct preference optimization.",
}


def _tune(
    context: typer.Context,
    data: Annotated[list[str], typer.Argument(metavar="DATA...", help="Files of dialogues, or curated chat folders.")],
    model: Annotated[
        str, typer.Option("--model", metavar="MODEL", help="A run, a checkpoint, or a Hugging Face Llama model.")
    ],
    output: Annotated[str, typer.Option(metavar="DIR", help="The run's folder. A run there resumes.")],
    validation: Annotated[
        list[str] | None, typer.Option(metavar="DATA", help="Rows to measure on. By default, 5% of the prompts.")
    ] = None,
    config: Annotated[str | None, typer.Option(metavar="FILE", help="Settings in YAML.")] = None,
    overrides: Annotated[
        list[str] | None, typer.Option("--set", metavar="KEY=VALUE", help="Such as lora.rank=16 or data.epochs=3.")
    ] = None,
    stop_at: Annotated[int | None, count_option("Save and stop after this many tokens. The schedule stays.")] = None,
) -> None:
    from fodder_core.settings import build_settings, read_yaml
    from training.tune_settings import TuneSettings

    settings = build_settings(TuneSettings, read_yaml(config) if config else {}, overrides or [])

    from fodder.cli.running import ProgressLines
    from fodder.cli.training_output import print_rows
    from training.loop.trainer import train_objective
    from training.tune import prepare

    objective = prepare(str(context.info_name), data, model, settings, validation or ())
    if leads():
        print_rows(objective.data)
        console.print("Loading the model")
        objective.watch = ProgressLines()
    run = partial(train_objective, objective, output, settings, start_from=model, stop_at_tokens=stop_at)
    run_and_report(run, output, settings.hardware.device)


for _kind, _purpose in _PURPOSES.items():
    app.command(_kind, help=f"{_purpose} The model is DIR/model.")(_tune)
