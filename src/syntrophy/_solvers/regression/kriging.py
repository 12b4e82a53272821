"""Kriging with an unknown mean, which is also the least-squares support vector machine.

The covariance is a kernel plus, on its diagonal, a ridge divided by each sample's weight.
"""

import numpy as np
from scipy import linalg

from syntrophy._arrays import Indices, Matrix, Vector


def kriged(kernel: Matrix, y: Matrix, weights: Vector, ridge: float) -> tuple[Matrix, Vector]:
    """Return each sample's coefficients and the means: a prediction is k'coefficients + mean."""
    given = np.column_stack([np.ones(len(y)), y])
    factor = linalg.cho_factor(kernel + np.diag(ridge / weights), check_finite=False)
    solved = linalg.cho_solve(factor, given, check_finite=False)
    mean = solved[:, 1:].sum(axis=0) / solved[:, 0].sum()
    return solved[:, 1:] - solved[:, :1] * mean, mean


def left_out_errors(
    kernel: Matrix, y: Matrix, weights: Vector, ridges: Vector, units: Indices
) -> Vector:
    """Return, by ridge, the weighted squared error of predicting each unit from all the others.

    If P is the inverse covariance with the mean projected out, a unit's errors are the inverse of
    its block of P times its rows of Py. So one eigendecomposition serves all units and ridges.
    """
    root = np.sqrt(weights)[:, None]
    values, vectors = np.linalg.eigh(root * kernel * root.T)
    vectors *= root
    shrunk = 1 / (values.clip(0) + ridges[:, None])
    ones = (shrunk * vectors.sum(axis=0)) @ vectors.T
    ones /= np.sqrt(ones.sum(axis=1, keepdims=True))
    projected = vectors @ (shrunk[..., None] * (vectors.T @ y))
    projected -= ones[..., None] * (ones @ y)[:, None]
    order, sizes = np.argsort(units, kind="stable"), np.bincount(units)[units]
    errors = np.zeros(len(ridges))
    for size in np.unique(sizes):
        rows = order[sizes[order] == size].reshape(-1, size)
        own, shared = vectors[rows], ones[:, rows, None]
        if size == 1:
            diagonal = (shrunk @ (own[:, 0] ** 2).T)[..., None, None] - shared**2
            left = projected[:, rows] / diagonal
        else:
            blocks = np.array([(own * row) @ own.mT for row in shrunk]) - shared * shared.mT
            left = np.linalg.solve(blocks, projected[:, rows])
        errors += np.einsum("rusk,us->r", left**2, weights[rows])
    return errors
