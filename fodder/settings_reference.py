"""The reference of all settings, generated from their own documentation."""

import json
from collections.abc import Iterator
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from classifiers.fitting.own_models import Training
from fodder.experiments.settings import ExperimentSettings
from mixes.optimizer_request import MixRequest
from mixes.plan import Plan
from pipelines.chat_config import ChatConfig
from pipelines.config import CurateConfig
from pipelines.media_config import MediaConfig
from pipelines.tokenize import TokenizeSettings
from training.settings import TrainSettings
from training.tune_settings import TuneSettings

_COMMANDS: dict[type[BaseModel], str] = {
    CurateConfig: "fodder curate and score",
    Training: "fodder classifier train",
    TokenizeSettings: "fodder tokenize",
    Plan: "fodder mix plan",
    MixRequest: "fodder mix optimize",
    TrainSettings: "fodder train",
    ExperimentSettings: "fodder mix sweep, scaling sweep, mix anneal and ablate",
    TuneSettings: "fodder tune",
    ChatConfig: "fodder chat curate",
    MediaConfig: "fodder media curate",
}

_INTRODUCTION = """\
# Settings

Give a setting as `--set section.key=value`, or nested in a YAML file that `--config` names. Values are YAML, so a list
is `[a, b]`. `*` stands for a name of your choice, or for an item of a list.

This page is generated from the code by `python -m fodder.settings_reference > docs/settings.md`.
"""


def render() -> str:
    header = "| Setting | Default | Meaning |\n| --- | --- | --- |\n"
    tables = (f"\n## {command}\n\n{header}{''.join(_rows(kind, ''))}" for kind, command in _COMMANDS.items())
    return _INTRODUCTION + "".join(tables)


def _rows(kind: type[BaseModel], prefix: str) -> Iterator[str]:
    for name, field in kind.model_fields.items():
        inner = next((part for part in _parts(field.annotation) if _is_settings(part)), None)
        is_section = inner is not None and isinstance(field.get_default(call_default_factory=True), inner)
        if inner in _COMMANDS:
            yield f"| `{prefix}{name}` | | The settings of `{_COMMANDS[inner]}` |\n"
            continue
        if not is_section:
            yield f"| `{prefix}{name}` | {_default(field)} | {_meaning(field)} |\n"
        if inner is not None:
            is_many = any(get_origin(part) in (dict, list, tuple) for part in _parts(field.annotation))
            yield from _rows(inner, f"{prefix}{name}.{'*.' * is_many}")


def _parts(annotation: Any) -> Iterator[Any]:
    yield annotation
    for argument in get_args(annotation):
        yield from _parts(argument)


def _is_settings(part: Any) -> bool:
    return get_origin(part) is None and isinstance(part, type) and issubclass(part, BaseModel)


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    value = to_jsonable_python(field.get_default(call_default_factory=True))
    return "" if value in (None, [], {}) else f"`{json.dumps(value).replace(chr(34), '')}`"


def _meaning(field: FieldInfo) -> str:
    meaning = " ".join((field.description or "").split())
    choices = [choice for part in _parts(field.annotation) if get_origin(part) is Literal for choice in get_args(part)]
    if any(f"`{choice}`" not in meaning for choice in choices):
        meaning += f" Choices: {', '.join(f'`{choice}`' for choice in choices)}."
    return meaning.replace("|", "\\|")


if __name__ == "__main__":
    print(render(), end="")
