"""Models that label text, and how they are annotated for, trained and evaluated."""

from classifiers.decisions import check_quality, needs_encoder, route, thresholds_for
from classifiers.models import Models, resolve_models
from classifiers.scores import Scores, apply_encoded
from classifiers.settings import QualitySettings
from classifiers.tiers import Encoders, FastTier, Reading

__all__ = [
    "Encoders",
    "FastTier",
    "Models",
    "QualitySettings",
    "Reading",
    "Scores",
    "apply_encoded",
    "check_quality",
    "needs_encoder",
    "resolve_models",
    "route",
    "thresholds_for",
]
