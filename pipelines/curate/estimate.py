"""`--estimate`: the real pipeline on a sample, scaled up by the input's size."""

import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass

from curation.reading import sample_splits
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.summary import KEPT
from pipelines.config import Config
from pipelines.curate import findings
from pipelines.curate.frame import Run
from pipelines.curate.funnel import total
from pipelines.curate.inputs import find_files
from pipelines.curate.run import prepare_stages
from pipelines.engine import Stage
from pipelines.engine.planning import ReadTask
from pipelines.engine.tally import Tally, merge_tallies
from pipelines.engine.workspace import open_workspace
from pipelines.progress import Watcher
from pipelines.runners import Execution, open_runner
from pipelines.stages.asking import Asking
from pipelines.stages.chat_judge_tokens import JudgeTokens

_SAMPLE_RECORDS = 1000
_WARM_UP_SHARE = 10


@dataclass(frozen=True)
class Estimate:
    sampled: int
    input_bytes: int
    records: int
    cpu_hours: float
    shuffle_bytes: int
    work_bytes: int
    output_bytes: int
    corpus_bytes: int
    kept: int
    words: int
    judge: Tally
    """Its requests and their tokens, where the run has one."""


def estimate_run(
    inputs: Sequence[str], config: Config, sample: int | None = None, watcher: Watcher | None = None
) -> Estimate:
    config, files = config.fit(find_files(inputs, kind=config.kind.name))
    sample = sample or _SAMPLE_RECORDS
    splits = [split for split, _ in sample_splits(files, config.readers, sample)]
    if not splits:
        raise FodderError("The input holds no record, so there is nothing to estimate.")
    input_bytes = sum(file.size for file in files)
    scale = input_bytes / max(1, sum(split.size for split in splits))
    if lines := getattr(config, "line_dedup", None):
        # A line that is frequent in the whole shows in the sample that much less often.
        lines = lines.model_copy(update={"max_count": max(1, round(lines.max_count / scale))})
        config = config.model_copy(update={"line_dedup": lines})
    clock = [time.process_time()]
    # A first, small run starts Beam and loads the models, which a real run pays for only once.
    for chosen in (splits[::_WARM_UP_SHARE], splits):
        with (
            tempfile.TemporaryDirectory(prefix="fodder-") as folder,
            open_workspace(f"{folder}/output", "curate") as workspace,
            open_runner(Execution(workers=1), watcher=watcher if chosen is splits else None) as runner,
        ):
            run = Run(runner, workspace, _without_requests(prepare_stages(config)), workspace.output, config)
            counts = run.read([ReadTask("sample", sum(split.size for split in chosen), splits=chosen)])
            shards, summary = run.refine(), run.summary
            # Models and tables of word counts are as large for a sample as for a crawl. Only blocks' files grow.
            work = sum(
                file.size for file in storage.list_files(workspace.work) if "/sample" in file.path[len(folder) :]
            )
        clock.append(time.process_time())
    findings.check_usable(counts)
    read = merge_tallies(counts.values())
    kept, output = summary["funnel"].get(KEPT, {}), sum(shard.bytes for shard in shards)
    return Estimate(
        sampled=read["records"],
        input_bytes=input_bytes,
        records=round(scale * read["records"]),
        cpu_hours=(clock[1] - clock[0] + scale * sum(summary["cpu"].values())) / 3600,
        shuffle_bytes=round(scale * summary.get("shuffle_bytes", 0)),
        work_bytes=round(scale * work),
        output_bytes=round(scale * output),
        corpus_bytes=round(scale * sum(shard.bytes for shard in shards if shard.kind in ("corpus", "webdataset"))),
        kept=round(scale * total(kept)),
        words=round(scale * total(kept, "words")),
        judge={name: scale * count for name, count in summary.get("judge_tokens", {}).items()},
    )


def _without_requests(stages: list[Stage]) -> list[Stage]:
    """A judge's replies may cost money, so its requests are only counted."""
    for stage in stages:
        if isinstance(stage, JudgeTokens):
            stage.is_quiet = True
    return [stage for stage in stages if not isinstance(stage, Asking)]
