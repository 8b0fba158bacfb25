"""The driver: it checks all that a run needs, runs the jobs in turn, and publishes the output last."""

import os
from collections.abc import Sequence
from typing import Any

import pyarrow as pa

from curation.reading import InputFile, look_up
from fodder_core import storage
from fodder_core.manifest import MANIFEST_NAME, Counts, Input, Manifest, Shard, read_manifest
from fodder_core.summary import KEPT
from pipelines.config import CurateConfig
from pipelines.curate import findings
from pipelines.curate.earlier import address_from, plan_earlier, warn_of_earlier
from pipelines.curate.funnel import total
from pipelines.curate.inputs import Address, find_files, find_losses, refuse_loss
from pipelines.curate.outputs import FILES, Outputs
from pipelines.curate.summary import Summarize, write_summary
from pipelines.engine import Stage
from pipelines.engine.planning import bytes_to_read, plan_tasks
from pipelines.engine.publishing import publish, remove_stale, staging
from pipelines.engine.source import Reading
from pipelines.engine.stage import Block
from pipelines.engine.steps import Steps, plan_reading, resolve_stages
from pipelines.engine.tally import Tally, merge_tallies
from pipelines.engine.workspace import Workspace, cleaning_up, open_workspace, work_folder
from pipelines.progress import Watcher
from pipelines.runners import Execution, Runner, check_execution, open_runner
from pipelines.stage_list import funnel_stages, stages_to_run
from pipelines.stages.dropped_text import DroppedText
from pipelines.stages.unique_ids import UniqueIds

# The encoder makes a run about this many times as dear, so a small input keeps more cores busy.
_ENCODER_COST = 2


def curate(
    inputs: Address | Sequence[Address],
    output: Address,
    config: CurateConfig | None = None,
    *,
    limit: int | None = None,
    against: Sequence[Address] = (),
    work: Address | None = None,
    replace: bool = False,
    execution: Execution | None = None,
    watcher: Watcher | None = None,
) -> Manifest:
    """Turn crawl files into a curated folder, building on the work of any earlier run.

    Raises `FodderError` for a fault that the caller can mend. An earlier corpus in `output` is then as it was.
    """
    config, output, execution = config or CurateConfig(), str(output), execution or Execution()
    folders = list(map(str, against))
    check_execution(execution, [output, work_folder(output, work), *folders])
    files = find_files(inputs, output)
    files = files if limit else look_up(files)
    check_execution(execution, [file.path for file in files])  # A listing on this machine may name remote files.
    earlier_keys, stages = plan_earlier(folders, output, config), prepare_stages(config, files)
    effort = bytes_to_read(files, limit) * (_ENCODER_COST if any(stage.wants_gpu for stage in stages) else 1)
    with open_workspace(output, "curate", work) as workspace:
        finished = finished_corpus(workspace.output)

        def protect(counts: Tally | None, *more: str) -> None:
            if finished and not replace:
                losses = find_losses(finished, _list_inputs(files, counts), limit, counts is not None)
                refuse_loss(finished, output, [*losses, *more])

        protect(None)
        with (
            open_runner(execution, effort, watcher, ["pipelines.curate.preload"]) as runner,
            staging(workspace.output) as staged,
        ):
            # This imports Beam, which takes seconds. By now the workers are doing the same on another core.
            from pipelines.engine.run import read_blocks

            reading = plan_reading(workspace, stages, runner.is_local)
            tasks = plan_tasks(files, config.input, limit, reading.folder)
            blocks, read = read_blocks(runner, reading, [*tasks, *earlier_keys])
            counts = read.pop("inputs")
            findings.check_damage(counts, config.input)
            if finished:
                findings.check_usable(counts)
            protect(counts)
            shards, summary = refine(runner, workspace, reading, stages, blocks, read, config, staged)
            manifest = describe_output(_list_inputs(files, counts), summary, shards)
            protect(counts, *["it keeps no document"] * (not manifest.counts.kept))
            manifest.limit, manifest.against = limit, [address_from(output, folder) for folder in folders]
            manifest.models = {
                name: each.sha256 for stage in stages for name, each in stage.assets.items() if each.sha256
            }
            manifest.lists = [each for stage in stages for each in stage.lists()]
            manifest.stages = funnel_stages(config)
            manifest.columns = {name: stage.group for stage in stages for name in stage.columns}
            warnings = [warning for stage in stages for warning in stage.warnings(summary)]
            warnings += [*warn_of_earlier(folders, config), *findings.warn_of_results(counts, summary, config)]
            manifest.config, manifest.warnings = _without_secrets(config.model_dump(mode="json"), warnings), warnings
            write_summary(staged, summary)
            published = publish(staged, workspace.output, manifest)
        with cleaning_up(manifest.warnings):
            remove_stale(workspace.output, published, FILES)
            workspace.prune()
    findings.check_usable(counts)
    return manifest


def prepare_stages(config: CurateConfig, files: Sequence[InputFile] = ()) -> list[Stage]:
    stages = [*stages_to_run(config), Summarize(config.pii)]
    if config.output.dropped_text:
        stages.append(DroppedText(config.pii))
    if len({file.path.rsplit("/", 3)[0] for file in files if file.is_curated}) > 1:
        stages.insert([stage.name for stage in stages].index("dedup_keys"), UniqueIds())
    resolve_stages(stages)
    return stages


def refine(
    runner: Runner,
    workspace: Workspace,
    reading: Reading,
    stages: Sequence[Stage],
    blocks: Sequence[Block],
    read: Tally,
    config: CurateConfig,
    folder: str,
) -> tuple[list[Shard], Tally]:
    """Take the blocks through the stages, and write the shards into `folder`."""
    from pipelines.engine.flow import Flow
    from pipelines.engine.run import write_output

    steps = Steps(workspace, reading, stages, blocks, runner.is_local)
    summary = Flow(runner, steps, blocks).run()
    outputs = Outputs(pa.unify_schemas([stage.schema(stage.columns) for stage in stages]), config.output)
    shards, written = write_output(runner, steps, blocks, outputs, folder, config.output.shard_bytes)
    shards += list(outputs.write_missing(shards, folder))
    # The stages' reports hold lists that are no rankings, so only the times are merged.
    summary |= written | merge_tallies({"cpu": each.get("cpu", {})} for each in (read, summary, written))
    return sorted(shards, key=lambda shard: shard.path), summary


def finished_corpus(output: str) -> Manifest | None:
    manifest = read_manifest(output) if storage.exists(storage.join(output, MANIFEST_NAME)) else None
    return manifest if manifest and manifest.counts.kept else None


def _list_inputs(files: Sequence[InputFile], counts: Tally | None) -> list[Input]:
    """With `counts`, those that were read."""
    names = ("records", "skipped", "damaged")
    return [
        Input(
            path=file.name, bytes=file.size, **{name: (counts or {}).get(file.name, {}).get(name, 0) for name in names}
        )
        for file in files
        if counts is None or file.name in counts
    ]


def describe_output(inputs: list[Input], summary: Tally, shards: list[Shard]) -> Manifest:
    manifest = Manifest(inputs=inputs, shards=shards)
    manifest.counts = Counts(
        records=sum(each.records for each in inputs),
        kept=sum(shard.rows for shard in manifest.shards_of("corpus")),
        dropped=sum(shard.rows for shard in manifest.shards_of("dropped")),
        skipped=sum(each.skipped for each in inputs),
    )
    kept = total(summary.get("funnel", {}).get(KEPT, {}))
    if (manifest.counts.kept, manifest.counts.dropped) != (kept, manifest.counts.records - kept):
        raise RuntimeError(f"The shards don't account for every record: {manifest.counts}, and {kept} passed.")
    return manifest


def _without_secrets(value: Any, warnings: list[str]) -> Any:
    """A config with no credentials, and with paths of this machine cut to their last part, in `warnings` too."""
    if isinstance(value, dict):
        return {key: _without_secrets(part, warnings) for key, part in value.items()}
    if isinstance(value, list):
        return [_without_secrets(part, warnings) for part in value]
    if not isinstance(value, str):
        return value
    path = os.path.expanduser(value.removeprefix("file://")).rstrip("/")
    if path.startswith("/") and os.path.exists("/" + path.split("/")[1]):
        warnings[:] = [warning.replace(os.path.dirname(path).rstrip("/") + "/", "") for warning in warnings]
        return storage.readable(storage.name(path))
    return storage.readable(storage.redact(value))
