from itertools import combinations, product

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from examples import counts_with_an_obvious_pair
from scipy import sparse
from sets_support import edge_table, holds_level, tables
from sklearn.semi_supervised import LabelPropagation

import syntrophy as sy
from syntrophy._solvers.graphs import diffusion
from syntrophy._solvers.graphs.pareto import Search, hypervolume
from syntrophy._solvers.graphs.votes import GREATEST, LEAST
from syntrophy.models.propagation.pathway import Pathway, interactions_of
from syntrophy.models.propagation.ranking import network_weights


def weighted(graph, seed=0):
    rng = np.random.default_rng(seed)
    nx.set_edge_attributes(graph, {edge: rng.uniform(0.2, 1) for edge in graph.edges}, "weight")
    return graph


GRAPH = weighted(nx.connected_watts_strogatz_graph(40, 4, 0.3, seed=1))
W = nx.to_numpy_array(GRAPH)
STUDY = tables({"genes": np.random.default_rng(0).normal(size=(20, 60))})
BLOCKS = nx.planted_partition_graph(3, 20, 0.6, 0.02, seed=1)


def scores(method, graph=GRAPH, **settings):
    effects = sy.fit(STUDY, method, settings={"networks": edge_table(graph), **settings}).effects
    table = effects.pivot_table("estimate", "feature", "term")
    return table.loc[[f"g{k}" for k in graph]].to_numpy()


def normalised(matrix):
    return matrix / np.sqrt(np.outer(matrix.sum(0), matrix.sum(0)))


def test_the_walk_is_personalised_pagerank():
    expected = nx.pagerank(GRAPH, 0.7, {0: 1, 5: 1}, tol=1e-14, max_iter=1000)
    found = scores("random-walk", seeds="g0,g5", restart=0.3)[:, 0]
    np.testing.assert_allclose(found, list(expected.values()), atol=1e-9)


def test_nodes_that_were_not_measured_still_conduct():
    edges = pd.DataFrame({"source": ["g0", "x"], "target": ["x", "g1"]})
    effects = sy.fit(STUDY, "random-walk", settings={"networks": edges, "seeds": "g0"}).effects
    assert effects["feature"].tolist() == ["x", "g1", "g0"]
    np.testing.assert_allclose(effects["estimate"], np.array([4, 1, 7]) / 12)


def test_label_propagation_agrees_with_scikit_learn():
    labels = np.full(40, -1)
    labels[[0, 1, 20, 21]] = 0, 0, 1, 1
    peer = LabelPropagation(kernel=lambda *_: W.copy(), tol=1e-12, max_iter=10**5)
    expected = peer.fit(W, labels).label_distributions_
    found = scores("label-propagation", seeds={"a": ["g0", "g1"], "b": ["g20", "g21"]})
    np.testing.assert_allclose(found, expected, atol=1e-8)


def test_labels_fall_linearly_along_a_long_chain_and_reach_no_other_component():
    graph = nx.to_scipy_sparse_array(nx.disjoint_union(*map(nx.path_graph, (1500, 3))), dtype=float)
    labels, known = np.eye(1503, 1), np.isin(np.arange(1503), [0, 1499])
    expected = np.r_[np.linspace(1, 0, 1500), 0, 0, 0]
    np.testing.assert_allclose(diffusion.harmonic(graph, labels, known)[:, 0], expected, atol=1e-8)


def test_genemania_agrees_with_its_closed_form():
    labels, matrix = np.full(40, (3 - 1) / 4), normalised(W)
    labels[[0, 1, 2, 20]] = 1, 1, 1, -1
    expected = np.linalg.solve(np.diag(1 + matrix.sum(0)) - matrix, labels)
    found = scores("genemania", seeds="g0,g1,g2", negatives="g20")[:, 0]
    np.testing.assert_allclose(2 * found - 1, expected, atol=1e-8)


def test_network_weights_are_those_of_least_squares_on_all_pairs_with_a_seed():
    graphs = [nx.planted_partition_graph(2, 15, p, 0.1, seed=k) for k, p in enumerate((0.8, 0.6))]
    matrices, seeds = [nx.to_numpy_array(graph) for graph in graphs], np.arange(30) < 15
    a, b = np.array([pair for pair in combinations(range(30), 2) if pair[0] < 15]).T
    design = np.column_stack([np.ones(len(a)), *(matrix[a, b] for matrix in matrices)])
    slopes = np.linalg.lstsq(design, np.where(seeds[b], 0.25, -0.25))[0][1:]
    found = network_weights([sparse.csr_array(matrix) for matrix in matrices], seeds, ~seeds, 0)
    np.testing.assert_allclose(found, slopes / slopes.sum(), rtol=1e-8)


def test_genemania_prefers_the_network_that_joins_the_seeds():
    noise = nx.gnm_random_graph(60, BLOCKS.number_of_edges(), seed=2)
    networks = {"true": edge_table(BLOCKS), "noise": edge_table(noise)}
    seeds = [f"g{k}" for k in range(12)]
    result = sy.fit(STUDY, "genemania", settings={"networks": networks, "seeds": seeds})
    weights = result.details["network_weights"].set_index("network")["weight"]
    assert weights["true"] > weights["noise"]
    assert set(result.effects["feature"][:8]) == {f"g{k}" for k in range(12, 20)}


def test_hidden_seeds_that_are_unrelated_are_found_by_chance_alone():
    rng = np.random.default_rng(3)
    seeds = {str(k): [f"g{j}" for j in rng.choice(60, 6, replace=False)] for k in range(5)}
    result = sy.fit(STUDY, "genemania", settings={"networks": edge_table(BLOCKS), "seeds": seeds})
    # The mean of 30 uniform ranks has a standard deviation of 0.053.
    assert result.details["validation"]["held_out_auc"].mean() == pytest.approx(0.5, abs=0.21)


def test_a_method_a_network_a_folder_and_a_file_give_one_ranking(tmp_path):
    study = counts_with_an_obvious_pair()
    network = sy.fit(study, "pearson")
    folder = network.save(tmp_path / "saved")
    sources = ["pearson", network, folder, folder / "edges.tsv"]
    first, *others = (
        sy.fit(study, "genemania", settings={"networks": source, "seeds": "A"}).effects
        for source in sources
    )
    assert first["feature"][0] == "B"
    for other in others:
        pd.testing.assert_frame_equal(other, first, atol=1e-5)


def test_diffusion_components_agree_with_their_closed_form():
    walks = 0.5 * np.linalg.inv(np.eye(40) - 0.5 * W / W.sum(1, keepdims=True))
    logs = np.log(walks + 1 / 40)
    vectors, sizes, _ = np.linalg.svd(logs - logs.mean(0))
    expected = vectors[:, :3] * np.sqrt(sizes[:3])
    result = sy.fit(STUDY, "dca", settings={"networks": edge_table(GRAPH), "components": 3})
    found = result.loadings[result.names].to_numpy()[:40]
    np.testing.assert_allclose(found @ found.T, expected @ expected.T, atol=1e-4)


@pytest.mark.parametrize("fit", ["spectral", "softmax"])
def test_three_planted_blocks_take_two_components(fit):
    result = sy.fit(STUDY, "dca", settings={"networks": edge_table(BLOCKS), "fit": fit})
    places = result.loadings[result.names].to_numpy()
    centres = places.reshape(3, 20, -1).mean(axis=1)
    assert result.factors["supported"].tolist() == [True, True]
    nearest = np.linalg.norm(places[:, None] - centres, axis=2).argmin(axis=1)
    assert nearest.tolist() == np.arange(3).repeat(20).tolist()


def test_a_random_network_supports_no_component():
    networks = edge_table(nx.gnm_random_graph(60, 300, seed=4))
    assert not sy.fit(STUDY, "dca", settings={"networks": networks}).factors["supported"].any()


def test_the_front_is_that_of_exact_enumeration():
    graph = weighted(nx.connected_watts_strogatz_graph(12, 4, 0.4, seed=2))
    rng, points = np.random.default_rng(5), {}
    values = rng.normal(size=(12, 2))
    for nodes in (own for size in (2, 3, 4) for own in combinations(range(12), size)):
        if nx.is_connected(part := graph.subgraph(nodes)):
            sums = values[list(nodes)].sum(axis=0) / np.sqrt(len(nodes))
            points[nodes] = [*sums, part.size("weight") / len(nodes)]
    every = np.array(list(points.values()))
    expected = {nodes for nodes, own in points.items() if (every >= own).all(axis=1).sum() == 1}

    front = Search(nx.to_scipy_sparse_array(graph), 3, 4, 200, rng).front(values)

    found = [tuple(sorted(row[row >= 0].tolist())) for row in front.nodes]
    assert set(found) == expected
    np.testing.assert_allclose(front.objectives, [points[nodes] for nodes in found])


@pytest.mark.parametrize("dimensions", [1, 2, 3, 4])
def test_the_hypervolume_counts_the_dominated_cells(dimensions):
    points = np.random.default_rng(dimensions).integers(-1, 7, (12, dimensions)).astype(float)
    cells = product(range(1, 7), repeat=dimensions)
    assert hypervolume(points) == sum((points >= cell).all(axis=1).any() for cell in cells)


def subnetworks(seed, shift, **settings):
    rng, group = np.random.default_rng(seed), np.arange(40) % 2
    layers = rng.normal(size=(2, 40, 40)) + rng.normal(size=(40, 1))
    planted = [0, *GRAPH[0]][:4]
    layers[..., planted] += shift * group[:, None]
    study = tables({"rna": layers[0], "protein": layers[1]}, {"group": group}, ids="g")
    settings |= {"networks": edge_table(GRAPH), "max_size": 4, "permutations": 19}
    result = sy.fit(study, "pareto-subnetworks", formula="group", settings=settings, workers=1)
    return result, {f"g{k}" for k in planted}


def test_a_planted_subnetwork_is_the_front():
    result, planted = subnetworks(6, shift=4)
    assert set(result.details["members"]["feature"]) == planted
    assert result.details["front_test"]["p_value"].item() == 0.05


def test_a_planted_subnetwork_is_the_most_enriched_and_noise_is_called_noise():
    result, planted = subnetworks(6, shift=4, statistic="enrichment", alpha=0.001)
    assert set(result.details["members"]["feature"]) == planted
    assert not any("as good" in text for text in result.notes)
    noise = subnetworks(6, shift=0, statistic="enrichment", alpha=0.001)[0]
    assert any("as good" in text for text in noise.notes)


def test_the_front_of_correlated_noise_holds_the_level():
    fronts = [subnetworks(seed, 0, starts=5)[0].details["front_test"] for seed in range(30)]
    assert holds_level(pd.concat(fronts)["p_value"], 0.2)


def test_beliefs_on_a_tree_are_those_of_exact_enumeration():
    rows = ["A C component", "B C component", "C D activates", "E D inhibits", "F D activates"]
    rows += ["D G member", "H G member"]
    votes, nodes = Pathway.of([tuple(row.split()) for row in rows], [])
    evidence = np.random.default_rng(7).normal(size=(1, len(nodes), 3))
    states = np.array(list(product((-1, 0, 1), repeat=len(nodes))))
    chance = np.exp(evidence[0, np.arange(len(nodes)), states + 1].sum(axis=1))
    for node, rule in enumerate(votes.rules):
        arcs = slice(*votes.starts[node : node + 2])
        if (cast := states[:, votes.parents[arcs]] * votes.signs[arcs]).size:
            vote = {LEAST: cast.min(1), GREATEST: cast.max(1)}.get(rule, np.sign(cast.sum(1)))
            chance *= np.where(states[:, node] == vote, 0.9, 0.05)
    expected = np.array([np.bincount(own + 1, chance) for own in states.T]) / chance.sum()

    beliefs, settled = votes.beliefs(evidence, 0.1, votes.no_messages(1))

    assert settled.all()
    np.testing.assert_allclose(beliefs[0], expected, atol=1e-6)


def test_a_hidden_regulator_is_recovered_from_its_targets():
    rng, signs = np.random.default_rng(8), np.array([1, 1, 1, -1, -1, -1])
    state = np.arange(90) % 3 - 1
    study = tables(
        {"rna": state[:, None] * signs + 0.3 * rng.normal(size=(90, 6))}, {"dose": state}
    )
    pathway = [("TF", f"r{k}", "-t>" if sign > 0 else "-t|") for k, sign in enumerate(signs)]

    result = sy.fit(study, "paradigm", formula="dose", settings={"pathway": pathway})

    # A target is in the wrong third at most a tenth of the time, and six of them vote.
    assert (np.sign(result.details["activities"]["TF"]) == state).mean() >= 0.95
    assert result.details["convergence"]["converged"].all()
    assert result.effects.set_index("feature").loc["TF", "q_value"] <= 0.05


def test_activities_hold_the_level():
    rng = np.random.default_rng(9)
    values = rng.normal(size=(40, 200)).repeat(2, axis=1) + rng.normal(size=(40, 400))
    pathway = [(f"g{k}", f"g{k + 1}", "activates") for k in range(0, 400, 2)]
    study = tables({"genes": values}, {"group": np.arange(40) % 2})
    settings = {"pathway": pathway, "permutations": 199}
    assert holds_level(
        sy.fit(study, "paradigm", formula="group", settings=settings).effects.p_value[::2]
    )


def test_pathway_files_are_read_in_each_layout(tmp_path):
    path = tmp_path / "pathway.tsv"
    path.write_text("Source\tTarget\tKind\nprotein\tA\n\nA\tB\t-a|\nB\tActivates\tC\n")
    assert interactions_of(str(path)) == [("A", "B", "inhibits"), ("B", "C", "activates")]
    path.write_text("kind;target;source\ninhibits;B;A\n")
    assert interactions_of(str(path)) == [("A", "B", "inhibits")]


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("genemania", {"networks": edge_table(GRAPH)}, "Name the known features"),
        ("genemania", {"networks": edge_table(GRAPH), "seeds": "g50"}, "No seed has an edge"),
        ("genemania", {"networks": edge_table(GRAPH, "n{}"), "seeds": "g1"}, "Name them alike"),
        ("genemania", {"networks": "pca", "seeds": "g1"}, "makes no network"),
        ("dca", {"networks": edge_table(nx.path_graph(10_001))}, "the limit"),
        ("paradigm", {"pathway": [("g0", "g1", "binds")]}, "no interaction 'binds'"),
        ("paradigm", {"pathway": [(f"p{k}", "g1", "-a>") for k in range(501)]}, "the limit"),
    ],
)
def test_bad_requests_are_refused(method, settings, message):
    with pytest.raises(sy.InputError, match=message):
        sy.fit(STUDY, method, settings=settings)
