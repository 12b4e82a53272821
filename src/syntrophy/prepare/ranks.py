"""Ranks within columns."""

import numpy as np

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.kernel import kernel


def midranks(values: Matrix) -> Matrix:
    """Rank each column from 1. Tied values share their mean rank, and NaN stays NaN."""
    columns = np.array(values.T, np.float64, order="C")
    _rank_rows(columns, np.argsort(columns, axis=1).astype(np.int64, copy=False))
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
