"""Correlations of the normal variables that underlie ranks with an excess of zeros."""

import math

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.pairs.bridge import LARGEST, latent_correlations
from syntrophy._solvers.pairs.kendall import pair_seconds, sign_products
from syntrophy._solvers.pairs.nearest import nearest_by_factor, nearest_correlation
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.measures.base import Measure
from syntrophy.measures.correlation import cosines
from syntrophy.prepare.adjust import residuals, unit_columns
from syntrophy.prepare.ranks import midranks

_WIDE = 200
_SHARE_OF_NOISE = 0.015  # how far the search for a valid matrix may stop short


class LatentRank(Measure):
    """Estimate latent correlations from Kendall's tau, with zeros as values below a limit.

    Parameters
    ----------
    shrinkage
        The weight of the identity matrix, which keeps the result positive definite.
    """

    citation = "Yoon, Carroll and Gaynanova (2020), Biometrika 107:609."
    is_correlation = True

    shrinkage: float = Field(default=0.01, ge=1e-4, lt=1)

    @override
    def check(self, data: Data) -> None:
        for block in data.blocks:
            if block.scale == "binary":
                raise InputError(
                    f"Latent rank correlations need amounts, but table {block.name!r} holds only "
                    "0 and 1. Use the method 'direct'."
                )

    @override
    def cost(self, job: Job) -> Cost:
        signs = min(pair_seconds(job.samples, job.prevalence)) * job.pairs
        if _is_wide(job.samples, job.features):
            return Cost(job.bytes_of(7, 0.5), signs + job.seconds_of(20, 150, 80))
        square = Job(job.features, job.features)
        return Cost(job.bytes_of(3, 3.5), signs + job.seconds_of(0, 60) + square.seconds_of(40))

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        values = _without_gaps(data)
        tau = sign_products(values, context.workers)
        if data.subjects is not None or data.covariates.size or data.size_factors.size:
            _adjust(tau, values, data)
        tau /= math.comb(len(values), 2)
        constant = ~(tau.diagonal() > 0)
        truncated = (values == values.min(axis=0)).mean(axis=0)
        corr = latent_correlations(tau, truncated, context.workers)
        corr[constant] = corr[:, constant] = 0.0
        np.fill_diagonal(corr, 1.0)
        if n_extreme := int(np.count_nonzero(corr < 1e-9 - LARGEST)) // 2:
            note(
                f"The latent correlation reached its limit of -{LARGEST} for "
                f"{counted(n_extreme, 'pair')}. Rare features that never meet do so by chance: "
                "distrust their edges, or raise filter.min_samples."
            )
        if _is_wide(*values.shape):
            start = unit_columns(residuals(data, midranks(values)).values).T
            tol = _SHARE_OF_NOISE / math.sqrt(len(values))
            converged = nearest_by_factor(corr, start, tol, context.workers)
        else:
            corr, converged = nearest_correlation(corr)
        if not converged:
            note("The search for the nearest valid correlation matrix did not converge.")
        corr[constant] = corr[:, constant] = 0.0  # again, for the projection's rounding errors
        corr *= 1 - self.shrinkage
        np.fill_diagonal(corr, 1.0)
        return corr


def _is_wide(n_samples: int, n_features: int) -> bool:
    return n_features > max(_WIDE, 1.5 * n_samples)


def _without_gaps(data: Data) -> Matrix:
    """Put missing values at the median, where they are as often concordant as not."""
    if not data.may_have_gaps or not (missing := np.isnan(data.values)).any():
        return data.values
    middle = (data.n_samples - missing.sum(axis=0, keepdims=True)) // 2
    medians = np.take_along_axis(np.sort(data.values, axis=0), middle, axis=0)
    return np.where(missing, np.nan_to_num(medians), data.values)


def _adjust(sums: Matrix, values: Matrix, data: Data) -> None:
    """Overwrite the sums of sign products with what they would be without covariates or subjects.

    The sign of a pair of samples is the scaled difference of their ranks, plus an uncorrelated
    rest (Hoeffding 1948). The ranks are adjusted like any values. The rests correlate only in the
    third order, and are given what normal data with that rank correlation would have.
    """
    ranks = midranks(values)
    of_ranks = 4 * ranks.var(axis=0)
    of_rest = np.maximum(sums.diagonal() - of_ranks, 0)
    spearman = cosines(residuals(data, ranks).values)
    kendall = 2 / np.pi * np.arcsin(np.clip(2 * np.sin(np.pi / 6 * spearman), -1, 1))
    sums[:] = np.sqrt(np.outer(of_ranks, of_ranks)) * spearman
    sums += np.sqrt(np.outer(of_rest, of_rest)) * (3 * kendall - 2 * spearman)
