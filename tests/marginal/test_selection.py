import numpy as np
import pytest
from marginal_support import COUNTS, at_pairs, square
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial import distance
from support import needs_shared, reference, reference_matrix, study_of

import syntrophy as sy
from syntrophy.networks import Marginal, Threshold
from syntrophy.networks.pairwise.ranking import Nearest, SoftThreshold, Top
from syntrophy.networks.pairwise.selection import Bootstrap, Significant
from syntrophy.topology.ties import Ties, distances

CORR = np.corrcoef(COUNTS.T) - np.eye(12)
SHARES = (COUNTS + 1).div((COUNTS + 1).sum(axis=1), axis=0).to_numpy()
PSEUDO = {"type": "proportions", "zeros": "pseudocount"}


def chosen(select, values=COUNTS, transform="raw", **options):
    return sy.fit(study_of(values), Marginal(select=select, transform=transform), **options)


def sample_network(values, name="bray-curtis", **settings):
    return sy.fit(study_of(values), name, settings={"filter.min_relative_depth": 0, **settings})


@pytest.mark.parametrize(("select", "count"), [(Top(edges=5), 5), (Top(density=0.5), 33)])
def test_top_keeps_the_strongest(select, count):
    strongest = np.sort(np.abs(CORR[np.triu_indices(12, 1)]))[::-1][:count]
    assert_allclose(chosen(select).edges["estimate"].abs(), strongest)


@pytest.mark.parametrize(("mutual", "join"), [(False, np.logical_or), (True, np.logical_and)])
def test_nearest_links_each_node_to_its_neighbours(mutual, join):
    near = stats.rankdata(-np.abs(CORR), axis=1) <= 2
    assert np.array_equal(
        square(chosen(Nearest(neighbours=2, mutual=mutual))) != 0, join(near, near.T)
    )


def test_significant_applies_its_level_and_its_least_size():
    every = chosen(Threshold(at=0, p_values=True)).edges
    assert_allclose(every["q_value"], stats.false_discovery_control(every["p_value"]))
    passed = every[every["q_value"] <= 0.01]
    assert 0 < (passed["estimate"] >= 0.6).sum() < len(passed)
    assert chosen(Significant(alpha=0.01)).edges.equals(passed)
    assert chosen(Significant(alpha=0.01, at=0.6)).edges.equals(passed[passed["estimate"] >= 0.6])


def test_an_exact_zero_costs_no_other_pair_its_edge():
    a, b = np.tile([1, 2], 20), np.tile([1, 1, 2, 2], 10)
    edges = chosen(Significant(), np.column_stack([a, 9 * a + b, b])).edges
    assert edges[["source", "target"]].to_numpy().tolist() == [["T0", "T1"]]


def test_bootstrap_p_values_hold_their_level_and_are_never_zero():
    values = np.random.default_rng(0).poisson(50, (50, 40))
    values[:, 1] += 5 * values[:, 0]
    select = Bootstrap(resamples=199, correction="none", alpha=1)
    edges = chosen(select, values, workers=1).edges
    assert edges["p_value"][0] == edges["p_value"].min() == 1 / 200
    assert 0.03 < (edges["p_value"] <= 0.05).mean() < 0.07
    assert edges.equals(chosen(select, values, workers=2).edges)
    assert any("too few" in text for text in chosen(Bootstrap(resamples=99), values).notes)


def test_soft_threshold_keeps_signs_and_hands_its_weights_to_the_analysis():
    network = chosen(SoftThreshold(power=6), transform="clr")
    edges = network.edges
    assert (edges["association"] < 0).any()
    assert_allclose(edges["weight"], ((1 + edges["association"]) / 2) ** 6)
    ties = Ties.of(distances(network.graph()))
    assert_allclose(ties.strength(), square(network, "weight").sum(axis=0))


@needs_shared
def test_selection_matches_netcomi():
    counts, summary = reference_matrix("input_top50"), reference("ttest_summary.json")
    stored, every = reference("ttest_adjust"), chosen(Threshold(at=0, p_values=True), counts, "clr")
    assert_allclose(at_pairs(every, stored, "p_value"), stored["p"], atol=1e-9)
    expected = {"none": summary["edges_at_0.05"]["none"], "bh": 444, "local-fdr": 586}
    for correction, count in expected.items():
        assert len(chosen(Significant(correction=correction), counts, "clr").edges) == count
    stored, soft = reference("transforms"), chosen(SoftThreshold(power=6), counts, "clr")
    assert_allclose(at_pairs(soft, stored, "weight"), stored["soft6_adjacency"], atol=1e-9)
    for similarity, power in {"signed": 5, "positive": 2}.items():
        network = chosen(SoftThreshold(similarity=similarity), counts, "clr")
        assert network.details["powers"].query("chosen")["power"].item() == power
    assert "No power" in chosen(SoftThreshold(similarity="unsigned"), counts, "clr").notes[0]


@pytest.mark.parametrize(
    ("measure", "oracle"),
    [
        ("euclidean", distance.euclidean),
        ("bray-curtis", distance.braycurtis),
        ("jeffrey", lambda a, b: stats.entropy(a, b) + stats.entropy(b, a)),
        ("kullback-leibler", lambda a, b: (stats.entropy(a, b) + stats.entropy(b, a)) / 2),
        ("jensen-shannon", lambda a, b: distance.jensenshannon(a, b) ** 2),
        ("compositional-kl", lambda a, b: 6 * np.log(np.mean(a / b) * np.mean(b / a))),
        ("aitchison", lambda a, b: np.sqrt(12) * np.log(a / b).std()),
        ({"type": "distance-function", "function": distance.cosine}, distance.cosine),
    ],
    ids=range(8),
)
def test_dissimilarities_of_samples_follow_their_definitions(measure, oracle):
    network = sample_network(COUNTS, measure=measure, transform=PSEUDO, select=Top(density=1))
    assert list(network.nodes["feature"]) == list(COUNTS.index)
    assert_allclose(square(network), distance.squareform(distance.pdist(SHARES, oracle)))


@needs_shared
def test_networks_of_samples_match_netcomi():
    counts, stored = reference_matrix("input_top50")[:30], reference("sample_dissimilarities")
    cases = {
        "euclidean_tss": "euclidean",
        "bray_tss": "bray-curtis",
        "kld": "kullback-leibler",
        "jeffrey": "jeffrey",
        "jsd": "jensen-shannon",
        "ckld": "compositional-kl",
        "aitchison": "aitchison",
        "aitchison_scaled": {"type": "aitchison", "rescale": True},
    }
    for column, measure in cases.items():
        transform = "proportions" if column.endswith("tss") else PSEUDO
        ours = sample_network(counts, measure=measure, transform=transform, select=Top(density=1))
        assert_allclose(at_pairs(ours, stored), stored[column], rtol=1e-9, err_msg=column)
    for column, mutual in {"knn3_weight": False, "knn3_mutual_weight": True}.items():
        select, scaled = Nearest(mutual=mutual), cases["aitchison_scaled"]
        ours = sample_network(counts, measure=scaled, transform=PSEUDO, select=select)
        ours.edges["weight"] = 1 - ours.edges["estimate"]
        assert_allclose(at_pairs(ours, stored, "weight"), stored[column], rtol=1e-9)


def test_identical_samples_are_linked_at_distance_zero():
    counts = COUNTS.copy()
    counts.iloc[1] = 2 * counts.iloc[0]
    first = sy.fit(study_of(counts), "bray-curtis").edges.iloc[0]
    assert (first["source"], first["target"], first["estimate"]) == ("S1", "S2", 0)


def test_a_nearly_empty_sample_does_not_become_a_hub():
    counts = sy.simulate(samples=60, seed=0).study.tables["taxa"].to_frame()
    counts.iloc[0] = np.eye(100)[:2].sum(axis=0)
    assert "S1" not in set(sy.fit(study_of(counts), "aitchison").nodes["feature"])


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"select": "significant"}, "select=nearest"), ({"measure": "jeffrey"}, "transform.zeros")],
)
def test_networks_of_samples_refuse_tests_and_logs_of_zero(settings, message):
    with pytest.raises(sy.InputError, match=message):
        sample_network(COUNTS, **settings)


def test_sigmoid_weights_follow_their_formula():
    network = chosen(SoftThreshold(similarity="unsigned", power=6, midpoint=0.4))
    size = network.edges["association"].abs()
    assert len(size) == 66
    assert_allclose(network.edges["weight"], 1 / (1 + np.exp(-6 * (size - 0.4))))
