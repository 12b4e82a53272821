"""Correlation coefficients."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy._resample.bands import by_bands, gram
from syntrophy._solvers.pairs.kendall import pair_seconds, sign_products
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure, above_diagonal, is_adjusted
from syntrophy.measures.nulls.student import t_test
from syntrophy.measures.nulls.tails import two_sided
from syntrophy.prepare.adjust import Residuals, centred_basis, residual_dof, residuals, unit_columns
from syntrophy.prepare.ranks import midranks

_BIWEIGHT_MADS = 9


def cosines(centred: Matrix, workers: int = 1) -> Matrix:
    """Return the correlations of centred columns. A constant one correlates with nothing."""
    corr = gram(unit_columns(centred).T, workers)
    np.fill_diagonal(corr, 1.0)
    return corr


class Correlation(Measure):
    """Scores each feature on its own, and correlates the scores."""

    is_correlation = True
    shrinks_subjects: ClassVar[bool] = False
    """Whether ``residuals`` leaves less between subjects than within, which spoils the t-test."""

    @abstractmethod
    def scored(self, values: Matrix) -> Matrix:
        """Return the score of each value within its column. NaN stays NaN."""

    @abstractmethod
    def of_normal(self, z: Matrix) -> Matrix:
        """Return the scores that standard normal values get in a large sample."""

    def residuals(self, data: Data, scores: Matrix) -> Residuals:
        """Adjust the scores for the data's covariates and subjects."""
        return residuals(data, scores)

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(job.bytes_of(4), job.seconds_of(1, 30, 20))

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        return cosines(self.residuals(data, self.scored(data.values)).values, context.workers)

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        return t_test(matrix[above_diagonal(len(matrix))], residual_dof(data))


class Pearson(Correlation):
    """Measure association by Pearson's correlation."""

    citation = "Pearson (1895), Proc R Soc Lond 58:240."
    has_fisher_z = True

    @override
    def scored(self, values: Matrix) -> Matrix:
        return values

    @override
    def of_normal(self, z: Matrix) -> Matrix:
        return z


class Spearman(Correlation):
    """Measure association by Spearman's rank correlation."""

    citation = "Spearman (1904), Am J Psychol 15:72."

    @override
    def scored(self, values: Matrix) -> Matrix:
        return midranks(values)

    @override
    def of_normal(self, z: Matrix) -> Matrix:
        return special.ndtr(z)


class Kendall(Spearman):
    """Measure association by Kendall's tau-b."""

    citation = "Kendall (1945), Biometrika 33:239."

    @override
    def cost(self, job: Job) -> Cost:
        signs = min(pair_seconds(job.samples, job.prevalence)) * job.pairs
        return Cost(job.bytes_of(5, 1), signs + job.seconds_of(1, 100, 40))

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        return self.of_values(data.values, data, context.workers)

    def of_values(self, values: Matrix, data: Data, workers: int = 1) -> Matrix:
        """Return tau, after regressing each pair of samples' signs on their covariates' gaps."""
        ranks = midranks(values, workers)
        if (missing := np.isnan(ranks)).any():  # a missing value takes the middle rank
            ranks = midranks(np.where(missing, (len(ranks) - missing.sum(axis=0) + 1) / 2, ranks))
        sums = sign_products(ranks, workers)
        # Repeated measures do not bias tau, so only its test has to allow for them.
        basis = centred_basis(np.hstack([data.size_factors, data.covariates]))
        # Covariates can explain only the part of the signs that is a difference of ranks.
        explained = basis.T @ ranks * (2 / np.sqrt(len(ranks)))
        untied = sums.diagonal() - np.einsum("ij,ij->j", explained, explained)
        scale = 1 / np.sqrt(np.where(untied > 1e-6, untied, np.inf))

        def finish(first: int, stop: int) -> None:
            sums[first:stop] -= explained[:, first:stop].T.copy() @ explained
            sums[first:stop] *= np.outer(scale[first:stop], scale)

        by_bands(finish, len(sums), workers)
        np.fill_diagonal(sums, 1.0)
        return sums

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        n, ranks = data.n_samples, midranks(data.values)
        left, dof = residuals(data, ranks)
        pairs = above_diagonal(len(matrix))
        if is_adjusted(data) or np.isnan(ranks).any():
            return t_test(cosines(left)[pairs], dof)  # tau's linear part, which can be adjusted
        # Daniels' (1944) variance under permutation, which allows for ties.
        untied = n * (n - 1) - _tied_pairs(ranks)
        linear = 4 * (left * left).sum(axis=0) / np.maximum(untied, 1) - 1
        variance = np.outer(linear, linear)[pairs] * 4 / (n - 2) + 2
        return two_sided(matrix[pairs] * np.sqrt(n * (n - 1) / np.maximum(variance, 2)))


def _tied_pairs(ranks: Matrix) -> Vector:
    """Count the ordered pairs of samples that share a rank, in each column."""
    n_samples, n_features = ranks.shape
    cells = ranks.astype(np.int64) + (n_samples + 1) * np.arange(n_features)
    sizes = np.bincount(cells.ravel(), minlength=(n_samples + 1) * n_features)
    return (sizes * (sizes - 1.0)).reshape(n_features, -1).sum(axis=1)


class Bicor(Correlation):
    """Measure association by the biweight midcorrelation, which discounts outliers."""

    citation = "Langfelder and Horvath (2012), J Stat Softw 46(11)."

    @override
    def scored(self, values: Matrix) -> Matrix:
        gaps = values - _medians(values)
        spread = _medians(np.abs(gaps))
        scores = _biweight(gaps, np.where(spread > 0, spread, 1))
        if (flat := spread == 0).any():  # most values are tied: fall back on Pearson's scores
            scores[:, flat] = values[:, flat] - np.nanmean(values[:, flat], axis=0)
        return scores

    @override
    def of_normal(self, z: Matrix) -> Matrix:
        return _biweight(z, special.ndtri(0.75))

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        scores = self.scored(data.values)
        # Without covariates the scores stay centred on the median, as published.
        if is_adjusted(data):
            scores = residuals(data, scores).values
        elif data.may_have_gaps:
            scores = np.nan_to_num(scores)
        return cosines(scores, context.workers)


def _biweight(gaps: Matrix, spread: Vector | float) -> Matrix:
    weights = np.square(gaps * (1 / (_BIWEIGHT_MADS * spread)))
    np.minimum(weights, 1, out=weights)
    weights -= 1
    weights *= weights
    return np.multiply(weights, gaps, out=weights)


def _medians(values: Matrix) -> Vector:
    """Return each column's median, ignoring NaN; a sort is much faster than ``np.nanmedian``."""
    ordered = np.array(values.T, order="C")
    ordered.sort(axis=1)
    rows, seen = np.arange(len(ordered)), np.full(len(ordered), len(values))
    if np.isnan(ordered[:, -1]).any():
        seen -= np.count_nonzero(np.isnan(ordered), axis=1)
    return (ordered[rows, (seen - 1) // 2] + ordered[rows, seen // 2]) / 2
