"""Correlations that allow for undetected taxa, for closure and for missing values."""

from dataclasses import replace
from functools import cache

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure, above_diagonal
from syntrophy.measures.correlation import Correlation, Kendall, cosines
from syntrophy.measures.student import t_test
from syntrophy.measures.tails import null_scores, two_sided
from syntrophy.prepare.adjust import Residuals, residuals, unit_columns
from syntrophy.prepare.pipeline import PreparedBlock

_MIN_CLOSED_FEATURES = 5
# Closure shifts correlations by about 1 / richness. In those units: the most that is put down to
# it for one feature, and the error left after correcting. The last constant is the share of the
# adjustment for size that is in doubt. All were set on simulated independent taxa.
_MOST_CLOSURE, _CLOSURE_ERROR, _SIZE_ERROR = 3.0, 0.35, 0.7


class Corrected(Measure):
    """Correlate the samples where both features were measured, correcting for depth and closure.

    ``Marginal`` puts a correlation into this wherever the data call for it. The matrix need not
    be positive semidefinite.

    Parameters
    ----------
    robust_test
        Allow for skewness, and for what the corrections miss, rather than use the t-test.
    """

    measure: Correlation
    robust_test: bool = True

    @override
    def check(self, data: Data) -> None:
        for block in _closed_blocks(data):
            if block.richness < _MIN_CLOSED_FEATURES > block.columns.stop - block.columns.start:
                raise InputError(
                    f"With fewer than {_MIN_CLOSED_FEATURES} features, associations cannot be told "
                    "from the constraint that shares add up to 1. Give the table with all its "
                    "features and choose among them with the filter, or set transform=total-load."
                )

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        if isinstance(self.measure, Kendall):
            tau = self.measure.of_values(np.where(_undetected(data), -np.inf, data.values), data)
            return without_closure(tau, data)
        if not _closed_blocks(data) and not np.isnan(data.values).any():
            return self.measure.matrix(data, context)
        return self._of_scores(data)

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        scores, pairs = self._scores(data), above_diagonal(len(matrix))
        errors, dof = _observed_residuals(data, scores)
        corr = matrix
        if isinstance(self.measure, Kendall):  # tested by its linear part, which is Spearman's rho
            corr = self._of_scores(data)
            corr *= corr * matrix > 0
        pair_dof: Matrix | float = dof
        if (missing := np.isnan(scores)).any():
            shared = (1.0 - missing).T @ (1.0 - missing) - (data.n_samples - dof)
            pair_dof = np.where(shared > 2, shared, np.nan)
        if not self.robust_test:
            return t_test(corr[pairs], pair_dof[pairs] if isinstance(pair_dof, np.ndarray) else dof)
        variance = dof / pair_dof + dof * bias_variance(data, scores)
        deviates = _towards_t(corr, errors, data, dof) / np.sqrt(variance)
        normal = null_scores(deviates, errors, data.size_factors, dof, data.subjects)
        return two_sided(normal[pairs])

    def _of_scores(self, data: Data) -> Matrix:
        scores = self._scores(data)
        errors, missing = _observed_residuals(data, scores).values, np.isnan(scores)
        corr = _pairwise_complete(errors, missing) if missing.any() else cosines(errors)
        return without_closure(corr, data)

    def _scores(self, data: Data) -> Matrix:
        """Give each zero the score that is expected below its limit, whatever the depth."""
        closed, parts = _closed_blocks(data), []
        for block in data.blocks:
            values = data.values[:, block.columns]
            if any(block is other for other in closed):
                scores, zero = self.measure.of_normal(values), ~data.present[:, block.columns]
                if scores is not values:
                    scores[zero] = np.interp(values[zero], *_expected_below(self.measure))
                parts.append(scores)
            else:
                parts.append(self.measure.scored(values))
        return np.hstack(parts)


def _closed_blocks(data: Data) -> list[PreparedBlock]:
    """Return the compositional tables that hold depth-aware scores."""
    return [b for b in data.blocks if isinstance(b, PreparedBlock) and b.sensitivity is not None]


def _undetected(data: Data) -> Mask:
    undetected = np.zeros(data.values.shape, dtype=bool)
    for block in _closed_blocks(data):
        undetected[:, block.columns] = ~data.present[:, block.columns]
    return undetected


@cache
def _expected_below(measure: Correlation) -> tuple[Vector, Vector]:
    """Tabulate the mean of a standard normal below each limit, and the mean of its score."""
    z = np.linspace(-8, 8, 801)
    mass = np.exp(-z * z / 2)
    scores, below = measure.of_normal(z), np.cumsum(mass)
    return np.cumsum(mass * z) / below, np.cumsum(mass * scores) / below


def _observed_residuals(data: Data, scores: Matrix) -> Residuals:
    """Adjust each feature on the samples where it was measured."""
    missing = np.isnan(scores)
    if not missing.any():
        return residuals(data, scores)
    if data.covariates.size or data.size_factors.size:
        # Gaps filled with the mean would flatten the fit, so refill them with fitted values.
        pooled = replace(data, subjects=None)
        for _ in range(25):
            scores = residuals(pooled, scores).values * ~missing
    left, dof = residuals(data, scores)
    return Residuals(left * ~missing, dof)


def _pairwise_complete(errors: Matrix, missing: Mask) -> Matrix:
    seen, unit = 1.0 - missing, unit_columns(errors)
    shared, sums = seen.T @ seen, unit.T @ seen
    means = sums / np.maximum(shared, 1)
    squares = (unit * unit).T @ seen - sums * means
    spread = np.sqrt(np.where((squares > 1e-12) & (shared > 3), squares, np.inf))
    corr = (unit.T @ unit - sums * means.T) / (spread * spread.T)
    corr = np.clip((corr + corr.T) / 2, -1, 1)
    np.fill_diagonal(corr, 1.0)
    return corr


def without_closure(corr: Matrix, data: Data) -> Matrix:
    """Subtract what the error of each table's size factor adds to the correlations, in place."""
    for block in _closed_blocks(data):
        assert block.sensitivity is not None
        own, spread = block.columns, data.values[:, block.columns].std(axis=0)
        varies = (spread > 1e-9) & data.present[:, own].any(axis=0)
        if varies.sum() > 1:
            loading = block.sensitivity / np.where(varies, spread, np.inf)
            loading /= loading[varies].mean()
            _subtract_closure(corr[own, own], loading, block.richness, data.n_samples)
    np.fill_diagonal(corr, 1.0)
    return np.clip(corr, -1, 1, out=corr)


def _subtract_closure(corr: Matrix, loading: Vector, richness: float, n_samples: int) -> None:
    """Fit l v' + v l' to the pairs by Huber's regression, so that true edges hardly count.

    An error that all of a sample's log abundances share gives correlations of that form, where l
    is how strongly each feature's score follows it and v is unknown.
    """
    total = loading @ loading
    curvature = np.maximum(total - 2 * loading**2, total / 4)
    scaled, fitted = loading / curvature, np.zeros(len(loading))
    work = np.empty(corr.shape)
    for limit in [np.inf, *[2 / np.sqrt(n_samples)] * 3]:
        np.fill_diagonal(np.clip(corr, -limit, limit, out=work), 0)
        step = work @ loading / curvature
        step -= scaled * (loading @ step) / (1 + loading @ scaled)
        step = np.clip(fitted + step, -_MOST_CLOSURE / richness, _MOST_CLOSURE / richness) - fitted
        fitted += step
        corr -= np.matmul(np.column_stack([loading, step]), np.vstack([step, loading]), out=work)
    scale = 1 / np.sqrt(2 * np.maximum(np.diag(corr), 0.25))  # the error was in the variances too
    np.multiply(np.add(corr, corr.T, out=work), np.outer(scale, scale), out=corr)


def bias_variance(data: Data, scores: Matrix) -> Matrix | float:
    """Return the variance of each correlation's bias, which no number of samples shrinks.

    Abundant taxa set the size factor themselves, so adjusting for it can link them.
    """
    if not (closed := _closed_blocks(data)):
        return 0.0
    centred = np.nan_to_num(scores - np.nansum(scores, axis=0) / len(scores))
    sizes = np.linalg.qr(data.size_factors - data.size_factors.mean(axis=0))[0]
    explained = ((sizes.T @ unit_columns(centred)) ** 2).sum(axis=0)
    doubt = np.outer(_SIZE_ERROR * explained, _SIZE_ERROR * explained)
    for block in closed:
        doubt[block.columns, block.columns] += (_CLOSURE_ERROR / block.richness) ** 2
    return doubt


def _towards_t(corr: Matrix, errors: Matrix, data: Data, dof: int) -> Matrix:
    """Stretch large correlations as the t-test does, as far as both features look normal.

    Without this, not even a correlation of 1 would be significant in a small study.
    """
    kurtosis = len(errors) * (np.square(unit_columns(errors) ** 2)).sum(axis=0)
    normal = np.clip(4 - kurtosis, 0, 1) * (data.occurrences / data.n_samples) ** 2
    size = np.minimum(np.abs(corr), 1 - 1e-12)
    stretched = np.sqrt(np.log1p(-size * size) * -max(1 - 1.5 / dof, 0))
    return np.copysign(size + np.outer(normal, normal) * (stretched - size), corr)
