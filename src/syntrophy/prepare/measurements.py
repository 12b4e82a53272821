"""Tables of measured intensities, such as metabolites."""

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.prepare.transforms import Transform, Transformed

_SKEWED = 1.0


class LogIfSkewed(Transform):
    """Take logarithms of skewed measurements, with a zero at half its feature's lowest value.

    A table is left as it is if it has negative values, or if its typical feature has a skewness
    below 1, so one that was already transformed is not transformed again. Gaps stay gaps.
    """

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        values = table.dense(columns)
        if table.scale == "binary" or (values < 0).any():
            return Transformed(values)
        lowest = np.where(values > 0, values, np.inf).min(axis=0)
        graded = np.fmax.reduce(values, axis=0) > lowest  # logarithms do nothing for a 0/1 feature
        if not graded.any() or np.median(_skewness(values[:, graded])) < _SKEWED:
            return Transformed(values)
        note("The values are skewed, so their logarithms were used.")
        return Transformed(np.log(np.maximum(values, np.where(lowest < np.inf, lowest / 2, 1))))


def _skewness(values: Matrix) -> Vector:
    centred = values - np.nanmean(values, axis=0)
    squares = centred * centred
    return np.nanmean(squares * centred, axis=0) / np.nanmean(squares, axis=0) ** 1.5
