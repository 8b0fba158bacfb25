"""The cells that the inventory counts, and selections of them."""

import math
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import Field, field_validator

from fodder_core.tables import parse_number
from mixes.stored import Stored

Dimension = Literal["dataset", "domain", "language", "quality", "year", "topic"]
TOP_BAND = 4
_STEPS_A_BAND = 20


class Cell(NamedTuple):
    """What documents have in common. `quality` is the whole part of the score, at most 4. None means unknown."""

    dataset: str
    domain: str
    language: str | None = None
    quality: int | None = None
    year: int | None = None
    topic: str | None = None
    score: float | None = None
    """The score, rounded down to a step of 0.05. It sorts last, so it splits no range of the other dimensions."""


def grade(score: float | None) -> tuple[int | None, float | None]:
    """A cell's `quality` and `score`."""
    if score is None or not math.isfinite(score):
        return None, None
    score = min(max(score, 0), TOP_BAND + 1)
    return min(int(score), TOP_BAND), math.floor(score * _STEPS_A_BAND) / _STEPS_A_BAND


def _is_unset(value: float | None) -> bool:
    """A recipe that names no quantile is stored, and so hashed, as the first release did it."""
    return value is None


class Selection(Stored):
    """The documents that meet every condition. Names match in any letter case; an unknown value meets no bound."""

    dataset: list[str] | None = None
    """Inputs of `fodder tokenize`, by name."""
    domain: list[str] | None = None
    """Of general, reasoning, code and multilingual."""
    language: list[str] | None = None
    """Language codes, such as en."""
    topic: list[str] | None = None
    """Topics, or `unknown` for documents that have none."""
    exclude_language: list[str] | None = None
    """Languages to leave out."""
    exclude_topic: list[str] | None = None
    """Topics to leave out."""
    min_quality: int | None = Field(default=None, ge=0, le=TOP_BAND)
    """The lowest quality band. Band 3 holds the scores from 3 to just under 4."""
    max_quality: int | None = Field(default=None, ge=0, le=TOP_BAND)
    """The highest quality band."""
    min_quantile: float | None = Field(default=None, ge=0, le=1, exclude_if=_is_unset)
    """The lowest quantile of quality. 0.9 or 90% takes the best tenth of each data set, domain and language."""
    max_quantile: float | None = Field(default=None, ge=0, le=1, exclude_if=_is_unset)
    """The quantile of quality that the documents stay below."""
    min_year: int | None = None
    """The earliest crawl year."""
    max_year: int | None = None
    """The latest crawl year."""

    @field_validator("dataset", "domain", "language", "topic", "exclude_language", "exclude_topic", mode="before")
    @classmethod
    def _accept_one_name(cls, value: Any) -> Any:
        if value is None:
            return None
        # YAML reads Norwegian's code, `no`, as false.
        return ["no" if name is False else name for name in (value if isinstance(value, list | tuple) else [value])]

    @field_validator("min_quantile", "max_quantile", mode="before")
    @classmethod
    def _accept_percent(cls, value: Any) -> Any:
        number = parse_number(value) if isinstance(value, str) else None
        return value if number is None else round(number, 12)

    @property
    def names_quantile(self) -> bool:
        return self.min_quantile is not None or self.max_quantile is not None

    def accepts_quantiles(self, quantiles: np.ndarray) -> np.ndarray:
        """NaN stands for unknown. Selections that meet at a quantile share no document."""
        high = math.inf if self.max_quantile in (None, 1) else self.max_quantile
        return (quantiles >= (self.min_quantile or 0)) & (quantiles < high)

    def accepts(self, by: str, value: Any) -> bool:
        """Whether one value of a cell meets the conditions on its dimension."""
        if by in ("quality", "year"):
            return _is_within(value, getattr(self, f"min_{by}"), getattr(self, f"max_{by}"))
        names, excluded = getattr(self, by), getattr(self, f"exclude_{by}", None)
        return (names is None or _is_among(value, names)) and not _is_among(value, excluded or [])


def _is_among(name: str | None, names: list[str]) -> bool:
    return (name or "unknown").casefold() in (other.casefold() for other in names)


def _is_within(value: int | None, low: int | None, high: int | None) -> bool:
    if value is None:
        return low is None and high is None
    return (low is None or low <= value) and (high is None or value <= high)
