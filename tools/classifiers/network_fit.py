"""Training the network that both tiers end in."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from classifiers.network import CLASSES, SCORES, Network
from classifiers.scores import TOP_SCORES
from tools.classifiers.targets import Target

_WIDTH, _MEMBERS, _STEPS, _BATCH = 48, 3, 1500, 256
_RATE, _DROPOUT = 1e-2, 0.1
_HIDDEN_PENALTY, _DIRECT_PENALTY, _CLASS_INPUT_PENALTY = 1e-3, 1e-2, 8.0
# Errors on a scale are small beside errors among classes.
_LOSS_WEIGHTS = {"quality": 8.0, "junk": 2.0, "adult": 3.0, "code": 1.0, "reasoning": 1.0, "kind": 0.5}


def fit_network(inputs: np.ndarray, targets: Mapping[str, Target], rows: np.ndarray, measures: int) -> Network:
    """The mean of a few networks trained on `rows`, which is one wider network.

    The inputs are `measures`, and then one or two sets of linear scores, each laid out as `targets` are.
    """
    centre, scale = inputs[rows].mean(0), np.maximum(inputs[rows].std(0), 0.03)
    given = torch.tensor((inputs[rows] - centre) / scale, dtype=torch.float32)
    heads = {name: targets[name] for name in (*SCORES, *CLASSES)}
    values = {name: torch.tensor(each.values[rows] / TOP_SCORES.get(name, 1)) for name, each in heads.items()}
    weights = {name: torch.tensor(each.weights[rows] * _LOSS_WEIGHTS.get(name, 1)) for name, each in heads.items()}
    scores = sum(each.values.shape[1] for each in targets.values())
    columns = torch.cat([torch.full([measures], -1), torch.arange(given.shape[1] - measures) % scores])
    members = [_fit_member(given, values, weights, columns, seed) for seed in range(_MEMBERS)]
    hidden, hidden_bias, direct, output, output_bias = zip(*members, strict=True)
    first, through = np.concatenate(hidden, 1) / scale[:, None], np.mean(direct, 0) / scale[:, None]
    parts = (
        first,
        np.concatenate(hidden_bias) - centre @ first,
        np.concatenate([through, np.concatenate(output) / _MEMBERS]),
        np.mean(output_bias, 0) - centre @ through,
    )
    return Network(*(part.astype(np.float32) for part in parts))


def _fit_member(
    given: Tensor, values: dict[str, Tensor], weights: dict[str, Tensor], columns: Tensor, seed: int
) -> list[np.ndarray]:
    """`columns` says which output each input is a linear score of. Only those weights go unpenalised."""
    torch.manual_seed(seed)
    widths = [each.shape[1] for each in values.values()]
    outputs = torch.arange(sum(widths))
    is_own = outputs[:, None] == columns
    # Topics and formats are labelled in English alone, and by its shape all Chinese would look like a table.
    reads_all = (outputs < len(SCORES) + values["kind"].shape[1])[:, None]
    costs = torch.where(torch.isin(columns, outputs[~reads_all[:, 0]]), _CLASS_INPUT_PENALTY, 1)
    hidden, output = nn.Linear(given.shape[1], _WIDTH), nn.Linear(_WIDTH, len(outputs))
    direct = nn.Parameter(0.5 * is_own)
    optimizer = torch.optim.Adam([*hidden.parameters(), *output.parameters(), direct], fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, _RATE, total_steps=_STEPS, pct_start=0.1)
    scores, score_weights = torch.cat([values[x] for x in SCORES], 1), torch.stack([weights[x] for x in SCORES], 1)
    for batch in torch.randint(len(given), (_STEPS, _BATCH)):
        through, last = direct * (is_own | reads_all), output.weight * reads_all
        logits = nn.functional.dropout(hidden(given[batch]).relu(), _DROPOUT) @ last.T + given[batch] @ through.T
        binary, *classes = (logits + output.bias).split([len(SCORES), *widths[len(SCORES) :]], 1)
        loss = nn.functional.binary_cross_entropy_with_logits(
            binary, scores[batch], score_weights[batch], reduction="sum"
        )
        for name, part in zip(CLASSES, classes, strict=True):
            loss -= (part.log_softmax(1) * values[name][batch]).sum(1) @ weights[name][batch]
        penalty = _HIDDEN_PENALTY * ((hidden.weight.square() * costs).sum() + last.square().sum())
        penalty += _DIRECT_PENALTY * (through.square() * costs * ~is_own).sum()
        optimizer.zero_grad()
        (loss / _BATCH + penalty).backward()
        optimizer.step()
        schedule.step()
    parts = (hidden.weight.T, hidden.bias, through.T, last.T, output.bias)
    return [part.detach().numpy() for part in parts]
