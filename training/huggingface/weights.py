"""Weights to and from Hugging Face's Llama format, one tensor at a time, however the model is split."""

from collections.abc import Callable, Sequence
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import save_file
from torch import Tensor

from fodder_core.errors import FodderError
from mixes.recipe import TokenizerInfo
from training.huggingface.config import build_config, read_config, require_language_model, write_json
from training.huggingface.tokenizer import export_tokenizer
from training.model.adapters import ADAPTER
from training.model.llama import Llama
from training.outputs import folders

_INDEX_NAME = "model.safetensors.index.json"


def export_model(
    model: Llama,
    tokenizer: TokenizerInfo,
    folder: Path,
    begin_id: int | None = None,
    writes: bool = True,
    file_bytes: int = 5 * 10**9,
    amend: Callable[[Path], None] | None = None,
) -> None:
    """Every rank calls this, and the one that `writes` holds one file's weights at a time.

    Adapters must have been merged. `amend` may change the folder before it appears.
    """
    shapes = model.weight_shapes()
    sizes = {name: shape.numel() * model.dtype.itemsize for name, shape in shapes.items() if ADAPTER not in name}
    files = _group_into_files(sizes, file_bytes)
    staging = folders.partial(folder)
    if writes:
        staging.mkdir(parents=True)
    for file_name, names in files.items():
        tensors = {}
        for name in names:
            weight = model.gather_weight(name)
            if writes:
                tensors[_their_name(name)] = weight.cpu()
        if writes:
            try:
                save_file(tensors, staging / file_name, metadata={"format": "pt"})
            except SafetensorError as error:
                raise FodderError(
                    f"Can't write {folder}: {error}. Mend that, and run the same command again."
                ) from error
    if not writes:
        return
    if len(files) > 1:
        places = {_their_name(name): file_name for file_name, names in files.items() for name in names}
        write_json(staging / _INDEX_NAME, {"metadata": {"total_size": sum(sizes.values())}, "weight_map": places})
    dtype = str(model.dtype).removeprefix("torch.")
    write_json(staging / "config.json", build_config(model.architecture, tokenizer.eos_id, dtype, begin_id))
    export_tokenizer(tokenizer, begin_id, staging)
    if amend:
        amend(staging)
    folders.publish(folder)


def import_weights(model: Llama, folder: Path, device: torch.device) -> None:
    require_language_model(folder)
    model.fill(device, lambda name: read_weight(folder, name, model.get_parameter(name).shape))


def read_weight(folder: Path, name: str, shape: Sequence[int]) -> Tensor:
    places = read_config(folder, _INDEX_NAME).get("weight_map", {}) if (folder / _INDEX_NAME).exists() else {}
    path = folder / places.get(_their_name(name), "model.safetensors")
    try:
        with safe_open(path, "pt") as file:
            weight = file.get_tensor(_their_name(name))
    except (SafetensorError, OSError) as error:
        raise FodderError(f"Can't read {_their_name(name)} from {path}: {error}. Only safetensors are read.") from error
    if weight.shape != tuple(shape) or not weight.is_floating_point() or weight.element_size() < 2:
        raise FodderError(f"{_their_name(name)} in {path} is quantized, or has another shape than config.json gives.")
    return weight


def _their_name(name: str) -> str:
    return name if name.startswith(("lm_head", "score")) else f"model.{name}"


def _group_into_files(sizes: dict[str, int], file_bytes: int) -> dict[str, list[str]]:
    groups: list[list[str]] = []
    room = 0
    for name, size in sizes.items():
        if size > room:
            groups.append([])
            room = file_bytes
        groups[-1].append(name)
        room -= size
    if len(groups) == 1:
        return {"model.safetensors": groups[0]}
    return {f"model-{at:05d}-of-{len(groups):05d}.safetensors": names for at, names in enumerate(groups, 1)}
