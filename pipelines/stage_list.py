"""From a config to its list of stages, and what follows from the list: the funnel, and a record's way through it."""

from collections.abc import Iterator, Sequence
from typing import Any

from curation.document import Document
from fodder_core.errors import FodderError
from fodder_core.schema import SCORE_PREFIX
from pipelines.config import Config
from pipelines.engine import Limit, Stage
from pipelines.own_stages import load_own_stage
from pipelines.stages import find_stage


def list_stages(config: Config, load_own: bool = True) -> list[Stage]:
    """Those that are skipped too. Without `load_own`, the user's stages are mere names, and their code isn't run."""
    stages = [_configure(find_stage(name)(), config) for name in config.kind.stages]
    built_in = {stage.name for stage in stages}
    own: list[tuple[str, Any, dict[str, Any], str | None, str | None]]
    own = [("filters", config.filters, {}, "quality", None)] if config.filters else []
    own += [(name, [each.use], each.settings, each.after, each.before) for name, each in config.stages.items()]
    for name, codes, settings, after, before in own:
        stage = load_own_stage(name, codes, settings) if load_own and name not in config.skip else Stage()
        stage.name = name
        stages.insert(_place(name, stages, after, before, built_in), stage)
    return stages


def stages_to_run(config: Config, load_own: bool = True) -> list[Stage]:
    """A stage of the user's may edit the text, so the dedup keys are made again for the stages that follow it."""
    stages = [each for each in list_stages(config, load_own) if each.group not in config.skip and each.is_needed]
    stages = list(filter(config.suits, stages))
    makers = [at for at, stage in enumerate(stages) if "keys" in stage.writes]
    users = [at for at, stage in enumerate(stages) if "keys" in (stage.reads or ())]
    for at in reversed(range(makers[0], max(users, default=0))):
        if stages[at].name in config.stages:
            stages.insert(at + 1, stages[makers[0]])
    return stages


def funnel_stages(config: Config) -> list[str]:
    stages = [stage for stage in list_stages(config, load_own=False) if stage.is_needed]
    used = {stage.group for stage in stages if config.suits(stage)}
    return [stage.name for stage in stages if stage.can_drop and stage.name in used and not stage.part_of]


def way_of(document: Document, stages: Sequence[Stage]) -> Sequence[Stage]:
    """The stages up to the one that dropped it."""
    ends = [at for at, stage in enumerate(stages) if stage.group == document.stage and document.reason in stage.reasons]
    ends += [at for at, stage in enumerate(stages) if stage.name == document.stage]
    return stages[: ends[0] + 1] if ends else stages


def measure(document: Document, stage: Stage) -> Iterator[tuple[Limit, float]]:
    """Each limit of the stage that the document met, with its value."""
    for limit in () if document.source_kind in (*stage.skips, *stage.spares) else stage.limits(document):
        value = document.values.get(limit.name, document.values.get(SCORE_PREFIX + limit.name))
        if value is None and (limit.name.endswith("_score") or limit.name in stage.columns):
            value = getattr(document, limit.name, None)
        if value is not None:
            yield limit, value


def _configure(stage: Stage, config: Config) -> Stage:
    for attribute, (section, _) in stage.sections().items():
        settings: Any = getattr(config, section).model_copy()
        for name in stage.ignores:
            del vars(settings)[name]
        setattr(stage, attribute, settings)
    return stage


def _place(name: str, stages: Sequence[Stage], after: str | None, before: str | None, built_in: set[str]) -> int:
    """Next to a stage means outside the parts that adjoin it, and behind the user's stages that are there already."""
    names = [stage.name for stage in stages]
    anchor = after or before or "pii"
    if anchor not in names or (anchor == names[0] and not after):
        choices = ", ".join(stage.name for stage in stages[not after :] if not stage.part_of)
        raise FodderError(
            f'The stage {name} can\'t go {"after" if after else "before"} "{anchor}". Choose from {choices}.'
        )
    at = names.index(anchor)
    if not after:
        while stages[at - 1].part_of == anchor:
            at -= 1
        return at
    while at + 1 < len(stages) and (stages[at + 1].part_of == anchor or stages[at + 1].name not in built_in):
        at += 1
    return at + 1
