"""`fodder media curate`."""

from typing import Annotated

import typer

from fodder.cli.curate import (
    Against,
    Benchmarks,
    Estimate,
    Languages,
    Limit,
    Output,
    Overrides,
    Skip,
    option,
    run_curate,
)
from fodder.cli.running import Replace, RunnerName, Work, Workers

app = typer.Typer()


@app.command()
def curate(
    inputs: Annotated[
        list[str],
        typer.Argument(metavar="[NAME=]INPUT...", help="Folders, WebDataset tars, Parquet, WARC or PDF files."),
    ],
    output: Output = None,
    config: Annotated[str, option("llama3 (default), or a file.", "PRESET|FILE")] = "llama3",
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
    """Turn images, video and speech into clean, deduplicated WebDataset shards. Options behind `--` go to Beam."""
    run_curate("media", **locals())
