"""The logistic-normal multinomial, by a variational bound that has no reference taxon.

A sample's log shares are normal, up to a constant. Their posterior is taken to be that of
independent normals, and the expected log of their total is bounded by Jensen's inequality. The
coefficients and the covariance have closed forms, and are profiled out. The covariance is drawn
towards that of independent taxa by as many imagined samples as there are taxa.
"""

from collections import deque
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas, lapack

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.compositions.newton import LONGEST_STEP
from syntrophy._solvers.regression.multitask import descend_rows

_ROUNDS, _STEPS, _ALTERNATIONS = 25, 40, 100
_MEMORY = 4


class Latent(NamedTuple):
    """Posterior ``means`` and ``variances`` of the log shares, and the clr ``covariance``.

    ``seen`` is the share of a cell's information that comes from its count.
    """

    means: Matrix
    variances: Matrix
    targets: Vector
    seen: Matrix
    covariance: Matrix
    converged: bool


def _log_volume(variances: Matrix) -> tuple[float, Matrix]:
    """Return the log determinant of the contrasts of independent values, and its slope in logs."""
    totals = (1 / variances).sum(axis=0)
    return np.log(variances).sum() + np.log(totals).sum(), 1 - 1 / (variances * totals)


class _Bound:
    """Minus the bound, and what its last evaluation found."""

    def __init__(self, counts: Matrix, design: Matrix, shift: Matrix | float) -> None:
        self.counts, self.basis, self.shift = counts, np.linalg.qr(design)[0], shift

    def split(self, point: Vector) -> tuple[Matrix, Matrix, Vector]:
        size, shape = self.counts.size, self.counts.shape
        spreads = np.exp(point[size:].clip(-40, 6))
        return point[:size].reshape(shape), spreads[:size].reshape(shape), spreads[size:]

    def __call__(self, point: Vector) -> tuple[float, Vector]:
        counts, (p, n), (means, variances, targets) = (
            self.counts,
            self.counts.shape,
            self.split(point),
        )
        left = means - self.shift
        left -= left @ self.basis @ self.basis.T
        squares = left @ left.T + np.diag(variances.sum(axis=1) + p * targets)
        squares -= squares.mean(axis=0)
        weight = n - self.basis.shape[1] + p
        self.covariance = (squares - squares.mean(axis=1, keepdims=True)) / weight
        root = lapack.dpotrf(self.covariance + 1 / p)[0]
        precision = lapack.dpotri(root)[0]
        precision += np.triu(precision, 1).T - 1 / p
        self.diagonal = precision.diagonal()[:, None]
        raised = means + variances / 2
        top = raised.max(axis=0)
        expected = np.exp(raised - top)
        totals, depth = expected.sum(axis=0), counts.sum(axis=0)
        self.expected = expected * (depth / totals)
        (entropy, of_cells), (prior, of_targets) = _log_volume(variances), _log_volume(targets)
        loss = depth @ np.log(totals) - np.vdot(counts, means - top) - (entropy + p * prior) / 2
        loss += weight * np.log(root.diagonal()).sum()
        slopes = (
            self.expected - counts + precision @ left,
            (variances * (self.expected + self.diagonal) - of_cells) / 2,
            p * (targets * self.diagonal[:, 0] - of_targets) / 2,
        )
        return float(loss), np.concatenate([slope.ravel() for slope in slopes])


def _descend(
    bound: _Bound, point: Vector, loss: float, slope: Vector, curvature: Vector
) -> tuple[Vector, float, Vector]:
    """Take steps of L-BFGS. SciPy's, which allows for bounds, costs as much again as ``bound``."""
    history: deque[tuple[Vector, Vector, float]] = deque(maxlen=_MEMORY)
    guess = 1 / curvature
    for _ in range(_STEPS):
        step, shares = -slope, []
        for moved, turned, product in reversed(history):
            shares.append(moved @ step / product)
            step = blas.daxpy(turned, step, a=-shares[-1])
        step *= guess
        for (moved, turned, product), share in zip(history, reversed(shares), strict=True):
            step = blas.daxpy(moved, step, a=share - turned @ step / product)
        step /= max(np.abs(step).max() / LONGEST_STEP, 1)
        for _ in range(20):
            lower, ahead = bound(point + step)
            if lower <= loss + 1e-4 * (slope @ step):
                break
            step /= 3
        else:
            return point, *bound(point)
        if (product := float(step @ (turned := ahead - slope))) > 0:
            history.append((step, turned, product))
            guess = product / (turned @ (turned / curvature)) / curvature
        gain, point, loss, slope = loss - lower, point + step, lower, ahead
        if gain < 1e-7 * bound.counts.size:
            break
    return point, loss, slope


def fit_logistic_normal(
    counts: Matrix, design: Matrix, start: Latent | None = None, shift: Matrix | float = 0.0
) -> Latent:
    """Maximise the bound, until a round gains less than 1e-5 a cell. ``shift`` is an offset."""
    logs, bound, converged = np.log(counts + 0.5), _Bound(counts, design, shift), False
    means, *spreads = start[:3] if start else (logs, 1 / (counts + 1), np.ones(len(counts)))
    point = np.concatenate([means.ravel(), *(np.log(own).ravel() for own in spreads)])
    loss, slope = bound(point)
    for _ in range(_ROUNDS):
        # Each round scales the unknowns afresh by roughly their curvature.
        variances = bound.split(point)[1]
        bends = bound.expected + bound.diagonal, (1 + variances**2 * bound.expected / 2) / 2
        bends_of_targets = np.full(len(counts), len(counts) / 2)
        curvature, before = np.concatenate([*map(np.ravel, bends), bends_of_targets]), loss
        point, loss, slope = _descend(bound, point, loss, slope, curvature)
        if converged := before - loss < 1e-5 * counts.size:
            break
    seen = bound.expected / (bound.expected + bound.diagonal)
    return Latent(*bound.split(point), seen, bound.covariance, converged)


def whitened(fit: Latent, known: Matrix) -> tuple[Matrix, Matrix]:
    """Return what the known columns leave of the log-ratios, decorrelated, and the way back."""
    values, vectors = np.linalg.eigh(fit.covariance + 1 / len(fit.means))
    left, basis = fit.means - fit.means.mean(axis=0), np.linalg.qr(known)[0]
    left -= left @ basis @ basis.T
    return vectors / np.sqrt(values) @ vectors.T @ left, vectors * np.sqrt(values) @ vectors.T


def fit_grouped(
    counts: Matrix, known: Matrix, tested: Matrix, null: Latent, strength: float
) -> tuple[Matrix, Latent]:
    """Alternate the group lasso and the bound; return clr effects, as taxa by tested columns.

    A column's penalty is the Mahalanobis length of its effects, which needs no reference taxon.
    It stays out while the root mean square of its decorrelated scores is below ``strength``.
    """
    (p, n), fit, basis = counts.shape, null, np.linalg.qr(known)[0]
    x = tested - basis @ (basis.T @ tested)
    gram, coef, cut = x.T @ x / n, np.zeros((x.shape[1], p)), strength * np.sqrt(p / n)
    for _ in range(_ALTERNATIONS):
        (left, root), before = whitened(fit, known), coef.copy()
        gradient = x.T @ left.T / n - gram @ coef
        solved = descend_rows(gram, gradient, coef, np.zeros(coef.shape, bool), 0.0, cut, 1e-7)
        effects = root @ coef.T
        if settled := bool(np.abs(coef - before).max() <= 2e-3 * np.abs(coef).max()):
            break
        fit = fit_logistic_normal(counts, known, fit, effects @ x.T)
    return effects, fit._replace(converged=bool(fit.converged and solved and settled))
