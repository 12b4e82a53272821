"""Least squares on each variable's selected neighbours, and the partial correlations that follow.

``size`` and ``predictor`` list the neighbours, as in ``lasso.Coefficients``.
"""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

_TINY = 1e-6
# A neighbour counts as at least this reliable, or its leak would have no bound.
_LEAST_RELIABLE = 0.25
_LEAST_UNEXPLAINED = 0.4
# This share of the modelled leak is taken as certain, and this share as its standard deviation.
_LEAK_EXPECTED, _LEAK_DOUBT = 0.75, 0.6


@kernel
def _invert(corr: Matrix, members: Indices, size: int, inverse: Matrix) -> None:
    """Write the inverse of the members' correlation matrix, by Gauss-Jordan elimination."""
    for a in range(size):
        for b in range(size):
            inverse[a, b] = corr[members[a], members[b]]
    for a in range(size):
        pivot = max(inverse[a, a], _TINY)
        inverse[a, a] = 1.0
        for c in range(size):
            inverse[a, c] /= pivot
        for b in range(size):
            if b != a:
                factor, inverse[b, a] = inverse[b, a], 0.0
                for c in range(size):
                    inverse[b, c] -= factor * inverse[a, c]


@kernel
def refit(corr: Matrix, size: Indices, predictor: Indices) -> tuple[Matrix, Vector]:
    """Return each regression's coefficients without shrinkage, and the variance that it leaves."""
    n_variables, width = predictor.shape
    value, variance = np.zeros((n_variables, width)), np.empty(n_variables)
    inverse = np.empty((width, width))
    for j in range(n_variables):
        members, left = predictor[j], 1.0
        _invert(corr, members, size[j], inverse)
        for a in range(size[j]):
            for b in range(size[j]):
                value[j, a] += inverse[a, b] * corr[j, members[b]]
            left -= value[j, a] * corr[j, members[a]]
        variance[j] = max(left, _TINY)
    return value, variance


@kernel
def unpredicted(size: Indices, predictor: Indices, value: Matrix, rows: Matrix) -> Matrix:
    """Return each row less its regression on the other rows."""
    left = np.empty(rows.shape)
    for j in range(len(rows)):
        for i in range(rows.shape[1]):
            left[j, i] = rows[j, i]
        for a in range(size[j]):
            neighbour, slope = rows[predictor[j, a]], value[j, a]
            for i in range(rows.shape[1]):
                left[j, i] -= slope * neighbour[i]
    return left


@kernel
def precision_times(
    size: Indices, predictor: Indices, value: Matrix, variance: Vector, columns: Matrix
) -> Matrix:
    """Multiply columns by the symmetrised precision matrix that the regressions imply."""
    product = np.zeros(columns.shape)
    for j in range(len(columns)):
        for c in range(columns.shape[1]):
            product[j, c] += columns[j, c] / variance[j]
            for a in range(size[j]):
                k, entry = predictor[j, a], value[j, a] / (2 * variance[j])
                product[j, c] -= entry * columns[k, c]
                product[k, c] -= entry * columns[j, c]
    return product


@kernel
def to_correlations(covariance: Matrix, before: Matrix) -> tuple[Vector, float]:
    """Scale a covariance in place; return the spreads, and the largest change from ``before``."""
    spread, change = np.empty(len(covariance)), 0.0
    for j in range(len(spread)):
        spread[j] = np.sqrt(max(covariance[j, j], _TINY))
    for j in range(len(spread)):
        for k in range(len(spread)):
            covariance[j, k] /= spread[j] * spread[k]
        covariance[j, j] = 1.0
        for k in range(j):
            change = max(change, abs(covariance[j, k] - before[j, k]))
    return spread, change


@kernel
def _undo_curvature(corr: float, curvature: float) -> float:
    """Return rho / r where r = rho (1 + curvature rho), or 2 past the parabola's vertex."""
    return 2 / (1 + np.sqrt(max(1 + 4 * curvature * corr, 0.0)))


@kernel
def given_neighbours(
    corr: Matrix,
    size: Indices,
    predictor: Indices,
    value: Matrix,
    variance: Vector,
    noise: Vector,
    curvature: Vector,
    doubt: Matrix,
    dof: int,
) -> tuple[Matrix, Matrix]:
    """Relate each pair given the other neighbours of one, then of the other, and average the two.

    Returns the partial correlations twice: as statistics of null variance 1 / ``dof``, and as
    estimates. A neighbour of whose variance the share ``noise`` is error cannot be adjusted for in
    full, so the statistic is moved towards zero by what would leak through it. Censoring bends a
    latent correlation rho into rho (1 + curvature[j] curvature[k] rho), which changes the leak.
    ``doubt`` is further variance of each correlation, in units of 1 / ``dof``.
    """
    n_variables, width = predictor.shape
    tested, slope = np.empty(corr.shape), np.empty(corr.shape)
    inverse, onto = np.empty((width, width)), np.empty((width, n_variables))
    own, own_precision = np.empty(n_variables), np.empty(n_variables)
    left, explained = np.empty(n_variables), np.empty(n_variables)
    observed, through = np.empty(n_variables), np.empty(n_variables)
    for j in range(n_variables):
        members = predictor[j]
        _invert(corr, members, size[j], inverse)
        for k in range(n_variables):
            left[k] = 1.0
            explained[k] = observed[k] = through[k] = own[k] = own_precision[k] = 0.0
        # onto[:, k] regresses k on the neighbours, or on the others if it is one of them.
        for a in range(size[j]):
            own[members[a]], own_precision[members[a]] = value[j, a], inverse[a, a]
            for k in range(n_variables):
                onto[a, k] = 0.0
            for b in range(size[j]):
                row, entry = corr[members[b]], inverse[a, b]
                for k in range(n_variables):
                    onto[a, k] += entry * row[k]
            for b in range(size[j]):
                onto[a, members[b]] = 0.0 if a == b else -inverse[a, b] / inverse[b, b]
        for a in range(size[j]):
            m = members[a]
            row, weight, precision, error = corr[m], value[j, a], inverse[a, a], noise[m]
            bend, first_step = curvature[m], _undo_curvature(row[j], curvature[j] * curvature[m])
            for k in range(n_variables):
                step = onto[a, k]
                left[k] -= step * row[k]
                explained[k] += step * row[j]
                reliable = 1 - error * (precision - step * step * own_precision[k])
                gain = first_step * _undo_curvature(row[k], bend * curvature[k])
                gain *= 1 + error / max(reliable, _LEAST_RELIABLE)
                path = (weight + own[k] * step) * step
                through[k] += path * gain
                observed[k] += path
        for k in range(n_variables):
            covariance, spread = corr[j, k] - explained[k], max(left[k], _TINY)
            scale = np.sqrt(spread * (variance[j] + own[k] * covariance))
            bent = min(max(1 + curvature[j] * curvature[k] * through[k], 0.5), 2.0)
            sign = 1.0 if covariance > 0 else -1.0
            leak = max(sign * (through[k] * bent - observed[k]), 0.0) / scale
            excess = max(abs(covariance) / scale - _LEAK_EXPECTED * leak, 0.0)
            # Strong neighbours absorb what is in doubt along with the rest of the variance.
            unexplained = max(variance[j] * variance[k], _LEAST_UNEXPLAINED)
            inflation = 1 + dof * (_LEAK_DOUBT * leak) ** 2 + doubt[j, k] / unexplained
            tested[j, k] = sign * excess * np.sqrt(max(1 - size[j] / dof, 0.0) / inflation)
            slope[j, k] = covariance / spread
    _signed_geometric_mean(tested)
    _signed_geometric_mean(slope)
    return tested, slope


@kernel
def _signed_geometric_mean(matrix: Matrix) -> None:
    """Make a matrix symmetric in place. Mirrored entries of opposite sign become zero."""
    for j in range(len(matrix)):
        matrix[j, j] = 1.0
        for k in range(j):
            mean = np.sqrt(min(max(matrix[j, k] * matrix[k, j], 0.0), 1.0))
            matrix[j, k] = matrix[k, j] = mean if matrix[j, k] > 0 else -mean
