"""Expectation-maximisation for a few factors on top of sparse regressions.

Loadings and weights hold one factor in each row. The first ``n_known`` factors have fixed loadings
and a flat prior; the others are standard normal.
"""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

_TINY = 1e-6
# Near-duplicates would otherwise decide the factors on their own.
_LEAST_VARIANCE = 0.02
_LEAST_INFORMATION = 0.2


@kernel
def _products(left: Matrix, right: Matrix) -> Matrix:
    """Return ``left @ right.T``, where ``left`` has too few rows for BLAS to pay."""
    result = np.empty((len(left), len(right)))
    for b in range(len(right)):
        for a in range(len(left)):
            total = 0.0
            for j in range(left.shape[1]):
                total += left[a, j] * right[b, j]
            result[a, b] = total
    return result


@kernel
def _solve(system: Matrix, rows: Matrix, first: int) -> None:
    """Solve the system's equations from ``first`` on, in place; the rows before are known."""
    for a in range(len(system)):
        if a >= first:
            pivot = system[a, a]
            for c in range(len(system)):
                system[a, c] /= pivot
            for j in range(rows.shape[1]):
                rows[a, j] /= pivot
        for b in range(first, len(system)):
            factor = system[b, a] * (b != a)
            for c in range(len(system)):
                system[b, c] -= factor * (system[a, c] if a >= first else a == c)
            for j in range(rows.shape[1]):
                rows[b, j] -= factor * rows[a, j]


@kernel
def _precision_times(
    size: Indices, predictor: Indices, value: Matrix, variance: Vector, spread: Vector, rows: Matrix
) -> Matrix:
    """Multiply rows by the symmetrised precision matrix that the regressions imply."""
    product = np.zeros(rows.shape)
    for c in range(len(rows)):
        for j in range(len(size)):
            precision = 1 / (max(variance[j], _LEAST_VARIANCE) * spread[j])
            product[c, j] += rows[c, j] * precision / spread[j]
            for a in range(size[j]):
                k = predictor[j, a]
                entry = value[j, a] * precision / (2 * spread[k])
                product[c, j] -= entry * rows[c, k]
                product[c, k] -= entry * rows[c, j]
        # Separate regressions need not add up to a positive definite matrix.
        information = length = 0.0
        for j in range(len(size)):
            information += rows[c, j] * product[c, j]
            length += rows[c, j] * rows[c, j]
        for j in range(len(size)):
            product[c, j] += rows[c, j] * max(_LEAST_INFORMATION - information / length, 0.0)
    return product


@kernel
def update_factors(
    observed: Matrix,
    loadings: Matrix,
    n_known: int,
    size: Indices,
    predictor: Indices,
    value: Matrix,
    variance: Vector,
    spread: Vector,
) -> tuple[Matrix, Matrix]:
    """Refit the free loadings, and the ``spread`` that the factors leave, in place.

    Returns the weights that estimate the factors, and the rows h for which the expected covariance
    free of the factors is ``observed - h.T @ loadings - loadings.T @ h``.
    """
    n_factors, n_variables = loadings.shape
    none = n_known * 0  # a literal would compile the solver a second time
    for steps_left in range(2 * (n_factors > n_known), -1, -1):
        weights = _precision_times(size, predictor, value, variance, spread, loadings)
        information, uncertainty = _products(loadings, weights), np.zeros((n_factors, n_factors))
        for a in range(n_factors):
            information[a, a] += a >= n_known
            uncertainty[a, a] = 1.0
        _solve(information.copy(), uncertainty, none)
        _solve(information, weights, none)
        shared = _products(weights, observed)
        moments = _products(weights, shared)
        for a in range(n_factors):
            for b in range(n_factors):
                moments[a, b] += uncertainty[a, b]
        if steps_left:
            for a in range(n_known, n_factors):
                for j in range(n_variables):
                    loadings[a, j] = shared[a, j]
            _solve(moments, loadings, n_known)
    for j in range(n_variables):
        left = observed[j, j]
        for a in range(n_factors):
            for b in range(n_factors):
                shared[a, j] -= moments[a, b] * loadings[b, j] / 2
            left -= 2 * shared[a, j] * loadings[a, j]
        spread[j] = np.sqrt(max(left, _TINY))
    return weights, shared


@kernel
def deflate(
    first: int,
    stop: int,
    observed: Matrix,
    loadings: Matrix,
    half: Matrix,
    spread: Vector,
    corr: Matrix,
) -> float:
    """Write rows of the correlations free of the factors; return the largest change."""
    n_variables = len(corr)
    row, scale, moved = np.empty(n_variables), np.empty(n_variables), np.zeros(n_variables)
    for k in range(n_variables):
        scale[k] = 1 / spread[k]
    for j in range(first, stop):
        for k in range(n_variables):
            row[k] = observed[j, k]
        for a in range(len(loadings)):
            own_half, own_loading = half[a, j], loadings[a, j]
            for k in range(n_variables):
                row[k] -= own_half * loadings[a, k] + own_loading * half[a, k]
        row[j], own_scale = spread[j] * spread[j], scale[j]
        for k in range(n_variables):
            entry = row[k] * own_scale * scale[k]
            moved[k], corr[j, k] = max(moved[k], abs(entry - corr[j, k])), entry
        corr[j, j] = 1.0
    change = 0.0
    for k in range(n_variables):
        change = max(change, moved[k])
    return change
