"""Which model the settings ask for. Needs no torch."""

from fodder_core.errors import FodderError
from training.model.shapes import PRESETS, Shape, proxy_shape
from training.settings import ModelSettings

_TOKENS_PER_PARAM = 20


def choose_shape(model: ModelSettings, vocab_size: int, tokens: int) -> Shape:
    if model.shape:
        return model.shape
    if isinstance(model.size, str):
        return PRESETS[model.size]
    if model.size is None:
        params = tokens // _TOKENS_PER_PARAM
        return PRESETS["tiny"] if params < PRESETS["tiny"].count_params(vocab_size) else proxy_shape(params, vocab_size)
    shape = proxy_shape(model.size, vocab_size)
    if (params := shape.count_params(vocab_size)) > 1.25 * model.size:
        raise FodderError(
            f"With a vocabulary of {vocab_size:,}, the nearest model to {model.size:,} parameters has {params:,}. "
            "Ask for a larger one, or train a smaller tokenizer."
        )
    return shape
