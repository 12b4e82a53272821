"""The mixed graphical model of several groups, with their regressions fused."""

from dataclasses import replace

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix
from syntrophy._solvers.graphical.fused_nodes import FusedNodes
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context, preset
from syntrophy.networks.fields.methods import FEWEST_IN_STATE, KeepsCodes, binary_columns
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.joint.base import Groups, Linked, split
from syntrophy.networks.joint.stack import StackedPath
from syntrophy.networks.scored import unit_residuals
from syntrophy.prepare.adjust import centred_basis


class JointMixed(Linked, KeepsCodes):
    """Link continuous, binary and categorical features in several groups, fusing their regressions.

    Each value of a categorical trait, but the first, is a binary node.
    """

    citation = "After Zhang, Ouyang and Zhao (2017), Ann Appl Stat 11:161."
    max_features = 2_000

    @override
    def check(self, data: Data) -> None:
        if self.measure.tag != "pearson":
            raise InputError(f"{self.tag!r} fits regressions, so needs measure=pearson.")
        super().check(data)

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        parts, binary = split(data), binary_columns(data)
        corr, _, sizes, found = self.groups(data, context, weights)
        designs, states = [], []
        for part, has in zip(parts, found, strict=True):
            y = part.values[:, binary]
            has[binary] = np.minimum((y == 0).sum(axis=0), (y == 1).sum(axis=0)) >= FEWEST_IN_STATE
            states.append(np.where(has[binary], y, np.nan))
            designs.append(_design(part, has))
        corr = np.where(found[:, :, None] & found[:, None], corr, np.eye(len(binary)))
        distinct = replace(data, pairs="all").chosen_matrix
        weights = np.where(distinct, 1 if weights is None else weights, np.inf)
        np.fill_diagonal(weights, 1)
        spread = np.ones(len(binary))
        spread[binary] = np.maximum(np.nanstd(data.values[:, binary], axis=0), 1e-6)
        nodes = FusedNodes(designs, states, binary, sizes)
        return _MixedPath((corr, weights, sizes, found), nodes, spread, self.similarity_penalty[0])


def _design(part: Data, found: Mask) -> Matrix:
    """Return the adjusted nodes, an intercept and the covariates, each with a mean square of 1."""
    fixed = np.hstack([part.size_factors, part.covariates])
    basis = centred_basis(fixed) * np.sqrt(part.n_samples)
    basis = np.pad(basis, ((0, 0), (0, fixed.shape[1] - basis.shape[1])))
    return np.column_stack([unit_residuals(part) * found, np.ones(part.n_samples), basis])


class _MixedPath(StackedPath):
    """``spread`` puts a logistic regression's penalty and slopes on the scale of a correlation."""

    def __init__(
        self, groups: Groups, nodes: FusedNodes, spread: Matrix, similarity: float
    ) -> None:
        super().__init__(*groups)
        self.nodes, self._spread, self._similarity = nodes, spread[:, None], similarity
        self._allowed = np.where(np.eye(len(spread)), np.inf, self.pair_weights)

    @override
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        level, p = penalty * self._spread, len(self._spread)
        fusion = np.broadcast_to(level * self._similarity, (p, p))
        self.converged = self.nodes.solve(level * self._allowed, fusion, 1e-7 if precise else 1e-3)
        coef = self.nodes.coef[:, :, :p] * self._spread
        return self.graph_of(np.eye(p) - np.clip((coef + coef.swapaxes(1, 2)) / 2, -1, 1))

    @override
    def loss(self, matrix: Matrix) -> float:
        """Return the Gaussian pseudo-likelihood, which needs no definite precision matrix."""
        own, other = (
            np.maximum(np.sum(self._precision @ corr * self._precision, axis=2), 1e-4)
            for corr in (self.matrix, matrix)
        )
        return float(self.sizes @ (np.log(own) + other / own).sum(axis=1)) / len(matrix) / 2

    @override
    def largest_penalty(self) -> float:
        strength = np.abs(self.matrix) * self.sizes[:, None, None]
        return (
            1.01 * float(np.max(strength / np.where(self._allowed, self._allowed, np.inf))) or 1.0
        )


preset(
    "joint-mixed",
    JointMixed(),
    "The mixed graphical model of several groups, which differ only where the data insist.",
)
