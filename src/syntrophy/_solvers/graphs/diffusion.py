"""Diffusion over a weighted graph. Every kind solves (diag(d) - W) x = b with d ≥ W's row sums."""

from typing import Any

import numpy as np
from scipy import sparse

from syntrophy._arrays import Mask, Matrix, Vector

_TOLERANCE = 1e-10
_MOST_STEPS = 500


def solve(diagonal: Vector, weights: sparse.csr_array, sources: Matrix) -> Matrix:
    """Solve for all columns together, by conjugate gradients. An unreached node gets 0."""
    scale = 1 / np.sqrt(np.where(diagonal > 0, diagonal, 1))
    coupling = _scaled(weights, scale)
    left = sources * scale[:, None]
    found, step, size = np.zeros_like(left), left.copy(), _dots(left, left)
    enough = _TOLERANCE**2 * size
    for _ in range(_MOST_STEPS):
        if not (active := size > enough).any():
            return found * scale[:, None]
        pushed = step - coupling @ step
        length = active * size / np.where(active, _dots(step, pushed), 1)
        found += length * step
        pushed *= length
        left -= pushed
        size, before = _dots(left, left), size
        step *= active * size / np.where(active, before, 1)
        step += left
    from scipy.sparse.linalg import splu

    # Long chains converge slowly, and are the graphs that factorise without filling in.
    system = sparse.eye_array(len(scale)) * (1 + 1e-15) - coupling
    return splu(sparse.csc_array(system)).solve(sources * scale[:, None]) * scale[:, None]


def _dots(a: Matrix, b: Matrix) -> Vector:
    return np.einsum("ij,ij->j", a, b)


def _scaled(weights: sparse.csr_array, scale: Vector) -> sparse.csr_array:
    values = weights.data * scale[weights.indices] * np.repeat(scale, np.diff(weights.indptr))
    return sparse.csr_array((values, weights.indices, weights.indptr), shape=weights.shape)


def degrees(weights: sparse.csr_array) -> Vector:
    """Return each node's sum of weights."""
    return np.asarray(weights @ np.ones(weights.shape[1]))


def normalised(weights: sparse.csr_array) -> sparse.csr_array:
    """Divide each weight by the geometric mean of its ends' degrees."""
    return _scaled(weights, 1 / np.sqrt(np.maximum(degrees(weights), 1e-300)))


def smoothed(weights: sparse.csr_array, labels: Matrix) -> Matrix:
    """Return the solution of (I + L) f = y, where L is the Laplacian."""
    return solve(1 + degrees(weights), weights, labels)


def harmonic(weights: sparse.csr_array, labels: Matrix, known: Mask, leak: float = 0) -> Matrix:
    """Keep the known labels, and give each other node (1 - leak) times its neighbours' mean."""
    free, found = np.flatnonzero(~known), labels * known[:, None]
    rows = weights[free]
    found[free] = solve(degrees(rows) / (1 - leak), rows[:, free], rows @ found)
    return found


def restart_walk(weights: sparse.csr_array, starts: Matrix, restart: float) -> Matrix:
    """Return where a walk spends its time. At a node without edges it stays."""
    degree = degrees(weights)
    degree = np.where(degree > 0, degree, 1)[:, None]
    found = degree * solve(degree[:, 0] / (1 - restart), weights, starts) * restart / (1 - restart)
    return np.where(np.diff(weights.indptr)[:, None] > 0, found, starts)


def all_walks(weights: sparse.csr_array, restart: float, *, rough: bool = False) -> Matrix:
    """Return in row i where a walk from node i spends its time; if ``rough``, to five digits."""
    from scipy.linalg import lapack

    weights = sparse.csr_array(weights / (weights.data.max(initial=0) or 1))
    degree = degrees(weights)
    system = ((restart - 1) * weights).astype(np.float32 if rough else np.float64).toarray()
    np.fill_diagonal(system, np.where(degree > 0, degree, 1))
    factorise: Any = lapack.spotrf if rough else lapack.dpotrf
    invert: Any = lapack.spotri if rough else lapack.dpotri
    inverse: Matrix = invert(factorise(system.T, overwrite_a=True)[0], overwrite_c=True)[0].T
    inverse += np.tril(inverse, -1).T
    inverse *= np.where(degree > 0, restart * degree, 1)
    return inverse
