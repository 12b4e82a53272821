"""Joint models with square-root penalties, solved as a series of weighted lassos."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.graphical.glasso import Precision, graphical_lasso
from syntrophy._solvers.graphical.joint import (
    JointFit,
    JointPenalty,
    joint_graphical_lasso,
    largest_scale,
)
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.core.method import Context, preset
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.joint.base import Groups, Joint, Linked
from syntrophy.networks.joint.stack import StackedPath

_MAX_ROUNDS = 1000
_EDGES_AT_ONCE = 50
_EPSILON = 1e-4
# A lone correlation r keeps its edge up to a square-root penalty of this times r ** 1.5.
_SURVIVAL = 4 / 27**0.5


class HierarchicalJoint(Joint):
    """Estimate the groups' partial correlations with a penalty that favours common edges.

    A pair costs the square root of its summed sizes in all groups, so an edge that one group has
    is cheap for the others.
    """

    tag = "joint-hierarchical"
    citation = "Guo, Levina, Michailidis and Zhu (2011), Biometrika 98:1."
    matrices_per_path = 18

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        return RootPath(self.groups(data, context, weights))


class TwoWayJoint(Linked):
    """Estimate networks that share edges across platforms, and differences across groups.

    Each table is a platform that measured the same features, which are matched by id.
    """

    tag = "joint-two-way"
    citation = "Zhang, Ou-Yang, Zhao and Yan (2016), Sci Rep 6:34112."
    max_features = 2_000
    matrices_per_path = 18

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if len(data.blocks) > 1 and data.features["feature"].is_unique:
            raise InputError(
                "This model needs tables that measured the same features, but no two tables share "
                "a feature id. For different kinds of features, use the method 'joint-glasso'."
            )

    @override
    def identities(self, data: Data) -> Indices:
        return pd.factorize(data.features["feature"])[0]

    @override
    def pair_weights(self, data: Data) -> Matrix:
        given, table = super().pair_weights(data), pd.factorize(data.features["table"])[0]
        return np.where(table[:, None] == table, 1.0 if given is None else given, np.inf)

    @override
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        return RootPath(
            self.groups(data, context, weights), self.similarity_penalty[0], self.identities(data)
        )


class RootPath(StackedPath):
    """Penalise the root of each pair's summed sizes, and of its summed differences.

    The sums run over the groups, and over the features that have the same ``identity``. The
    problem is not convex, so every penalty starts from a lasso, whatever was solved before.
    """

    def __init__(
        self, groups: Groups, similarity: float = 0.0, identity: Indices | None = None
    ) -> None:
        super().__init__(*groups)
        p = len(self.pair_weights)
        self._identity = np.arange(p) if identity is None else identity
        self._similarity = similarity
        self._n_sharing = len(self.sizes) * np.bincount(self._identity).max()
        self._lassos: Sequence[Precision | None] = [None] * len(self.sizes)

    @override
    def solve(self, penalty: float, *, precise: bool) -> Graph:
        # This lasso starts every edge that could survive on the side from which it grows.
        level = 2 / 3 * (penalty / _SURVIVAL / self._n_sharing**0.5) ** (2 / 3)
        lasso = partial(graphical_lasso, weights=self.weights, penalise_diagonal=False, tol=1e-3)
        self._lassos = fits = [
            lasso(corr, level / size, last)
            for corr, size, last in zip(self.matrix, self.sizes, self._lassos, strict=True)
        ]
        state = JointFit(
            np.array([fit.covariance for fit in fits]),
            np.array([fit.to_matrix() for fit in fits]),
            penalty,
            all(fit.converged for fit in fits),
        )
        # Most edges die in the first rounds, after which the problem falls into small parts.
        for rounds in (2, 4, _MAX_ROUNDS):
            limits = rounds, 1e-5 if precise else 1e-3
            settled = [self._reweight(state, *part, *limits) for part in self._parts(state)]
        self.converged = state.converged and all(settled)
        return self.graph_of(state.rows)

    def _parts(self, state: JointFit) -> Iterator[tuple[Indices, Indices, Indices]]:
        """Yield sets of edges that can be solved apart, with the number of the pair of each.

        Where no correlation between two sets exceeds its tangent, the next round would remove all
        edges between them (Danaher, Wang and Witten 2014), so they are removed from ``state`` here.
        """
        from scipy.sparse import csgraph

        rows, p = state.rows, len(self._identity)
        source, target = self._candidates(rows)
        ends = np.sort([self._identity[source], self._identity[target]], axis=0)
        pair = np.unique(ends[0] * p + ends[1], return_inverse=True)[1]
        slope = _slope(np.abs(rows[:, source, target]).sum(axis=0), pair)
        pull = (self.sizes[:, None] * np.abs(self.matrix[:, source, target])).max(axis=0)
        strong = pull > state.scale * self.pair_weights[source, target] * slope
        links = sparse.coo_array((np.ones(strong.sum()), tuple(ends[:, strong])), shape=(p, p))
        part: Indices = csgraph.connected_components(links, directed=False)[1].astype(np.int64)
        part = part[self._identity]
        cut = part[source] != part[target]
        rows[:, source[cut], target[cut]] = rows[:, target[cut], source[cut]] = 0.0
        source, target, pair = source[~cut], target[~cut], pair[~cut]
        alone = np.setdiff1d(np.arange(p), np.r_[source, target])
        rows[:, alone, alone] = 1.0
        part = (np.cumsum(np.bincount(part[source], minlength=len(part))) // _EDGES_AT_ONCE)[part]
        for number in np.unique(part[source]):
            own = part[source] == number
            yield source[own], target[own], pair[own]

    def _reweight(
        self,
        state: JointFit,
        source: Indices,
        target: Indices,
        pair: Indices,
        rounds: int,
        tol: float,
    ) -> bool:
        """Replace the roots by their tangents until these edges settle; return whether they did."""
        weight = self.pair_weights[source, target]
        nodes, ends = np.unique(np.r_[source, target], return_inverse=True)
        (i, j), block = ends.reshape(2, -1), np.ix_(nodes, nodes)
        corr, covariance, rows = (
            whole.take(nodes, 1).take(nodes, 2) for whole in (self.matrix, *state[:2])
        )
        fit, change = JointFit(covariance, rows, state.scale, True), 0.1
        tangent = JointPenalty(np.full(corr.shape[1:], np.inf), np.zeros(corr.shape[1:]), True)
        values = rows[:, i, j]
        for _ in range(rounds):
            apart = np.abs(values[:, None] - values).sum(axis=(0, 1)) / 2
            slopes = weight * _slope(np.abs(values).sum(axis=0), pair), _slope(apart, pair)
            tangent.sparsity[i, j] = tangent.sparsity[j, i] = slopes[0]
            tangent.similarity[i, j] = tangent.similarity[j, i] = self._similarity * slopes[1]
            fit = joint_graphical_lasso(corr, self.sizes, tangent, state.scale, fit, change / 30)
            last, values = values, (fit.rows[:, i, j] + fit.rows[:, j, i]) / 2
            change = np.max(np.abs(values - last) / (1 + np.abs(last)))
            if change < 3 * tol or not fit.converged:
                break
        for k, precision in enumerate(fit.precision()):
            state.covariance[k][block], state.rows[k][block] = fit.covariance[k], precision
        return bool(fit.converged and change < 3 * tol)

    def _candidates(self, precision: Matrix) -> tuple[Indices, Indices]:
        """List the allowed pairs that some group or platform links. The rest stay at zero."""
        p = len(self._identity)
        same = sparse.csr_array((np.ones(p), (np.arange(p), self._identity)))
        linked = same.T @ sparse.csr_array(precision.any(axis=0)) @ same
        source, target = (same @ linked @ same.T).nonzero()
        kept = (source < target) & np.isfinite(self.pair_weights[source, target])
        return source[kept].astype(np.int64), target[kept].astype(np.int64)

    @override
    def linked(self, graph: Graph) -> tuple[Indices, Indices]:
        source, target = super().linked(graph)
        ends = np.sort([self._identity[source], self._identity[target]], axis=0)
        first = np.unique(ends[0] * len(self._identity) + ends[1], return_index=True)[1]
        return source[first], target[first]

    @override
    def largest_penalty(self) -> float:
        unlinked = JointPenalty(self.pair_weights, np.zeros(self.pair_weights.shape), True)
        strongest = largest_scale(self.matrix, self.sizes, *unlinked) or 1.0
        return float(_SURVIVAL * self._n_sharing**0.5 * strongest**1.5)


def _slope(sizes: Matrix, pair: Indices) -> Matrix:
    """Return the derivative of the square root, at the total of each pair's sizes."""
    return 1 / (2 * np.sqrt(np.bincount(pair, sizes)[pair]) + _EPSILON)


preset(
    "joint-hierarchical",
    HierarchicalJoint(),
    "The hierarchical joint model: groups' networks that share most of their edges.",
)
preset(
    "joint-two-way",
    TwoWayJoint(),
    "The two-dimensional joint graphical lasso, of the same features on several platforms.",
)
