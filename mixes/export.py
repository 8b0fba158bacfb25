"""A recipe as the data configuration of Megatron-LM, GPT-NeoX or OLMo-core, one file for each stage.

All three weigh sequences of equal length, so their weights are shares of tokens, as a recipe's are.
"""

import json
import math
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from typing import Any

import yaml

from fodder_core import storage
from fodder_core.errors import FodderError
from fodder_core.locks import hold
from mixes.export_files import Files, WholeFile, file_name, plan_files, remove_unused_copies, write_copies
from mixes.freshness import check_fresh
from mixes.recipe import Recipe, Stage, verify_recipe
from mixes.stored import absolute
from mixes.token_files import token_dtype

_MEGATRON_MAX_FILES = 32_766  # Its blend numbers the files with 16 bits.
_NEOX_MAX_FILES = 254  # Its blend numbers them with 8.
# deepy.py passes the configuration twice over, in Base64, as one argument, of which Linux allows 128 KiB. This leaves
# 16 KiB for the model's settings.
_NEOX_MAX_BYTES = 40_000
_OLMO = "olmo_core.data.composable"

Described = tuple[dict[str, Any], str]
"""A stage's configuration, and what the trainer must be told besides."""


@dataclass(frozen=True)
class Exported:
    stage: Stage
    path: str
    usage: str
    """What the trainer must be told besides."""


def export_recipe(recipe: Recipe, trainer: str, folder: str) -> list[Exported]:
    """Write each stage's configuration for one of `TRAINERS` into `folder`. The trainers need absolute paths."""
    if trainer not in TRAINERS:
        raise FodderError(f'There is no export for "{trainer}". The choices are: {", ".join(TRAINERS)}.')
    check_fresh(recipe)
    verify_recipe(recipe)
    folder, suffix = absolute(folder), TRAINERS[trainer].suffix
    copies, described = _fit(recipe, TRAINERS[trainer], folder)
    exported, texts = [], {}
    for number, (stage, (config, usage)) in enumerate(zip(recipe.stages, described, strict=True), 1):
        path = storage.join(folder, f"{trainer}-{number}-{file_name(stage.name)}.{suffix}")
        texts[path] = json.dumps(config, indent=2) if suffix == "json" else yaml.safe_dump(config, sort_keys=False)
        exported.append(Exported(stage, path, usage.replace("{path}", path)))
    with hold(folder):
        with write_copies(copies, folder, recipe.tokenizer.vocab_size), ExitStack() as configurations:
            for path, text in texts.items():  # None replaces an earlier one until all are written.
                file = configurations.enter_context(storage.publish(path))
                file.write(text.encode())
                file.flush()
        with suppress(FodderError, OSError):  # The export is finished, and the next one tries again.
            remove_unused_copies(copies, folder)
    return exported


def _fit(recipe: Recipe, trainer: "_Trainer", folder: str) -> tuple[list[WholeFile], list[Described]]:
    """Join ever larger files of each source, until the trainer can take the blend of every stage."""
    largest = max(sum(part.tokens for part in source.files + source.validation) for source in recipe.sources.values())
    fewest_tokens = 1
    while True:
        training, validation = plan_files(recipe, folder, fewest_tokens)
        described = [trainer.describe(recipe, stage, training, validation) for stage in recipe.stages]
        crowded = [
            stage for stage, (config, _) in zip(recipe.stages, described, strict=True) if not trainer.fits(config)
        ]
        if not crowded:
            files = (file for side in (training, validation) for of_source in side.values() for file in of_source)
            return [file for file in files if file.copied_from], described
        if fewest_tokens > largest:
            raise FodderError(
                f'The stage "{crowded[0].name}" has {len(crowded[0].mix):,} sources, and {trainer.limit}. '
                "Plan with fewer sources."
            )
        fewest_tokens *= 2


def _blend(stage: Stage, files: Files) -> list[tuple[float, str]]:
    """Each file's weight: its source's, shared out by tokens."""
    weights = {name: weight for name, weight in stage.weights.items() if weight and name in files}
    total, sizes = sum(weights.values()), {name: sum(file.tokens for file in files[name]) for name in weights}
    return [
        (weight / total * file.tokens / sizes[name], file.path)
        for name, weight in weights.items()
        for file in files[name]
    ]


def _megatron(recipe: Recipe, stage: Stage, training: Files, validation: Files) -> Described:
    blends = {"train": _blend(stage, training), "valid": _blend(stage, validation), "test": []}
    config = {split: [str(item) for pair in blend for item in pair] or None for split, blend in blends.items()}
    return config, (
        f"--per-split-data-args-path {{path}} --seq-length {stage.sequence_length} "
        f"--train-samples {stage.tokens // stage.sequence_length} "
        f"--tokenizer-type HuggingFaceTokenizer --tokenizer-model {recipe.tokenizer.path}"
    )


def _neox(recipe: Recipe, stage: Stage, training: Files, validation: Files) -> Described:
    held_out = _blend(stage, validation)
    if not held_out:
        raise FodderError(f'GPT-NeoX needs validation files, and no source of the stage "{stage.name}" has any.')
    # It refuses a key that two configuration files set, so the keys of a model's file, such as seq_length, stay out.
    config: dict[str, Any] = {"tokenizer_type": "HFTokenizer", "vocab_file": recipe.tokenizer.file}
    for split, blend in {"train": _blend(stage, training), "valid": held_out, "test": held_out}.items():
        config[f"{split}_data_paths"] = [path for _, path in blend]
        config[f"{split}_data_weights"] = [weight for weight, _ in blend]
    return config, (
        f"deepy.py train.py MODEL.yml {{path}}, with seq_length {stage.sequence_length} and "
        f"train_iters x train_batch_size = {stage.tokens // stage.sequence_length} in MODEL.yml"
    )


def _olmo(recipe: Recipe, stage: Stage, training: Files, validation: Files) -> Described:
    # Not its SourceMixtureDatasetConfig, which cuts or pads each document to one sequence and so weighs documents.
    specs = [_olmo_spec(recipe, stage, name, training[name]) for name, weight in stage.weights.items() if weight]
    config = {
        "_CLASS_": f"{_OLMO}.MixingInstanceSourceConfig",
        "label": stage.name,
        "seed": 0,
        "num_instances": stage.tokens // stage.sequence_length,
        "source_specs": specs,
    }
    return config, f'{_OLMO}.MixingInstanceSourceConfig.from_file("{{path}}").build(work_dir)'


def _olmo_spec(recipe: Recipe, stage: Stage, name: str, files: list[WholeFile]) -> dict[str, Any]:
    tokenizer, draw = recipe.tokenizer, stage.mix[name]
    sequences = sum(file.tokens for file in files) // stage.sequence_length
    if not sequences:
        raise FodderError(
            f'The source "{name}" is shorter than one sequence of {stage.sequence_length:,} tokens, '
            "which OLMo-core can't draw on. Widen it, or shorten the sequences."
        )
    documents = {
        "_CLASS_": f"{_OLMO}.NumpyDocumentSourceConfig",
        "tokenizer": {
            "vocab_size": tokenizer.vocab_size,
            "eos_token_id": tokenizer.eos_id,
            "pad_token_id": tokenizer.eos_id,
        },
        "dtype": f"uint{8 * token_dtype(tokenizer.vocab_size).itemsize}",
        "source_group_size": -1,
        "expand_glob": False,
        "source_paths": [f"{file.path}.bin" for file in files],
    }
    return {
        "label": name,
        "ratio": draw.weight,
        "max_repetition_factor": float(math.ceil((draw.tokens / stage.sequence_length + 1) / sequences)),
        "source": {
            "_CLASS_": f"{_OLMO}.ConcatAndChunkInstanceSourceConfig",
            "sequence_length": stage.sequence_length,
            "sources": [documents],
        },
    }


def _megatron_fits(config: dict[str, Any]) -> bool:
    return all(len(blend or []) <= 2 * _MEGATRON_MAX_FILES for blend in config.values())


def _neox_fits(config: dict[str, Any]) -> bool:
    most = max(len(config["train_data_paths"]), len(config["valid_data_paths"]))
    return most <= _NEOX_MAX_FILES and len(json.dumps(config)) <= _NEOX_MAX_BYTES


@dataclass(frozen=True)
class _Trainer:
    suffix: str
    describe: Callable[[Recipe, Stage, Files, Files], Described]
    fits: Callable[[dict[str, Any]], bool] = lambda config: True
    limit: str = ""


TRAINERS = {
    "megatron": _Trainer(
        "json", _megatron, _megatron_fits, f"Megatron-LM blends at most {_MEGATRON_MAX_FILES:,} files"
    ),
    "neox": _Trainer(
        "yml",
        _neox,
        _neox_fits,
        f"GPT-NeoX takes at most {_NEOX_MAX_FILES} files, in a configuration of {_NEOX_MAX_BYTES:,} bytes",
    ),
    "olmo": _Trainer("json", _olmo),
}
