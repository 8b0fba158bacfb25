"""Training a fastText classifier.

fastText's model is linear in its averaged input. Its own trainer takes neither soft labels, a penalty nor word
weights, which matter much with a few thousand labels. So the weights are solved here as a penalised logistic
regression on IDF-weighted tokens, and written into an ordinary fastText file.
"""

import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

import fasttext
import numpy as np
from scipy import sparse
from sklearn.feature_extraction.text import CountVectorizer

from classifiers.features import FORMAT_TOKEN, PADDING
from classifiers.fitting.logistic import solve_logistic
from classifiers.fitting.targets import Targets
from classifiers.settings import LABEL_PREFIX
from fodder_core import storage

_END_OF_LINE = "</s>"  # fastText appends this token to every line.
_MAX_WORDS = 200_000
_QUANTIZER_ROWS = 256  # fastText refuses to quantize fewer.
# These bring a typical row to unit length, so that penalties are on the usual scale.
_TYPICAL_RARITY = 5.0
_FEATURE_SCALE = 30.0


def train_fasttext(
    lines: Sequence[str],
    targets: Targets,
    output: str,
    penalty: float,
    admits: Callable[[str], bool] = bool,
) -> None:
    """Fit `lines` from `feature_line`, with an L2 `penalty`, on the commonest tokens that `admits` allows."""
    counter = CountVectorizer(analyzer=str.split, dtype=np.float32)
    counts = counter.fit_transform(f"{line} {_END_OF_LINE}" for line in lines)
    tokens = counter.get_feature_names_out()
    documents = counts.getnnz(axis=0)
    allowed = np.array([token in (PADDING, _END_OF_LINE) or admits(token) for token in tokens]) & (documents >= 2)
    kept = np.argsort(-documents * allowed, kind="stable")[: min(_MAX_WORDS, allowed.sum())]
    counts, tokens = counts[:, kept], tokens[kept]

    rarity = (1 + np.log(len(lines) / documents[kept], dtype=np.float32)) / _TYPICAL_RARITY
    rarity = _FEATURE_SCALE * rarity
    rarity[np.isin(tokens, [PADDING, _END_OF_LINE])] = 0
    features = sparse.diags(1 / counts.sum(1).A1) @ counts @ sparse.diags(rarity)
    weights, bias = solve_logistic(features.tocsr(), targets, penalty)
    # The bias goes into every vector, so that it is also in their mean.
    vectors = dict(zip(tokens, weights * rarity[:, None] + bias, strict=True))
    _write({FORMAT_TOKEN: bias} | vectors, targets.labels, output)


def _write(vectors: dict[str, np.ndarray], labels: list[str], output: str) -> None:
    """Have fastText build a model with this vocabulary, then give it one dimension for each label."""
    names = [LABEL_PREFIX + "\u00a0".join(label.split()) for label in labels]
    with tempfile.TemporaryDirectory() as folder:
        words, saved = Path(folder, "words.txt"), Path(folder, "model.ftz")
        # The format's token is the most frequent, so that a reader finds it first.
        listed = [*names, FORMAT_TOKEN, *(word for word in vectors if word != _END_OF_LINE)]
        words.write_text(" ".join(listed) + "\n", encoding="utf-8")
        model = fasttext.train_supervised(str(words), dim=len(labels), epoch=1, lr=0.0, thread=1, verbose=0)
        outputs = np.eye(len(labels))[[names.index(name) for name in model.labels]]
        model.set_matrices(np.stack([vectors[word] for word in model.words]), outputs)
        if len(vectors) >= _QUANTIZER_ROWS and len(labels) > 2:
            model.quantize(dsub=1)
        model.save_model(str(saved))
        storage.write_bytes(output, saved.read_bytes())
