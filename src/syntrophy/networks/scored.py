"""The defaults of the graphical models that have no published preparation to follow."""

import math
from dataclasses import replace
from typing import ClassVar

import numpy as np
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.measures.adjusted import bias_loadings, closed_blocks
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.closure import open_residuals
from syntrophy.networks.graphical.criteria import Ebic
from syntrophy.networks.graphical.penalised import OnCorrelations
from syntrophy.networks.graphical.significant import edge_scores, pooled_p_values
from syntrophy.networks.graphical.tuning import Penalty, Tuning
from syntrophy.prepare import DepthAware, Filter, Transform
from syntrophy.prepare.adjust import residuals, unit_columns
from syntrophy.prepare.scores import CensoredScores

# The scores of rarer features are too far from normal for a Gaussian likelihood to judge edges by.
COMMON_FEATURES = Filter(min_samples=5, min_prevalence=0.2)
# The least gamma at which unrelated features seldom get any edge, however many they are.
STRICT_EBIC = Ebic(gamma=1)


class Scored(NetworkMethod):
    """A method on the normal scores of common features, which allow for depth and closure."""

    max_features: ClassVar[int] = 8_000

    filter: Filter = COMMON_FEATURES
    transform: Transform = DepthAware()
    continuous: Transform = CensoredScores()

    @override
    def check(self, data: Data) -> None:
        if data.n_features < 2:
            raise InputError("A network needs two features or more. Loosen the filter.")
        if data.n_features > self.max_features:
            raise InputError(
                f"{self.tag!r} takes at most {self.max_features:,} features, not "
                f"{data.n_features:,}. Keep fewer with filter.top, or use the method 'direct'."
            )
        super().check(data)


class OnScores(Scored, OnCorrelations):
    """A penalised method on normal scores, tuned by EBIC.

    Parameters
    ----------
    fdr
        With ``refit`` and a tuned penalty, an edge must also be significant at this false discovery
        rate. A pair with a lower penalty needs as much less.
    """

    penalty: Tuning | Penalty = STRICT_EBIC
    refit: bool = True
    fdr: float = Field(default=0.05, gt=0, le=1)

    def identities(self, data: Data) -> Indices:
        """Return a number for each feature, the same for those whose edges support each other."""
        return np.arange(data.n_features)

    @override
    def _tuned(self, data: Data, context: Context) -> NetworkEstimate:
        found = super()._tuned(data, context)
        graph, p = found.graph, data.n_features
        if not (self.refit and isinstance(self.penalty, Tuning) and graph.n_edges):
            return found
        # A joint method lays the networks of its groups side by side.
        dof = np.full(graph.n_edges, float(residuals(data, data.values[:, :0]).dof))
        if data.groups is not None and graph.n_nodes > p:
            dof *= np.bincount(data.groups)[graph.source // p] / data.n_samples
        scores, ends = edge_scores(graph, dof), (graph.source % p, graph.target % p)
        doubt = bias_loadings(data, data.values)
        scores /= np.sqrt(1 + dof * (doubt[:, ends[0]] * doubt[:, ends[1]]).sum(axis=0))
        if (weights := self.pair_weights(data)) is not None:
            scores /= weights[ends].clip(1e-9, 1)
        identity = self.identities(data)
        pair = np.unique(np.sort(identity[np.array(ends)], axis=0), axis=1, return_inverse=True)[1]
        p_values = pooled_p_values(scores, graph.estimate, pair)
        kept = benjamini_hochberg(p_values, math.comb(identity.max() + 1, 2))[pair] <= self.fdr
        columns = {name: column[kept] for name, column in found.edge_columns.items()}
        return replace(found, graph=graph.take(kept), edge_columns=columns)

    @override
    def correlations(self, data: Data, context: Context) -> Matrix:
        if closed_blocks(data):
            values, none = open_residuals(data), np.empty((data.n_samples, 0))
            data = replace(data, values=values, size_factors=none, covariates=none, subjects=None)
        return super().correlations(data, context)


def unit_residuals(data: Data, rng: np.random.Generator | None = None) -> Matrix:
    """Return the adjusted values with variance 1, and zeros for a feature that is absent."""
    return unit_columns(open_residuals(data, rng)) * np.sqrt(data.n_samples)


def with_zeros_drawn(data: Data, context: Context) -> Data:
    """Give each zero of a composition a random score below its limit, in place of the mean there.

    The mean follows depth, so levels or clusters would sort the zeros of all taxa alike.
    """
    values, rng = data.values.copy(), context.rng("zeros")
    limits = np.linspace(-5, 5, 401)
    shares = special.ndtr(limits)
    means = -np.exp(-limits * limits / 2) / np.sqrt(2 * np.pi) / shares
    for block in closed_blocks(data):
        own = values[:, block.columns]
        zero = ~data.present[:, block.columns] & ~data.absent[block.columns]
        below = np.interp(own[zero], means, shares)
        own[zero] = special.ndtri(below * rng.uniform(1e-9, 1, len(below)))
    return replace(data, values=values)
