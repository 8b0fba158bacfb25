"""Training an encoder's heads, and LoRA on its top layers, from the stored output of the layers below."""

from collections.abc import Callable, Mapping, Sequence
from typing import cast

import numpy as np
import torch
from torch import Tensor, nn

from classifiers.encoder import HeadedEncoder, Transformer, mean_token
from classifiers.fitting.encoder_fit import Plan, descend
from classifiers.fitting.logistic import solve_logistic
from classifiers.fitting.targets import Targets

States = Sequence[np.ndarray]
"""For each text, one vector a token."""

_SPAN, _SPANS = 8, 7
_SAMPLED_TEXTS = 200
_TRAINED_WEIGHT_SIZE = 0.2


@torch.no_grad()
def pooled(model: Transformer, states: States, plan: Plan) -> np.ndarray:
    """What the heads read of each text."""
    return torch.cat([_pool(model, [text], plan) for text in states]).cpu().numpy()


def solve_heads(
    model: Transformer, vectors: np.ndarray, targets: Mapping[str, Targets], penalties: Mapping[str, float]
) -> None:
    """Fit each head to `vectors` as a penalised logistic regression."""
    # A few of RoBERTa's dimensions dwarf the rest, and one penalty suits them all only once they are level.
    centre, scale = vectors.mean(0), vectors.std(0) * np.sqrt(vectors.shape[1])
    for task, penalty in penalties.items():
        labelled = np.flatnonzero(targets[task].weights)
        weights, bias = solve_logistic((vectors[labelled] - centre) / scale, targets[task].take(labelled), penalty)
        head = _heads(model)[task]
        head.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(bias)})
        _absorb(head, centre, scale)


def adapt(
    model: Transformer,
    states: States,
    targets: Mapping[str, Targets],
    plan: Plan,
    on_epoch: Callable[[int, float], None],
) -> None:
    """Train the adapter and the heads together. The heads start as `solve_heads` fits them to the mean of `states`.

    A step reads a few random spans of each text. Their vectors already know their context, so an epoch costs a
    fraction of a whole one, and a small set is harder to learn by heart.
    """
    heads, random = _heads(model), np.random.default_rng(plan.seed)
    sample = [states[row] for row in random.permutation(len(states))[:_SAMPLED_TEXTS]]
    below, above = means(sample), pooled(model, sample, plan)
    # Each head reads the top layer on a scale of its own, on which one learning rate suits them all.
    centre, scales = above.mean(0), {}
    for task, head in heads.items():
        _absorb(head, -below.mean(0) / below.std(0), 1 / below.std(0))
        gain = _TRAINED_WEIGHT_SIZE / head.weight.std().item()
        head.weight.data *= gain
        scales[task] = above.std(0) * gain

    def logits_of(batch: np.ndarray) -> dict[str, Tensor]:
        vectors = _pool(model, [_some_spans(states[row], random) for row in batch], plan)
        centred = vectors - vectors.new_tensor(centre)
        return {task: head(centred / vectors.new_tensor(scales[task])) for task, head in heads.items()}

    descend(model, logits_of, np.minimum([len(text) for text in states], _SPAN * _SPANS), targets, plan, on_epoch)
    for task, head in heads.items():
        _absorb(head, centre, scales[task])


def means(states: States) -> np.ndarray:
    return np.array([text.mean(0, dtype=np.float32) for text in states])


def _pool(model: Transformer, states: States, plan: Plan) -> Tensor:
    tensors = [torch.from_numpy(text) for text in states]
    hidden = nn.utils.rnn.pad_sequence(tensors, batch_first=True).to(model.device, torch.float32)
    mask = (torch.arange(hidden.shape[1]) < torch.tensor([len(text) for text in states])[:, None]).to(model.device)
    for layer in list(model.network.get_submodule("encoder.encoder.layer").children())[plan.frozen_layers :]:
        hidden = layer(hidden, mask[:, None, None])
    return mean_token(hidden, mask)


def _some_spans(states: np.ndarray, random: np.random.Generator) -> np.ndarray:
    """The first span is always among them, since attention rests on the first token."""
    spans = np.arange(len(states)) // _SPAN
    return states[np.isin(spans, [0, *1 + random.permutation(spans[-1])[: _SPANS - 1]])]


def _heads(model: Transformer) -> dict[str, nn.Linear]:
    return cast(dict[str, nn.Linear], dict(cast(HeadedEncoder, model.network).heads))


@torch.no_grad()
def _absorb(head: nn.Linear, centre: np.ndarray, scale: np.ndarray) -> None:
    """Make a head that read `(vector - centre) / scale` read `vector`."""
    head.weight.div_(head.weight.new_tensor(scale))
    head.bias.sub_(head.weight @ head.weight.new_tensor(centre))
