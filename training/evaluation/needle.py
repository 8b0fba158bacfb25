"""The needle-in-a-haystack test, by which the paper judged each long-context stage (section 3.4.2)."""

import random
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from fodder_core.errors import FodderError
from training.batches import Piece
from training.inference.language_model import LanguageModel

DEPTHS = (0.0, 0.25, 0.5, 0.75, 1.0)

_KEYS = ("harbour", "orchard", "lantern", "glacier", "meadow", "compass", "granite", "willow")
_FILLER = (
    "The river runs past the mill and under the old bridge. ",
    "In autumn the fields are ploughed and the days grow short. ",
    "A cart goes along the road to the market in the morning. ",
    "The wind comes from the west and brings the rain with it. ",
    "People in the village bake their bread before sunrise. ",
    "At night the lamps are lit and the streets are quiet. ",
)


@dataclass(frozen=True)
class NeedleResult:
    length: int
    depth: float
    """Where the needle lay: 0 is the start of the haystack, and 1 its end."""
    found: float
    """The share of trials in which greedy decoding gives the whole number."""
    loss: float
    """Nats for the whole number. Guessing costs 13.7."""


def find_needles(
    model: LanguageModel, lengths: Sequence[int], haystack: np.ndarray | None = None, trials: int = 3
) -> list[NeedleResult]:
    """Have the model complete the sentence of each hidden number."""
    results = []
    for length in lengths:
        for depth, pieces in hide_needles(model, length, haystack, trials).items():
            nats, found = model.score(pieces)
            results.append(NeedleResult(length, depth, float(found.mean()), float(nats.mean())))
    return results


def hide_needles(
    model: LanguageModel, length: int, haystack: np.ndarray | None = None, trials: int = 3
) -> dict[float, list[Piece]]:
    """By depth. Each piece hides a six-digit number in `haystack`'s tokens, or in plain filler, and asks for it."""
    if len({tokens.tobytes() for tokens in model.encode(["123456", "654321"])}) == 1:
        raise FodderError("The model's tokenizer can't spell digits, so it can't take the needle test.")
    if haystack is None or not len(haystack):
        haystack = model.encode(["".join(random.Random(0).choices(_FILLER, k=500))])[0]
    draws = {depth: random.Random(f"{length} {depth}") for depth in DEPTHS}
    return {
        depth: [_hide_needle(model, haystack, length, depth, draw) for _ in range(trials)]
        for depth, draw in draws.items()
    }


def _hide_needle(model: LanguageModel, haystack: np.ndarray, length: int, depth: float, draw: random.Random) -> Piece:
    cue, number = f"\nThe secret number of the {draw.choice(_KEYS)} is", draw.randrange(100_000, 1_000_000)
    needle, question, answered = model.encode([f"{cue} {number}.\n", cue, f"{cue} {number}"])
    room = length - len(model.prompt_start) - len(needle) - len(answered)
    if room < 0:
        raise FodderError(
            f"A needle and its question need {length - room} tokens, so a length of {length} is too short."
        )
    hay = haystack[(draw.randrange(len(haystack)) + np.arange(room)) % len(haystack)]
    before = round(depth * room)
    prompt = np.concatenate([hay[:before], needle, hay[before:], answered[: len(question)]])
    return model.continuation(prompt, answered[len(question) :])
