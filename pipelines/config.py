"""The config of `fodder curate`, and what it shares with those of other records. Each stage brings its section."""

import difflib
import pkgutil
from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Self

from pydantic import Field, StringConstraints, ValidationError, create_model, field_validator, model_validator

from curation.document import Document
from curation.media.extra import require_extra
from curation.reading import InputFile, InputSettings
from fodder_core import schema, storage
from fodder_core.errors import FodderError
from fodder_core.manifest import KindName, Manifest
from fodder_core.settings import Settings, build_settings, merge, read_yaml
from pipelines.engine import Stage
from pipelines.kinds import RecordKind
from pipelines.own_stages import OwnStage
from pipelines.presets import LLAMA3, PRESETS
from pipelines.profile import profile
from pipelines.stages import find_stage
from pipelines.stages.read import Read

_CONFIGS: dict[KindName, str] = {
    "documents": "pipelines.config:CurateConfig",
    "dialogues": "pipelines.chat_config:ChatConfig",
    "media": "pipelines.media_config:MediaConfig",
}


class OutputSettings(Settings):
    """How the curated folder is written."""

    shard_bytes: int = Field(512 << 20, ge=1 << 16)
    """No shard is larger than this, unless one document is."""
    jsonl: bool = False
    """Also write the corpus as gzipped JSON Lines, under `jsonl/`."""
    input_columns: bool = True
    """Give each of the input's own fields a typed column, besides its place in `metadata`."""
    dropped_text: bool = False
    """Keep each dropped page's text in `dropped/`. Every type of personal data is redacted, even without `pii`."""


class Config(Settings):
    """All that decides what a run writes."""

    kind: ClassVar[RecordKind]

    skip: tuple[str, ...] = ()
    filters: tuple[str, ...] = ()
    """Filters of your own, each as `FILE.py:FUNCTION` or `MODULE:FUNCTION`. They run after `quality`."""
    stages: dict[Annotated[str, StringConstraints(pattern=r"^[a-z][a-z0-9_]*$")], OwnStage] = Field(
        default_factory=dict
    )
    """Stages of your own, each under a name of small letters, digits and `_`."""

    @field_validator("skip", "filters", mode="before")
    @classmethod
    def _split_commas(cls, value: Any) -> Any:
        return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value or ()

    @model_validator(mode="after")
    def _check_names(self) -> Self:
        if taken := self.stages.keys() & {
            "filters",
            "kept",
            "lines",
            *(find_stage(name).name for name in self.kind.stages),
        }:
            raise ValueError(f'Fodder uses the name "{min(taken)}". Give your stage another.')
        choices = [*_skippable(self.kind.stages), *self.stages]
        for name in set(self.skip) - set(choices):
            nearest = "".join(f' The nearest is "{near}".' for near in difflib.get_close_matches(name, choices, n=1))
            raise ValueError(f'"{name}" is no stage that can be skipped. Those are {", ".join(choices)}.{nearest}')
        return self

    @property
    def readers(self) -> InputSettings:
        """How the input files are read."""
        return self.input

    def fit(self, files: list[InputFile]) -> tuple[Self, list[InputFile]]:
        """The config with what the input decides, and the files as its reader wants them."""
        return self, files

    def suits(self, stage: Stage) -> bool:
        """False if the input has no record that the stage would see."""
        return True

    def warnings(self) -> Iterable[str]:
        """What the user should know of any run with these settings."""
        return ()

    if TYPE_CHECKING:

        def __getattr__(self, section: str) -> Any: ...


def _skippable(names: Sequence[str]) -> list[str]:
    return [stage.name for stage in map(find_stage, names) if stage.can_skip and not stage.part_of]


def with_sections(names: Sequence[str]) -> type[Config]:
    """A config with the sections of these stages, in the order of the funnel."""
    stages = list(map(find_stage, names))
    kinds = dict(section for stage in stages for section in stage.sections().values())
    order = [stage.section or stage.name for stage in stages if stage.can_drop and not stage.part_of]
    fields: dict[str, Any] = {name: (kinds[name], kinds[name]()) for name in (*order, *kinds) if name in kinds}
    skip = Field((), description=f"The stages to leave out: your own, or `{'`, `'.join(_skippable(names))}`.")
    fields |= {"skip": (tuple[str, ...], skip), "output": (OutputSettings, OutputSettings())}
    return create_model("Sections", __base__=Config, **fields)


class CurateConfig(with_sections(LLAMA3)):  # type: ignore[misc]
    """All that decides what `fodder curate` writes."""

    kind: ClassVar[RecordKind] = RecordKind(
        name="documents",
        stages=LLAMA3,
        presets=PRESETS,
        row_type=Document,
        stored=Read.stored,
        corpus=schema.CORPUS,
        signals=schema.SIGNALS,
        profile=profile,
        preload="pipelines.curate.preload",
    )


def config_class(kind: KindName) -> type[Config]:
    """It is imported only now, with its stages."""
    if kind == "media":
        require_extra()
    return pkgutil.resolve_name(_CONFIGS[kind])


def stored_config(manifest: Manifest, folder: str) -> Config:
    try:
        return config_class(manifest.kind).model_validate(manifest.config)
    except ValidationError as error:
        raise FodderError(f"The config in {folder} is not one that this Fodder knows. Upgrade Fodder.") from error


def load_config(
    preset_or_file: str = "llama3",
    overrides: Iterable[str] = (),
    *,
    skip: Iterable[str] = (),
    languages: Iterable[str] = (),
    benchmarks: Iterable[str] = (),
    kind: KindName = "documents",
) -> Config:
    """A preset, or a YAML file laid over the preset that its key `preset` names, then `KEY=VALUE` overrides.

    `skip` and `benchmarks` add to the config's own, and `languages` replaces its own.
    """
    model = config_class(kind)
    config = build_settings(model, _read_values(model, preset_or_file), overrides)
    stages = [stage.strip().lower().replace("-", "_") for stage in skip if stage.strip()]
    changes: dict[str, Any] = {"skip": sorted({*config.skip, *stages})}
    if languages := list(languages):
        changes["language"] = {"keep": languages}
    if benchmarks := list(benchmarks):
        changes["decontamination"] = {"benchmarks": [*config.decontamination.benchmarks, *benchmarks]}
    return build_settings(model, merge(config.model_dump(exclude_unset=True), changes))


def _read_values(model: type[Config], preset_or_file: str) -> dict[str, Any]:
    if preset_or_file.lower() in model.kind.presets or not storage.is_file(preset_or_file):
        return _preset(model.kind, preset_or_file, "neither a file nor a preset")
    values = read_yaml(preset_or_file)
    preset = _preset(model.kind, str(values.pop("preset", "llama3")), "not a preset")
    # A section with nothing under it, as when its lines are commented out, changes nothing.
    known = model.model_fields
    return merge(preset, {key: value for key, value in values.items() if value is not None or key not in known})


def _preset(kind: RecordKind, name: str, fault: str) -> dict[str, Any]:
    if name.lower() not in kind.presets:
        nearest = "".join(f' Did you mean "{near}"?' for near in difflib.get_close_matches(name, kind.presets, n=1))
        raise FodderError(f'"{name}" is {fault}. The presets are {", ".join(kind.presets)}.{nearest}')
    return kind.presets[name.lower()]
