"""How drifts, shared gaps and size factors widen the correlations of unrelated features."""

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.regression.mixed import Grouping
from syntrophy.core.data import Data
from syntrophy.prepare.adjust import Subjects, centred_basis, unit_columns

_MOST_LAGS = 8
# The share of the adjustment for a lone size factor that is in doubt, set on simulated taxa.
_LONE_SIZE_DOUBT = 0.5


def size_shares(data: Data, values: Matrix) -> Vector:
    """Return the share of each column's variance that the size factors explain."""
    if np.isnan(means := values.mean(axis=0)).any():
        centred = np.nan_to_num(values - np.nansum(values, axis=0) / _n_seen(values))
    else:
        centred = values - means
    squares = np.einsum("ij,ij->j", centred, centred)
    explained = np.square(centred_basis(data.size_factors).T @ centred).sum(axis=0)
    return explained / np.where(squares > 1e-22, squares, np.inf)


def _n_seen(values: Matrix) -> Vector:
    return np.maximum(np.count_nonzero(~np.isnan(values), axis=0), 1.0)


def size_doubt(data: Data, shares: Vector) -> Vector:
    """Return each feature's factor in the variance of the bias from adjusting for size.

    Dominant taxa set their table's size factor, so adjusting for it can link them. Two tables of
    one depth have factors whose difference tells of nothing but their taxa. All of the adjustment
    is then in doubt, and it moves a correlation by at most the root of the two factors' product.
    """
    n_sizes = max(data.size_factors.shape[1], 1)
    # Features that together explain more than all of it follow it, and do not make it.
    shares = shares / np.maximum(np.bincount(data.table_of, shares) / n_sizes, 1)[data.table_of]
    return shares / np.maximum(1 - shares, 0.1) * (_LONE_SIZE_DOUBT if n_sizes == 1 else 1)


def serial_profiles(errors: Matrix, data: Data) -> Matrix:
    """Return rows whose cross-products add to a correlation's variance (Bartlett 1935).

    A row holds the autocorrelation of each centred column at one lag, within subjects and
    beyond what all of a subject's samples share. Without times, the features together show
    which of a subject's samples are close.
    """
    if data.times is None:
        return errors[:0] if data.subjects is None else _untimed_profile(errors, data)
    unit = unit_columns(errors)
    series = Grouping(np.zeros(len(unit), np.int64) if data.subjects is None else data.subjects)
    order, longest = np.lexsort((data.times, series.codes)), series.sizes.max()
    if longest < 3:
        return unit[:0]
    ordered, codes = unit[order], series.codes[order]
    shared = (series.sums(unit) ** 2).sum(axis=0) - (unit * unit).sum(axis=0)
    shared /= series.sizes @ (series.sizes - 1)
    profiles = []
    for lag in range(1, min(longest, _MOST_LAGS + 1)):
        earlier = np.flatnonzero(codes[lag:] == codes[:-lag])
        mean = np.einsum("ij,ij->j", ordered[earlier], ordered[earlier + lag]) / len(earlier)
        # With few pairs at a lag, the product of two means is mostly noise.
        if len(earlier) >= 10:
            profiles.append((mean - shared) * np.sqrt(2 * len(unit) * len(earlier)))
    return np.vstack([unit[:0], *profiles])


def _untimed_profile(errors: Matrix, data: Data) -> Matrix:
    """Return how far each column follows the likeness of a subject's samples in all the others.

    The variance of a correlation grows by the inner product of the two features' covariances among
    samples. Each is projected on the features' mean one, which needs no order of the visits.
    """
    assert data.subjects is not None
    subjects = Subjects.of(data.subjects)
    if subjects is None or subjects.sizes.max() < 3:
        return errors[:0]
    unit, (codes, sizes) = unit_columns(errors), subjects
    n_samples, squares = len(unit), unit * unit
    fourth = np.einsum("ij,ij->j", squares, squares)
    # Each table has the same say, and a feature that rests on a few samples has little.
    weights = 1 / np.where(fourth > 0, fourth, np.inf)
    weights /= np.maximum(np.bincount(data.table_of, weights), 1e-300)[data.table_of]
    weights /= max(weights.sum(), 1e-300)
    # Sums over pairs of samples, of a column's product times the weighted mean product.
    alone = (squares @ weights) @ squares
    within, own, shared = -alone, -fourth, -squares.sum(axis=0)
    order = np.argsort(codes, kind="stable")
    for size in np.unique(sizes):
        part = unit[order[sizes[codes[order]] == size]].reshape(-1, size, unit.shape[1])
        within += np.einsum("sij,sij->j", (part * weights) @ part.mT @ part, part)
        own += np.square(np.einsum("sij,sij->sj", part, part)).sum(axis=0)
        shared += np.square(part.sum(axis=1)).sum(axis=0)
    everywhere = np.einsum("ij,ij->j", np.linalg.multi_dot([unit * weights, unit.T, unit]), unit)
    n_within, n_between = sizes @ (sizes - 1), n_samples**2 - sizes @ sizes
    # Correlated features agree on any two samples. Those of different subjects show by how much.
    chance = (everywhere - alone - within - weights * ((fourth > 0) - fourth - own)) / n_between
    follows = within - weights * own - n_within * chance - shared * (shared @ weights) / n_within
    if (usual := follows @ weights) <= 0:
        return errors[:0]
    noise = np.sqrt(2 * n_within * max(chance @ weights, 0)) / n_samples
    return follows[None] * np.sqrt(n_samples / max(usual, noise))


def gap_profiles(data: Data) -> Matrix:
    """Return rows whose cross-products allow for two features missing in the same samples.

    They are for correlations in which a gap counts as zero.
    """
    if not data.may_have_gaps or (seen := ~np.isnan(data.values)).all():
        return data.values[:0]
    return (seen / np.maximum(seen.mean(axis=0), 1e-9) - 1) * seen.any(axis=0) / np.sqrt(len(seen))
