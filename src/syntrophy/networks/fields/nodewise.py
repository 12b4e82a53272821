"""One penalised generalised regression per node, all at the same level of penalty."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.penalised import Fit, Loss, Penalty, Problem, Walk
from syntrophy._solvers.penalised.problem import deviance
from syntrophy._solvers.penalised.walk import PRECISE, ROUGH
from syntrophy.core.graph import Graph
from syntrophy.networks.graphical.path import PenaltyPath

# Enough to keep a refitted coefficient finite where one node separates another's values.
_REFIT_PENALTY = 2e-3


class Nodes(NamedTuple):
    """Columns with one kind of regression. Multinomial ones are a trait's values but the first."""

    columns: Indices
    loss: Loss
    support: Matrix | None = None


class NodewisePath(PenaltyPath):
    """``matrix`` has one row for each node, then one for each regressor that is not penalised.

    The penalty is on the scale of a correlation. ``inflation`` is the factor by which repeated
    measures widen the null variance of each pair's association.
    """

    def __init__(
        self,
        values: Matrix,
        fixed: Matrix,
        families: Sequence[Nodes],
        weights: Matrix,
        inflation: Matrix,
        *,
        both: bool,
        negative: bool,
    ) -> None:
        weights = weights * np.sqrt(inflation)
        super().__init__(np.vstack([values.T, fixed.T]), weights)
        self._p = p = values.shape[1]
        self._families, self._inflation, self._both = families, inflation, both
        seen = np.maximum(np.sum(~np.isnan(self.matrix), axis=1), 1)
        self._means = np.nansum(self.matrix, axis=1) / seen
        self._spread = self._predictors(self.matrix)[:, :p].std(axis=0)
        groups, self._scale = np.arange(len(self.matrix)), self._spread.copy()
        for nodes in families:
            if nodes.loss == "multinomial":
                groups[nodes.columns] = nodes.columns[0]
            elif nodes.loss == "gaussian":
                self._scale[nodes.columns] = 1 / np.maximum(self._spread[nodes.columns], 1e-300)
        grouped = len(np.unique(groups)) < len(groups)
        self._penalty = Penalty(groups=groups if grouped else None, negative=negative)
        self._allowed = np.where(groups[:p, None] == groups[:p], np.inf, weights)
        self._allowed[:, self._spread < 1e-10] = self._allowed[self._spread < 1e-10] = np.inf
        self._walks = self._start(self._allowed)
        self._fits: list[Fit] = []

    def _predictors(self, matrix: Matrix) -> Matrix:
        return np.where(np.isnan(matrix.T), self._means, matrix.T)

    def _start(self, weights: Matrix) -> list[Walk]:
        x, walks = self._predictors(self.matrix), []
        weights = np.pad(weights, ((0, 0), (0, len(self.matrix) - self._p)))
        for nodes in self._families:
            own = weights[nodes.columns]
            own = own.min(axis=0) if nodes.loss == "multinomial" else own
            problem = Problem(x, _responses(self.matrix, nodes), nodes.loss, support=nodes.support)
            walks.append(Walk(problem, self._penalty._replace(weights=own), tol=ROUGH))
        return walks

    def _units(self, nodes: Nodes) -> Vector:
        """Return what turns a penalty on the scale of a correlation into each response's own."""
        spread = np.maximum(self._spread[nodes.columns], 1e-10)
        return np.full(len(spread) + 1, spread.mean()) if nodes.loss == "multinomial" else spread

    def _advance(self, walks: Sequence[Walk], penalty: float, tol: float) -> list[Fit]:
        for walk, nodes in zip(walks, self._families, strict=True):
            walk.tol = tol
            # The nudge makes a walk solve again, more precisely, where it already stands.
            walk.advance(penalty * (1 + tol * 1e-6) * self._units(nodes)[None])
        return [walk.fit() for walk in walks]

    def coefficients(self, fits: Sequence[Fit] | None = None) -> Matrix:
        """Return each node's regression in a row; a trait's value is set against its first."""
        coef = np.zeros((self._p, self._p))
        for nodes, fit in zip(self._families, fits or self._fits, strict=True):
            own = fit.coef[1:] - fit.coef[0] if nodes.loss == "multinomial" else fit.coef
            coef[nodes.columns] = own[:, : self._p]
        return coef

    def _standardised(self, fits: Sequence[Fit]) -> Matrix:
        """Scale the coefficients so that a weak one is about its pair's partial correlation."""
        return self.coefficients(fits) * self._scale[:, None] * self._spread

    @override
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        self._fits = self._advance(self._walks, penalty, PRECISE if precise else ROUGH)
        varies = np.isfinite(self._allowed.min(axis=1))
        self.converged = all(
            np.all(fit.converged[-len(nodes.columns) :] | ~varies[nodes.columns])
            for nodes, fit in zip(self._families, self._fits, strict=True)
        )
        coef = self._standardised(self._fits)
        used = (coef != 0) & np.isfinite(self._allowed)
        return Graph.from_matrix(_mean(coef), used & used.T if self._both else used | used.T)

    @override
    def refitted(self, graph: Graph) -> tuple[float, Graph]:
        weights = np.where(graph.to_matrix(np.ones(graph.n_edges)), 1.0, np.inf)
        fits = self._advance(self._start(weights), _REFIT_PENALTY, ROUGH)
        estimate = _mean(self._standardised(fits))[graph.source, graph.target]
        return self._loss(fits, self.matrix), Graph(self._p, graph.source, graph.target, estimate)

    @override
    def loss(self, matrix: Matrix) -> float:
        return self._loss(self._fits, matrix)

    def _loss(self, fits: Sequence[Fit], matrix: Matrix) -> float:
        """Return half the regressions' summed loss, since each edge enters two of them."""
        total = 0.0
        for nodes, fit in zip(self._families, fits, strict=True):
            losses = self._deviances(nodes, fit, matrix)
            if nodes.loss == "gaussian":
                seen = np.mean(~np.isnan(matrix[nodes.columns]), axis=1)
                whole = np.mean(~np.isnan(self.matrix[nodes.columns]), axis=1)
                variance = self._deviances(nodes, fit, self.matrix) / np.maximum(whole, 1e-12)
                variance = np.maximum(variance, 1e-4 * self._spread[nodes.columns] ** 2 + 1e-300)
                losses = seen * np.log(variance) + losses / variance
            total += losses[0] if nodes.loss == "multinomial" else losses.sum()
        return float(total) / 2

    def _deviances(self, nodes: Nodes, fit: Fit, matrix: Matrix) -> Vector:
        y, linear = _responses(matrix, nodes).T, fit.linear(self._predictors(matrix)).T
        if nodes.support is None:
            cells = deviance(nodes.loss, np.nan_to_num(y), linear)
        else:
            exponents = linear[..., None] * nodes.support[:, 0] + nodes.support[:, 1]
            cells = 2 * (special.logsumexp(exponents, axis=-1) - y * linear)
        return np.where(np.isnan(y), 0, cells).mean(axis=1)

    @override
    def bic_cost(self, graph: Graph, n: float) -> float:
        return math.log(n) * float(self._inflation[graph.source, graph.target].sum())

    @override
    def largest_penalty(self) -> float:
        pairs = zip(self._walks, self._families, strict=True)
        tops = (w.largest / self._units(n) * (self._units(n) > 1e-10) for w, n in pairs)
        return 1.01 * max(float(top.max()) for top in tops) or 1.0

    @override
    def n_allowed_pairs(self) -> int:
        return math.ceil(np.isfinite(self._allowed).sum() / 2)


def _responses(matrix: Matrix, nodes: Nodes) -> Matrix:
    y = matrix[nodes.columns].T
    return np.column_stack([1 - y.sum(axis=1), y]) if nodes.loss == "multinomial" else y


def _mean(coef: Matrix) -> Matrix:
    return np.clip((coef + coef.T) / 2, -1, 1)
