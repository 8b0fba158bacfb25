"""Transformers that look at pictures: how they are found and run."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from PIL import Image

from classifiers.models import resolve_model
from classifiers.settings import OwnModel
from fodder_core.errors import FodderError

_GPU_BATCH = 64


def find_model(name: str, stage: str) -> tuple[str, str]:
    """Its local folder, and the hash of its files."""
    try:
        model = resolve_model(OwnModel(path=name))
    except FodderError as error:
        raise lacking_model(error, stage) from error
    return model.path, model.sha256


def lacking_model(error: Exception, stage: str) -> FodderError:
    return FodderError(
        f"The {stage} stage can't run without its model. {error} Name a copy, or another model, with "
        f"--set {stage}.model=PATH. To do without what the stage does, add --skip {stage}"
    )


class VisionModel:
    """In bfloat16 on a GPU. A CPU takes one input at a time in float32, so that no result depends on its neighbours."""

    auto_class = "AutoModel"

    def __init__(self, folder: str) -> None:
        import torch
        import transformers
        from safetensors import SafetensorError

        from classifiers.encoder import default_device

        transformers.logging.set_verbosity_error()
        transformers.logging.disable_progress_bar()
        device, kind = default_device(), getattr(transformers, self.auto_class)
        options = {"dtype": torch.float32 if device == "cpu" else torch.bfloat16, "trust_remote_code": False}
        try:
            network, report = kind.from_pretrained(folder, use_safetensors=True, output_loading_info=True, **options)
            self._processor = transformers.AutoImageProcessor.from_pretrained(
                folder, trust_remote_code=False, backend="pil"
            )
        except (OSError, ValueError, SafetensorError) as error:
            raise FodderError(f"Can't load the model in {folder}: {error}") from error
        if report["missing_keys"]:
            raise FodderError(f"The model in {folder} lacks weights such as {min(report['missing_keys'])}.")
        self.network = network.to(device).eval()

    def look(self, images: Sequence[Image.Image], forward: Callable[..., Any]) -> np.ndarray:
        """A row of `forward`'s result for each picture."""
        return self.run(images, lambda part: self._processor(images=part, return_tensors="pt"), forward)

    def run(self, inputs: Sequence[Any], prepare: Callable[[list], Any], forward: Callable[..., Any]) -> np.ndarray:
        import torch

        device, dtype = self.network.device, self.network.dtype
        size, results = 1 if device.type == "cpu" else _GPU_BATCH, []
        with torch.inference_mode():
            for start in range(0, len(inputs), size):
                given = prepare(list(inputs[start : start + size]))
                tensors = {name: x.to(device, dtype if x.is_floating_point() else None) for name, x in given.items()}
                results.append(forward(**tensors).flatten(1).float().cpu().numpy())
        return np.concatenate(results)


def unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True).clip(1e-12)
