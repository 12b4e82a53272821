"""Our numbers beside NetCoMi's, on a network of 50 American Gut taxa."""

import numpy as np
import pandas as pd
import pytest
from support import needs_shared, reference, reference_matrix

from syntrophy.core.graph import Graph
from syntrophy.topology import CENTRALITIES, ORBITS, Topology
from syntrophy.topology.ties import distances

pytestmark = needs_shared

CONFIGURATIONS = {
    "default": {"scope": "largest", "hubs": "eigenvector"},
    "unweighted": {"scope": "largest", "hubs": "eigenvector", "distance": "unweighted"},
    "all_components_lognormal": {
        "scope": "all",
        "hub_rule": "log-normal",
        "hubs": "degree",
        "hub_quantile": 0.8,
    },
    "raw_all_components": {
        "scope": "all",
        "degree": "strength",
        "normalize": False,
        "scale_paths": False,
        "mean_over": "edges",
        "clustering": "global",
        "modules": "hierarchical",
        "hubs": "degree, betweenness",
        "hub_quantile": 0.9,
    },
}
NAMES = {
    "nComp": "components",
    "lccSize": "size",
    "lccSizeRel": "share",
    "avDiss": "mean_dissimilarity",
    "avPath": "path_length",
    "clustCoef": "clustering",
    "modularity": "modularity",
    "vertConnect": "vertex_connectivity",
    "edgeConnect": "edge_connectivity",
    "natConnect": "natural_connectivity",
    "density": "density",
    "pep": "positive_share",
}


@pytest.fixture(scope="module")
def correlations():
    return reference_matrix("assoc_pearson_clr")


@pytest.fixture(scope="module")
def graph(correlations):
    return Graph.from_matrix(correlations.to_numpy(), correlations.abs().to_numpy() >= 0.3)


def like_netcomi(graph, name):
    settings = {"netcomi_conventions": True, "degree": "share"} | CONFIGURATIONS[name]
    return Topology(**settings).describe(graph)


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_global_properties_match(graph, name):
    stored = reference("analyze_global.json")[name]
    expected = {
        prefix + NAMES[key]: value / (100 if key == "pep" else 1)
        for prefix, part in [("", "whole"), ("lcc_", "lcc")]
        for key, value in stored[part].items()
    }
    assert like_netcomi(graph, name).properties == pytest.approx(expected, abs=1e-8)


@pytest.mark.parametrize("name", CONFIGURATIONS)
def test_centralities_hubs_and_modules_match(graph, correlations, name):
    stored = reference("analyze_nodes").query("config == @name")
    summary = reference("analyze_global.json")[name]
    nodes = like_netcomi(graph, name).nodes
    for centrality in CENTRALITIES:
        np.testing.assert_allclose(nodes[centrality], stored[centrality], atol=1e-8, rtol=0)
    assert set(correlations.index[nodes["hub"]]) == set(summary["hubs"])
    assert set(correlations.index[nodes["component"] == 1]) == set(summary["lcc_nodes"])
    assert list(pd.factorize(nodes["module"])[0]) == list(pd.factorize(stored["cluster"])[0])


def test_by_default_modularity_is_weighted_and_nodes_have_no_loops(graph):
    properties = Topology().describe(graph).properties
    assert properties["modularity"] == pytest.approx(0.515, abs=5e-4)
    assert properties["natural_connectivity"] == pytest.approx(0.0150, abs=5e-5)


def test_graphlets_match(graph):
    found = Topology().describe(graph)
    np.testing.assert_array_equal(found.orbits, reference_matrix("graphlet_orbits").T)
    names = [f"O{orbit}" for orbit in ORBITS]
    stored = reference_matrix("graphlet_gcm").loc[names, names]
    np.testing.assert_allclose(found.graphlet_correlations, stored, atol=1e-9, rtol=0)


@pytest.mark.parametrize(
    "column", ["signed", "unsigned", "signed_pos", "tom", "soft6_tom"], ids=str
)
def test_distances_match(graph, correlations, column):
    stored = reference("transforms")
    first, second = (correlations.index.get_indexer(stored[end]) for end in "ab")
    if column == "soft6_tom":
        graph = Graph(50, first, second, stored["soft6_adjacency"].to_numpy())
    lengths = distances(graph, {"signed_pos": "positive", "soft6_tom": "tom"}.get(column, column))
    matrix = np.full((50, 50), np.inf)
    matrix[lengths.source, lengths.target] = lengths.estimate
    np.testing.assert_allclose(matrix[first, second], stored[column], atol=1e-9, rtol=0)
