"""The model that scores lines: a lexicon and boosted trees, stored as plain arrays."""

import io
from functools import cache
from typing import NamedTuple

import numpy as np

from curation.extraction.model import Forest
from curation.menus.entry import MODEL_PATH
from curation.menus.features import Lines, line_features
from fodder_core.versioned import check_version

FORMAT_VERSION = 1


class Model(NamedTuple):
    lexicon: np.ndarray
    forest: Forest

    def score(self, lines: Lines) -> np.ndarray:
        """Return the probability that each line is main content."""
        return self.forest.predict(line_features(lines, self.lexicon))

    def to_bytes(self) -> bytes:
        file = io.BytesIO()
        np.savez_compressed(file, format_version=FORMAT_VERSION, lexicon=self.lexicon, **self.forest._asdict())
        return file.getvalue()


@cache
def shipped_model() -> Model:
    with np.load(MODEL_PATH, allow_pickle=False) as arrays:
        check_version({"format_version": int(arrays["format_version"])}, MODEL_PATH.name, FORMAT_VERSION, "model")
        return Model(arrays["lexicon"], Forest(*(arrays[key] for key in Forest._fields)))
