"""The settings of an analysis, and the description of a graph that they give."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args, overload

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt, field_validator

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.greedy_modules import greedy_modules
from syntrophy._solvers.spectrum import leading_eigenpair, log_trace_exp
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.core.settings import Settings
from syntrophy.topology import igraph_bridge
from syntrophy.topology.graphlets import graphlet_correlations
from syntrophy.topology.hubs import HubRule, stands_out
from syntrophy.topology.modules import (
    Algorithm,
    Linkage,
    hierarchical_modules,
    modularity,
    numbered_by_size,
)
from syntrophy.topology.survey import Survey, connectivity, ratio
from syntrophy.topology.ties import Distance, NamedDistance, Ties, distances

Centrality = Literal["degree", "betweenness", "closeness", "eigenvector"]
CENTRALITIES: tuple[Centrality, ...] = get_args(Centrality)


@dataclass(frozen=True, eq=False)
class Description:
    """All that is measured on one graph.

    Attributes
    ----------
    nodes
        Each of ``CENTRALITIES``, ``hub``, ``module`` (0 for a node that is alone) and
        ``component`` (1 is the largest, 0 an isolated node); ``in_degree`` and ``out_degree`` if
        the graph is directed.
    properties
        Of the whole graph and, starting with "lcc_", of its largest connected component. Which
        there are depends on the settings and the kind of graph, never on its edges.
    graphlet_correlations, lcc_graphlet_correlations
        The Spearman correlations of the counts of ``ORBITS``; NaN if they were not counted.
    orbits
        The counts of all 15 orbits, with nodes in rows.
    lcc_modules
        The modules of the largest component divided on its own; 0 outside it.
    """

    nodes: dict[str, NDArray[Any]]
    properties: dict[str, float]
    graphlet_correlations: Matrix
    lcc_graphlet_correlations: Matrix
    orbits: Matrix
    lcc_modules: Indices


class Topology(Settings):
    """Measure centralities, hubs, modules and global properties.

    Parameters
    ----------
    distance
        How an estimate r becomes a length: "signed" is sqrt((1 - r) / 2), "unsigned" is
        sqrt(1 - r^2), "positive" is signed without the negative edges, "tom" is one minus the
        topological overlap, "unweighted" is 1. Or a function from estimates to lengths.
    scope
        Where betweenness, closeness and eigenvector centrality are measured: on the "largest"
        component, with 0 elsewhere, or on "all".
    degree
        A node's "count" of neighbours, their "share" of all nodes, or its "strength".
    normalize
        Divide betweenness, closeness and natural connectivity by what the number of nodes allows.
    scale_paths
        Measure paths in units of the mean dissimilarity.
    mean_over
        Average the dissimilarity over all "pairs", with 1 where there is no edge, or over "edges".
    clustering
        The mean of the nodes' weighted coefficients ("local"), or the share of connected triples
        that are closed ("global").
    hubs, hub_rule, hub_quantile
        A hub is above this quantile in each of these centralities. The quantile is of all nodes'
        values, or of a log-normal distribution fitted to the positive ones.
    modules
        The algorithm that finds modules.
    resolution
        Above 1, "greedy", "louvain" and "leiden" find smaller modules.
    n_modules, linkage
        For "hierarchical" modules.
    connectivity, graphlets
        Whether to measure these, which are slow on large, dense graphs.
    netcomi_conventions
        Follow NetCoMi where it surprises: modularity ignores the weights, natural connectivity
        gives each node a loop, degree is 0 outside the ``scope``, and "hierarchical" joins
        components to reach ``n_modules``.
    """

    distance: Distance = "signed"
    scope: Literal["largest", "all"] = "largest"
    degree: Literal["count", "share", "strength"] = "count"
    normalize: bool = True
    scale_paths: bool = True
    mean_over: Literal["pairs", "edges"] = "pairs"
    clustering: Literal["local", "global"] = "local"
    hubs: tuple[Centrality, ...] = Field(default=("eigenvector",), min_length=1)
    hub_rule: HubRule = "quantile"
    hub_quantile: float = Field(default=0.95, gt=0, lt=1)
    modules: Algorithm = "greedy"
    resolution: PositiveFloat = 1.0
    n_modules: PositiveInt = 3
    linkage: Linkage = "average"
    connectivity: bool = True
    graphlets: bool = True
    netcomi_conventions: bool = False

    @field_validator("hubs", mode="before")
    @classmethod
    def _one_or_several(cls, value: Any) -> Any:
        return [name.strip() for name in value.split(",")] if isinstance(value, str) else value

    @field_validator("distance", mode="before")
    @classmethod
    def _name_or_function(cls, value: Any) -> Any:
        if not callable(value) and value not in get_args(NamedDistance):
            raise ValueError(
                f"choose {', '.join(map(repr, get_args(NamedDistance)))} or a function"
            )
        return value

    @overload
    def describe(self) -> dict[str, Any]: ...
    @overload
    def describe(self, graph: Graph, seed: int = 0) -> Description: ...
    def describe(self, graph: Graph | None = None, seed: int = 0) -> Description | dict[str, Any]:
        """Describe a graph; without one, return the settings as plain data, like all settings.

        Only Louvain and Leiden modules use the seed.
        """
        if graph is None:
            return super().describe()
        if not graph.n_nodes:
            raise InputError("The network has no nodes, so there is nothing to analyse.")
        lengths = distances(graph, self.distance)
        ties = Ties.of(lengths)
        survey = Survey(lengths, ties.unweighted() if self.distance == "unweighted" else ties)
        whole, largest, inside = survey.whole, survey.largest, survey.in_largest

        module = self._modules(whole, seed)
        same = largest.n_edges == whole.n_edges and self.modules != "hierarchical"
        inner_module = module[inside] if same else self._modules(largest, seed)
        radius, leading = leading_eigenpair(largest.lists, largest.weight)
        inner_trace = log_trace_exp(largest.lists, largest.weight, radius)
        trace = np.logaddexp(inner_trace, survey.log_trace_of_rest())
        everywhere = np.ones_like(inside)
        outer = self._properties(graph, survey, whole, everywhere, module, trace)
        inner = self._properties(graph, survey, largest, inside, inner_module, inner_trace)
        if self.connectivity:
            cuts = connectivity(largest)
            inner |= cuts
            outer |= cuts if largest is whole else dict.fromkeys(cuts, 0.0)
        sizes = {"size": float(largest.n_nodes), "share": largest.n_nodes / whole.n_nodes}
        properties = {"components": float(survey.n_components), **outer}
        properties |= {f"lcc_{name}": value for name, value in (sizes | inner).items()}

        unit = (inner if self.scope == "largest" else outer)["mean_dissimilarity"]
        nodes: dict[str, NDArray[Any]] = self._centralities(survey, leading, unit)
        central = [stands_out(nodes[name], self.hub_quantile, self.hub_rule) for name in self.hubs]
        nodes["hub"] = np.logical_and.reduce(central)
        nodes["module"] = numbered_by_size(module)
        nodes["component"] = survey.component
        if lengths.directed:
            nodes["in_degree"] = np.bincount(lengths.target, minlength=graph.n_nodes)
            nodes["out_degree"] = np.bincount(lengths.source, minlength=graph.n_nodes)
        lcc_modules = np.zeros_like(module)
        lcc_modules[inside] = numbered_by_size(inner_module)
        orbits = survey.orbits(self.graphlets)
        outer_wiring, inner_wiring = graphlet_correlations(orbits, everywhere, inside)
        return Description(nodes, properties, outer_wiring, inner_wiring, orbits.T, lcc_modules)

    def hub_sentence(self) -> str:
        """Say in words which nodes are hubs."""
        of = "all nodes" if self.hub_rule == "quantile" else "a fitted log-normal distribution"
        return (
            f"Hubs are the nodes above the {self.hub_quantile:g} quantile of {of} in "
            f"{' and '.join(self.hubs)} centrality."
        )

    def _modules(self, ties: Ties, seed: int) -> Indices:
        if not ties.n_edges:
            return np.arange(ties.n_nodes)
        if self.modules == "greedy":
            edges = ties.source, ties.target, ties.weight
            return greedy_modules(*edges, ties.strength, self.resolution)
        if self.modules == "hierarchical":
            return hierarchical_modules(
                ties, self.linkage, self.n_modules, exact=self.netcomi_conventions
            )
        return igraph_bridge.communities(ties, self.modules, self.resolution, seed)

    def _properties(
        self, graph: Graph, survey: Survey, ties: Ties, nodes: Mask, module: Indices, trace: float
    ) -> dict[str, float]:
        """Return the properties of ``ties``, which is the part of the graph on ``nodes``."""
        n_nodes, n_pairs = ties.n_nodes, math.comb(ties.n_nodes, 2)
        if self.mean_over == "edges":
            dissimilarity = ratio(ties.length.sum(), ties.n_edges)
        else:
            unlinked = (n_pairs - ties.n_edges) * survey.furthest
            dissimilarity = ratio(ties.length.sum() + unlinked, n_pairs)
        path_length = ratio(survey.paths.length @ nodes, survey.paths.reached @ nodes)
        natural = float(trace) - math.log(n_nodes) + self.netcomi_conventions
        if self.netcomi_conventions:
            ties, module = ties.unweighted(), numbered_by_size(module)  # lone nodes are pooled
        properties = {
            "density": ratio(np.count_nonzero(nodes[survey.lengths.source]), survey.pairs(n_nodes)),
            "mean_dissimilarity": dissimilarity,
            "path_length": path_length / self._unit(dissimilarity),
            "clustering": survey.clustering(nodes, local=self.clustering == "local"),
            "modularity": modularity(ties, module),
            "natural_connectivity": natural
            / (n_nodes - math.log(n_nodes) if self.normalize else 1),
        }
        if graph.kind == "association":
            among = graph.estimate[nodes[graph.source] & nodes[graph.target]]
            properties["positive_share"] = ratio(
                np.count_nonzero(among > 0), np.count_nonzero(among)
            )
        return properties

    def _unit(self, dissimilarity: float) -> float:
        return dissimilarity if self.scale_paths and dissimilarity else 1.0

    def _centralities(
        self, survey: Survey, leading: Vector, dissimilarity: float
    ) -> dict[str, NDArray[Any]]:
        whole, everywhere = survey.whole, self.scope == "all"
        counted = survey.in_largest | everywhere
        others = (whole if everywhere else survey.largest).n_nodes - 1
        degree: NDArray[Any] = whole.strength if self.degree == "strength" else whole.degree
        if self.degree == "share":
            degree = degree / max(whole.n_nodes - 1, 1)
        betweenness = survey.paths.crossing * counted / (1 if survey.lengths.directed else 2)
        closeness = survey.paths.reciprocal * counted * self._unit(dissimilarity)
        if self.normalize:
            betweenness /= max(survey.pairs(others), 1)
            closeness /= max(others, 1)
        return {
            "degree": degree * counted if self.netcomi_conventions else degree,
            "betweenness": betweenness,
            "closeness": closeness,
            "eigenvector": survey.eigenvector(leading, everywhere=everywhere),
        }
