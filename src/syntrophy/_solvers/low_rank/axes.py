"""Leading singular vectors, found on whichever side of a matrix is smaller."""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from syntrophy._arrays import Matrix, Vector

# Singular values below this share of the largest are rounding error, as squares are taken.
_NEGLIGIBLE = 1e-6
# Added to a kernel's diagonal, as a share of its mean, so that it has a Cholesky factor.
_JITTER = 1e-10
# Up to this size, all eigenvectors cost less than the call that asks for a few.
_SMALL = 24


class Axes(NamedTuple):
    """Orthonormal columns on both sides, and the singular values from the largest down."""

    left: Matrix
    sizes: Vector
    right: Matrix


def leading_eigenvectors(symmetric: Matrix, count: int) -> tuple[Vector, Matrix]:
    """Return up to ``count`` clearly positive eigenvalues, largest first, and their vectors."""
    size = len(symmetric)
    few = count < size / 4 and size > _SMALL
    if few:
        wanted = (size - count, size - 1)
        values, vectors = linalg.eigh(symmetric, subset_by_index=wanted, check_finite=False)
    if not few or len(values) < count:  # among tied values, LAPACK may return too few
        values, vectors = np.linalg.eigh(symmetric)
    kept = np.flatnonzero(values > _NEGLIGIBLE**2 * values[-1])[::-1][:count]
    return values[kept], vectors[:, kept]


def leading_axes(matrix: Matrix, count: int) -> Axes:
    """Return the first ``count`` terms of the singular value decomposition, or all there are."""
    if matrix.shape[0] > matrix.shape[1]:
        right, sizes, left = leading_axes(matrix.T, count)
        return Axes(left, sizes, right)
    squares, left = leading_eigenvectors(matrix @ matrix.T, count)
    sizes = np.sqrt(squares)
    return Axes(left, sizes, (left.T @ matrix).T / sizes)


def principal_coordinates(distances: Matrix, count: int) -> Matrix:
    """Return points of total variance 1 at most, whose distances are about in these ratios."""
    inner = -0.5 * distances**2
    inner -= inner.mean(axis=0)
    inner -= inner.mean(axis=1, keepdims=True)
    squares, vectors = leading_eigenvectors(inner, count)
    return vectors * np.sqrt(squares * (len(inner) - 1) / max(np.trace(inner), 1e-300))


def coordinates(kernel: Matrix) -> Matrix:
    """Return a lower triangular matrix whose rows have these inner products."""
    ridge = _JITTER * max(np.trace(kernel) / len(kernel), 1e-100)
    raised = kernel.copy()
    raised.flat[:: len(kernel) + 1] += ridge
    return linalg.cholesky(raised.T, lower=True, overwrite_a=True, check_finite=False)


def compact(table: Matrix) -> Matrix:
    """Return the table rotated into no more columns than it has rows."""
    return table if table.shape[1] <= len(table) else coordinates(table @ table.T)


def on_samples(triangular: Matrix, weights: Matrix) -> Matrix:
    """Turn weights on the columns of ``coordinates`` into weights on those of the kernel."""
    return linalg.solve_triangular(triangular, weights, trans="T", lower=True, check_finite=False)


def on_features(table: Matrix, compacted: Matrix, weights: Matrix) -> Matrix:
    """Turn weights on the columns of ``compact(table)`` into weights on the table's own."""
    return weights if compacted is table else table.T @ on_samples(compacted, weights)


def lengths(table: Matrix) -> Vector:
    """Return the length of each column."""
    return np.sqrt(np.einsum("ij,ij->j", table, table))


def nearest_rotation(vectors: Matrix, target: Matrix) -> Matrix:
    """Return the orthogonal matrix that brings the vectors closest to the target (Procrustes)."""
    left, _, right = np.linalg.svd(vectors.T @ target, full_matrices=False)
    return left @ right


def side_by_side(tables: list[Matrix]) -> Matrix:
    """Join the tables' columns, without copying a single table."""
    return tables[0] if len(tables) == 1 else np.hstack(tables)
