"""The graphical lasso, by block coordinate descent on each connected component.

Friedman, Hastie and Tibshirani (2008), Biostatistics 9:432; Witten, Friedman and Simon (2011),
J Comput Graph Stat 20:892.
"""

from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.graphical.lasso import (
    EQUAL_PENALTIES,
    Coefficients,
    paired_coefficients,
    sweep_covariance,
)
from syntrophy._solvers.kernel import kernel

_MAX_SWEEPS = 500
# Small components are solved together, since a call from Python costs more than they do.
_SMALLEST_BATCH = 48


class Precision(NamedTuple):
    """A sparse precision matrix: its inverse, each row as a regression, and its diagonal."""

    covariance: Matrix
    coef: Coefficients
    diagonal: Vector
    penalty: float
    converged: bool

    def partial_correlations(self) -> tuple[Indices, Indices, Vector]:
        """List the pairs i < j that are linked, with their partial correlations."""
        size, predictor, value = self.coef
        root = np.sqrt(self.diagonal)
        scaled = value * root[:, None] / root[predictor]
        source, target, own, other = paired_coefficients(size, predictor, scaled)
        return source, target, (own + other) / 2

    def to_matrix(self) -> Matrix:
        """Return the precision matrix."""
        half = self.coef.to_matrix()
        np.fill_diagonal(half, -1.0)
        half *= self.diagonal[:, None] / -2
        return half + half.T


def graphical_lasso(
    cov: Matrix,
    penalty: float,
    start: Precision | None = None,
    *,
    weights: Matrix | None = None,
    penalise_diagonal: bool = True,
    tol: float = 1e-7,
) -> Precision:
    """Minimise tr(cov P) - log det P + penalty * sum(weights * |P|) over precision matrices P.

    ``weights`` is symmetric; infinity forbids a pair, and its diagonal is not read. ``start`` may
    come from another penalty or covariance, and is left as it is. ``tol`` bounds the last change
    of any fitted correlation.
    """
    p, penalty = len(cov), float(penalty)
    weights = EQUAL_PENALTIES if weights is None else weights
    variance = cov.diagonal() + penalty * penalise_diagonal
    spread, diagonal, covariance = np.sqrt(variance), 1 / variance, np.diag(variance)
    coef = Coefficients.zeros(p, 16 if start is None else start.coef.value.shape[1])
    converged = True
    order, stops = _batches(cov, penalty, weights)
    for first, stop in zip([0, *stops], stops, strict=False):
        members = np.sort(order[first:stop])
        corr, penalties = _scaled_problem(cov, penalty, weights, spread, members)
        change = np.inf
        if start is not None:
            local = Coefficients.zeros(len(members), coef.value.shape[1])
            shrink = min(penalty / start.penalty, 1.0)
            fitted = _warm_start(corr, penalties, start.covariance, shrink, spread, members)
            place = np.full(p, -1)
            place[members] = np.arange(len(members))
            _renumber(*start.coef, members, *local, place[members], place)
            local.value[:] /= spread[members, None] / spread[members[local.predictor]]
            local, left, change = _descend(corr, penalties, fitted, local, tol)
        if change == np.inf:  # a start made for another covariance may be indefinite
            fitted, local = _cold_start(corr, penalties), Coefficients.zeros(len(members))
            local, left, change = _descend(corr, penalties, fitted, local, tol)
        converged &= change < tol
        if change < np.inf:
            while coef.value.shape[1] < local.value.shape[1]:
                coef = coef.widened()
            local.value[:] *= spread[members, None] / spread[members[local.predictor]]
            _renumber(*local, np.arange(len(members)), *coef, members, members)
            _unscale(fitted, spread, members, covariance)
            diagonal[members] /= left
    return Precision(covariance, coef, diagonal, penalty, converged)


def gaussian_loss(precision: Matrix, cov: Matrix) -> float:
    """Return -2 / n times the normal log-likelihood of data with this covariance."""
    return float(np.vdot(precision, cov) - np.linalg.slogdet(precision).logabsdet)


def _descend(
    corr: Matrix, penalties: Matrix, fitted: Matrix, coef: Coefficients, tol: float
) -> tuple[Coefficients, Vector, float]:
    """Sweep ``fitted`` in place; return the regressions, their residual variances, the change."""
    left, limits = np.ones(len(corr)), (tol / 10, _MAX_SWEEPS)
    for _ in range(_MAX_SWEEPS):
        row, change = sweep_covariance(0, corr, penalties, fitted, *coef, left, *limits)
        while row < len(corr):
            coef = coef.widened()
            row, more = sweep_covariance(row, corr, penalties, fitted, *coef, left, *limits)
            change = max(change, more)
        if not tol <= change < np.inf:
            break
    return coef, left, change


def _cold_start(corr: Matrix, penalties: Matrix) -> Matrix:
    """Move towards the identity as far as the penalties allow, which makes a matrix regular."""
    limited = (penalties > 0) & (np.abs(corr) > penalties)
    fitted = corr * (1 - np.min(penalties[limited] / np.abs(corr[limited]), initial=1.0))
    np.fill_diagonal(fitted, 1.0)
    return fitted


@kernel
def _batches(cov: Matrix, penalty: float, weights: Matrix) -> tuple[Indices, Indices]:
    """Order the linked variables by component, and say where each batch of components ends."""
    p = len(cov)
    seen, order, stops = np.zeros(p, np.int64), np.empty(p, np.int64), np.empty(p, np.int64)
    n_ordered = n_batches = batch_start = 0
    for root in range(p):
        if not seen[root]:
            seen[root], order[n_ordered] = 1, root
            head = component_start = n_ordered
            n_ordered += 1
            while head < n_ordered:
                i = order[head]
                for j in range(p):
                    cut = penalty * weights[i, j] if len(weights) else penalty
                    if abs(cov[i, j]) > cut and not seen[j]:
                        seen[j], order[n_ordered] = 1, j
                        n_ordered += 1
                head += 1
            if n_ordered == component_start + 1:
                n_ordered -= 1
        if n_ordered - batch_start >= (_SMALLEST_BATCH if root < p - 1 else 1):
            stops[n_batches] = batch_start = n_ordered
            n_batches += 1
    return order, stops[:n_batches]


@kernel
def _scaled_problem(
    cov: Matrix, penalty: float, weights: Matrix, spread: Vector, members: Indices
) -> tuple[Matrix, Matrix]:
    """Return the members' covariances and penalties, in units that give the fit unit variances."""
    m = len(members)
    corr, penalties = np.empty((m, m)), np.empty((m, m))
    for a in range(m):
        for b in range(m):
            i, j = members[a], members[b]
            unit = 1 / (spread[i] * spread[j])
            corr[a, b] = cov[i, j] * unit
            penalties[a, b] = (penalty * weights[i, j] if len(weights) else penalty) * unit
        penalties[a, a] = 0.0
    return corr, penalties


@kernel
def _warm_start(
    corr: Matrix, penalties: Matrix, last: Matrix, shrink: float, spread: Vector, members: Indices
) -> Matrix:
    """Move the last fit towards the data until it lies within the penalties of them."""
    m = len(members)
    fitted = np.empty((m, m))
    for a in range(m):
        for b in range(m):
            i, j = members[a], members[b]
            gap = shrink * (last[i, j] / (spread[i] * spread[j]) - corr[a, b])
            fitted[a, b] = corr[a, b] + min(max(gap, -penalties[a, b]), penalties[a, b])
        fitted[a, a] = 1.0
    return fitted


@kernel
def _unscale(fitted: Matrix, spread: Vector, members: Indices, covariance: Matrix) -> None:
    for a in range(len(members)):
        for b in range(len(members)):
            i, j = members[a], members[b]
            covariance[i, j] = fitted[a, b] * spread[i] * spread[j]


@kernel
def _renumber(
    size: Indices,
    predictor: Indices,
    value: Matrix,
    rows: Indices,
    new_size: Indices,
    new_predictor: Indices,
    new_value: Matrix,
    new_rows: Indices,
    number: Indices,
) -> None:
    """Copy some regressions, giving predictor j the ``number[j]``, or dropping it if negative."""
    for k in range(len(rows)):
        i, new = rows[k], new_rows[k]
        for a in range(size[i]):
            if number[predictor[i, a]] >= 0:
                new_predictor[new, new_size[new]] = number[predictor[i, a]]
                new_value[new, new_size[new]] = value[i, a]
                new_size[new] += 1
