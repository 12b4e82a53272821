"""Maximum-likelihood factor analysis without a matrix of features by features."""

from typing import Any

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.low_rank.axes import Axes

# Without a floor, the likelihood may grow as one feature becomes a factor of its own.
_LEAST_UNIQUENESS = 0.005
_MOST_ROUNDS = 5000
_ROUGH_UNTIL = 1e-5  # single precision halves the time of a round


def factor_model(values: Matrix, start: Axes, count: int) -> tuple[Matrix, Vector, bool]:
    """Return the loadings and uniquenesses of columns of variance 1, and whether they converged.

    Given the uniquenesses, the loadings are leading axes. One power step per round follows those.
    """
    rough, root = values.astype(np.float32), np.sqrt(len(values) - 1)
    scores, cross = start.left[:, :count], (start.right[:, :count] * start.sizes[:count]).T / root
    unique, change = np.ones(values.shape[1]), np.inf
    for number in range(_MOST_ROUNDS):
        table: Any = rough if change > _ROUGH_UNTIL else values
        if number:
            cross = np.divide(scores.T.astype(table.dtype) @ table, root, dtype=np.float64)
        weighted = cross / unique
        squares, turn = np.linalg.eigh(weighted @ cross.T)
        loadings = (turn * np.sqrt(np.maximum(1 - 1 / np.maximum(squares, 1e-30), 0))).T @ cross
        explained = np.einsum("kj,kj->j", loadings, loadings)
        before, unique = unique, np.maximum(1 - explained, _LEAST_UNIQUENESS)
        moved = np.linalg.qr((table @ (cross / unique).T.astype(table.dtype)).astype(np.float64))[0]
        drift = np.abs(moved - scores @ (scores.T @ moved)).max()
        scores, change = moved, max(np.abs(unique - before).max(), drift)
        if change < 1e-6:
            break
    return loadings[::-1].T, unique, change < 1e-6


def varimax(loadings: Matrix) -> Matrix:
    """Rotate so that the squared loadings vary most, with every feature counting alike."""
    rows = np.ascontiguousarray(loadings.T) / np.maximum(np.linalg.norm(loadings, axis=1), 1e-30)
    turn, reached = np.eye(loadings.shape[1]), 0.0
    inner = rows @ rows.T
    for _ in range(1000):
        turned, along = turn.T @ rows, inner @ turn
        means = (turn * along).sum(axis=0) / len(loadings)
        left, sizes, right = np.linalg.svd(rows @ (turned * turned * turned).T - along * means)
        turn = left @ right
        if sizes.sum() <= reached * (1 + 1e-8):
            break
        reached = sizes.sum()
    return loadings @ turn
