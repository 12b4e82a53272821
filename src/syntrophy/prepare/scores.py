"""Normal scores that treat a zero as a value below its own sample's detection limit."""

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.bands import by_bands, cached_height
from syntrophy._solvers.kernel import kernel
from syntrophy.core.method import Context
from syntrophy.core.table import Table
from syntrophy.prepare.sizes import SampleSizes
from syntrophy.prepare.transforms import Transform, Transformed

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
    scores, width = np.empty((table.shape[0], len(columns))), cached_height(table.shape[0])
    by_feature = None if isinstance(table.values, np.ndarray) else table.values[:, columns].tocsc()

    def band_of(first: int, stop: int) -> Matrix:
        if by_feature is None:
            return np.asfortranarray(table.dense(columns[first:stop]))
        return by_feature[:, first:stop].toarray()

    def rank(first: int, stop: int) -> None:
        values = band_of(first, stop)
        scores[:, first:stop] = normal_scores(values, np.zeros_like(values, dtype=bool))

    if not table.compositional:
        by_bands(rank, len(columns), context.workers, width)
        return Transformed(scores)
    sizes = SampleSizes.of(table)
    size, smallest = sizes.log_size[:, None], sizes.smallest[:, None]

    def censor(first: int, stop: int) -> Matrix:
        values = band_of(first, stop)
        logs = np.log(values + (values == 0) * (0.999 * smallest)) - size
        scores[:, first:stop] = band = normal_scores(logs, values == 0)
        return _moments(band, logs, values / smallest)

    moments = np.hstack(by_bands(censor, len(columns), context.workers, width))
    shrinkage, sensitivity = _shrinkage_and_sensitivity(*moments)
    scores *= shrinkage
    return Transformed(scores, sizes.reach, sensitivity)


def _moments(scores: Matrix, logs: Matrix, reads: Matrix) -> Matrix:
    """Return the arguments of ``_shrinkage_and_sensitivity``, one in each row."""
    found = (reads > 0).astype(np.float64)

    def dot(one: Matrix, other: Matrix) -> Vector:
        return np.vecdot(one.T, other.T)

    n_found = found.sum(axis=0)
    gaps, log_gaps = (
        (part - dot(part, found) / np.maximum(n_found, 1)) * found for part in (scores, logs)
    )
    # The log of a count x has a variance near 1/x, less where the count could not have been zero.
    log_noise = (found / (reads + 0.5)).mean(axis=0) * 0.75
    sums = dot(gaps, gaps), dot(gaps, log_gaps), dot(log_gaps, log_gaps)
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


def normal_scores(values: Matrix, censored: Mask) -> Matrix:
    """Return each value's expected standard normal, given its place in its column.

    A censored value is only known to lie below what is written. Places come from the reverse
    Kaplan-Meier curve, tied values share their interval, and NaN stays NaN.
    """
    rows, hidden = np.ascontiguousarray(values.T, np.float64), np.ascontiguousarray(censored.T)
    places, curve = np.empty(rows.shape, np.int64), np.empty(rows.size + 2 * len(rows))
    curve = curve[: _descend(rows, hidden, np.argsort(rows, axis=1), places, curve)]
    density = np.exp(-(special.ndtri(curve) ** 2) / 2) / np.sqrt(2 * np.pi)
    means = np.full((len(curve), 2), np.nan)  # below each level, and from there to the next
    with np.errstate(invalid="ignore", divide="ignore"):
        means[:, 0], means[:-1, 1] = -density / curve, -np.diff(density) / np.diff(curve)
    return means.take(places).T


@kernel
def _descend(rows: Matrix, hidden: Mask, order: Indices, places: Indices, curve: Vector) -> int:
    """List the falling levels of each row's curve, and return how many there are in all.

    A value's place is twice the number of the level above it, plus 1 unless it is hidden. That of
    NaN is -1.
    """
    count = 0
    for j in range(len(rows)):
        level, previous = 1.0, np.nan
        curve[count] = curve[count + 1] = level
        for rank in range(rows.shape[1], 0, -1):
            i = order[j, rank - 1]
            value, seen = rows[j, i], not hidden[j, i]
            if np.isnan(value):
                places[j, i] = -1
                continue
            count += value != previous and level < curve[count]
            places[j, i], previous = 2 * count + seen, value
            level *= 1 - seen / rank
            curve[count + 1] = level
        count += 2
    return count
