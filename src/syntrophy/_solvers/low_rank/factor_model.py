"""Maximum-likelihood factor analysis without a matrix of features by features."""

from typing import Any

import numpy as np

from syntrophy._arrays import Matrix, Vector

# Without a floor, the likelihood may grow as one feature becomes a factor of its own.
_LEAST_UNIQUENESS = 0.005
_ROUGH_UNTIL = 1e-5  # single precision halves the time of a round


def factor_model(unit: Matrix, start: Matrix, most: int = 5000) -> tuple[Matrix, Vector, bool]:
    """Return the loadings and uniquenesses of columns of length 1, and whether they converged.

    Given the uniquenesses, the loadings are leading axes. One power step per round follows those.
    """
    unique, rough = np.ones(unit.shape[1]), unit.astype(np.float32)
    scores, change = np.linalg.qr(unit @ start)[0], np.inf
    for _ in range(most):
        table: Any = rough if change > _ROUGH_UNTIL else unit
        cross = (scores.T.astype(table.dtype) @ table).astype(np.float64)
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
    for _ in range(1000):
        turned = turn.T @ rows
        squares = turned * turned
        left, sizes, right = np.linalg.svd(
            rows @ (turned * (squares - squares.mean(axis=1)[:, None])).T
        )
        turn = left @ right
        if sizes.sum() <= reached * (1 + 1e-8):
            break
        reached = sizes.sum()
    return loadings @ turn
