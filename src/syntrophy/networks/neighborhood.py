"""Neighbourhood selection: one lasso regression per feature."""

import numpy as np
from pydantic import PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.lasso import Coefficients, lasso_rows, paired_coefficients
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.measures import Measure, Pearson
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.tuning import PenaltyPath, StARS, Tuning
from syntrophy.prepare import Clr, Transform


class Neighborhood(NetworkMethod):
    """Link features that predict each other in a lasso on all the rest.

    An edge is kept when either regression selects it. Its estimate is the mean of the two
    coefficients, which is not a partial correlation.

    Parameters
    ----------
    measure
        Source of the correlation matrix.
    penalty
        Lasso penalty on the correlation scale, or a rule that chooses one.
    """

    citation = "Meinshausen and Bühlmann (2006), Ann Stat 34:1436."

    transform: Transform = Clr()
    measure: Measure = Pearson()
    penalty: PositiveFloat | Tuning = StARS()

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        if isinstance(self.penalty, Tuning):
            return self.penalty.fit(self._path, data, context)
        return NetworkEstimate(self._path(data, context).solve(self.penalty, precise=True))

    def _path(self, data: Data, context: Context) -> PenaltyPath:
        return _LassoPath(self.measure.matrix(data, context))


class _LassoPath:
    def __init__(self, corr: Matrix) -> None:
        self._corr = corr
        self._coef = Coefficients.zeros(len(corr))

    def largest_penalty(self) -> float:
        return float(np.abs(np.triu(self._corr, 1)).max())

    def solve(self, penalty: float, *, precise: bool) -> Graph:
        tol = 1e-8 if precise else 1e-4
        self._coef, n_failed = lasso_rows(self._corr, penalty, self._coef, tol=tol)
        if n_failed:
            note(
                f"{n_failed} of {len(self._corr)} regressions did not converge at penalty "
                f"{penalty:.3g}. Raise it, or drop near-duplicate features."
            )
        source, target, own, other = paired_coefficients(*self._coef)
        return Graph(len(self._corr), source, target, (own + other) / 2)


preset(
    "spiec-easi-mb",
    Neighborhood(transform=Clr(reference="kept")),
    "SPIEC-EASI: neighbourhood selection on centred log-ratios, tuned by StARS.",
    "Kurtz et al. (2015), PLoS Comput Biol 11:e1004226.",
)
