"""The `fodder` program."""

import io
import os
import sys

import typer

from fodder.cli import (
    audit_refusals,
    audits,
    average,
    chat_curate,
    chat_sample,
    chat_synthesize,
    chat_verify,
    classifiers,
    curate,
    demo,
    experiments,
    extract,
    generate,
    laws,
    media_curate,
    publish,
    recipes,
    remove,
    reports,
    select,
    tokens,
    training,
    tune,
)
from fodder.cli.terminal import error_console, printable
from fodder_core.errors import FodderError


def _group(purpose: str, *parts: typer.Typer) -> typer.Typer:
    group = typer.Typer(help=purpose, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
    for part in parts:
        group.add_typer(part)
    return group


app = _group(
    "From web crawls to a pre-training corpus, a measured data mix and a trained model.",
    *(module.app for module in (demo, curate, select, publish, remove, extract, reports)),
    *(module.app for module in (classifiers, tokens, training, experiments, generate, average)),
)
app.add_typer(_group("Train and evaluate classifiers.", classifiers.classifier_app), name="classifier")
app.add_typer(_group("Train and extend tokenizers.", tokens.tokenizer_app), name="tokenizer")
app.add_typer(_group("Measure, fit and use scaling laws.", laws.scaling_app, experiments.scaling_app), name="scaling")
app.add_typer(
    _group("Plan, measure and optimize the data mix.", recipes.mix_app, laws.mix_app, experiments.mix_app), name="mix"
)
app.add_typer(_group("Make a chat model from a base model.", tune.app), name="tune")
app.add_typer(
    _group(
        "Curate, verify and make the data for chat models.",
        *(module.app for module in (chat_curate, chat_verify, chat_sample, chat_synthesize)),
    ),
    name="chat",
)
app.add_typer(_group("Curate images, video and speech.", media_curate.app), name="media")
app.add_typer(
    _group("Check a model's memorisation, robustness and refusals.", audits.app, audit_refusals.app), name="audit"
)


def _shorten_spinning() -> None:
    """After each operation, torch's threads spin for milliseconds, and keep a busy core from the one that has work."""
    if "OMP_WAIT_POLICY" not in os.environ:
        os.environ.setdefault("GOMP_SPINCOUNT", "2000")  # GNU's OpenMP, on Linux.
        os.environ.setdefault("KMP_BLOCKTIME", "0")  # LLVM's, on macOS.


def main() -> None:
    _shorten_spinning()
    if isinstance(sys.stdout, io.TextIOWrapper):  # Crawled text has letters that the terminal's encoding may lack.
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        app(prog_name="fodder")
    except (FodderError, OSError) as error:
        error_console.print(f"Error: {printable(str(error))}", style="red")
        sys.exit(1)
