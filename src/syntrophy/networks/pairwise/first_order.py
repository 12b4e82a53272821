"""Partial correlations given one feature at a time."""

from typing import ClassVar, Literal

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Mask
from syntrophy._solvers.pairs.first_order import extreme_partials
from syntrophy.core.data import Block, Data
from syntrophy.core.errors import InputError, unknown
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.measures.corrected import Corrected
from syntrophy.measures.correlation import Spearman
from syntrophy.measures.nulls.tails import two_sided
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.pairwise.selection import Significant
from syntrophy.prepare import DepthAware, Filter, Transform
from syntrophy.prepare.traits import Names

MAX_TRIPLES = 10**11
# Given its near-duplicate, so little is left of a feature that a few samples decide its partial.
_DUPLICATE = {"largest": 0.9, "smallest": 0.999}


class FirstOrder(NetworkMethod):
    """Score each pair by its most extreme rank correlation given any one other feature.

    The plain correlation competes too. The edges' ``given`` names the feature that won.

    Parameters
    ----------
    score
        The "largest" in size finds pairs that a third feature masks, and its p-value is multiplied
        by the number tried. The "smallest" drops the pairs that a third feature explains.
    given
        Tables whose features are only conditioned on, such as enzymes. By default all features
        are both linked and conditioned on.
    select
        The level and the correction, which is made in each table and each two tables.
    """

    max_nodes: ClassVar[int] = 8_000
    citation = "After Kayano et al. (2013), J Comput Biol 20:571."

    filter: Filter = Filter(min_samples=3, min_prevalence=0.2)
    transform: Transform = DepthAware()
    score: Literal["largest", "smallest"] = "largest"
    given: Names = ()
    select: Significant = Significant()

    def _linked(self, data: Data) -> list[tuple[Block, Block]]:
        return [(a, b) for a, b in data.table_pairs if not {a.name, b.name} & set(self.given)]

    def _candidates(self, data: Data) -> Mask:
        return np.array([not self.given or b.name in self.given for b in data.blocks])[
            data.table_of
        ]

    @override
    def check(self, data: Data) -> None:
        for name in set(self.given) - set(names := [block.name for block in data.blocks]):
            raise unknown("table", name, names, "the study")
        if not (n_pairs := sum(a.n_features * b.n_features for a, b in self._linked(data))):
            raise InputError("No pair is left to link. Name fewer tables in the setting given.")
        if data.n_features > self.max_nodes or n_pairs * self._candidates(data).sum() > MAX_TRIPLES:
            raise InputError(
                f"{data.n_features:,} features make too many triples to try. Keep fewer with "
                "filter.top, or set pairs=between, or name the tables to condition on in given."
            )
        Corrected(measure=Spearman()).check(data)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        measure, largest = Corrected(measure=Spearman()), self.score == "largest"
        adjusted, corr = measure.adjusted(data, context.workers), measure.matrix(data, context)
        corr[data.absent] = corr[:, data.absent] = 0
        candidates = np.flatnonzero(self._candidates(data) & adjusted.unit.any(axis=0))
        ties = np.where(np.abs(corr[candidates]) < _DUPLICATE[self.score], corr[candidates], np.nan)
        if largest:  # a partial of correlations from different samples has no known null
            ties[np.isnan(data.values[:, candidates]).any(axis=0)] = np.nan
        n_tried = 1 + np.isfinite(ties).any(axis=1).sum() if largest else 1
        score, p_values, q_values = np.zeros(corr.shape), np.ones(corr.shape), np.ones(corr.shape)
        given, passed = np.full(corr.shape, -1), np.zeros(corr.shape, dtype=bool)
        for first, second in self._linked(data):
            at = first.columns, second.columns
            score[at], given[at] = extreme_partials(
                corr[at], ties[:, at[0]], ties[:, at[1]], largest
            )
            score[at] *= corr[at] != 0
            # One more degree of freedom is spent on the feature given.
            spent = score[at] * np.sqrt(max(1 - 1 / max(adjusted.dof, 1), 0))
            p_values[at] = np.minimum(two_sided(adjusted.normal_scores(spent, *at)) * n_tried, 1)
            tested = np.triu(data.chosen_matrix[at]) if first is second else data.chosen_matrix[at]
            q_values[at][tested] = self.select.q_values(p_values[at][tested])
            passed[at] = tested & (q_values[at] <= self.select.level)
        graph = Graph.from_matrix(score, passed & (score != 0) & (np.abs(score) >= self.select.at))
        names = np.append(data.features["feature"].to_numpy(object)[candidates], "")
        columns = {"p_value": p_values.take(graph.keys), "q_value": q_values.take(graph.keys)}
        columns |= {"correlation": corr.take(graph.keys), "given": names[given.take(graph.keys)]}
        score = np.triu(score, 1)
        return NetworkEstimate(graph, columns, score + score.T)


preset(
    "mf-pccor",
    FirstOrder(),
    "The largest rank correlation given any one other feature, which finds masked associations.",
)
preset(
    "first-order",
    FirstOrder(score="smallest"),
    "Rank correlations that no single other feature explains.",
    "After de la Fuente et al. (2004), Bioinformatics 20:3565.",
)
