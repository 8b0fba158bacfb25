"""Which model the settings ask for. Needs no torch."""

from collections.abc import Sequence
from itertools import takewhile
from typing import Any

from fodder_core.errors import FodderError
from training.model.shapes import PRESETS, Architecture, RopeScaling, Shape, proxy_shape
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


def new_architecture(model: ModelSettings, vocab_size: int, tokens: int, length: int) -> Architecture:
    scaling = model.rope_scaling
    if isinstance(scaling, str):
        scaling = RopeScaling() if length > RopeScaling().original_max_position_embeddings else None
    return Architecture(
        **choose_shape(model, vocab_size, tokens).model_dump(),
        vocab_size=vocab_size,
        context_length=length,
        rope_base=model.rope_base,
        rope_scaling=scaling,
    )


def continued_architecture(parent: Architecture, asked: Architecture, model: ModelSettings) -> Architecture:
    """The parent's, with a longer context and other rotary settings where they were asked for."""
    if (model.size or model.shape) and any(getattr(asked, key) != getattr(parent, key) for key in Shape.model_fields):
        raise FodderError("The model to start from has another shape than the one asked for. Leave the size unset.")
    changes: dict[str, Any] = {"context_length": max(parent.context_length, asked.context_length)}
    if model.rope_base != ModelSettings().rope_base:
        changes["rope_base"] = model.rope_base
    if model.rope_scaling != "auto" or (asked.context_length > parent.context_length and not parent.rope_scaling):
        changes["rope_scaling"] = asked.rope_scaling
    return parent.model_copy(update=changes)


def early_architecture(final: Architecture, parent: Architecture | None, lengths: Sequence[int]) -> Architecture:
    """What a run with sequences of these lengths, in order, begins as: new rotary scaling waits for the long ones."""
    scaling, context = (parent.rope_scaling, parent.context_length) if parent else (None, 0)
    if final.rope_scaling in (None, scaling):
        return final
    assert final.rope_scaling
    limit = max(context, final.rope_scaling.original_max_position_embeddings)
    context = max([context, *takewhile(lambda length: length <= limit, lengths)])
    if context == 0 or max(lengths) <= limit:
        return final
    return final.model_copy(update={"rope_scaling": scaling, "context_length": context})
