"""Running a fastText classifier, whether from `fodder classifier train` or anyone's."""

import re

from classifiers.features import FORMAT_TOKEN, feature_line
from classifiers.settings import LABEL_PREFIX
from fodder_core.errors import FodderError

_MAX_RAW_CHARS = 100_000


class FastTextModel:
    def __init__(self, path: str) -> None:
        from curation.language.model_file import load_fasttext  # Its package imports Numba.

        self._model = load_fasttext(path)
        self._reads_features = self._model.get_word_id(FORMAT_TOKEN) >= 0
        if not self._reads_features and re.fullmatch(r"_fodder_\d+", self._first_word()):
            raise FodderError(f"{path} is from a newer Fodder. Upgrade Fodder.")
        self._names = {label: label.removeprefix(LABEL_PREFIX) for label in self._model.labels}
        if self._reads_features:
            # fastText ends a label at a space, so training writes a no-break space for it.
            self._names = {label: name.replace("\u00a0", " ") for label, name in self._names.items()}

    def predict(self, text: str, language: str) -> dict[str, float]:
        """Each label's probability."""
        if self._reads_features:
            line = feature_line(text, language)
        else:
            line = " ".join(text[:_MAX_RAW_CHARS].encode(errors="replace").decode().splitlines())
        labels, shares = self._model.predict(line, k=-1)
        found = dict(zip(labels, shares.tolist(), strict=True))
        return {name: found.get(label, 0.0) for label, name in self._names.items()}

    def _first_word(self) -> str:
        return self._model.get_words(on_unicode_error="replace")[0]
