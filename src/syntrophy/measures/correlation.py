"""Correlation coefficients."""

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Matrix, Vector
from syntrophy.core.data import Data
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure, above_diagonal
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

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        unexplained = np.maximum(1 - matrix[above_diagonal(len(matrix))] ** 2, 0)
        return special.betainc((residuals(data).dof - 1) / 2, 0.5, unexplained)
