"""Correlations that allow for undetected taxa, for closure and for missing values."""

from functools import cache, partial

import numpy as np
from pydantic import PrivateAttr
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._resample.bands import by_bands, cached_height
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.measures.adjusted import Adjusted, bias_loadings, closed_blocks
from syntrophy.measures.base import Measure, upper_pairs
from syntrophy.measures.correlation import Correlation, Kendall, Pearson

_MIN_CLOSED_FEATURES = 5
# Closure shifts correlations by about 1 / richness. This is the most, in those units, that is put
# down to it for one feature. It was set on simulated independent taxa.
_MOST_CLOSURE = 3.0
_CACHED_ROWS = 128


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
    # A fit asks for the matrix and then for its tests, and both rest on the same adjustment.
    _latest: Adjusted | None = PrivateAttr(default=None)

    @override
    def check(self, data: Data) -> None:
        for block in closed_blocks(data):
            if block.richness < _MIN_CLOSED_FEATURES > block.columns.stop - block.columns.start:
                raise InputError(
                    f"With fewer than {_MIN_CLOSED_FEATURES} features, associations cannot be told "
                    "from the constraint that shares add up to 1. Give the table with all its "
                    "features and choose among them with the filter, or set transform=total-load."
                )

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        if isinstance(self.measure, Kendall):
            values = np.where(_undetected(data), -np.inf, data.values)
            tau = self.measure.of_values(values, data, context.workers)
            return without_closure(tau, data, context.workers)
        if not closed_blocks(data) and not np.isnan(data.values).any():
            return self.measure.matrix(data, context)
        return _square(self.adjusted(data, context.workers), context.workers)

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        adjusted, corr = self.adjusted(data, context.workers).warmed(), matrix
        self._latest = None
        if isinstance(self.measure, Kendall):  # tested by its linear part, which is Spearman's rho
            corr = _square(adjusted, context.workers)
            corr *= ((corr > 0) & (matrix > 0)) | ((corr < 0) & (matrix < 0))

        def test(rows: slice, columns: slice) -> Matrix:
            return adjusted.p_values(corr[rows, columns], rows, columns)

        return upper_pairs(test, len(corr), context.workers)

    def adjusted(self, data: Data, workers: int = 1) -> Adjusted:
        """Score and adjust each feature, on the samples where it was measured."""
        if (adjusted := self._latest) is None or adjusted.data is not data:
            scores, shrunk = self._scores(data, workers), self.measure.shrinks_subjects
            errors, dof = self.measure.residuals(data, scores)
            adjusted = Adjusted(data, scores, errors, dof, self.robust_test or shrunk, shrunk)
            self._latest = adjusted
        return adjusted

    def _scores(self, data: Data, workers: int) -> Matrix:
        if isinstance(self.measure, Pearson):
            return data.values
        closed, scores = closed_blocks(data), np.empty(data.values.shape)
        for block in data.blocks:
            own = block.columns
            if any(block is other for other in closed):
                values, present = data.values[:, own], data.present[:, own]
                fill = partial(self._censored, values, present, scores[:, own])
                by_bands(fill, len(scores), workers, cached_height(block.n_features))
            else:
                scores[:, own] = self.measure.scored(data.values[:, own])
        return scores

    def _censored(self, values: Matrix, present: Mask, out: Matrix, first: int, stop: int) -> None:
        """Give each zero the score that is expected below its limit, whatever the depth."""
        band, found = values[first:stop].ravel(), present[first:stop].ravel()
        scores, seen, zero = np.empty(len(band)), np.flatnonzero(found), np.flatnonzero(~found)
        scores[seen] = self.measure.of_normal(band[seen])
        scores[zero] = np.interp(band[zero], *_expected_below(self.measure))
        out[first:stop] = scores.reshape(stop - first, -1)


def _square(adjusted: Adjusted, workers: int) -> Matrix:
    """Return the correlations of all pairs, free of closure."""
    corr = adjusted.correlations(workers=workers)
    if np.isnan(adjusted.scores).any():
        corr = (corr + corr.T) / 2
    np.fill_diagonal(corr, 1.0)
    return without_closure(corr, adjusted.data, workers)


def _undetected(data: Data) -> Mask:
    undetected = np.zeros(data.values.shape, dtype=bool)
    for block in closed_blocks(data):
        undetected[:, block.columns] = ~data.present[:, block.columns]
    return undetected


@cache
def _expected_below(measure: Correlation) -> tuple[Vector, Vector]:
    """Tabulate the mean of a standard normal below each limit, and the mean of its score."""
    z = np.linspace(-8, 8, 801)
    mass = np.exp(-z * z / 2)
    scores, below = measure.of_normal(z), np.cumsum(mass)
    return np.cumsum(mass * z) / below, np.cumsum(mass * scores) / below


def without_closure(corr: Matrix, data: Data, workers: int = 1) -> Matrix:
    """Subtract what the error of each table's size factor adds to the correlations, in place."""
    for block in closed_blocks(data):
        assert block.sensitivity is not None
        own, spread = block.columns, data.values[:, block.columns].std(axis=0)
        varies = (spread > 1e-9) & data.present[:, own].any(axis=0)
        if varies.sum() > 1:
            loading = block.sensitivity / np.where(varies, spread, np.inf)
            loading /= loading[varies].mean()
            _subtract_closure(corr[own, own], loading, block.richness, data.n_samples, workers)
    np.fill_diagonal(corr, 1.0)
    return np.clip(corr, -1, 1, out=corr)


def _subtract_closure(
    corr: Matrix, loading: Vector, richness: float, n_samples: int, workers: int
) -> None:
    """Fit l v' + v l' to the pairs by Huber's regression, so that true edges hardly count.

    An error that all of a sample's log abundances share gives correlations of that form, where l
    is how strongly each feature's score follows it and v is unknown.
    """
    total = loading @ loading
    curvature = np.maximum(total - 2 * loading**2, total / 4)
    scaled, fitted = loading / curvature, np.zeros(len(loading))

    def pull(limit: float, first: int, stop: int) -> Vector:
        left = corr[first:stop] - np.column_stack([loading, fitted])[first:stop] @ [fitted, loading]
        np.fill_diagonal(np.clip(left, -limit, limit, out=left)[:, first:], 0)
        return left @ loading

    for limit in [np.inf, *[2 / np.sqrt(n_samples)] * 3]:
        step = np.concatenate(by_bands(partial(pull, limit), len(corr), workers, _CACHED_ROWS))
        step /= curvature
        step -= scaled * (loading @ step) / (1 + loading @ scaled)
        fitted = np.clip(fitted + step, -_MOST_CLOSURE / richness, _MOST_CLOSURE / richness)
    # The error was in the variances too.
    scale = 1 / np.sqrt(np.maximum(np.diag(corr) - 2 * loading * fitted, 0.25))

    def subtract(first: int, stop: int) -> None:
        rows = slice(first, stop)
        corr[rows] -= np.outer(loading[rows], fitted) + np.outer(fitted[rows], loading)
        corr[rows] *= np.outer(scale[rows], scale)

    by_bands(subtract, len(corr), workers, _CACHED_ROWS)


def bias_variance(data: Data, scores: Matrix) -> Matrix:
    """Return the variance of each correlation's bias, which no number of samples shrinks."""
    loadings = bias_loadings(data, scores)
    return loadings.T.copy() @ loadings
