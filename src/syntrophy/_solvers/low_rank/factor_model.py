"""Maximum-likelihood factor analysis without a matrix of features by features."""

import numpy as np

from syntrophy._arrays import Matrix, Vector

# Without a floor, the likelihood may grow as one feature becomes a factor of its own.
_LEAST_UNIQUENESS = 0.005


def factor_model(unit: Matrix, start: Matrix, most: int = 5000) -> tuple[Matrix, Vector, bool]:
    """Return the loadings and uniquenesses of columns of length 1, and whether they converged.

    Given the uniquenesses, the loadings are leading axes. One power step per round follows those.
    """
    unique = np.ones(unit.shape[1])
    scores = np.linalg.qr(unit @ start)[0]
    for _ in range(most):
        cross = unit.T @ scores
        squares, turn = np.linalg.eigh((cross.T / unique) @ cross)
        loadings = cross @ turn * np.sqrt(np.maximum(1 - 1 / np.maximum(squares, 1e-30), 0))
        before, unique = unique, np.maximum(1 - (loadings**2).sum(axis=1), _LEAST_UNIQUENESS)
        moved = np.linalg.qr(unit @ (cross / unique[:, None]))[0]
        drift = np.abs(moved - scores @ (scores.T @ moved)).max()
        scores = moved
        if max(np.abs(unique - before).max(), drift) < 1e-6:
            return loadings[:, ::-1], unique, True
    return loadings[:, ::-1], unique, False


def varimax(loadings: Matrix) -> Matrix:
    """Rotate so that the squared loadings vary most, with every feature counting alike."""
    rows = loadings / np.maximum(np.linalg.norm(loadings, axis=1, keepdims=True), 1e-30)
    turn, reached = np.eye(loadings.shape[1]), 0.0
    for _ in range(1000):
        turned = rows @ turn
        squares = turned * turned
        left, sizes, right = np.linalg.svd(rows.T @ (turned * (squares - squares.mean(axis=0))))
        turn = left @ right
        if sizes.sum() <= reached * (1 + 1e-8):
            break
        reached = sizes.sum()
    return loadings @ turn
