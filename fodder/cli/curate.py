"""`fodder curate`."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from fodder.cli.running import Replace, RunnerName, Work, Workers, prepare_process, show_progress, split_beam_options

if TYPE_CHECKING:
    from fodder_core.manifest import KindName

app = typer.Typer()


def option(help: str, metavar: str, *names: str) -> typer.models.OptionInfo:
    return typer.Option(*names, help=help, metavar=metavar, show_default=False)


Output = Annotated[str | None, option("A new folder, or one to resume or update.", "DIR")]
Overrides = Annotated[list[str] | None, option("Change one setting.", "KEY=VALUE", "--set")]
Skip = Annotated[list[str] | None, option("Leave these stages out.", "STAGE,...")]
Benchmarks = Annotated[list[str] | None, option("Drop what holds its examples.", "FILE")]
Languages = Annotated[list[str] | None, option("Keep only these languages.", "CODE,...")]
Limit = Annotated[int | None, typer.Option(min=1, metavar="N", help="Read only the first N records.")]
Against = Annotated[list[str] | None, option("Also deduplicate against an earlier output.", "DIR")]
Estimate = Annotated[bool, typer.Option("--estimate", help="Write nothing; size the run from a sample.")]


@app.command()
def curate(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="[NAME[:DOMAIN]=]INPUT...", help="Files, folders, globs, addresses or listings."),
    ],
    output: Output = None,
    config: Annotated[str, option("llama3 (default), fast, edu, dedup, fineweb, or a file.", "PRESET|FILE")] = "llama3",
    overrides: Overrides = None,
    skip: Skip = None,
    benchmarks: Benchmarks = None,
    languages: Languages = None,
    limit: Limit = None,
    against: Against = None,
    work: Work = None,
    replace: Replace = False,
    workers: Workers = None,
    runner: RunnerName = "local",
    estimate: Estimate = False,
) -> None:
    """Turn crawl archives into a clean, deduplicated, classified corpus. Options behind `--` go to Beam."""
    run_curate("documents", **locals())


def run_curate(
    kind: "KindName",
    *,
    inputs: list[str],
    output: str | None,
    config: str,
    overrides: Sequence[str] | None,
    skip: list[str] | None,
    benchmarks: list[str] | None,
    languages: list[str] | None,
    limit: int | None,
    against: list[str] | None,
    work: str | None,
    replace: bool,
    workers: int | None,
    runner: Literal["local", "flink", "dataflow"],
    estimate: bool,
) -> None:
    if not output and not estimate:
        raise typer.BadParameter("Name the folder to write.", param_hint="--output")
    inputs, beam_options = split_beam_options(inputs)
    prepare_process("pipelines.curate", runner, 1 if estimate else workers)

    from pipelines.config import load_config

    stages = ",".join(skip or ()).split(",")
    settings = load_config(
        config, overrides or (), skip=stages, languages=languages or (), benchmarks=benchmarks or (), kind=kind
    )

    from fodder.cli.funnel import print_estimate, print_funnel, print_work
    from fodder.reports.folders import reporting
    from pipelines.curate import curate
    from pipelines.engine.workspace import work_folder
    from pipelines.runners import Execution

    if estimate or not output:
        from pipelines.curate.estimate import estimate_run

        with show_progress() as watcher:
            expected = estimate_run(inputs, settings, limit, watcher)
        print_estimate(expected, kind)
        return
    execution = Execution(runner=runner, workers=workers, beam_options=beam_options)
    with reporting(output), show_progress() as watcher:
        manifest = curate(
            inputs,
            output,
            settings,
            limit=limit,
            against=against or (),
            work=work,
            replace=replace,
            execution=execution,
            watcher=watcher,
        )
    print_funnel(os.path.expanduser(output), manifest)
    print_work(work_folder(output, work), "the media as they came" if kind == "media" else "unredacted text")
