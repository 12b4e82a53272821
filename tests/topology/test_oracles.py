"""Our kernels beside networkx, igraph, LAPACK and plain enumeration, on random graphs."""

from itertools import combinations

import igraph
import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from syntrophy.core.graph import Graph
from syntrophy.topology import ORBITS, Topology, graphlet_distance
from syntrophy.topology.igraph_bridge import to_igraph
from syntrophy.topology.mixing import assortativity, power_law_fit
from syntrophy.topology.ties import distances

RAW = Topology(scope="all", normalize=False, scale_paths=False)
SHAPES = {
    "fragments": nx.gnm_random_graph(80, 60, seed=1),
    "sparse": nx.gnm_random_graph(170, 400, seed=2),
    "dense": nx.gnp_random_graph(110, 0.3, seed=3),
    "hubs": nx.barabasi_albert_graph(60, 2, seed=4),
    "grid": nx.convert_node_labels_to_integers(nx.grid_2d_graph(6, 7)),
    "clique beside a longer tree": nx.disjoint_union(nx.complete_graph(30), nx.path_graph(31)),
}


def with_lengths(shape, lengths="uniform"):
    rng = np.random.default_rng(0)
    ends = np.array(shape.edges) if shape.is_directed() else np.sort(list(shape.edges), axis=1)
    source, target = rng.permutation(ends).T.copy()
    length = {
        "uniform": rng.uniform(0.2, 0.9, len(source)),
        "wide": 10 ** rng.uniform(-3, -0.01, len(source)),
        "tied": rng.choice([0.1, 0.2, 0.3], len(source)),
    }[lengths]
    return Graph(len(shape), source, target, length, "dissimilarity", shape.is_directed())


def labels(membership):
    return list(pd.factorize(np.asarray(membership))[0])


@pytest.mark.parametrize("lengths", ["uniform", "wide", "tied"])
@pytest.mark.parametrize("shape", [*SHAPES, "directed"])
def test_paths_match_igraph(shape, lengths):
    graph = with_lengths(SHAPES.get(shape, nx.gnm_random_graph(50, 150, 5, True)), lengths)
    found, peer, length = RAW.describe(graph), to_igraph(graph), graph.estimate
    np.testing.assert_allclose(found.nodes["betweenness"], peer.betweenness(weights=length))
    closeness = peer.harmonic_centrality(mode="out", weights=length, normalized=False)
    np.testing.assert_allclose(found.nodes["closeness"], closeness)
    assert found.properties["path_length"] == pytest.approx(
        peer.average_path_length(weights=length)
    )
    assert found.properties["density"] == pytest.approx(peer.density())


@pytest.mark.parametrize("distance", ["signed", "unweighted"])
@pytest.mark.parametrize("shape", [*SHAPES, "chain"])
def test_spectra_match_lapack(shape, distance):
    graph = with_lengths(SHAPES.get(shape, nx.path_graph(900)))
    found = Topology(normalize=False, distance=distance, scope="largest").describe(graph)
    matrix = graph.to_matrix(1 - graph.estimate * (distance == "signed"))
    inside = found.nodes["component"] == 1
    values, vectors = np.linalg.eigh(matrix[np.ix_(inside, inside)])
    leading = np.abs(vectors[:, -1])
    np.testing.assert_allclose(
        found.nodes["eigenvector"][inside], leading / leading.max(), atol=1e-7
    )
    for prefix, spectrum in [("lcc_", values), ("", np.linalg.eigvalsh(matrix))]:
        expected = special.logsumexp(spectrum) - np.log(len(spectrum))
        assert found.properties[f"{prefix}natural_connectivity"] == pytest.approx(
            expected, abs=1e-9
        )


@pytest.mark.parametrize("shape", SHAPES)
def test_greedy_modules_match_networkx_and_clustering_matches_igraph(shape):
    graph = with_lengths(SHAPES[shape])
    found, peer, weight = RAW.describe(graph), to_igraph(graph), list(1 - graph.estimate)
    # igraph's own greedy merging strays from the largest gain on the dense graph.
    peer.es["weight"], modules = weight, np.zeros(graph.n_nodes, int)
    merged = nx.community.greedy_modularity_communities(peer.to_networkx(), "weight")
    for number, nodes in enumerate(merged):
        modules[list(nodes)] = number
    alone = np.array(peer.degree()) == 0
    assert labels(found.nodes["module"]) == labels(np.where(alone, -1, modules))
    assert found.properties["modularity"] == pytest.approx(peer.modularity(modules, weight))
    barrat = np.nanmean(peer.transitivity_local_undirected(weights=weight))
    assert found.properties["clustering"] == pytest.approx(barrat)
    closed = Topology(clustering="global").describe(graph).properties["clustering"]
    assert closed == pytest.approx(peer.transitivity_undirected())


def test_connectivity_matches_igraph_where_cuts_are_smaller_than_any_degree():
    rng, seen = np.random.default_rng(0), set()
    for _ in range(150):
        side = rng.permutation(np.repeat([0, 1, 2], [9, 9, rng.integers(4)]))
        chance = np.where(side[:, None] + side == 1, rng.choice([0, 0.03]), rng.uniform(0.4, 1))
        chance[side == 2] *= 0.6
        graph = Graph.from_matrix(chance / 2, rng.uniform(size=chance.shape) < chance)
        found, peer = Topology().describe(graph).properties, to_igraph(graph)
        cuts = found["vertex_connectivity"], found["edge_connectivity"]
        assert cuts == (peer.vertex_connectivity(), peer.edge_connectivity())
        seen.add((cuts[0] < cuts[1], cuts[1] < min(peer.degree())))
    assert len(seen) == 4


def test_orbits_match_enumeration_and_their_correlations_match_scipy():
    by_degrees = {
        (1, 1): {1: 0},
        (1, 1, 2): {1: 1, 2: 2},
        (2, 2, 2): {2: 3},
        (1, 1, 2, 2): {1: 4, 2: 5},
        (1, 1, 1, 3): {1: 6, 3: 7},
        (2, 2, 2, 2): {2: 8},
        (1, 2, 2, 3): {1: 9, 2: 10, 3: 11},
        (2, 2, 3, 3): {2: 12, 3: 13},
        (3, 3, 3, 3): {3: 14},
    }
    graph = with_lengths(nx.disjoint_union(nx.gnp_random_graph(14, 0.5, 1), nx.path_graph(3)))
    linked, expected = graph.to_matrix() > 0, np.zeros((graph.n_nodes, 15))
    for size in (2, 3, 4):
        for nodes in combinations(range(graph.n_nodes), size):
            degrees = linked[np.ix_(nodes, nodes)].sum(axis=0)
            if orbit_of := by_degrees.get(tuple(sorted(degrees))):
                expected[nodes, [orbit_of[degree] for degree in degrees]] += 1
    found = Topology().describe(graph)
    assert expected.any(axis=0).all()
    np.testing.assert_array_equal(found.orbits, expected)
    whole, largest = (
        stats.spearmanr(np.vstack([rows[:, ORBITS], np.ones(11)])).statistic
        for rows in (expected, expected[:14])
    )
    np.testing.assert_allclose(found.graphlet_correlations, whole)
    np.testing.assert_allclose(found.lcc_graphlet_correlations, largest)
    upper = (whole - largest)[np.triu_indices(11, 1)]
    assert graphlet_distance(whole, largest) == pytest.approx(np.linalg.norm(upper))


@pytest.mark.parametrize("n_nodes", [40, 400])
def test_topological_overlap_follows_its_formula_whether_dense_or_sparse(n_nodes):
    edges = with_lengths(nx.gnm_random_graph(n_nodes, 2 * n_nodes, seed=1))
    graph = Graph(n_nodes, edges.source, edges.target, edges.estimate - 0.5)
    a = graph.to_matrix()
    k = np.abs(a).sum(axis=0)
    expected = np.abs(a + a @ a) / (np.minimum.outer(k, k) + 1 - np.abs(a)) * (1 - np.eye(n_nodes))
    overlap = distances(graph, "tom")
    np.testing.assert_allclose(overlap.to_matrix(1 - overlap.estimate), expected, atol=1e-12)


def test_assortativity_matches_igraph_and_leaves_out_unknown_taxa():
    graph, category = with_lengths(SHAPES["sparse"]), np.arange(170) % 4 - 1
    known = to_igraph(graph).induced_subgraph(np.flatnonzero(category >= 0).tolist())
    expected = known.assortativity_nominal(category[category >= 0].tolist(), directed=False)
    assert assortativity(graph, category) == pytest.approx(expected)


def test_a_power_law_is_recovered():
    degree = np.repeat([0, 1, 2, 4, 8], [5, 64, 16, 4, 1])
    assert power_law_fit(degree) == pytest.approx((2, 1))


def test_seeded_modules_leave_igraphs_own_generator_random():
    Topology(modules="louvain").describe(with_lengths(SHAPES["sparse"]), seed=1)
    first = igraph.Graph.Erdos_Renyi(30, 0.5).get_edgelist()
    Topology(modules="louvain").describe(with_lengths(SHAPES["sparse"]), seed=1)
    assert igraph.Graph.Erdos_Renyi(30, 0.5).get_edgelist() != first
