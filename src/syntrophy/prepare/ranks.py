"""Ranks within columns."""

import numpy as np

from syntrophy._arrays import Indices, Matrix
from syntrophy._resample.bands import by_bands, cached_height
from syntrophy._solvers.kernel import kernel


def midranks(values: Matrix, workers: int = 1) -> Matrix:
    """Rank each column from 1. Tied values share their mean rank, and NaN stays NaN."""
    columns = np.empty(values.shape[::-1])

    def rank(first: int, stop: int) -> None:
        rows = columns[first:stop]
        rows[:] = values[:, first:stop].T
        _rank_rows(rows, np.argsort(rows, axis=1).astype(np.int64, copy=False))

    by_bands(rank, len(columns), workers, cached_height(len(values)))
    return columns.T


@kernel
def _rank_rows(rows: Matrix, order: Indices) -> None:
    """Overwrite each row with its ranks."""
    for j in range(len(rows)):
        row, ascending, start = rows[j], order[j], 0
        while start < len(row) and not np.isnan(row[ascending[start]]):
            stop = start + 1
            while stop < len(row) and row[ascending[stop]] == row[ascending[start]]:
                stop += 1
            for place in range(start, stop):
                row[ascending[place]] = (start + stop + 1) / 2
            start = stop
