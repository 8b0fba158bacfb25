"""Training the two shipped encoders. A tenth of the training rows is set aside, to choose among recipes."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import torch

from classifiers.encoder import Transformer, default_device
from classifiers.fitting.encoder_fit import Plan, new_encoder, save_adapter
from classifiers.fitting.evaluation import accuracy, f1, spearman
from classifiers.models import WEIGHTS, local_folder
from tools.classifiers import top_layers
from tools.classifiers.lower_layers import LowerLayers
from tools.classifiers.rows import Columns, first_rows, targets_of

_VALIDATION_STRIDE = 10
# Errors on a scale are small beside errors among 23 topics, and judged pages already carry large weights.
_LOSS_WEIGHTS = {"quality": 8.0, "code": 0.2, "reasoning": 0.2, "topic": 1.0}


@dataclass(frozen=True)
class Recipe:
    base: str
    revision: str
    plan: Plan
    penalties: dict[str, float]
    """Each head's L2 penalty."""
    sources: dict[str, tuple[int | None, int]]
    """How many rows of each source are used (None is all), and how many tokens of each."""


RECIPES = {
    "encoder": Recipe(
        "distilbert/distilroberta-base",
        "fb53ab8802853c8e4fbdbcd0529f21fc6f459b2b",
        Plan("lora", epochs=2, max_tokens=192, layers=5, frozen_layers=4, batch_size=16, rank=32, learning_rate=1e-3),
        {"quality": 0.5, "code": 0.3, "reasoning": 0.3, "topic": 0.1},
        {
            "judged": (None, 192),
            "fineweb_edu_llama3": (None, 192),
            "code_github": (60, 128),
            "math_stackexchange": (60, 128),
            "weborganizer": (None, 128),
        },
    ),
    "multilingual_encoder": Recipe(
        "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
        "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
        Plan("heads", max_tokens=256, frozen_layers=11),
        {"quality": 0.5, "topic": 0.1},
        # English pages teach it only the topic, where more pages are worth more than longer ones.
        {"cc_multilingual_llama31": (None, 256), "weborganizer": (900, 64)},
    ),
}


def train_encoder(role: str, rows: Columns, work: Path) -> None:
    recipe = RECIPES[role]
    train, validation = read_states(recipe, rows, work)
    model = fit(recipe, rows, train)
    save_adapter(model, str(WEIGHTS / f"{role}.safetensors"), recipe.base, recipe.revision)
    print(f"{role} alone, on validation rows: {_validate(model, recipe.plan, rows, validation)}")


def read_states(recipe: Recipe, rows: Columns, work: Path) -> tuple[dict[int, np.ndarray], dict[int, np.ndarray]]:
    """The output of the frozen layers by row number, for training and for validation."""
    lower = LowerLayers(local_folder(recipe.base, recipe.revision), recipe.plan.frozen_layers, work)
    parts: tuple[dict[int, np.ndarray], dict[int, np.ndarray]] = ({}, {})
    for source, (most, tokens) in recipe.sources.items():
        for row in first_rows(rows, source, "train", most).tolist():
            if row not in (part := parts[row % _VALIDATION_STRIDE == 0]):
                part[row] = lower.states(rows["text"][row], tokens)
    return parts


def fit(recipe: Recipe, rows: Columns, train: dict[int, np.ndarray]) -> Transformer:
    plan, states = recipe.plan, list(train.values())
    targets = {task: targets_of(task, rows).take(np.array(list(train))) for task in recipe.penalties}
    labels = {task: each.labels for task, each in targets.items()}
    model = new_encoder(local_folder(recipe.base, recipe.revision), labels, plan, default_device())
    if plan.method == "heads":
        top_layers.solve_heads(model, top_layers.pooled(model, states, plan), targets, recipe.penalties)
    else:
        top_layers.solve_heads(model, top_layers.means(states), targets, recipe.penalties)
        weighted = {task: replace(each, weights=each.weights * _LOSS_WEIGHTS[task]) for task, each in targets.items()}
        top_layers.adapt(model, states, weighted, plan, lambda epoch, loss: print(f"Epoch {epoch}: loss {loss:.3f}"))
    return model


@torch.no_grad()
def _validate(model: Transformer, plan: Plan, rows: Columns, validation: dict[int, np.ndarray]) -> str:
    vectors = torch.tensor(top_layers.pooled(model, list(validation.values()), plan), device=model.device)
    numbers, scores = np.array(list(validation)), []
    for task, labels in model.labels.items():
        shares = model.network.get_submodule(f"heads.{task}")(vectors).softmax(1).cpu().numpy()
        predicted = np.array(labels)[shares.argmax(1)] if task == "topic" else shares[:, 1]
        metric = {"quality": spearman, "topic": accuracy}.get(task, f1)
        counted = (rows["is_judged"] if metric is f1 else targets_of(task, rows).weights == 1)[numbers]
        scores.append(f"{task} {metric.__name__} {metric(rows[task][numbers][counted], predicted[counted]):.3f}")
    return ", ".join(scores)
