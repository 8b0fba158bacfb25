"""How likely a picture is unsafe, by an image classifier."""

import json
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image

from classifiers.media.vision import VisionModel, find_model
from curation.media.settings import UnsafeSettings
from fodder_core.errors import FodderError, name_some


def find_classifier(settings: UnsafeSettings) -> tuple[str, str]:
    """A label that the model lacks is refused, as it would let every picture pass."""
    folder, sha256 = find_model(settings.model, "unsafe")
    known = list(json.loads(Path(folder, "config.json").read_bytes()).get("id2label", {}).values())
    if unknown := [label for label in settings.labels if label.casefold() not in map(str.casefold, known)]:
        raise FodderError(
            f'{settings.model} has no label "{unknown[0]}". Its labels are: {name_some(known)}. '
            'Name those that mean unsafe, as in --set "unsafe.labels=[a, b]"'
        )
    return folder, sha256


class Classifier(VisionModel):
    auto_class = "AutoModelForImageClassification"

    def score(self, images: Sequence[Image.Image], labels: Sequence[str]) -> np.ndarray:
        config, wanted = self.network.config, set(map(str.casefold, labels))
        columns = [number for number, label in config.id2label.items() if label.casefold() in wanted]
        is_independent = config.num_labels == 1 or config.problem_type == "multi_label_classification"

        def chances(**given: object) -> object:
            logits = self.network(**given).logits.float()
            return logits.sigmoid() if is_independent else logits.softmax(1)

        return self.look(images, chances)[:, columns].sum(1).clip(0, 1)
