"""What follows from scores: the domain, whether the encoder runs, and whether the document stays."""

from classifiers.scores import Scores
from classifiers.settings import QualitySettings
from curation.document import Drop
from fodder_core.schema import Domain

# Where no threshold is set. Other languages have fewer labels, and less text to spare.
_ENGLISH, _OTHER_LANGUAGES, _SPARED = 0.85, 0.7, 0.5
# A scale of value for school rates a song, an answer on a forum or a guide to a game no higher than an advert.
_SPARED_FORMATS = (
    "Academic Writing",
    "Creative Writing",
    "Documentation",
    "Knowledge Article",
    "Q&A Forum",
    "Tutorial",
)

# How far the encoder may move a probability of the fast tier's.
_JUNK_MARGIN, _DOMAIN_MARGIN, _DOUBTFUL_ADULT = 0.2, 0.25, 0.02
# The fast scores between which `select` usually finds the start of a domain's and language's best tenth.
_NEAR_THE_BEST_TENTH = {
    "general": (1.95, 2.45),
    "multilingual": (1.35, 2.2),
    "code": (2.5, 3.1),
    "reasoning": (2.5, 3.1),
}


def route(scores: Scores, language: str, settings: QualitySettings) -> Domain:
    """Code and reasoning come before language, since source files and formulas have no clear language."""
    is_code = scores.code_score > settings.min_code_score
    is_reasoning = scores.reasoning_score > settings.min_reasoning_score
    if is_code and not (is_reasoning and scores.reasoning_score > scores.code_score):
        return "code"
    if is_reasoning:
        return "reasoning"
    return "general" if language == "en" else "multilingual"


def thresholds_for(
    domain: Domain, language: str, settings: QualitySettings, format: str | None = None
) -> dict[str, float]:
    """The lowest value that is kept of each score: `quality_score`, then those of `Scores.extra`."""
    thresholds = {"quality_score": _min_quality(domain, language, settings, format)}
    if domain == "general" and settings.min_wikipedia_score:
        thresholds["wikipedia"] = settings.min_wikipedia_score
    for name, model in settings.models.items():
        if model.min_score is not None and model.reads(language):
            thresholds[name] = model.min_score
    return thresholds


def check_quality(scores: Scores, domain: Domain, language: str, settings: QualitySettings) -> Drop | None:
    if scores.junk_score > settings.max_junk_score:
        return Drop("junk", f"{scores.junk_score:.2f}" + f", {scores.junk_kind}" * bool(scores.junk_kind))
    for name, lowest in thresholds_for(domain, language, settings, scores.format).items():
        if name == "quality_score" and scores.quality_score < lowest:
            return Drop("low_quality", scores.quality_score)
        if scores.extra.get(name, lowest) < lowest:
            return Drop(f"low_{name}_score", scores.extra[name])
    return None


def needs_encoder(scores: Scores, language: str, settings: QualitySettings, reads_kept: bool = False) -> bool:
    """Whether a transformer could change what becomes of a document with these fast `scores`.

    With `reads_kept`, it also reads the documents that are sure to be kept, for their scores' sake.
    """
    own = {name for name, model in settings.models.items() if model.reads(language) and not model.is_fasttext}
    if not (settings.encoder or own):
        return False
    if settings.encoder_reads == "all":
        return True
    if not _has_a_chance(scores, language, settings, own):
        return False
    return bool(own) or reads_kept or _is_doubtful(scores, language, settings)


def _has_a_chance(scores: Scores, language: str, settings: QualitySettings, transformers: set[str]) -> bool:
    """A threshold on a user's transformer is on its own scale, so our fast score can't stand in for it."""
    lowest = thresholds_for(route(scores, language, settings), language, settings, _SPARED_FORMATS[0])
    if any(value < lowest.get(name, value) for name, value in scores.extra.items() if name not in transformers):
        return False

    def leeway(name: str, margin: float) -> float:
        is_final = not settings.encoder or (name in settings.models and settings.models[name].reads(language))
        return float("inf") if name in transformers else 0 if is_final else margin

    least = lowest["quality_score"] - leeway("quality", _quality_margin(lowest["quality_score"], settings))
    return scores.quality_score >= least and scores.junk_score <= settings.max_junk_score + leeway("junk", _JUNK_MARGIN)


def _is_doubtful(scores: Scores, language: str, settings: QualitySettings) -> bool:
    domain = route(scores, language, settings)
    lowest, (low, high) = _min_quality(domain, language, settings, None), _NEAR_THE_BEST_TENTH[domain]
    return (
        scores.quality_score < lowest + _quality_margin(lowest, settings)
        or low < scores.quality_score < high
        or scores.junk_score > settings.max_junk_score - _JUNK_MARGIN
        or scores.adult_score > _DOUBTFUL_ADULT
        or abs(scores.code_score - settings.min_code_score) < _DOMAIN_MARGIN
        or abs(scores.reasoning_score - settings.min_reasoning_score) < _DOMAIN_MARGIN
    )


def _quality_margin(threshold: float, settings: QualitySettings) -> float:
    """The tiers differ more, the higher they score."""
    return settings.encoder_margin * max(1, threshold)


def _min_quality(domain: Domain, language: str, settings: QualitySettings, format: str | None) -> float:
    if domain in ("general", "multilingual") and language in settings.min_score_by_language:
        return settings.min_score_by_language[language]
    if (chosen := getattr(settings.min_score, domain)) is None:
        return _SPARED if format in _SPARED_FORMATS else _ENGLISH if language == "en" else _OTHER_LANGUAGES
    # A threshold that was raised for an English model of the user's must not fall on other languages.
    return chosen if language == "en" or domain == "multilingual" else min(chosen, _OTHER_LANGUAGES)
