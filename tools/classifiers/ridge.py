"""Ridge regression of many outputs on one sparse matrix, by dual coordinate ascent (Shalev-Shwartz and Zhang, 2013)."""

import numpy as np
from numba import njit
from numpy.typing import NDArray
from scipy import sparse

_EPOCHS = 5


def solve_ridge(features: sparse.csr_matrix, targets: NDArray, weights: NDArray) -> NDArray[np.float32]:
    """One column of coefficients an output. `weights` price each target's squared error, against a penalty of 1.

    The rows of `features` have unit length.
    """
    coefficients = np.zeros((features.shape[1], targets.shape[1]), np.float32)
    duals, rows = np.zeros(targets.shape, np.float32), np.flatnonzero(weights.any(1))
    for epoch in range(_EPOCHS):
        order = np.random.default_rng(epoch).permutation(rows)
        arrays = (targets.astype(np.float32), weights.astype(np.float32), duals, coefficients)
        _ascend(features.indptr, features.indices, features.data, order, *arrays)
    return coefficients


@njit(cache=True, fastmath=True)
def _ascend(
    starts: NDArray,
    columns: NDArray,
    values: NDArray,
    order: NDArray,
    targets: NDArray,
    weights: NDArray,
    duals: NDArray,
    coefficients: NDArray,
) -> None:
    for row in order:
        step = targets[row].copy()
        for at in range(starts[row], starts[row + 1]):
            line, value = coefficients[columns[at]], values[at]
            for output in range(len(step)):
                step[output] -= value * line[output]
        step = (weights[row] * step - duals[row]) / (weights[row] + np.float32(1))
        duals[row] += step
        for at in range(starts[row], starts[row + 1]):
            line, value = coefficients[columns[at]], values[at]
            for output in range(len(step)):
                line[output] += value * step[output]
