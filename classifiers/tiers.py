"""The two tiers: n-grams and shape for every document, and transformers for those that they leave in doubt."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, NamedTuple

from classifiers.fasttext_model import FastTextModel
from classifiers.models import Model, Models
from classifiers.scores import Prediction, Scores, Values, apply_encoded, value_of

if TYPE_CHECKING:
    from classifiers.embedding import Embedder
    from classifiers.encoder import Transformer
    from classifiers.page_features import PageFeatures
    from classifiers.shipped import EncoderHead, FastModel


class Reading(NamedTuple):
    """What the models are given of a document."""

    text: str
    language: str
    line_kinds: bytes = b""
    evidence: Mapping[str, float] = {}
    """The extractor's, where the text came from HTML."""

    def features(self) -> "PageFeatures":
        from classifiers.page_features import read_features  # It imports Numba.

        return read_features(*self)


class FastTier:
    """Runs our fast model, and the user's fastText models."""

    def __init__(self, models: Models) -> None:
        self._ours = _fast_model(models.by_role["fast"].path)
        self._own = {name: model for name, model in models.own.items() if model.kind == "fasttext"}

    def score(self, page: Reading) -> Scores:
        values = self._ours.predict(page.features(), page.language)
        for name, model in self._own.items():
            if model.reads(page.language):
                values[name] = value_of(name, _fasttext(model).predict(page.text, page.language), model.label)
        return apply_encoded(Scores(), values)


class Encoders:
    """Runs the transformers of `models`, each loaded when a text first needs it. Make one a process."""

    def __init__(self, models: Models, device: str | None = None) -> None:
        """`device` is a torch device. By default it is the GPU where there is one."""
        self._models = models
        self._device = device
        self._loaded: dict[tuple[str, str | None], Transformer] = {}

    def score(self, pages: Sequence[Reading]) -> list[Values]:
        """One result a page, for `apply_encoded`. It can be stored as JSON, and depends on no threshold."""
        results: list[Values] = [{} for _ in pages]
        if pages and "encoder" in self._models.by_role:
            fast, (embedder, head) = _fast_model(self._models.by_role["fast"].path), self._ours
            vectors = zip(pages, embedder.embed([page.text for page in pages]), strict=True)
            results = [head.predict(fast, page.features(), vector) for page, vector in vectors]
        for name, model in self._models.own.items():
            rows = [row for row, page in enumerate(pages) if model.reads(page.language)]
            if model.kind == "fasttext":
                for row in rows:
                    results[row].pop(name, None)
            elif rows:
                for row, heads in zip(rows, self._predict(model, [pages[row].text for row in rows]), strict=True):
                    results[row][name] = value_of(name, heads.get(name, next(iter(heads.values()))), model.label)
        return results

    @cached_property
    def _ours(self) -> tuple["Embedder", "EncoderHead"]:
        from classifiers.embedding import Embedder
        from classifiers.shipped import EncoderHead

        model = self._models.by_role["encoder"]
        return Embedder(model.base or "", self._device), EncoderHead.load(model.path)

    def _predict(self, model: Model, texts: Sequence[str]) -> list[dict[str, Prediction]]:
        if (key := (model.path, model.base)) not in self._loaded:
            from classifiers.encoder import load_transformer

            self._loaded[key] = load_transformer(model, self._device)
        return self._loaded[key].predict(texts)


@cache
def _fast_model(path: str) -> "FastModel":
    from classifiers.shipped import FastModel

    return FastModel.load(path)


@cache
def _fasttext(model: Model) -> FastTextModel:
    return FastTextModel(model.path)
