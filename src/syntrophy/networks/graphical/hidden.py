"""Graphical lassos that allow for what was not measured: hidden factors, or the total load."""

from collections.abc import Callable
from functools import partial

import numpy as np
from pydantic import PositiveInt
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.graphical.glasso import Precision, gaussian_loss
from syntrophy._solvers.graphical.hidden import (
    Adjusted,
    bounded_ratio_loss,
    fixed_point,
    ratio_loss,
    with_totals,
    without_factors,
)
from syntrophy.core.data import Block, Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context, preset
from syntrophy.networks.graphical.criteria import Ebic
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.graphical.penalised import Penalised
from syntrophy.networks.graphical.tuning import Penalty, Tuning
from syntrophy.prepare import Clr
from syntrophy.prepare.adjust import residuals, unit_columns


class _OnCovariances(Penalised):
    matrices_per_path = 3

    def _is_log_ratio(self, block: Block) -> bool:
        usual = self.transform if block.holds_abundances else self.continuous
        return isinstance(self.per_table.get(block.name, usual), Clr)

    def _covariances(self, data: Data) -> Matrix:
        """Log-ratios have a natural unit. Other tables get unit variances, to share a penalty."""
        values, dof = residuals(data)
        values = values * (data.present.any(axis=0) / np.sqrt(max(dof, 1)))
        for block in data.blocks:
            if not self._is_log_ratio(block):
                values[:, block.columns] = unit_columns(values[:, block.columns])
        return values.T @ values


class SparseLowRank(_OnCovariances):
    """Estimate partial correlations given a few hidden factors, such as unrecorded batches.

    Parameters
    ----------
    rank
        The number of hidden factors.
    """

    citation = "Chandrasekaran, Parrilo and Willsky (2012), Ann Stat 40:1935."

    rank: PositiveInt = 2

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if 2 * self.rank >= min(data.values.shape):
            raise InputError(
                f"{self.rank} hidden factors are too many for {data.n_features} features in "
                f"{data.n_samples} samples. Lower 'rank', or use the method 'spiec-easi-glasso'."
            )

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        return _FactorPath(self._covariances(data), weights, self.rank)


class GCoda(_OnCovariances):
    """Estimate partial correlations of log abundances from the likelihood of their ratios."""

    tag = "gcoda"
    citation = "Fang et al. (2017), J Comput Biol 24:699."

    penalty: Tuning | Penalty = Ebic(penalties=15, min_ratio=1e-4)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        closed = [block for block in data.blocks if self._is_log_ratio(block)]
        if not closed or any(block.compositional and block not in closed for block in data.blocks):
            raise InputError(
                "gCoda needs a table of counts or proportions, and the transform 'clr' for each "
                "such table. Otherwise use the method 'spiec-easi-glasso'."
            )

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        closed = np.zeros((data.n_features, len(data.blocks)))
        for number, block in enumerate(data.blocks):
            if self._is_log_ratio(block):
                closed[block.columns, number] = data.present[:, block.columns].any(axis=0)
        return _TotalsPath(self._covariances(data), weights, closed[:, closed.any(axis=0)])


class _HiddenPath(PenaltyPath):
    def __init__(
        self,
        cov: Matrix,
        weights: Matrix | None,
        adjust: Callable[[Precision], Matrix],
        loss: Callable[[Matrix], float] | None = None,
    ) -> None:
        super().__init__(cov, weights)
        self._solve = partial(fixed_point, adjust, weights=weights, loss=loss)
        self._start: Adjusted | Matrix = cov
        self._fit: Adjusted

    @override
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        self._fit = self._solve(penalty, self._start, tol=1e-6 if precise else 1e-3)
        self.converged = self._fit.sparse.converged
        if self.converged:
            self._start = self._fit
        return Graph(len(self.matrix), *self._fit.sparse.partial_correlations())


class _FactorPath(_HiddenPath):
    def __init__(self, cov: Matrix, weights: Matrix | None, rank: int) -> None:
        super().__init__(cov, weights, partial(without_factors, cov, rank))

    @override
    def loss(self, matrix: Matrix) -> float:
        of_factors = self.matrix - self._fit.cov
        precision = np.linalg.inv(self._fit.sparse.covariance + of_factors)
        return gaussian_loss(np.asarray(precision, np.float64), matrix)


class _TotalsPath(_HiddenPath):
    def __init__(self, cov: Matrix, weights: Matrix | None, closed: Matrix) -> None:
        loss = partial(bounded_ratio_loss, cov=cov, closed=closed)
        super().__init__(cov, weights, partial(with_totals, cov, closed), loss)
        self._closed = closed

    @override
    def largest_penalty(self) -> float:
        # The authors' grid also covers each variance's distance from 1.
        return max(super().largest_penalty(), float(np.abs(self.matrix.diagonal() - 1).max()))

    @override
    def loss(self, matrix: Matrix) -> float:
        return ratio_loss(self._fit.sparse.to_matrix(), matrix, self._closed)


preset(
    "spiec-easi-slr",
    SparseLowRank(transform=Clr(reference="kept")),
    "SPIEC-EASI: the graphical lasso given two hidden factors, tuned by StARS.",
    "Kurtz, Bonneau and Müller (2019), bioRxiv 2019.12.21.885889.",
)
preset(
    "gcoda",
    GCoda(transform=Clr(reference="kept")),
    "gCoda: the graphical lasso of a logistic normal model, tuned by EBIC.",
)
