"""What a tuning rule needs of a penalised problem."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from syntrophy._arrays import Indices, Matrix
from syntrophy._resample.bands import by_bands
from syntrophy._solvers.graphical.refit import refitted
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context
from syntrophy.core.notes import note


class PenaltyPath(ABC):
    """One data set's problem, solved at one penalty after another from the last solution.

    Attributes
    ----------
    matrix
        The correlations or covariances that are fitted.
    weights
        Each pair's multiple of the penalty, if they differ. Infinity forbids the pair.
    converged
        Whether the last solution is within its tolerance.
    information
        The share of the degrees of freedom that a regression before the fit has left.
    n_bytes
        About how much memory it holds while it is being solved.
    refit
        Whether the penalty only selects the edges, and least squares then estimates them.
    """

    information = 1.0
    n_bytes = 0.0
    refit = False

    def __init__(self, matrix: Matrix, weights: Matrix | None) -> None:
        self.matrix, self.weights, self.converged = matrix, weights, True

    @abstractmethod
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        """Return the graph. Unless ``precise``, its estimates are good to about three digits."""

    @abstractmethod
    def loss(self, matrix: Matrix) -> float:
        """Return -2 / n times the last solution's log-likelihood, on data with this matrix."""

    def final(self, penalty: float) -> Graph:
        """Return the graph that the user gets, with a note if it did not converge."""
        graph = self.solve(penalty, precise=True)
        if not self.converged:
            note(
                f"The fit did not converge at penalty {penalty:.3g}, so its weaker edges are "
                "unreliable. Raise the penalty, or drop near-duplicate features."
            )
        return self.refitted(graph)[1] if self.refit else graph

    def largest_penalty(self) -> float:
        """Return the top of the default grid: the smallest penalty that leaves no edge."""

        def strongest(first: int, stop: int) -> float:
            strength = np.abs(self.matrix[first:stop])
            np.fill_diagonal(strength[:, first:], 0.0)
            if self.weights is not None:
                weights = self.weights[first:stop]
                strength /= np.where(weights > 0, weights, np.inf)
            return float(strength.max())

        return max(by_bands(strongest, len(self.matrix), 1)) or 1.0

    def refitted(self, graph: Graph) -> tuple[float, Graph]:
        """Return the loss and the partial correlations of the last solution, without shrinkage."""
        spread = np.sqrt(np.where(self.matrix.diagonal() > 0, self.matrix.diagonal(), 1))
        corr = self.matrix / np.outer(spread, spread)
        loss, partial = refitted(corr[None], np.ones(1), graph.source, graph.target)
        return loss, replace(graph, estimate=partial)

    def bic_cost(self, graph: Graph, n: float) -> float:
        """Return the sum, over the last solution's free values, of the log of their samples."""
        return math.log(n) * graph.n_edges

    def linked(self, graph: Graph) -> tuple[Indices, Indices]:
        """Return the pairs of features that the last solution had to single out."""
        return graph.source, graph.target

    def n_allowed_pairs(self) -> int:
        """Return the number of pairs that may become edges."""
        forbidden = 0 if self.weights is None else int(np.isinf(self.weights).sum()) // 2
        return math.comb(len(self.matrix), 2) - forbidden


PathOf = Callable[[Data, Context], PenaltyPath]
