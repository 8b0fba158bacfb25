"""What `fodder curate` and `fodder select` print when they are done."""

from typing import TYPE_CHECKING

from rich import box
from rich.filesize import decimal
from rich.table import Column, Table

from fodder.cli.terminal import console, printable, warn
from fodder.reports.folders import REPORT_NAME
from fodder_core import storage
from fodder_core.manifest import FOLDERS, Manifest
from fodder_core.schema import DOMAINS
from fodder_core.summary import read_summary
from pipelines.curate.funnel import funnel_steps

if TYPE_CHECKING:
    from pipelines.curate.estimate import Estimate

_REASONS_SHOWN = 3


def print_funnel(folder: str, manifest: Manifest) -> None:
    table = Table("Stage", Column("In", justify="right"), Column("Out", justify="right"), "Top reasons", box=box.SIMPLE)
    for step in funnel_steps(read_summary(folder), manifest.stages):
        if step.stage in manifest.config["skip"]:
            table.add_row(step.stage, "", "", "skipped", style="dim")
        else:
            reasons = [f"{reason}\N{NO-BREAK SPACE}{n:,}" for reason, n in step.reasons.most_common(_REASONS_SHOWN)]
            table.add_row(step.stage, f"{step.entered:,}", f"{step.left:,}", printable(", ".join(reasons)))
    console.print(table, soft_wrap=False)
    for warning in manifest.warnings:
        warn(warning)
    counts, corpus = manifest.counts, manifest.shards_of("corpus")
    domains = FOLDERS[manifest.kind].domains
    rows = {domain: sum(shard.rows for shard in corpus if shard.domain == domain) for domain in domains}
    kept = ", ".join(f"{count:,} {domain}" for domain, count in rows.items() if count or domain in DOMAINS)
    console.print(
        f"Kept {counts.kept:,} of {counts.records:,} records ({kept}). "
        f"Dropped {counts.dropped:,}. Skipped {counts.skipped:,} that were no candidates."
    )
    console.print(f"Corpus: {printable(storage.redact(storage.join(folder, 'corpus')))}")
    if manifest.shards_of("webdataset"):
        console.print(f"Shards: {printable(storage.redact(storage.join(folder, 'webdataset')))}")
    console.print(f"Report: {printable(storage.redact(storage.join(folder, REPORT_NAME)))}")


def print_work(work: str, holds: str = "unredacted text") -> None:
    size = decimal(sum(file.size for file in storage.list_files(work)))
    console.print(f"Work: {printable(storage.redact(work))} ({size}). It holds {holds}, and only speeds up a rerun.")


def print_estimate(estimate: "Estimate", records: str) -> None:
    console.print(f"Extrapolated from {estimate.sampled:,} records to {decimal(estimate.input_bytes)} of input:")
    hours = format(estimate.cpu_hours, ".3g" if estimate.cpu_hours < 100 else ",.0f")
    figures = {
        "Records": f"{estimate.records:,}",
        "CPU hours": f"{hours}, on cores like this machine's",
        "Shuffle": decimal(estimate.shuffle_bytes),
        "Work folder": decimal(estimate.work_bytes),
        "Output": f"{decimal(estimate.output_bytes)}, of which the corpus is {decimal(estimate.corpus_bytes)}",
        "Yield": f"{estimate.kept:,} {records} ({estimate.kept / estimate.records:.0%}), {estimate.words:,} words",
    }
    for name, figure in figures.items():
        console.print(f"  {name:<12} {figure}")
    if estimate.judge:
        from pipelines.stages.chat_judge_tokens import spell_cost

        console.print(f"{spell_cost(estimate.judge)} None was sent, so the figures above leave the judge out.")
    console.print("A sample holds fewer duplicates than the whole, so take the output and the yield as upper bounds.")
