"""The `quality` section of a config."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from classifiers.scores import SCORE_NAMES
from fodder_core.settings import Settings

FASTTEXT_SUFFIXES = (".bin", ".ftz")
LABEL_PREFIX = "__label__"


def _language(spelling: Any) -> str:
    from curation.language import language_code  # Its package imports Numba.

    # YAML reads a bare `no`, which is Norwegian, as false.
    code = "no" if spelling is False else language_code(str(spelling).strip())
    if code is None:
        raise ValueError("it names no language. Use a code such as en or de")
    return code


Language = Annotated[str, BeforeValidator(_language)]
QualityScore = Annotated[float, Field(ge=0, le=5)]


class OwnModel(Settings):
    """A classifier of your own. A path alone may stand for the whole entry."""

    path: str = Field(min_length=1)
    """A fastText file (.bin or .ftz; on the hub, hf://OWNER/REPOSITORY/FILE), a .safetensors file from
    `fodder classifier train`, or a Hugging Face sequence classifier's folder or hub name."""
    label: Annotated[str, BeforeValidator(lambda label: str(label).removeprefix(LABEL_PREFIX))] | None = None
    """The label whose probability is the score. Not needed for a regression, or for labels that are numbers."""
    languages: tuple[Language, ...] = ("en",)
    """The languages that the model scores. An empty list means all."""
    min_score: float | None = None
    """For a model that joins ours: documents that score lower are dropped, whatever their domain."""

    @model_validator(mode="before")
    @classmethod
    def _from_path(cls, value: Any) -> Any:
        return {"path": value} if isinstance(value, str) else value

    @field_validator("languages", mode="before")
    @classmethod
    def _split_commas(cls, value: Any) -> Any:
        return value.split(",") if isinstance(value, str) else value

    @property
    def is_fasttext(self) -> bool:
        return self.path.lower().endswith(FASTTEXT_SUFFIXES)

    def reads(self, language: str) -> bool:
        return not self.languages or language in self.languages


class MinScores(Settings):
    """The lowest `quality_score` that is kept in each domain."""

    general: QualityScore | None = None
    """English prose. Left unset, it is 0.85, or 0.5 for articles, tutorials, answers and fiction."""
    reasoning: QualityScore = 0.5
    """Mathematics and scientific reasoning."""
    code: QualityScore = 0.4
    """Source code and pages about programming, which a scale of educational value rates low."""
    multilingual: QualityScore | None = None
    """Prose in any other language. Left unset, it is 0.7, or 0.5 for the same formats."""


class QualitySettings(Settings):
    """Classifiers for junk, quality, code, reasoning, topic and format, and the thresholds on their scores."""

    encoder: bool = True
    """Run our transformer encoder after the fast tier."""
    encoder_reads: Literal["doubtful", "all"] = "doubtful"
    """`doubtful`: the documents whose fate it could change. On a GPU, also those that are sure to be kept."""
    models: dict[str, OwnModel] = Field(default_factory=dict)
    """Your own models, by name. `quality`, `junk`, `adult`, `code`, `reasoning`, `topic`, `format` and `wikipedia`
    replace ours in both tiers. Any other name joins them, and its score is stored under that name."""
    max_junk_score: float = Field(0.5, ge=0, le=1)
    """A document with a higher `junk_score` is dropped."""
    min_score: MinScores = MinScores()
    """The lowest quality score that is kept, by domain."""
    min_score_by_language: dict[Language, QualityScore] = Field(default_factory=dict)
    """The lowest quality score that is kept in a language's prose. It overrides `min_score`."""
    min_wikipedia_score: float = Field(0.0, ge=0, le=1)
    """The lowest probability that Wikipedia would cite a page, in the `general` domain."""
    encoder_margin: QualityScore = 0.15
    """The encoder reads a document whose fast quality score is this near its threshold. Over 1, it is a share."""
    min_code_score: float = Field(0.5, ge=0, le=1)
    """A document with a higher `code_score` goes to the `code` domain."""
    min_reasoning_score: float = Field(0.5, ge=0, le=1)
    """A document with a higher `reasoning_score` goes to the `reasoning` domain."""

    @model_validator(mode="after")
    def _check_replacements(self) -> Self:
        for name, model in self.models.items():
            if name in (*SCORE_NAMES, "wikipedia") and model.min_score is not None:
                raise ValueError(
                    f'the model "{name}" replaces ours, so it takes no min_score. Set the thresholds of the '
                    "`quality` section, or give the model another name to have it join ours"
                )
        return self
