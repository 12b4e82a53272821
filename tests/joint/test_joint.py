"""The penalised models of several groups."""

import numpy as np
import pytest
from gaussian_support import chain, draw, f1, found, independent_counts, tables
from sklearn.covariance import graphical_lasso

import syntrophy as sy

JOINT = ["joint-glasso", "joint-glasso-group", "joint-hierarchical", "joint-mixed"]
COMMON = chain(0, 16)


def groups_of(edge_lists, n, p=20, seed=0):
    rng = np.random.default_rng(seed)
    values = np.vstack([draw(edges, n, p, rng) for edges in edge_lists])
    return tables({"g": np.repeat(list("abcd")[: len(edge_lists)], n)}, y=values)


@pytest.mark.parametrize("name", JOINT)
def test_small_groups_gain_from_each_other(name):
    study = groups_of([COMMON] * 4, 40)

    joint = sy.fit(study, name, by="g")
    alone = sy.fit(study, "spiec-easi-glasso", by="g", settings={"penalty": "ebic"})

    together, apart = ([f1(net.group(g).edges, COMMON) for g in "abcd"] for net in (joint, alone))
    assert min(together) > 0.75
    assert np.mean(together) > np.mean(apart) + 0.1


@pytest.mark.parametrize("name", JOINT)
def test_an_edge_of_one_group_stays_in_it(name):
    network = sy.fit(groups_of([COMMON, [*COMMON, (18, 19)]], 400), name, by="g")

    own = network.edges.query("source == 'y18' and target == 'y19'").set_index("group")["estimate"]
    assert own["b"] > 0.2
    assert abs(own.get("a", 0)) < 0.1


def test_refitted_estimates_are_the_true_partial_correlations():
    network = sy.fit(groups_of([COMMON] * 2, 3000), "joint-glasso", by="g")

    i, j = (network.edges[end].str[1:].astype(int) for end in ("source", "target"))
    true = 0.4 * (-1) ** i * (j == i + 1)
    np.testing.assert_allclose(network.edges["estimate"], true, atol=0.05)
    assert found(network.edges) >= set(COMMON)


def test_without_groups_it_is_the_graphical_lasso():
    study = groups_of([COMMON], 100)
    corr = np.corrcoef(study.tables["y"].dense().T)
    precision = graphical_lasso(corr, 0.2, tol=1e-10, enet_tol=1e-12)[1]

    settings = {"penalty": 0.2, "continuous": "raw", "refit": False}
    network = sy.fit(study, "joint-glasso", settings=settings)

    root = np.sqrt(precision.diagonal())
    expected = np.eye(20) - precision / np.outer(root, root)
    np.testing.assert_allclose(network.graph().to_matrix(), expected, atol=1e-5)
    assert any("--by" in text for text in network.run.notes)


@pytest.mark.parametrize("rule", ["stars", "cross-validation"])
def test_the_other_tuning_rules_apply(rule):
    study = groups_of([COMMON] * 2, 100)

    network = sy.fit(study, "joint-glasso", by="g", settings={"penalty": rule})

    assert all(len(found(network.group(g).edges) & set(COMMON)) >= 13 for g in "ab")


def test_compare_fits_observed_and_permuted_groups_jointly():
    study = groups_of([chain(0, 5), [*chain(0, 5), (6, 7)]], 250, p=8)
    fused = {"penalty": 0.1, "similarity_penalty": 100}

    free = sy.compare(
        study, "joint-glasso", by="g", permutations=99, settings={"similarity_penalty": 0.1}
    )
    tied = sy.compare(study, "joint-glasso", by="g", permutations=19, settings=fused)

    assert (6, 7) in found(free.group("b").edges) - found(free.group("a").edges)
    assert found(tied.group("a").edges) == found(tied.group("b").edges)
    assert tied.differential_edges.empty


@pytest.mark.parametrize("name", ["joint-glasso", "prior-glasso"])
def test_bootstrap_resamples_each_group(name):
    study = groups_of([chain(0, 5), [*chain(0, 5), (6, 7)]], 400, p=8)

    network = sy.bootstrap(study, name, by="g", replicates=20)

    assert network.edges.iloc[:, :6].equals(sy.fit(study, name, by="g").edges.iloc[:, :6])
    own = network.group("b").edges.set_index("source").loc["y6"]
    assert own["selection_frequency"] > 0.5
    assert 0 < own["estimate_low"] < 0.4 < own["estimate_high"]
    degrees = network.nodes.query("feature == 'y6'").set_index("group")["degree_high"]
    assert degrees["b"] > 0


@pytest.mark.parametrize("name", JOINT)
def test_depth_covariates_and_subjects_make_no_edges(name):
    rng = np.random.default_rng(1)
    age, subject = rng.normal(size=160), np.arange(160) // 8
    y = rng.normal(size=(160, 15)) + age[:, None] + rng.normal(0, 2, (20, 15))[subject]
    metadata = {"g": subject % 2, "age": age, "who": subject}
    study = tables(metadata, "who", t=(independent_counts(160, 40, rng), "counts"), y=y)

    assert sy.fit(study, name, by="g", adjust="age").edges.empty


def test_a_feature_that_a_group_lacks_borrows_no_edge():
    values = groups_of([COMMON] * 2, 80).tables["y"].dense().copy()
    values[:80, 3] = np.nan
    study = tables({"g": np.repeat(["a", "b"], 80)}, y=values)

    network = sy.fit(
        study, "joint-glasso", by="g", settings={"penalty": 0.1, "similarity_penalty": 5}
    )

    assert (2, 3) in found(network.group("b").edges) - found(network.group("a").edges)


def test_platforms_share_edges_and_differences():
    rng = np.random.default_rng(2)
    truth = {"a": chain(0, 10), "b": [*chain(0, 10), (12, 13)]}
    platforms = {
        name: np.vstack([draw(truth[g], 100, 15, rng) for g in "ab"]) for name in ("u", "v", "w")
    }
    study = tables({"g": np.repeat(["a", "b"], 100)}, prefix="y", **platforms)

    edges = sy.fit(study, "joint-two-way", by="g").edges

    assert (edges["source_table"] == edges["target_table"]).all()
    parts = edges[edges["estimate"].abs() > 0.1].groupby(["group", "source_table"])
    assert [found(part) for _, part in parts] == [set(truth[g]) for g in "aaabbb"]
    with pytest.raises(sy.InputError, match="same features"):
        sy.fit(tables(**platforms), "joint-two-way")
