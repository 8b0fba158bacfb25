"""Fits the lexicon and both passes of trees."""

from collections.abc import Sequence
from typing import Any

import lightgbm
import numpy as np

from curation.extraction.features import PAGE_TYPES, Lexicon, first_features, second_features
from curation.extraction.layout import element_sums
from curation.extraction.model import HOPELESS, Forest, Model
from curation.extraction.words import BUCKETS, Words
from tools.extractor.examples import Example, fold_of

_INNER_FOLDS = 3
_FEWEST_HOSTS = 4
_DEPTH = 6
_ROUNDS = (60, 160)
_ROWS = 90_000
_BOOSTING = {
    "objective": "cross_entropy",
    "max_depth": _DEPTH,
    "num_leaves": 40,
    "min_data_in_leaf": 100,
    "lambda_l2": 30,
    "feature_fraction": 0.3,
    "max_bin": 63,
    "use_missing": False,
    "num_threads": 1,
    "deterministic": True,
    "force_col_wise": True,
    "seed": 0,
    "verbose": -1,
}


def fit_model(examples: Sequence[Example]) -> Model:
    """Each stage learns from what the one before says of hosts that it has not seen, as it will in use."""
    folds = [fold_of(example.host, _INNER_FOLDS, "inner") for example in examples]
    outside = [[at for at, own in enumerate(folds) if own != fold] for fold in range(_INNER_FOLDS)]
    lexicons = [fit_lexicon([examples[at] for at in chosen]) for chosen in outside]
    first = [
        first_features(example.page, _with_gaps(lexicons[fold], example))
        for example, fold in zip(examples, folds, strict=True)
    ]
    weights = [example.weights for example in examples]

    def fit_on(chosen: Sequence[int], matrices: list[np.ndarray], rounds: int) -> Forest:
        return fit_forest([(matrices[at], examples[at].labels, weights[at]) for at in chosen], rounds)

    forests = [fit_on(chosen, first, _ROUNDS[0]) for chosen in outside]
    whole = fit_on(range(len(examples)), first, _ROUNDS[0])
    second = []
    for at, example in enumerate(examples):
        chances = forests[folds[at]].predict(first[at])
        second.append(second_features(example.page, first[at], chances))
        weights[at] = weights[at] * (chances >= HOPELESS)
    return Model(fit_lexicon(examples), whole, fit_on(range(len(examples)), second, _ROUNDS[1]))


def _with_gaps(lexicon: Lexicon, example: Example) -> Lexicon:
    """Hide the words or the classes of some hosts, so that the trees learn to read pages that the lexicon cannot."""
    hidden = {"words"} if fold_of(example.host, 6, "words") == 0 else set()
    hidden |= {"names", "inline_names", "page_types"} if fold_of(example.host, 10, "names") == 0 else set()
    return lexicon._replace(**{name: np.zeros(getattr(lexicon, name).shape, np.int8) for name in hidden})


def fit_lexicon(examples: Sequence[Example]) -> Lexicon:
    names, inline_names, words = WordTally(), WordTally(), WordTally()
    page_types = [WordTally() for _ in PAGE_TYPES]
    for example in examples:
        page = example.page
        held = element_sums(page.sizes, page.layout)
        content = element_sums(page.sizes * example.labels, page.layout) / (held + 1e-6)
        names.add(example.host, page.names, content, np.sqrt(held))
        inline_names.add(example.host, page.inline_names, example.labels, 1 / (1 + page.sizes / 50))
        words.add(example.host, page.words, example.labels, 1 / (1 + page.sizes / 50))
        whole = Words(page.names.hashes, np.array([0, len(page.names.hashes)]))
        for tally, kind in zip(page_types, PAGE_TYPES, strict=True):
            tally.add(example.host, whole, np.array([float(example.page_type == kind)]), np.ones(1))
    return Lexicon(
        names.scores(),
        inline_names.scores(),
        words.scores(),
        np.stack([tally.scores() for tally in page_types], axis=1),
    )


class WordTally:
    """The mean label of each word, where a page has one vote."""

    def __init__(self) -> None:
        self.votes: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {}

    def add(self, host: str, words: Words, labels: np.ndarray, weights: np.ndarray) -> None:
        owners = np.repeat(np.arange(len(labels)), np.diff(words.offsets))
        distinct, places = np.unique(words.hashes, return_inverse=True)
        masses = np.bincount(places, weights[owners])
        seen = masses > 0
        self.votes.setdefault(host, []).append(
            (distinct[seen], np.bincount(places, (weights * labels)[owners])[seen] / masses[seen])
        )

    def scores(self) -> np.ndarray:
        """Return log odds against the mean of all words, shrunk for rare words. One that few hosts use is unknown."""
        sums, votes, hosts = np.zeros(BUCKETS), np.zeros(BUCKETS), np.zeros(BUCKETS)
        for pages in self.votes.values():
            hosts[np.concatenate([words for words, _ in pages])] += 1
            for words, means in pages:
                sums[words] += means / np.sqrt(len(pages))
                votes[words] += 1 / np.sqrt(len(pages))
        prior = np.clip(sums.sum() / (votes.sum() + 1e-6), 0.01, 0.99)
        means = (sums + 5 * prior) / (votes + 5)
        scores = np.clip(np.round(30 * (np.log(means / (1 - means)) - np.log(prior / (1 - prior)))), -127, 127)
        return np.where(hosts >= _FEWEST_HOSTS, np.where(scores == 0, 1, scores), 0).astype(np.int8)


def fit_forest(pages: list[tuple[np.ndarray, np.ndarray, np.ndarray]], rounds: int) -> Forest:
    """Most blocks weigh next to nothing, so those are sampled, and the ones drawn stand for the rest."""
    random = np.random.default_rng(0)
    typical = sum(weights.sum() for _, _, weights in pages) / _ROWS
    drawn = [random.random(len(weights)) < weights / typical for _, _, weights in pages]
    matrix, labels, weights = (
        np.concatenate([page[part].T[chosen] for page, chosen in zip(pages, drawn, strict=True)]) for part in range(3)
    )
    data = lightgbm.Dataset(matrix, labels.clip(0, 1), weight=np.maximum(weights / typical, 1) ** 0.9)
    return to_forest(lightgbm.train(_BOOSTING | {"learning_rate": 9 / rounds}, data, rounds))


def to_forest(booster: lightgbm.Booster) -> Forest:
    trees = booster.dump_model()["tree_info"]
    inner = 2**_DEPTH - 1
    forest = Forest(
        np.zeros((len(trees), inner), np.uint16),
        *(np.zeros((len(trees), size), np.float32) for size in (inner, inner + 1)),
    )

    def place(tree: int, node: dict[str, Any], at: int) -> None:
        if at >= inner:
            forest.leaves[tree, at - inner] = node["leaf_value"]
            return
        if "threshold" in node:
            rounded = np.float32(node["threshold"])
            forest.features[tree, at] = node["split_feature"]
            forest.thresholds[tree, at] = (
                rounded if float(rounded) <= node["threshold"] else np.nextafter(rounded, np.float32(-np.inf))
            )
        # A leaf above the last level is copied to both sides.
        place(tree, node.get("left_child", node), 2 * at + 1)
        place(tree, node.get("right_child", node), 2 * at + 2)

    for number, tree in enumerate(trees):
        place(number, tree["tree_structure"], 0)
    return forest
