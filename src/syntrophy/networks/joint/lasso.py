"""The joint graphical lasso, with the fused or the group penalty."""

from typing import Literal

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.graphical.joint import (
    JointFit,
    JointPenalty,
    joint_graphical_lasso,
    largest_scale,
)
from syntrophy.core.data import Data
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context, preset
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.joint.base import Groups, Linked
from syntrophy.networks.joint.stack import StackedPath


class JointGlasso(Linked):
    """Estimate the groups' partial correlations together, by the joint graphical lasso.

    Parameters
    ----------
    link
        "fused" draws the groups' values together. "group" only favours the same edges.
    """

    citation = "Danaher, Wang and Witten (2014), J R Stat Soc B 76:373."

    link: Literal["fused", "group"] = "fused"

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        groups = self.groups(data, context, weights)
        return _JointPath(groups, self.similarity_penalty[0], self.link == "fused")


class _JointPath(StackedPath):
    def __init__(self, groups: Groups, similarity: float, fused: bool) -> None:
        super().__init__(*groups)
        # A pair's weight says how likely an edge is, which has no bearing on a difference.
        scale = np.ones_like(self.pair_weights) if fused else self.pair_weights
        linking = similarity * np.where(np.isinf(scale), 0.0, scale)
        self._penalty = JointPenalty(self.pair_weights, linking, fused)
        self._fit: JointFit | None = None

    @override
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        self._fit = joint_graphical_lasso(
            self.matrix, self.sizes, self._penalty, penalty, self._fit, 1e-7 if precise else 1e-3
        )
        self.converged = self._fit.converged
        return self.graph_of(self._fit.precision())

    @override
    def largest_penalty(self) -> float:
        return largest_scale(self.matrix, self.sizes, *self._penalty) * (1 + 1e-9) or 1.0


preset(
    "joint-glasso",
    JointGlasso(),
    "The fused joint graphical lasso: groups' networks that differ only where the data insist.",
)
preset(
    "joint-glasso-group",
    JointGlasso(link="group", similarity_penalty=(1.0, 0.25, 4.0)),
    "The group joint graphical lasso: groups' networks that share edges, but not their strengths.",
)
