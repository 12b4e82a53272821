"""CLIME: the sparsest precision matrix that nearly inverts the correlations."""

import numpy as np
from pydantic import NonNegativeFloat
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.graphical.clime import ClimeWalk, smaller_of_each_pair
from syntrophy._solvers.graphical.glasso import gaussian_loss
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context, preset
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.scored import OnScores

_MOST_NEIGHBOURS = 150


class Clime(OnScores):
    """Estimate partial correlations by constrained l1 minimisation (CLIME).

    Parameters
    ----------
    ridge
        Added to the diagonal, so that there is a solution with more features than samples. By
        default, 1 / sqrt(n).
    """

    citation = "Cai, Liu and Luo (2011), J Am Stat Assoc 106:594."
    matrices_per_path = 4

    ridge: NonNegativeFloat | None = None

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        ridge = data.n_samples**-0.5 if self.ridge is None else self.ridge
        return _ClimePath(self.correlations(data, context), weights, ridge)


class _ClimePath(PenaltyPath):
    def __init__(self, corr: Matrix, weights: Matrix | None, ridge: float) -> None:
        super().__init__(corr, weights)
        most = min(len(corr) + 1, _MOST_NEIGHBOURS)
        self._walk = ClimeWalk(corr + ridge * np.eye(len(corr)), weights, most)
        self._precision, self._ridge = np.eye(len(corr)), ridge

    @override
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        solutions, self.converged = self._walk.solve(penalty)
        self._precision = smaller_of_each_pair(solutions)
        root = np.sqrt(np.maximum(self._precision.diagonal(), 1e-12))
        partial = np.clip(-self._precision / np.outer(root, root), -1, 1)
        return Graph.from_matrix(partial, np.abs(self._precision) > 1e-10)

    @override
    def loss(self, matrix: Matrix) -> float:
        # The bound shrinks the whole matrix, which says nothing against its edges.
        fit = np.vdot(self._precision, self.matrix)
        if fit <= 0 or np.linalg.eigvalsh(self._precision)[0] <= 0:
            return np.inf
        return gaussian_loss(self._precision * len(matrix) / fit, matrix)

    @override
    def largest_penalty(self) -> float:
        strongest = super().largest_penalty()
        return strongest / (1 + self._ridge + strongest)


preset("clime", Clime(), "CLIME: a sparse precision matrix found by linear programming.")
