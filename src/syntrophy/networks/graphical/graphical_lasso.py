"""The graphical lasso: a sparse inverse of the correlation matrix."""

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.graphical.glasso import Precision, gaussian_loss, graphical_lasso
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context, preset
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.graphical.penalised import OnCorrelations
from syntrophy.prepare import Clr


class GraphicalLasso(OnCorrelations):
    """Estimate partial correlations by the graphical lasso.

    Parameters
    ----------
    penalise_diagonal
        Whether the penalty also covers the diagonal of the precision matrix.
    """

    citation = "Friedman, Hastie and Tibshirani (2008), Biostatistics 9:432."
    matrices_per_path = 2

    penalise_diagonal: bool = True

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        return _GlassoPath(self.correlations(data, context), weights, self.penalise_diagonal)


class _GlassoPath(PenaltyPath):
    def __init__(self, corr: Matrix, weights: Matrix | None, penalise_diagonal: bool) -> None:
        super().__init__(corr, weights)
        self._penalise_diagonal = penalise_diagonal
        self._fit: Precision | None = None

    @override
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        self._fit = graphical_lasso(
            self.matrix,
            penalty,
            self._fit,
            weights=self.weights,
            penalise_diagonal=self._penalise_diagonal,
            tol=1e-7 if precise else 1e-3,
        )
        self.converged = self._fit.converged
        return Graph(len(self.matrix), *self._fit.partial_correlations())

    @override
    def loss(self, matrix: Matrix) -> float:
        return np.inf if self._fit is None else gaussian_loss(self._fit.to_matrix(), matrix)


preset(
    "spiec-easi-glasso",
    GraphicalLasso(transform=Clr(reference="kept")),
    "SPIEC-EASI: the graphical lasso on centred log-ratios, tuned by StARS.",
    "Kurtz et al. (2015), PLoS Comput Biol 11:e1004226.",
)
