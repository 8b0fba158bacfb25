"""Finding a Whisper model, without loading it."""

import json
from pathlib import Path

from classifiers.models import resolve_model
from classifiers.settings import OwnModel
from fodder_core.errors import FodderError


def find_recognizer(name: str) -> tuple[str, str]:
    """Its folder on this machine, and its hash."""
    model = resolve_model(OwnModel(path=name))
    try:
        languages = json.loads(Path(model.path, "generation_config.json").read_bytes()).get("lang_to_id")
    except (OSError, ValueError):
        languages = None
    if not languages:
        raise FodderError(
            f"{name} is not a multilingual Whisper model: its generation_config.json lists no languages. "
            "Set speech_transcript.model to one, such as openai/whisper-small."
        )
    return model.path, model.sha256
