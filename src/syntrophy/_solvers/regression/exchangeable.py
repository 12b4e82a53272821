"""Regressions whose samples share one correlation within a group: GEE, and GLS by REML.

Features are the first axis of every array. With no groups these are the ordinary GLM and least
squares.
"""

from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._solvers.regression.mixed import Grouping

_GRID = np.arange(-8.0, 9.0, 2.0)
_GOLDEN_STEPS = 30
_MOST_ROUNDS = 60


class Marginal(NamedTuple):
    """Fitted models.

    ``covariance`` trusts the variance and the correlation. The estimating function of a column is
    its product with ``scores``. ``weights`` are the samples' own, before the correlation.
    """

    coefficients: Matrix
    covariance: Matrix
    finite: Mask
    converged: Mask
    scores: Matrix
    weights: Matrix
    correlation: Vector
    variance: Vector
    log_likelihood: Vector


def group_sums(values: Matrix, groups: Grouping | None) -> Matrix:
    """Add up the second axis by group."""
    return values if groups is None else groups.sums(values.swapaxes(0, 1)).swapaxes(0, 1)


def inverse(grams: Matrix) -> Matrix:
    """Invert cross-products. A direction that the data leave open gets a huge variance."""
    diagonal = np.einsum("...aa->...a", grams)
    scale = 1 / np.sqrt(np.maximum(diagonal, 1e-14 * diagonal.max(axis=-1, keepdims=True) + 1e-150))
    outer = scale[..., None] * scale[..., None, :]
    return np.linalg.inv(grams * outer + 1e-12 * np.eye(grams.shape[-1])) * outer


class _Products:
    """The cross-products of [X y], for any correlation. Rows that are not used must be zero."""

    def __init__(self, columns: Matrix, used: Mask, groups: Grouping | None) -> None:
        self.columns, self.used, self.groups = columns, used, groups
        self.plain = columns.mT @ columns
        self.sums, self.sizes = group_sums(columns, groups), group_sums(used.astype(float), groups)

    def _shares(self, correlation: Vector) -> Matrix:
        return correlation[:, None] / (1 + (self.sizes - 1) * correlation[:, None])

    def solve(self, correlation: Vector) -> tuple[Matrix, Matrix, Matrix]:
        """Return the coefficients, the inverse of X' R^-1 X, and all products through R^-1."""
        total = self.plain
        if correlation.any():
            total = total - (self.sums * self._shares(correlation)[..., None]).mT @ self.sums
            total /= (1 - correlation)[:, None, None]
        unscaled = inverse(total[:, :-1, :-1])
        return (unscaled @ total[:, :-1, -1:])[..., 0], unscaled, total

    def decorrelate(self, residuals: Matrix, correlation: Vector) -> Matrix:
        """Multiply by the inverse of the correlation matrix R."""
        if self.groups is None:
            return residuals
        common = (group_sums(residuals, self.groups) * self._shares(correlation))[
            :, self.groups.codes
        ]
        return (residuals - common) * self.used / (1 - correlation[:, None])

    @property
    def lowest(self) -> Vector:
        """The most negative correlation that the largest group allows."""
        return -1 / np.maximum(self.sizes.max(axis=1) - 1, 1)


def _standardised(design: Matrix) -> tuple[Matrix, Matrix]:
    """Return designs with centred and scaled columns, and the maps back from their coefficients."""
    design = design.reshape(-1, *design.shape[-2:])
    spread, mean = design.std(axis=1), design.mean(axis=1)
    scale = 1 / np.where(spread > 1e-12 * np.abs(mean), spread, 1)
    back = scale[:, None] * np.eye(design.shape[2])
    back[:, 0, 1:] = -(mean * scale)[:, 1:]
    return design @ back, back


def _joined(x: Matrix, y: Matrix, roots: Matrix) -> Matrix:
    return np.concatenate([x * roots[..., None], (y * roots)[..., None]], axis=2)


def _determined(unscaled: Matrix) -> Mask:
    return np.einsum("jaa->ja", unscaled) < 2500


def fit_gls(y: Matrix, design: Matrix, groups: Grouping | None, *, reml: bool = True) -> Marginal:
    """Fit each row of ``y`` where it is not NaN, on one design or on one each."""
    used, (x, back) = ~np.isnan(y), _standardised(design)
    n = used.sum(axis=1)
    level = np.nansum(y, axis=1) / np.maximum(n, 1)
    products = _Products(_joined(x, np.nan_to_num(y - level[:, None]), 1.0 * used), used, groups)
    rank = np.linalg.matrix_rank(products.plain[:, :-1, :-1], hermitian=True, rtol=1e-10)
    divisor, floor = np.maximum(n - rank * reml, 1), 1e-11 * products.plain[:, -1, -1] + 1e-200

    def deviance(correlation: Vector) -> Vector:
        beta, _, total = products.solve(correlation)
        left = np.maximum(total[:, -1, -1] - (beta * total[:, -1, :-1]).sum(axis=1), floor)
        value = divisor * (1 + np.log(2 * np.pi * left / divisor))
        value += ((products.sizes - 1) * np.log1p(-correlation[:, None])).sum(axis=1)
        value += np.log1p((products.sizes - 1) * correlation[:, None]).sum(axis=1)
        if reml:
            value += np.linalg.slogdet(total[:, :-1, :-1] + 1e-9 * np.eye(x.shape[2]))[1]
        return value

    def from_logit(logit: Vector | float) -> Vector:
        return products.lowest + (1 - products.lowest) * special.expit(logit)

    correlation = np.zeros(len(y))
    if groups is not None:
        low = _GRID[np.argmin([deviance(from_logit(point)) for point in _GRID], axis=0)] - 2
        for width in 4 * 0.618034 ** np.arange(_GOLDEN_STEPS):
            near, far = (
                deviance(from_logit(low + share * width)) for share in (0.381966, 0.618034)
            )
            low += 0.381966 * width * (far < near)
        correlation = from_logit(low) * (products.sizes.max(axis=1) > 1)
    beta, unscaled, _ = products.solve(correlation)
    residuals = products.columns[..., -1] - (products.columns[..., :-1] @ beta[..., None])[..., 0]
    scores = products.decorrelate(residuals, correlation)
    left = (scores * residuals).sum(axis=1)
    variance = np.maximum(left, floor) / divisor
    beta[:, 0] += level
    return Marginal(
        (back @ beta[..., None])[..., 0],
        back @ unscaled @ back.mT * variance[:, None, None],
        _determined(unscaled),
        (n > rank) & (left > floor),
        scores / variance[:, None],
        used / variance[:, None],
        correlation,
        variance,
        -deviance(correlation) / 2 + reml * np.linalg.slogdet(back)[1],
    )


def fit_gee(
    y: Matrix,
    design: Matrix,
    groups: Grouping | None,
    family: Literal["gaussian", "binomial", "poisson"],
    offset: Vector | float = 0.0,
) -> Marginal:
    """Solve Liang and Zeger's equations for each row of ``y``, where it is not NaN.

    The scale and the correlation are plain moments of the Pearson residuals, as in geepack.
    Where they never settle, as when a group has no zeros, the working correlation is 0.
    """
    (x, back), count = _standardised(design), len(y)
    k, used, y = x.shape[2], ~np.isnan(y), np.nan_to_num(y)
    n = np.maximum(used.sum(axis=1), 1)
    beta, unscaled = np.zeros((count, k)), np.zeros((count, k, k))
    if family == "poisson":
        beta[:, 0] = np.log((y.sum(axis=1) + 0.1) / (used * np.exp(offset) + 1e-12).sum(axis=1))
    scores, weights = np.zeros((2, *y.shape))
    correlation, variance, active = np.zeros(count), np.ones(count), np.arange(count)
    independent = np.ones(count, dtype=bool)  # the ordinary GLM gives the start
    for _ in range(_MOST_ROUNDS):
        eta = beta[active] @ x[0].T + offset
        mean, spread = eta, np.ones_like(eta)
        if family != "gaussian":
            mean = (
                special.expit(eta.clip(-30, 30))
                if family == "binomial"
                else np.exp(eta.clip(-50, 50))
            )
            spread = mean * (1 - mean) if family == "binomial" else mean
        roots = np.sqrt(spread) * used[active]
        working = (y[active] - mean) / spread
        pearson = working * roots
        products = _Products(_joined(x, working, roots), used[active], groups)
        squares = products.plain[:, -1, -1] + 1e-200
        scale = squares / n[active]
        pairs = (products.sizes * (products.sizes - 1)).sum(axis=1)
        shared = (
            ((products.sums[..., -1] ** 2).sum(axis=1) - squares) / np.maximum(pairs, 1) / scale
        )
        shared = shared.clip(0.95 * products.lowest, 0.99) * (pairs > 0) * ~independent[active]
        step, unscaled[active], total = products.solve(shared)
        scores[active] = roots * products.decorrelate(pearson, shared) / scale[:, None]
        weights[active], correlation[active], variance[active] = (
            roots**2 / scale[:, None],
            shared,
            scale,
        )
        promise = (step * total[:, -1, :-1]).sum(axis=1) / (scale if family == "gaussian" else 1)
        if family != "gaussian":
            step /= np.maximum(np.abs(step @ x[0].T).max(axis=1, keepdims=True) / 8, 1)
        beta[active] += step
        done = (promise < 1e-9 * np.maximum(scale if family == "poisson" else 1, 1)) & ~independent[
            active
        ]
        independent[active] &= promise > 1e-3
        if not len(active := active[~done]):
            break
    found = Marginal(
        beta @ back[0].T,
        back @ unscaled @ back.mT * variance[:, None, None],
        _determined(unscaled),
        ~np.isin(np.arange(count), active)
        & (n > k)
        & (variance > 1e-7 * (y**2).mean(axis=1) * (family != "poisson") + 1e-100),
        scores,
        weights,
        correlation,
        variance,
        np.full(count, np.nan),
    )
    if groups is not None and len(active):
        again = fit_gee(np.where(used, y, np.nan)[active], design, None, family, offset)
        for whole, part in zip(found, again, strict=True):
            whole[active] = part
    return found
