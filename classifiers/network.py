"""The small network that turns a page's measures and linear scores into its predictions."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from classifiers.scores import TOP_SCORES, Values

SCORES = ("quality", "junk", "adult", "code", "reasoning")
CLASSES = ("kind", "topic", "format")


@dataclass(frozen=True)
class Network:
    """One hidden layer, beside a linear path. Its outputs are `SCORES`, then the labels of each of `CLASSES`."""

    hidden: np.ndarray
    hidden_bias: np.ndarray
    output: np.ndarray
    """It reads the inputs, then the hidden layer."""
    output_bias: np.ndarray

    def logits(self, inputs: np.ndarray) -> np.ndarray:
        hidden = np.maximum(inputs @ self.hidden + self.hidden_bias, 0)
        return np.concatenate([inputs, hidden], -1) @ self.output + self.output_bias


def read_logits(logits: np.ndarray, labels: Mapping[str, list[str]]) -> Values:
    shares = expit(logits[: len(SCORES)]).tolist()
    values: Values = {name: round(share * TOP_SCORES[name], 4) for name, share in zip(SCORES, shares, strict=True)}
    start = len(SCORES)
    for name in CLASSES:
        first = int(name == "kind")  # Which kind of junk it would be. The first label is for none.
        values["junk_kind" if first else name] = labels[name][
            first + int(logits[start + first : start + len(labels[name])].argmax())
        ]
        start += len(labels[name])
    return values
