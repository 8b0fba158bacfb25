"""Pictures and texts in one space, by a model in the style of CLIP. A pair's score is the cosine of its vectors."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from classifiers.media.vision import VisionModel, find_model, unit
from curation.media.settings import MatchSettings
from fodder_core.errors import FodderError

_LONGEST_TEXT = 2000


def find_matcher(settings: MatchSettings) -> tuple[str, str]:
    return find_model(settings.model, "quality")


class Matcher(VisionModel):
    def __init__(self, folder: str) -> None:
        from transformers import AutoTokenizer

        super().__init__(folder)
        if not hasattr(self.network, "get_text_features"):
            raise FodderError(f"The model in {folder} reads no text. Give quality.model one such as CLIP or SigLIP.")
        self._tokenizer = AutoTokenizer.from_pretrained(folder, trust_remote_code=False)

    def embed_images(self, images: Sequence[Image.Image]) -> np.ndarray:
        return unit(self.look(images, lambda **given: self.network.get_image_features(**given).pooler_output))

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        return unit(self.run(texts, self._tokenize, lambda **ids: self.network.get_text_features(**ids).pooler_output))

    def _tokenize(self, texts: list[str]) -> Any:
        """SigLIP was trained on lower case that is padded to its full length, and its tokenizer does neither."""
        length = self.network.config.text_config.max_position_embeddings
        texts = [text[:_LONGEST_TEXT].lower() for text in texts]
        return self._tokenizer(texts, padding="max_length", truncation=True, max_length=length, return_tensors="pt")
