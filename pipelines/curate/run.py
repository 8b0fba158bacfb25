"""The driver: it checks all that a run needs, runs the jobs in turn, and publishes the output last."""

import os
from collections.abc import Sequence
from typing import Any

from curation.reading import InputFile, look_up
from curation.removal.record import REASONS, STAGE
from fodder_core import storage
from fodder_core.manifest import FOLDERS, Input, Manifest
from pipelines.config import Config, CurateConfig
from pipelines.curate import findings
from pipelines.curate.earlier import address_from, plan_earlier, warn_of_earlier
from pipelines.curate.frame import open_run
from pipelines.curate.inputs import Address, FinishedCorpus, check_names, find_files, fixed_domains
from pipelines.curate.removed_inputs import hide_inputs
from pipelines.curate.summary import Summarize
from pipelines.engine import Stage
from pipelines.engine.planning import bytes_to_read, plan_tasks
from pipelines.engine.steps import resolve_stages
from pipelines.engine.tally import Tally
from pipelines.engine.workspace import open_workspace, work_folder
from pipelines.progress import Watcher
from pipelines.runners import Execution, check_execution
from pipelines.stage_list import funnel_stages, stages_to_run
from pipelines.stages.dropped_text import DroppedText
from pipelines.stages.unique_ids import UniqueIds

# The encoder makes a run about this many times as dear, so a small input keeps more cores busy.
_ENCODER_COST = 2


def curate(
    inputs: Address | Sequence[Address],
    output: Address,
    config: Config | None = None,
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
    files = find_files(inputs, output, config.kind.name)
    files = files if limit else look_up(files)
    check_execution(execution, [file.path for file in files])  # A listing on this machine may name remote files.
    config, files = config.fit(files)
    earlier_keys, stages = plan_earlier(folders, output, config), prepare_stages(config, files)
    effort = bytes_to_read(files, limit) * (_ENCODER_COST if any(stage.wants_gpu for stage in stages) else 1)
    with open_workspace(output, FOLDERS[config.kind.name].command, work) as workspace:
        earlier = FinishedCorpus(output, replace, limit)
        earlier.protect(_list_inputs(files, None), counted=False)
        preload, sources = config.kind.preload, [*folders, *_curated_folders(files)]
        with open_run(workspace, stages, execution, effort, watcher, preload, sources, config) as run:
            tasks = [*plan_tasks(files, config.readers, limit, run.reading.folder), *earlier_keys]
            counts = run.read(tasks, "Read and extract" if "extract" in config.kind.stages else "Read")
            findings.check_damage(counts, config.input)
            if earlier.manifest:
                findings.check_usable(counts)
            earlier.protect(listed := _list_inputs(files, counts))
            manifest = run.describe(listed, run.refine())
            earlier.protect(listed, kept=manifest.counts.kept)
            manifest.limit, manifest.against = limit, [address_from(output, folder) for folder in folders]
            manifest.models = {
                name: each.sha256 for stage in stages for name, each in stage.assets.items() if each.sha256
            }
            manifest.lists = [each for stage in stages for each in stage.lists()]
            manifest.stages, manifest.fixed_domains = funnel_stages(config), fixed_domains(files)
            manifest.columns = {name: stage.group for stage in stages for name in stage.columns}
            manifest.warnings += [*config.warnings(), *warn_of_earlier(folders, config)]
            manifest.warnings += findings.warn_of_results(counts, run.summary, config)
            if run.summary.get("funnel", {}).get(STAGE, {}).keys() & REASONS:
                signals = (storage.join(run.folder, shard.path) for shard in manifest.shards_of("signals"))
                hide_inputs(manifest, {file.name for file in files if not file.is_curated}, signals)
            manifest.config = _without_secrets(config.model_dump(mode="json"), manifest.warnings)
    findings.check_usable(counts)
    return manifest


def prepare_stages(config: Config, files: Sequence[InputFile] = ()) -> list[Stage]:
    stages = [*stages_to_run(config), Summarize(config.pii, config.kind)]
    if config.output.dropped_text:
        stages.append(DroppedText(config.pii))
    if len(_curated_folders(files)) > 1:
        stages.insert([stage.name for stage in stages].index("dedup_keys"), UniqueIds())
    check_names(files, [*config.dedup.prefer, *config.readers.kinds])
    resolve_stages(stages)
    return stages


def _curated_folders(files: Sequence[InputFile]) -> set[str]:
    return {file.path.rsplit("/", 3)[0] for file in files if file.is_curated}


def _list_inputs(files: Sequence[InputFile], counts: Tally | None) -> list[Input]:
    """With `counts`, those that were read."""
    names = ("records", "skipped", "damaged")
    return [
        Input(
            path=file.name,
            dataset=file.dataset,
            bytes=file.size,
            **{name: (counts or {}).get(file.name, {}).get(name, 0) for name in names},
        )
        for file in files
        if counts is None or file.name in counts
    ]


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
