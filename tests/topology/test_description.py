"""What a description promises on small graphs whose answers are known."""

import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from typing import get_args

import networkx as nx
import numpy as np
import pytest

from syntrophy import InputError
from syntrophy._solvers.graphs import spectrum
from syntrophy.core.graph import Graph
from syntrophy.core.notes import collecting_notes
from syntrophy.topology import CENTRALITIES, Topology, survey
from syntrophy.topology.modules import Algorithm


def graph_of(n_nodes, edges, estimate=0.5, **options):
    source, target = np.array(list(edges), np.int64).reshape(-1, 2).T.copy()
    return Graph(n_nodes, source, target, np.zeros(len(source)) + estimate, **options)


ODD_GRAPHS = {
    "one node": graph_of(1, []),
    "empty": graph_of(5, []),
    "one pair": graph_of(2, [(0, 1)]),
    "perfect correlations": graph_of(4, [(0, 1), (1, 2), (0, 2)], 1.0),
    "perfect exclusions": graph_of(4, [(0, 1), (1, 2)], -1.0),
    "complete": graph_of(6, nx.complete_graph(6).edges),
    "directed, with a loop": graph_of(4, [(0, 1), (1, 0), (2, 1), (3, 3)], directed=True),
}


@pytest.mark.parametrize("name", ODD_GRAPHS)
@pytest.mark.parametrize(
    "settings",
    [
        {"scope": "all", "hub_rule": "log-normal", "mean_over": "edges", "clustering": "global"},
        *({"distance": rule} for rule in ["unsigned", "positive", "tom", "unweighted"]),
        *({"modules": algorithm} for algorithm in get_args(Algorithm)),
    ],
    ids=lambda settings: next(iter(settings.values())),
)
def test_odd_graphs_have_the_usual_properties_all_finite(name, settings):
    found = Topology(**settings).describe(ODD_GRAPHS[name])
    assert list(found.properties) == list(Topology().describe(ODD_GRAPHS["complete"]).properties)
    numbers = [*found.nodes.values(), list(found.properties.values()), found.graphlet_correlations]
    assert all(np.isfinite(values).all() for values in numbers)


def test_an_empty_graph_has_no_hub_module_or_centrality():
    found = Topology().describe(ODD_GRAPHS["empty"])
    assert not any(found.nodes[name].any() for name in (*CENTRALITIES, "hub", "module"))
    assert found.properties["components"] == 5


def test_a_distance_of_zero_is_an_edge_on_all_paths():
    chain = graph_of(4, [(0, 1), (1, 2), (2, 3)], [0.5, 0, 0.25], kind="dissimilarity")
    found = Topology(normalize=False, scale_paths=False).describe(chain)
    assert found.properties["components"] == 1
    assert found.properties["path_length"] == pytest.approx((0.5 + 0.5 + 0.75 + 0.25 + 0.25) / 6)
    assert list(found.nodes["betweenness"]) == [0, 2, 2, 0]
    assert found.nodes["closeness"][1] == pytest.approx(1 / 0.5 + 2 / 0.25)


def test_distances_above_one_weigh_less_the_longer_they_are():
    graph = graph_of(3, [(0, 1), (1, 2)], [1, 9], kind="dissimilarity")
    found = Topology(degree="strength").describe(graph)
    np.testing.assert_allclose(found.nodes["degree"], [0.5, 0.6, 0.1])
    assert found.properties["mean_dissimilarity"] == pytest.approx((1 + 9 + 9) / 3)


def test_degree_counts_edges_outside_the_largest_component_too():
    nodes = Topology().describe(graph_of(6, [(0, 1), (1, 2), (3, 4)])).nodes
    assert list(nodes["degree"]) == [1, 2, 1, 1, 1, 0]
    assert list(nodes["component"]) == [1, 1, 1, 2, 2, 0]


def test_nodes_in_the_same_position_are_never_hubs_by_rounding():
    ring = graph_of(41, np.sort(list(nx.circulant_graph(41, [1, 3]).edges)), 0.37)
    for centrality in CENTRALITIES:
        assert not Topology(hubs=centrality).describe(ring).nodes["hub"].any()


@pytest.mark.parametrize("algorithm", get_args(Algorithm))
def test_every_algorithm_finds_planted_modules(algorithm):
    cliques = graph_of(19, np.sort(list(nx.ring_of_cliques(3, 6).edges)))
    estimate = np.where(cliques.source // 6 == cliques.target // 6, 0.8, 0.4)
    graph = Graph(19, cliques.source, cliques.target, estimate)
    module = Topology(modules=algorithm).describe(graph).nodes["module"]
    assert list(module) == [1] * 6 + [2] * 6 + [3] * 6 + [0]


def test_random_modules_follow_the_seed_on_any_thread():
    graph = graph_of(100, np.sort(list(nx.gnm_random_graph(100, 300, seed=1).edges)))

    def modules(seed):
        return tuple(Topology(modules="leiden").describe(graph, seed).nodes["module"])

    with ThreadPoolExecutor(2) as pool:
        threaded = list(pool.map(modules, range(8)))
    assert threaded == [modules(seed) for seed in range(8)]
    assert len(set(threaded)) > 1


def test_a_users_function_sets_lengths_and_may_drop_edges():
    graph = graph_of(3, [(0, 1), (1, 2)], [-0.75, 0.1])
    settings = Topology(
        distance=lambda r: np.where(abs(r) > 0.5, 1 - abs(r), np.inf), degree="strength"
    )
    assert list(settings.describe(graph).nodes["degree"]) == [0.75, 0.75, 0]


@pytest.mark.parametrize(
    ("distance", "graph", "message"),
    [
        (lambda r: -r, ODD_GRAPHS["one pair"], "cannot be negative"),
        (lambda r: 1.0, ODD_GRAPHS["complete"], "one distance for each"),
        ("positive", graph_of(2, [(0, 1)], kind="dissimilarity"), "distances already"),
        ("signed", graph_of(2, [(0, 1)], np.nan), "no finite estimate"),
    ],
)
def test_distances_that_make_no_sense_are_refused(distance, graph, message):
    with pytest.raises(InputError, match=message):
        Topology(distance=distance).describe(graph)


def test_what_is_too_slow_on_a_dense_graph_is_left_out_with_a_note(monkeypatch):
    monkeypatch.setattr(survey, "_MAX_CLIQUE_STEPS", 1)
    monkeypatch.setattr(survey, "_MAX_CUT_DEGREE", 2)
    with collecting_notes() as notes:
        found = Topology().describe(graph_of(6, list(nx.complete_graph(6).edges)[1:]))
    assert np.isnan(found.graphlet_correlations).all()
    assert np.isnan(found.properties["vertex_connectivity"])
    assert found.properties["edge_connectivity"] == 4
    assert len(notes) == 2


def test_the_default_analysis_never_imports_igraph():
    script = (
        "import sys, numpy as np; from syntrophy.core.graph import Graph;"
        "from syntrophy.topology import Topology;"
        "Topology().describe(Graph.from_matrix(np.full((4, 4), 0.5), np.ones((4, 4), bool)));"
        "print('igraph' in sys.modules)"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "False"


def test_a_huge_graph_gets_close_estimates_and_the_exact_spectrum(monkeypatch):
    rng = np.random.default_rng(0)
    pull = rng.uniform(0.1, 0.9, 600)
    strength = np.triu(rng.uniform(0.3, 0.9, (600, 600)), 1)
    graph = Graph.from_matrix(strength, rng.random((600, 600)) < np.outer(pull, pull))
    topology = Topology(graphlets=False, connectivity=False)
    exact = topology.describe(graph)
    monkeypatch.setattr(survey, "_MAX_PATH_STEPS", 1)
    monkeypatch.setattr(survey, "_FEWEST_ORIGINS", 300)
    monkeypatch.setattr(spectrum, "_MANY_STEPS", 1)
    with collecting_notes() as notes:
        quick = topology.describe(graph, workers=2)
    assert "paths of 300 nodes" in notes[0]
    for name, within in [("natural_connectivity", 1e-9), ("path_length", 0.005)]:
        assert quick.properties[name] == pytest.approx(exact.properties[name], rel=within)
    for name in ("betweenness", "closeness"):
        assert np.corrcoef(quick.nodes[name], exact.nodes[name])[0, 1] > 0.95
