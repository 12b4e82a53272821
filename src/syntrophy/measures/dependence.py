"""How much more the correlations of unrelated features vary if they drift in time or share gaps."""

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy._solvers.mixed import Grouping
from syntrophy.core.data import Data
from syntrophy.prepare.adjust import unit_columns

_MOST_LAGS = 8


def serial_profiles(errors: Matrix, data: Data) -> Matrix:
    """Return rows whose cross-products add to a correlation's variance (Bartlett 1935).

    A row holds the autocorrelation of each centred column at one lag, within subjects and
    beyond what all of a subject's samples share. There is none unless the study has times.
    """
    if data.times is None:
        return errors[:0]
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


def gap_profiles(data: Data) -> Matrix:
    """Return rows whose cross-products allow for two features missing in the same samples.

    They are for correlations in which a gap counts as zero.
    """
    if not data.may_have_gaps or (seen := ~np.isnan(data.values)).all():
        return data.values[:0]
    return (seen / np.maximum(seen.mean(axis=0), 1e-9) - 1) * seen.any(axis=0) / np.sqrt(len(seen))
