"""A document's scores, and how a model's prediction becomes one."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from fodder_core.errors import FodderError

Prediction = float | dict[str, float]
"""A regression's value, or the probability of each label."""
Values = dict[str, float | str]
"""Scores by name: those of `FIELDS`, and any others."""

TOP_SCORES = {"quality": 5.0, "code": 1.0, "reasoning": 1.0, "junk": 1.0, "adult": 1.0, "wikipedia": 1.0}
CLASS_NAMES = ("topic", "format")
SCORE_NAMES = ("quality", "code", "reasoning", "junk", "adult", *CLASS_NAMES)
"""Ours that are columns of the corpus."""
JUNK_KINDS = ("adult", "gambling", "spam", "machine", "error", "listing")
FIELDS = {name: name if name in CLASS_NAMES else f"{name}_score" for name in SCORE_NAMES}
_FIELDS = FIELDS | {"junk_kind": "junk_kind"}


@dataclass(frozen=True, slots=True)
class Scores:
    topic: str | None = None
    quality_score: float = 0.0
    code_score: float = 0.0
    reasoning_score: float = 0.0
    extra: dict[str, float] = field(default_factory=dict)
    """The Wikipedia-reference score, and those of the user's models that join ours."""
    junk_score: float = 0.0
    adult_score: float = 0.0
    format: str | None = None
    junk_kind: str | None = None
    """Which of `JUNK_KINDS` it is, if it is junk."""


def apply_encoded(scores: Scores, values: Mapping[str, float | str]) -> Scores:
    """Lay one result of `Encoders.score` over the fast tier's scores."""
    fields: dict = {_FIELDS[name]: value for name, value in values.items() if name in _FIELDS}
    extra = {name: float(value) for name, value in values.items() if name not in _FIELDS}
    return replace(scores, **fields, extra=scores.extra | extra)


def as_numbers(labels: Iterable[str]) -> list[float] | None:
    """The labels' values, if every one is a number."""
    try:
        numbers = [float(label) for label in labels]
    except ValueError:
        return None
    return numbers if all(map(math.isfinite, numbers)) else None


def likeliest(prediction: Mapping[str, float]) -> str:
    return max(prediction, key=prediction.__getitem__)


def value_of(name: str, prediction: Prediction, label: str | None = None) -> float | str:
    """Turn a prediction into the score called `name`, on that score's scale where it has one."""
    top = TOP_SCORES.get(name)
    if not isinstance(prediction, dict):
        if name in CLASS_NAMES:
            raise FodderError(f'The model for "{name}" gives a number. It needs a model with one label a {name}.')
        value = prediction
    elif name in CLASS_NAMES:
        return likeliest(prediction)
    elif label in prediction:
        value = prediction[label] * (top or 1)
    elif label is None and (numbers := as_numbers(prediction)):
        value = sum(number * share for number, share in zip(numbers, prediction.values(), strict=True))
        # A scale is taken as it is for quality. A probability is stretched to 5, and a scale is shrunk to 1.
        if top and 1 in (top, max(numbers)) and max(numbers) > 0:
            value *= top / max(numbers)
    else:
        raise FodderError(
            f'The model "{name}" has the labels {", ".join(sorted(prediction))}. '
            f"Name the one to score with --set quality.models.{name}.label=LABEL"
        )
    return round(min(max(value, 0.0), top) if top else value, 4)
