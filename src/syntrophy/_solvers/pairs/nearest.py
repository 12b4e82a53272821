"""The nearest correlation matrix in the Frobenius norm.

Newton's method on the dual (Qi and Sun 2006, SIAM J Matrix Anal Appl 28:360) needs three or four
eigendecompositions where alternating projections need dozens. They are made in single precision,
which is twice as fast and far finer than the sampling error of any correlation.
"""

import numpy as np
from numpy.typing import NDArray

from syntrophy._arrays import Matrix
from syntrophy._solvers.kernel import kernel

Single = NDArray[np.float32]

_MAX_STEPS = 50
_MAX_HALVINGS = 5
_GRADIENT_STEPS = 3


def nearest_correlation(matrix: Matrix, tol: float = 2e-3) -> tuple[Matrix, bool]:
    """Return the correlation matrix nearest to a symmetric one, and whether the search converged.

    ``matrix`` has a unit diagonal, and is itself returned if it is definite. The projection is
    scaled to a unit diagonal once it is within ``tol`` of one, which leaves the entries within
    about half that of the optimum. Eigenvalues may be negative by rounding.
    """
    try:
        np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        shifted = matrix.astype(np.float32)
    else:
        return matrix, True
    p = len(matrix)
    step: Single = np.zeros(p, np.float32)
    last_error, n_halvings = np.inf, 0
    for _ in range(_MAX_STEPS):
        values, vectors = _eigh(shifted)
        # Moving the whole diagonal needs no new decomposition, so get the trace right for free.
        level = np.max((np.cumsum(values[::-1]) - p) / np.arange(1, p + 1, dtype=np.float32))
        values -= level
        n_negative = int(np.searchsorted(values, 0, side="right"))
        root = vectors[:, n_negative:] * np.sqrt(values[n_negative:])
        excess = np.einsum("ij,ij->i", root, root) - 1
        if converged := bool(np.abs(excess).max() < tol):
            break
        if excess @ excess > last_error and n_halvings < _MAX_HALVINGS:
            step /= 2
            n_halvings += 1
            shifted.flat[:: p + 1] += step
        else:
            last_error, n_halvings = excess @ excess, 0
            step = _newton_step(values, vectors, n_negative, excess)
            shifted.flat[:: p + 1] -= level + step
    root /= np.sqrt(np.maximum(excess + 1, 1e-3))[:, None]
    nearest = (root @ root.T).astype(np.float64)
    np.fill_diagonal(nearest, 1.0)
    return nearest, converged


@kernel
def _eigh(matrix: Single) -> tuple[Single, Single]:
    # NumPy would work in double precision, and SciPy would hold the GIL.
    return np.linalg.eigh(matrix)


def _newton_step(values: Single, vectors: Single, n_negative: int, excess: Single) -> Single:
    """Find the change of diagonal that explains ``excess``, by a few conjugate gradient steps."""
    kept, cut = vectors[:, n_negative:], vectors[:, :n_negative]
    blend = 2 * values[n_negative:, None] / (values[n_negative:, None] - values[:n_negative])
    among_kept = np.square(kept @ kept.T)
    # The Jacobian is singular where a variable lies wholly in the part that is cut.
    among_kept.flat[:: len(excess) + 1] += np.where(excess < -0.5, 0.5, 1e-4)
    scale = among_kept.diagonal() + np.einsum("ij,ij->i", kept**2 @ blend, cut**2)
    step, direction, last = np.zeros_like(excess), np.zeros_like(excess), 1.0
    for _ in range(_GRADIENT_STEPS):
        size = float(excess @ (excess / scale))
        if size < 1e-12:
            break
        direction, last = excess / scale + size / last * direction, size
        across = kept @ (blend * (kept.T @ (direction[:, None] * cut)))
        response = among_kept @ direction + np.einsum("ij,ij->i", across, cut)
        length = size / (direction @ response)
        step, excess = step + length * direction, excess - length * response
    return step
