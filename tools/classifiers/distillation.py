"""Training both tiers: linear models on the labels, a teacher over them, and the n-grams again on what it teaches.

A network must learn how far to trust each linear score, so its scores come from models that had not seen the row.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from scipy.special import expit, softmax
from sklearn.preprocessing import normalize

from classifiers.network import CLASSES, SCORES, Network
from classifiers.ngrams import BUCKETS
from classifiers.page_features import PageFeatures
from tools.classifiers.network_fit import fit_network
from tools.classifiers.ridge import solve_ridge
from tools.classifiers.targets import Target

FOLDS = 5
_RARITY_POWER, _LABEL_COST, _TAUGHT_COST, _VECTOR_PENALTY = 0.75, 2.5, 0.4, 900.0

Targets = Mapping[str, Target]


@dataclass(frozen=True)
class Trained:
    rarity: np.ndarray
    table: np.ndarray
    """Each bucket's weight in each linear score."""
    fast: Network
    projection: np.ndarray
    """From the encoder's vector, with a 1 appended, to each linear score."""
    encoded: Network
    fast_inputs: np.ndarray
    encoded_inputs: np.ndarray
    """What the networks read of each row, from linear models that were not trained on it."""


def distil(
    pages: list[PageFeatures], vectors: np.ndarray, targets: Targets, folds: np.ndarray, is_page: np.ndarray
) -> Trained:
    """`folds` is -1 for test rows. Only the rows that are `is_page` have vectors, and train the networks."""
    is_train = folds >= 0
    grams, rarity = weigh_ngrams(pages, is_train)
    measures = np.array([page.measures for page in pages])
    values, weights, means = _stack(targets, is_train)
    vectors = np.column_stack([vectors, np.ones(len(vectors), np.float32)])
    known = weights * is_page[:, None]
    rows = np.flatnonzero(is_train & is_page & known.any(1))

    def in_folds(solve: Callable[[int], np.ndarray]) -> list[np.ndarray]:
        """The last leaves no fold out."""
        return [solve(fold) for fold in range(FOLDS + 1)]

    def held_out(parts: list[np.ndarray]) -> np.ndarray:
        return np.array(parts)[folds, np.arange(len(folds))]

    projections = in_folds(lambda fold: _solve_dense(vectors, values, known * (folds != fold)[:, None]))
    embedded = [vectors @ each for each in projections]
    counted = in_folds(
        lambda fold: grams @ solve_ridge(grams, values, _LABEL_COST * weights * (folds != fold)[:, None])
    )
    teacher = fit_network(
        np.column_stack([measures, held_out(counted), held_out(embedded)]), targets, rows, measures.shape[1]
    )

    def learn(fold: int) -> np.ndarray:
        lessons = _lessons(teacher.logits(np.column_stack([measures, counted[fold], embedded[fold]])), targets) - means
        is_taught = (is_train & is_page & (folds != fold))[:, None] & ~np.isnan(lessons)
        labelled, taught = weights * (folds != fold)[:, None], _TAUGHT_COST * is_taught
        blend = (labelled * values + taught * np.nan_to_num(lessons)) / np.maximum(labelled + taught, 1e-6)
        return solve_ridge(grams, blend, _LABEL_COST * (labelled + taught))

    table = learn(FOLDS)
    scores = in_folds(lambda fold: grams @ (table if fold == FOLDS else learn(fold)))
    fast_inputs = np.column_stack([measures, held_out(scores)])
    encoded_inputs = np.column_stack([fast_inputs, held_out(embedded)])
    fast, encoded = (fit_network(inputs, targets, rows, measures.shape[1]) for inputs in (fast_inputs, encoded_inputs))
    return Trained(rarity, table, fast, projections[-1], encoded, fast_inputs, encoded_inputs)


def weigh_ngrams(pages: list[PageFeatures], is_train: np.ndarray) -> tuple[sparse.csr_matrix, np.ndarray]:
    """TF-IDF, in rows of unit length, and each bucket's rarity as a whole number."""
    starts = np.cumsum([0, *(len(page.buckets) for page in pages)])
    buckets = np.concatenate([page.buckets for page in pages]).astype(np.int32)
    grams = sparse.csr_matrix((np.concatenate([page.counts for page in pages]), buckets, starts), (len(pages), BUCKETS))
    documents = np.bincount(grams[is_train].indices, minlength=BUCKETS)
    rarity = np.round(6 * np.log((is_train.sum() + 20) / (documents + 10)) ** _RARITY_POWER).clip(1).astype(np.int8)
    grams.data *= rarity[buckets]
    return normalize(grams, copy=False), rarity


def _stack(targets: Targets, is_train: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Every head side by side, less its mean: values, weights and means."""
    values = np.column_stack([each.values for each in targets.values()])
    weights = np.column_stack([np.repeat(x.weights[:, None], x.values.shape[1], 1) for x in targets.values()])
    weights *= is_train[:, None]
    means = (values * weights).sum(0) / weights.sum(0)
    return values - means, weights, means


def _solve_dense(vectors: np.ndarray, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Ridge regression. A few dimensions dwarf the rest, and one penalty suits them all only once they are level."""
    centre, scale = vectors[:, :-1].mean(0), vectors[:, :-1].std(0)
    result = np.zeros((vectors.shape[1], values.shape[1]), np.float32)
    starts = [0, *1 + np.flatnonzero((weights[:, 1:] != weights[:, :-1]).any(0)), weights.shape[1]]
    for columns in map(slice, starts, starts[1:]):  # The classes of one head share their weights.
        if (rows := np.flatnonzero(weights[:, columns.start])).size:
            root = np.sqrt(weights[rows, columns.start, None])
            level = np.column_stack([(vectors[rows, :-1] - centre) / scale, np.full(len(rows), 100, np.float32)]) * root
            gram = level.T @ level + _VECTOR_PENALTY * np.eye(level.shape[1])
            solved = linalg.solve(gram, level.T @ (values[rows, columns] * root), assume_a="pos")
            slopes = solved[:-1] / scale[:, None]
            result[:, columns] = np.vstack([slopes, 100 * solved[-1] - centre @ slopes])
    return result


def _lessons(logits: np.ndarray, targets: Targets) -> np.ndarray:
    """The teacher's answers, laid out as `_stack` does. Heads that it lacks are NaN."""
    names = (*SCORES, *CLASSES)
    parts = np.split(logits, np.cumsum([targets[name].values.shape[1] for name in names])[:-1], 1)
    answers = {
        name: softmax(part, 1) if name in CLASSES else expit(part) for name, part in zip(names, parts, strict=True)
    }
    answers["quality"] *= 5
    return np.column_stack([answers.get(name, each.values * np.nan) for name, each in targets.items()])
