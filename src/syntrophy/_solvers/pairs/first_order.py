"""The most extreme of each pair's partial correlations given one other feature."""

import numpy as np

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.kernel import kernel

_TILE = 128


def extreme_partials(
    corr: Matrix, of_rows: Matrix, of_columns: Matrix, largest: bool
) -> tuple[Matrix, Indices]:
    """Return the largest or smallest in size, and the candidate that gives it; -1 for ``corr``.

    ``of_rows`` and ``of_columns`` have a row of correlations for each candidate, with NaN where
    it is not to be tried.
    """
    best, given = np.empty(corr.shape), np.empty(corr.shape, np.int64)
    row_scale, column_scale = (1 / np.sqrt(1 - side * side) for side in (of_rows, of_columns))
    rows = row_scale.T.copy(), (of_rows * row_scale).T.copy()
    for start in range(0, corr.shape[1], _TILE):
        at = np.s_[:, start : start + _TILE]
        tile = column_scale[at].copy(), of_columns[at] * column_scale[at]
        best[at], given[at] = _search(corr[at].copy(), *rows, *tile, 1.0 if largest else -1.0)
    return np.clip(best, -1, 1), given


@kernel
def _search(
    corr: Matrix, row_scale: Matrix, row_slope: Matrix, scale: Matrix, slope: Matrix, sign: float
) -> tuple[Matrix, Indices]:
    best, given = corr.copy(), np.full(corr.shape, -1, np.int64)
    for start in range(0, len(scale), _TILE):
        for j in range(len(corr)):
            plain, extreme, place = corr[j], best[j], given[j]
            for z in range(start, min(start + _TILE, len(scale))):
                own_scale, own_slope, scales, slopes = (
                    row_scale[j, z],
                    row_slope[j, z],
                    scale[z],
                    slope[z],
                )
                for k in range(len(plain)):
                    value = plain[k] * own_scale * scales[k] - own_slope * slopes[k]
                    if sign * abs(value) > sign * abs(extreme[k]):
                        extreme[k], place[k] = value, z
    return best, given
