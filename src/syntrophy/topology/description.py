"""The settings of an analysis, and the description of a graph that they give."""

import math
from dataclasses import dataclass
from typing import Any, Literal, get_args, overload

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, field_validator

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy._solvers.graphs.adjacency import numbered_by_size
from syntrophy._solvers.graphs.greedy_modules import greedy_modules
from syntrophy.core.errors import InputError
from syntrophy.core.graph import Graph
from syntrophy.core.settings import Settings
from syntrophy.topology import igraph_bridge
from syntrophy.topology.graphlets import graphlet_correlations
from syntrophy.topology.hubs import HubRule, stands_out
from syntrophy.topology.modules import Algorithm, Linkage, hierarchical_modules
from syntrophy.topology.survey import Survey, ratio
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
    hub_edges
        The fewest edges of a hub, since in a sparse network the quantile may be 0.
    modules
        The algorithm that finds modules. Under the default, a method that finds modules itself,
        as "wgcna" does, keeps them.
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
    scope: Literal["largest", "all"] = "all"
    degree: Literal["count", "share", "strength"] = "count"
    normalize: bool = True
    scale_paths: bool = True
    mean_over: Literal["pairs", "edges"] = "pairs"
    clustering: Literal["local", "global"] = "local"
    hubs: tuple[Centrality, ...] = Field(default=("degree",), min_length=1)
    hub_rule: HubRule = "quantile"
    hub_quantile: float = Field(default=0.95, gt=0, lt=1)
    hub_edges: NonNegativeInt = 3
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
    def describe(self, graph: Graph, seed: int = 0, workers: int = 1) -> Description: ...
    def describe(
        self, graph: Graph | None = None, seed: int = 0, workers: int = 1
    ) -> Description | dict[str, Any]:
        """Describe a graph; without one, return the settings as plain data, like all settings.

        Only Louvain and Leiden modules use the seed.
        """
        if graph is None:
            return super().describe()
        if not graph.n_nodes:
            raise InputError("The network has no nodes, so there is nothing to analyse.")
        lengths = distances(graph, self.distance)
        survey = Survey(lengths, Ties.of(lengths, weighted=self.distance != "unweighted"), workers)
        everywhere, inside = survey.everywhere, survey.largest
        module = self._modules(survey.ties, everywhere, seed)
        same = survey.n_linked == survey.n_largest and self.modules != "hierarchical"
        inner_module = module if same else self._modules(survey.ties, inside, seed)
        if (own := graph.modules) is not None and self.modules == "greedy":
            alone = own.max() + np.cumsum(own == 0)
            module = inner_module = np.where(own > 0, own, alone) - 1
        outer = self._properties(graph, survey, everywhere, module, survey.trace)
        inner = self._properties(graph, survey, inside, inner_module, survey.largest_trace)
        if self.connectivity:
            cuts = survey.connectivity()
            inner |= cuts
            outer |= cuts if survey.n_components == 1 else dict.fromkeys(cuts, 0.0)
        sizes = {"size": float(survey.n_largest), "share": survey.n_largest / graph.n_nodes}
        properties = {"components": float(survey.n_components), **outer}
        properties |= {f"lcc_{name}": value for name, value in (sizes | inner).items()}

        unit = (inner if self.scope == "largest" else outer)["mean_dissimilarity"]
        nodes = self._centralities(survey, unit)
        central = [stands_out(nodes[name], self.hub_quantile, self.hub_rule) for name in self.hubs]
        nodes["hub"] = np.logical_and.reduce([*central, survey.degree >= self.hub_edges])
        nodes["module"] = numbered_by_size(module, everywhere)
        nodes["component"] = survey.component
        if lengths.directed:
            nodes["in_degree"] = np.bincount(lengths.target, minlength=graph.n_nodes)
            nodes["out_degree"] = np.bincount(lengths.source, minlength=graph.n_nodes)
        lcc_modules = numbered_by_size(inner_module, inside)
        orbits = survey.orbits(self.graphlets)
        outer_wiring, inner_wiring = graphlet_correlations(orbits, everywhere, inside)
        return Description(nodes, properties, outer_wiring, inner_wiring, orbits.T, lcc_modules)

    def hub_sentence(self) -> str:
        """Say in words which nodes are hubs."""
        of = "all nodes" if self.hub_rule == "quantile" else "a fitted log-normal distribution"
        return (
            f"Hubs are the nodes above the {self.hub_quantile:g} quantile of {of} in "
            f"{' and '.join(self.hubs)} centrality, with at least {self.hub_edges} edges."
        )

    def _modules(self, ties: Ties, nodes: Mask, seed: int) -> Indices:
        """Divide the part of the graph on ``nodes``. The other nodes' labels mean nothing."""
        if self.modules == "greedy" or not ties.n_edges:
            return greedy_modules(ties.source, ties.target, ties.weight, nodes, self.resolution)
        module, part = np.zeros(ties.n_nodes, np.int64), ties.among(nodes)
        if self.modules == "hierarchical":
            exact = self.netcomi_conventions
            module[nodes] = hierarchical_modules(part, self.linkage, self.n_modules, exact=exact)
        else:
            module[nodes] = igraph_bridge.communities(part, self.modules, self.resolution, seed)
        return module

    def _properties(
        self, graph: Graph, survey: Survey, nodes: Mask, module: Indices, trace: float
    ) -> dict[str, float]:
        """Return the properties of the part of the graph on ``nodes``."""
        weight = survey.ties.weight
        if self.netcomi_conventions:
            module, weight = numbered_by_size(module, nodes), np.ones_like(weight)
        sums = survey.sums(nodes, module, weight)
        n_nodes, n_edges = sums.n_nodes, sums.n_edges
        n_counted = n_edges if self.mean_over == "edges" else math.comb(n_nodes, 2)
        dissimilarity = ratio(sums.length + (n_counted - n_edges) * survey.furthest, n_counted)
        if graph.directed:
            n_edges = int(np.count_nonzero(nodes[survey.lengths.source]))
        local = self.clustering == "local"
        natural = trace - math.log(n_nodes) + self.netcomi_conventions
        natural /= n_nodes - math.log(n_nodes) if self.normalize else 1
        properties = {
            "density": ratio(n_edges, survey.pairs(n_nodes)),
            "mean_dissimilarity": dissimilarity,
            "path_length": ratio(sums.path_length, sums.n_paths) / self._unit(dissimilarity),
            "clustering": ratio(sums.local_clustering, sums.n_forks)
            if local
            else ratio(sums.closed_triples, sums.triples),
            "modularity": sums.modularity,
            "natural_connectivity": natural,
        }
        if graph.kind == "association":
            among = graph.estimate
            if n_nodes < graph.n_nodes:
                among = among[nodes[graph.source] & nodes[graph.target]]
            n_positive = np.count_nonzero(among > 0)
            properties["positive_share"] = ratio(n_positive, np.count_nonzero(among))
        return properties

    def _unit(self, dissimilarity: float) -> float:
        return dissimilarity if self.scale_paths and dissimilarity else 1.0

    def _centralities(self, survey: Survey, dissimilarity: float) -> dict[str, NDArray[Any]]:
        n_nodes, everywhere = survey.ties.n_nodes, self.scope == "all"
        counted = survey.everywhere if everywhere else survey.largest
        others = (n_nodes if everywhere else survey.n_largest) - 1
        degree: NDArray[Any] = (
            survey.ties.strength() if self.degree == "strength" else survey.degree
        )
        if self.degree == "share":
            degree = degree / max(n_nodes - 1, 1)
        per_path, per_node = 1 if survey.lengths.directed else 0.5, self._unit(dissimilarity)
        if self.normalize:
            per_path /= max(survey.pairs(others), 1)
            per_node /= max(others, 1)
        return {
            "degree": degree * counted if self.netcomi_conventions else degree,
            "betweenness": np.where(counted, survey.paths.crossing * per_path, 0.0),
            "closeness": np.where(counted, survey.paths.reciprocal * per_node, 0.0),
            "eigenvector": survey.eigenvector(everywhere=everywhere),
        }
