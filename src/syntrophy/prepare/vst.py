"""The variance-stabilising transform for negative binomial counts."""

from typing import Literal

import numpy as np
from scipy import sparse, special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.prepare.scaling import row_quantiles
from syntrophy.prepare.transforms import Normalisation
from syntrophy.prepare.zeros import detected, require_counts, sample_totals

_LEAST_DISPERSION = 1e-8


class Vst(Normalisation):
    """Stabilise the variance of negative binomial counts, on about the scale of log2.

    Parameters
    ----------
    trend
        Whether dispersion follows a + b / mean, or is the same for all features. The second
        stands in where the first does not fit.
    """

    citation = "Anders and Huber (2010), Genome Biol 11:R106."

    trend: Literal["parametric", "mean"] = "parametric"

    @override
    def normalise(self, table: Table, columns: Indices, context: Context) -> Matrix:
        require_counts(table, "The variance-stabilising transform", "transform=clr")
        sample_totals(table)
        sizes, source = median_ratios(detected(table)), table.dense(columns)
        if self.zeros is not None:
            everything = self.zeros.replace(table).dense(np.arange(table.shape[1]))
            sizes, source = median_ratios(sparse.csr_array(everything)), everything[:, columns]
        scaled, spread = source / sizes[:, None], dispersions(source, sizes)
        fitted = _trend(scaled.mean(axis=0), spread) if self.trend == "parametric" else None
        if fitted is None:
            if self.trend == "parametric":
                note("Dispersion does not fall with abundance, so the VST uses its mean.")
            usable = np.sort(spread[spread > 10 * _LEAST_DISPERSION])
            cut = len(usable) // 1000
            fitted = usable[cut : len(usable) - cut].mean() if len(usable) else spread.max(), 0.0
        base, extra = fitted
        grown = base * scaled
        stable = 1 + extra + 2 * grown + 2 * np.sqrt(grown * (1 + extra + grown))
        return np.log2(stable / (4 * base))


def median_ratios(counts: sparse.csr_array) -> Vector:
    """Return each sample's median ratio to the features' geometric means, leaving out zeros."""
    n_samples, n_features = counts.shape
    mean_logs = np.bincount(counts.indices, np.log(counts.data), n_features) / n_samples
    logs = counts.copy()
    logs.data = np.log(counts.data) - mean_logs[counts.indices]
    lift = 1 - logs.data.min()
    logs.data += lift
    medians = row_quantiles(logs, 0.5) - lift
    return np.exp(medians if counts.nnz == n_samples * n_features else medians - medians.mean())


def dispersions(counts: Matrix, sizes: Vector) -> Vector:
    """Maximise each feature's Cox-Reid adjusted likelihood, by bisection on its derivative."""
    means = np.maximum(np.outer(sizes, (counts / sizes[:, None]).mean(axis=0)), 0.5)
    rows, features = np.nonzero(counts)
    positive, n_features = counts[rows, features], counts.shape[1]
    low = np.full(n_features, np.log(_LEAST_DISPERSION))
    width = np.log(max(10, len(counts)) / _LEAST_DISPERSION)
    for _ in range(20):
        width /= 2
        alpha = np.exp(low + width)
        gammas = special.digamma(positive + (1 / alpha)[features])
        gammas -= special.digamma(1 / alpha)[features]
        excess = alpha * means
        weights = means / (1 + excess)
        rest = np.log1p(excess) + alpha * (counts - means) / (1 + excess)
        slope = (rest.sum(axis=0) - np.bincount(features, gammas, n_features)) / alpha**2
        slope += (weights * weights).sum(axis=0) / weights.sum(axis=0) / 2
        low += width * (slope > 0)
    return np.exp(low + width / 2)


def _trend(means: Vector, spread: Vector) -> tuple[float, float] | None:
    """Fit a + b / mean by gamma regression without outliers; None unless both are positive."""
    design, terms = np.column_stack([np.ones(len(means)), 1 / means]), np.array([0.1, 1.0])
    for _ in range(11):
        before, ratio = terms, spread / (design @ terms)
        used = (ratio > 1e-4) & (ratio < 15) & (spread > 100 * _LEAST_DISPERSION)
        for _ in range(25):
            fitted = design[used] @ terms
            if used.sum() < 3 or fitted.min() <= 0:
                return None
            terms = np.linalg.lstsq(design[used] / fitted[:, None], spread[used] / fitted)[0]
        if terms.min() <= 0:
            return None
        if (np.log(terms / before) ** 2).sum() < 1e-6:
            return float(terms[0]), float(terms[1])
    return None
