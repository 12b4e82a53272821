"""Normal scores that treat a zero as a value below its own sample's detection limit."""

import numpy as np
from scipy import sparse, special
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.bands import by_bands
from syntrophy.core.method import Context
from syntrophy.core.table import Table
from syntrophy.prepare.transforms import Transform, Transformed

_SIZE_FACTOR_ROUNDS = 10
_PRIOR_SAMPLES = 5
_LEAST_KEPT = 0.3


class CensoredScores(Transform):
    """Replace abundances by normal scores, with each zero censored at its sample's detection limit.

    No pseudocount is added, so a zero in a shallow sample says less than one in a deep sample.
    A table that is not compositional gets plain normal scores of its ranks.
    """

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        return censored_scores(table, columns, context)._replace(sensitivity=None)


def censored_scores(table: Table, columns: Indices, context: Context) -> Transformed:
    """Return the scores and, for a compositional table, the size factors and sensitivities."""
    scores = np.empty((table.shape[0], len(columns)))

    def rank(first: int, stop: int) -> None:
        values = table.dense(columns[first:stop])
        scores[:, first:stop] = normal_scores(values, np.zeros(values.shape, dtype=bool))

    if not table.compositional:
        by_bands(rank, len(columns), context.workers)
        return Transformed(scores)
    detected = sparse.csr_array(table.values)
    detected.eliminate_zeros()
    smallest = np.ones(len(scores)) if table.scale == "counts" else _row_minima(detected)
    size = _log_size_factors(detected)
    # Proportions hide the depth, but the smallest one in a sample tells of it.
    reach = size - np.log(smallest)

    def censor(first: int, stop: int) -> Matrix:
        values = table.dense(columns[first:stop])
        logs = np.log(np.where(values == 0, 0.999 * smallest[:, None], values)) - size[:, None]
        scores[:, first:stop] = band = normal_scores(logs, values == 0)
        return _moments(band, logs, values / smallest[:, None])

    moments = np.hstack(by_bands(censor, len(columns), context.workers))
    shrinkage, sensitivity = _shrinkage_and_sensitivity(*moments)
    scores *= shrinkage
    return Transformed(scores, reach - reach.mean(), sensitivity)


def _moments(scores: Matrix, logs: Matrix, reads: Matrix) -> Matrix:
    """Return the arguments of ``_shrinkage_and_sensitivity``, one in each row."""
    found = reads > 0
    n_found = found.sum(axis=0)
    gaps, log_gaps = (
        (part - (part * found).sum(axis=0) / np.maximum(n_found, 1)) * found
        for part in (scores, logs)
    )
    products = ((gaps, gaps), (gaps, log_gaps), (log_gaps, log_gaps))
    # The log of a count x has a variance near 1/x, less where the count could not have been zero.
    log_noise = (found / (reads + 0.5)).mean(axis=0) * 0.75
    sums = [np.einsum("ij,ij->j", *pair) for pair in products]
    return np.array([n_found, scores.var(axis=0), log_noise, *sums])


def _shrinkage_and_sensitivity(
    n_found: Vector,
    variance: Vector,
    log_noise: Vector,
    score_squares: Vector,
    products: Vector,
    log_squares: Vector,
) -> tuple[Vector, Vector]:
    """Return factors that take the noise of counting out of each column's variance.

    That variance is then the feature's reliability: the share of its true variation that is seen.
    Also returns how far its scores move when a sample's size factor is wrong by one log unit.
    """
    log_spread = products / np.maximum(score_squares, 1e-9)
    log_spread = (log_spread * n_found + np.median(log_spread) * _PRIOR_SAMPLES) / (
        n_found + _PRIOR_SAMPLES
    )
    noise = log_noise / np.maximum(log_spread**2, 1e-9)
    kept = np.maximum(1 - noise / np.maximum(variance, 1e-9), _LEAST_KEPT)
    # The added 1 and 2 steady the slope of a feature that is seen only a few times.
    slope = np.sqrt((score_squares * kept + 1) / (log_squares + 2))
    return np.sqrt(kept), slope * np.minimum(variance * kept, 1)


def _row_minima(detected: sparse.csr_array) -> Vector:
    return np.minimum.reduceat(detected.data, detected.indptr[:-1])


def _log_size_factors(detected: sparse.csr_array) -> Vector:
    """Fit log value = sample + feature to the non-zero cells; common features count most."""
    logs, seen = detected.copy(), detected.copy()
    logs.data, seen.data = np.log(detected.data), np.ones(detected.nnz)
    occurrences = seen.sum(axis=0)
    log_sums, weighted_logs, weights = logs.sum(axis=0), logs @ occurrences, seen @ occurrences
    size = np.log(detected.sum(axis=1))
    for _ in range(_SIZE_FACTOR_ROUNDS):
        size = (weighted_logs - seen @ (log_sums - (size - size.mean()) @ seen)) / weights
    return size - size.mean()


def normal_scores(values: Matrix, censored: Mask) -> Matrix:
    """Return each value's expected standard normal, given its place in its column.

    A censored value is only known to lie below what is written. Places come from the reverse
    Kaplan-Meier curve, tied values share their interval, and NaN stays NaN.
    """
    order = np.argsort(values.T, axis=1)
    ordered = np.take_along_axis(values.T, order, axis=1)
    hidden = np.take_along_axis(censored.T, order, axis=1)
    missing = np.isnan(ordered)
    rank = np.arange(1, len(values) + 1)
    steps = np.where(hidden | missing, 1.0, 1 - 1 / rank)
    # curve[:, r] is the share of the column at or below its r-th smallest value.
    curve = np.ones((len(ordered), len(values) + 1))
    curve[:, :-1] = np.cumprod(steps[:, ::-1], axis=1)[:, ::-1]
    first, last = _tie_bounds(ordered)
    density = np.exp(-(special.ndtri(curve) ** 2) / 2) / np.sqrt(2 * np.pi)

    def at(table: Matrix, places: Indices) -> Matrix:
        return np.take_along_axis(table, places, axis=1)

    low, low_density = (np.where(hidden, 0.0, at(table, first)) for table in (curve, density))
    width = np.where(missing, np.nan, at(curve, last) - low)
    scores = np.empty_like(ordered)
    np.put_along_axis(scores, order, (low_density - at(density, last)) / width, axis=1)
    return scores.T


def _tie_bounds(ordered: Matrix) -> tuple[Indices, Indices]:
    """Return where each value's run of equal values starts and stops in its sorted row."""
    n_values = ordered.shape[1]
    starts = np.ones((len(ordered), n_values + 1), dtype=bool)
    starts[:, 1:-1] = ordered[:, 1:] != ordered[:, :-1]
    places = np.arange(n_values + 1)
    first = np.maximum.accumulate(np.where(starts, places, 0), axis=1)[:, :-1]
    last = np.minimum.accumulate(np.where(starts, places, n_values)[:, ::-1], axis=1)[:, -2::-1]
    return first, last
