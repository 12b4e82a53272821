"""Correlation coefficients."""

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy.core.data import Data
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure
from syntrophy.prepare.adjust import residuals, unit_columns


def cosines(centred: Matrix) -> Matrix:
    """Return the correlations of centred columns. A constant one correlates with nothing."""
    unit = unit_columns(centred)
    corr = unit.T @ unit
    np.fill_diagonal(corr, 1.0)
    return corr


class Pearson(Measure):
    """Measure association by Pearson's correlation."""

    is_correlation = True
    has_fisher_z = True

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        return cosines(residuals(data).values)
