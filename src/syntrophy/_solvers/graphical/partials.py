"""Least squares on each variable's selected neighbours, and the partial correlations that follow.

``size`` and ``predictor`` list the neighbours, as in ``lasso.Coefficients``.
"""

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.kernel import kernel

_TINY = 1e-6
_TILE = 64
# A neighbour counts as at least this reliable, or its leak would have no bound. The floor
# sinks once there are more than this many samples to tell a weak path from none.
_LEAST_RELIABLE, _FLOOR_SAMPLES = 0.25, 250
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
def leftover_correlations(
    first: int,
    stop: int,
    corr: Matrix,
    size: Indices,
    predictor: Indices,
    value: Matrix,
    variance: Vector,
    left: Matrix,
) -> None:
    """Write rows of the correlations between the regressions' errors; zero for neighbours."""
    n_variables = len(corr)
    with_error, scale = np.empty(n_variables), np.empty(n_variables)
    for k in range(n_variables):
        scale[k] = 1 / np.sqrt(variance[k])
    for j in range(first, stop):
        for k in range(n_variables):
            with_error[k] = corr[j, k]
        for a in range(size[j]):
            row, slope = corr[predictor[j, a]], value[j, a]
            for k in range(n_variables):
                with_error[k] -= slope * row[k]
        for k in range(n_variables):
            covariance, kept = with_error[k], scale[j] * scale[k]
            for a in range(size[k]):
                covariance -= value[k, a] * with_error[predictor[k, a]]
                kept *= predictor[k, a] != j
            left[j, k] = covariance * kept
        for a in range(size[j]):
            left[j, predictor[j, a]] = 0.0


@kernel
def _undo_curvature(corr: float, curvature: float) -> float:
    """Return rho / r where r = rho (1 + curvature rho), or 2 past the parabola's vertex."""
    return 2 / (1 + np.sqrt(max(1 + 4 * curvature * corr, 0.0)))


@kernel
def given_neighbours(
    first: int,
    stop: int,
    corr: Matrix,
    size: Indices,
    predictor: Indices,
    value: Matrix,
    variance: Vector,
    noise: Vector,
    curvature: Vector,
    doubt: Matrix,
    dof: int,
    tested: Matrix,
    slope: Matrix,
) -> None:
    """Relate the variables of some rows to all others, given the other neighbours of the former.

    ``tested`` receives partial correlations of null variance 1 / ``dof``, and ``slope`` the
    coefficients. A neighbour of whose variance the share ``noise`` is error cannot be adjusted for
    in full, so the statistic is moved towards zero by what would leak through it. Censoring bends a
    latent correlation rho into rho (1 + curvature[j] curvature[k] rho), which changes the leak.
    ``doubt`` is further variance of each correlation of these rows, in units of 1 / ``dof``.
    """
    n_variables, width = predictor.shape
    inverse, onto = np.empty((width, width)), np.empty((width, n_variables))
    own, own_precision = np.empty(n_variables), np.empty(n_variables)
    left, explained = np.empty(n_variables), np.empty(n_variables)
    observed, through = np.empty(n_variables), np.empty(n_variables)
    least_reliable = _LEAST_RELIABLE * np.sqrt(min(_FLOOR_SAMPLES / dof, 1.0))
    for j in range(first, stop):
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
                gain *= 1 + error / max(reliable, least_reliable)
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
            inflation = 1 + dof * (_LEAK_DOUBT * leak) ** 2 + doubt[j - first, k] / unexplained
            tested[j, k] = sign * excess * np.sqrt(max(1 - size[j] / dof, 0.0) / inflation)
            slope[j, k] = covariance / spread


@kernel
def signed_geometric_mean(first: int, stop: int, matrix: Matrix) -> None:
    """Average some rows with their mirror images, up to the diagonal. Opposite signs give zero."""
    for tile in range(0, stop, _TILE):
        for j in range(first, stop):
            for k in range(tile, min(tile + _TILE, j)):
                mean = np.sqrt(min(max(matrix[j, k] * matrix[k, j], 0.0), 1.0))
                matrix[j, k] = matrix[k, j] = mean if matrix[j, k] > 0 else -mean
    for j in range(first, stop):
        matrix[j, j] = 1.0
