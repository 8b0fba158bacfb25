"""`fodder report` and `fodder explain`."""

from typing import Annotated

import typer

from fodder.cli.terminal import console, printable, warn
from fodder_core import storage

app = typer.Typer()


@app.command()
def report(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The output of curate, an experiment or train.")],
) -> None:
    """Draw a folder's report.html again, from its summaries."""
    from fodder.reports import write_report

    console.print(printable(f"Report: {storage.redact(write_report(folder))}"))


@app.command()
def explain(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The output of `fodder curate`.")],
    page: Annotated[str, typer.Argument(metavar="URL|ID", help="In any spelling. An id's first 8 digits will do.")],
    work: Annotated[
        str | None, typer.Option(metavar="DIR", help="The run's work, for a dropped page's text. By default, DIR.work.")
    ] = None,
) -> None:
    """Tell one page's story: its stages, its values against the limits, who won over it, and its text if dropped."""
    from fodder.cli.stories import print_story
    from fodder.reports import stories

    found, warnings = stories.explain(folder, page, work)
    for warning in warnings:
        warn(warning)
    for number, story in enumerate(found, 1):
        if len(found) > 1:
            console.print("\n" * (number > 1) + f"Record {number} of {len(found):,}")
        print_story(story)
