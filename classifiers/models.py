"""Finding, downloading and hashing the models of a run, before it starts."""

import hashlib
import json
import os
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Literal

from classifiers.fasttext_model import FastTextModel
from classifiers.scores import value_of
from classifiers.settings import OwnModel, QualitySettings
from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.versioned import check_version

WEIGHTS = Path(__file__).parent / "weights"
FAST_MODEL, ENCODER_HEAD = WEIGHTS / "fast.npz", WEIGHTS / "encoder.npz"
ENCODER = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
ENCODER_REVISION = "e8f8c211226b894fcb81acc59f3b34ba3efd5f42"
OWN_PREFIX = "own_"
ADAPTER_FORMAT = 2

# Weights are taken as safetensors only: the other formats are pickles.
_MODEL_FILES = ("*.json", "*.safetensors", "*.txt", "*.model", "*.jinja")


@dataclass(frozen=True)
class Model:
    kind: Literal["shipped", "fasttext", "adapter", "transformer"]
    path: str
    """A local file; for a transformer, a folder."""
    sha256: str
    base: str | None = None
    """The local folder of the encoder that an adapter changes, or that our head reads."""
    label: str | None = None
    languages: tuple[str, ...] = ()

    def reads(self, language: str) -> bool:
        return not self.languages or language in self.languages


@dataclass(frozen=True)
class Models:
    """Every model of a run, by role. The roles of the user's models start with `own_`."""

    by_role: dict[str, Model]

    @property
    def hashes(self) -> dict[str, str]:
        """What each model's scores depend on. Thresholds are no part of it."""
        return {role: model.sha256 for role, model in self.by_role.items()}

    @property
    def own(self) -> dict[str, Model]:
        """The user's models, by the name of their score."""
        roles = self.by_role.items()
        return {role.removeprefix(OWN_PREFIX): model for role, model in roles if role.startswith(OWN_PREFIX)}

    def relocated(self, move: Callable[[str], str]) -> "Models":
        """The same models, with the path of each file or folder replaced by `move(path)`."""
        return Models(
            {
                role: replace(model, path=move(model.path), base=model.base and move(model.base))
                for role, model in self.by_role.items()
            }
        )


def resolve_models(settings: QualitySettings) -> Models:
    """Bring every model that `settings` call for to this machine."""
    from curation.safety import built_in_digest

    # The word lists are among the fast model's inputs, and the encoder's revision fixes its files.
    by_role = {"fast": _shipped(FAST_MODEL, built_in_digest())}
    if settings.encoder:
        try:
            by_role["encoder"] = replace(_shipped(ENCODER_HEAD, ENCODER_REVISION), base=encoder_folder())
        except FodderError as error:
            raise FodderError(f"{error} To run without the encoder, pass --config fast.") from error
    for name, own in settings.models.items():
        by_role[OWN_PREFIX + name] = model = resolve_model(own)
        labels = _labels_of(model, name)
        # A trial score, so that a wrong label stops the run now and not when the first worker meets it.
        value_of(name, dict.fromkeys(labels, 0.0) if len(labels) > 1 else 0.0, model.label)
    return Models(by_role)


def _shipped(path: Path, companion: str) -> Model:
    return Model("shipped", str(path), hashlib.sha256(path.read_bytes() + companion.encode()).hexdigest())


def encoder_folder() -> str:
    return local_folder(ENCODER, ENCODER_REVISION)


def resolve_model(source: OwnModel) -> Model:
    if source.is_fasttext:
        model = Model("fasttext", local_file(source.path), "")
    elif source.path.endswith(".safetensors"):
        path = local_file(source.path)
        model = Model("adapter", path, "", base=_base_of(path))
    else:
        model = Model("transformer", local_folder(source.path), "")
    files = [model.path] if model.kind != "transformer" else _files_in(model.path)
    hashes = [storage.sha256(file) for file in files + (_files_in(model.base) if model.base else [])]
    if len(hashes) > 1 or source.label or source.languages:
        hashes = [hashlib.sha256(json.dumps([hashes, source.label, sorted(source.languages)]).encode()).hexdigest()]
    return replace(model, sha256=hashes[0], label=source.label, languages=source.languages)


def read_adapter_header(path: str) -> dict[str, Any]:
    """What a file from `fodder classifier train` says of its base model and its heads."""
    from safetensors import SafetensorError, safe_open

    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["fodder"])
    except (SafetensorError, KeyError, ValueError) as error:
        raise FodderError(
            f"{path} is damaged, or is not from `fodder classifier train`. For a Hugging Face model, give its folder."
        ) from error
    check_version(header, path, ADAPTER_FORMAT, "classifier")
    return header


def local_folder(name: str, revision: str | None = None) -> str:
    """The folder of a transformers model, given as a folder or by its name on the hub."""
    folder = os.path.abspath(name) if os.path.isdir(name) else _download(name, revision)
    if not (Path(folder, "config.json").is_file() and any(Path(folder).glob("*.safetensors"))):
        raise FodderError(f"{name} is not a transformers model: it needs config.json and weights as .safetensors.")
    return folder


def _base_of(adapter: str) -> str:
    header = read_adapter_header(adapter)
    if not header.get("base_is_relative"):
        return local_folder(header["base"], header["revision"])
    folder = Path(adapter).resolve().parent / header["base"]
    if not folder.is_dir():
        raise FodderError(
            f"{adapter} needs its base model at {header['base']}, seen from its own folder. Move or link it there."
        )
    return local_folder(str(folder))


def _labels_of(model: Model, name: str) -> list[str]:
    if model.kind == "fasttext":
        return list(FastTextModel(model.path).predict("", "en"))
    if model.kind == "adapter":
        heads = read_adapter_header(model.path)["labels"]
        return heads.get(name) or next(iter(heads.values()))
    try:
        config = json.loads(Path(model.path, "config.json").read_bytes())
    except ValueError as error:
        raise FodderError(f"The config.json in {model.path} is damaged: {error}") from error
    # transformers leaves the labels out when they are its default.
    return [str(label) for label in config.get("id2label", {0: "LABEL_0", 1: "LABEL_1"}).values()]


def local_file(address: str) -> str:
    if not address.startswith("hf://"):
        return str(storage.fetch(address).absolute())
    *repository, file = address.removeprefix("hf://").split("/", 2)
    return str(storage.fetch(os.path.join(_download("/".join(repository), None, file), file)))


def _download(name: str, revision: str | None, file: str | None = None) -> str:
    from huggingface_hub import snapshot_download

    only = {"allow_patterns": [file]} if file else {"allow_patterns": list(_MODEL_FILES), "ignore_patterns": ["*/*"]}
    try:
        return str(snapshot_download(name, revision=revision, **only))  # type: ignore[call-overload]
    except Exception as error:  # The client raises its HTTP library's errors as well as its own.
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise FodderError(f"{name} is not a folder here, and can't be downloaded from the hub ({cause}).") from error


def _files_in(folder: str) -> list[str]:
    return sorted(str(file) for pattern in _MODEL_FILES for file in Path(folder).glob(pattern))
