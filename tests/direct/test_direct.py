from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import edge_set, needs_shared, reference, reference_matrix, study_of

import syntrophy as sy
from syntrophy._solvers.graphical.partials import given_neighbours, refit, signed_geometric_mean

GRAPHS = ("band", "cluster", "scale-free")


def false_share_and_recall(n_tables, adjust=None, **scenario):
    rows = []
    for seed in range(n_tables):
        simulation = sy.simulate(seed=seed, **{"graph": GRAPHS[seed % 3]} | scenario)
        found = edge_set(sy.fit(simulation.study, adjust=adjust, workers=1).edges)
        planted = edge_set(simulation.edges)
        rows.append(
            [len(found - planted) / max(len(found), 1), len(found & planted) / len(planted)]
        )
    return np.mean(rows, axis=0)


def test_partial_correlations_are_exact_given_the_true_neighbours():
    partial = sy.simulate(features=12, graph="cluster").partial_correlations
    covariance = np.linalg.inv(np.eye(12) - partial)
    corr = covariance / np.sqrt(np.outer(np.diag(covariance), np.diag(covariance)))
    size, predictor = (partial != 0).sum(axis=1), np.argsort(partial == 0, axis=1, kind="stable")
    value, variance = refit(corr, size, predictor)

    none = np.zeros(12)
    tested, estimate = np.empty((2, 12, 12))
    errors = variance, none, none, 0 * corr, 99
    given_neighbours(0, 12, corr, size, predictor, value, *errors, tested, estimate)
    signed_geometric_mean(0, 12, estimate)

    assert_allclose(estimate, partial + np.eye(12), atol=1e-8)


@pytest.mark.parametrize(
    "margins",
    ["log-normal", "zinb", "rare", "structural-zeros", "dominant", "dirichlet-multinomial"],
)
def test_independent_taxa_rarely_get_an_edge(margins):
    studies = (sy.simulate(features=50, graph="null", margins=margins, seed=s) for s in range(50))
    with_edges = sum(len(sy.fit(s.study, workers=1).edges) > 0 for s in studies)
    assert stats.binomtest(with_edges, 50, 0.05, alternative="greater").pvalue > 0.01


@pytest.mark.parametrize("margins", ["log-normal", "zinb"])
def test_p_values_of_unlinked_pairs_hold_their_level(margins):
    unlinked = []
    for seed in range(6):
        simulation = sy.simulate(features=60, graph=GRAPHS[seed % 3], margins=margins, seed=seed)
        edges, planted = (
            sy.fit(simulation.study, settings={"fdr": 1}).edges,
            edge_set(simulation.edges),
        )
        pairs = zip(edges["source"], edges["target"], edges["p_value"], strict=True)
        unlinked += [p for *pair, p in pairs if frozenset(pair) not in planted]
    assert len(unlinked) > 9_000
    for level in (0.05, 0.01):
        assert level / 4 < np.mean(np.array(unlinked) <= level) <= level


@pytest.mark.parametrize(
    ("scenario", "least_recall"),
    [
        ({"samples": 150}, 0.5),
        ({"samples": 2_000, "features": 60}, 0.9),
        ({"samples": 2_000, "features": 60, "margins": "zinb"}, 0.7),
        ({"samples": 400, "features": 10}, 0.7),
        ({"samples": {"a": 200, "b": 200}, "shift": 1}, 0.75),
        ({"samples": 150, "features": 60, "repeats": 5}, 0.55),
        ({"samples": 200, "features": 40, "omics": {"metabolites": 40}}, 0.7),
    ],
    ids=["usual", "large", "zero-inflated", "ten taxa", "hidden groups", "repeats", "two tables"],
)
def test_planted_edges_are_found_with_few_false_ones(scenario, least_recall):
    false_share, recall = false_share_and_recall(12, **scenario)
    assert false_share <= 0.10
    assert recall >= least_recall


def test_adjusting_for_a_covariate_removes_the_edges_that_it_causes():
    scenario = {"samples": 400, "features": 15, "covariate_effect": 0.7}
    assert false_share_and_recall(12, **scenario)[0] > 0.2
    assert false_share_and_recall(12, "age", **scenario)[0] <= 0.10


def test_zeros_that_fall_at_random_are_recognised_and_censored_ones_are_not():
    def discounted(margins):
        study = sy.simulate(samples=1_000, margins=margins).study
        return any("zeros" in note for note in sy.fit(study).notes)

    assert discounted("structural-zeros")
    assert not discounted("zinb")


def test_a_hub_is_not_taken_for_a_hidden_factor():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(1_000, 100))
    values[:, 1:61] += 0.33 * values[:, :1]

    edges = sy.fit(study_of(values, "continuous")).edges

    assert (edges["source"] == "T0").sum() >= 57
    assert len(edges) <= 66


def test_estimates_are_the_planted_partial_correlations():
    simulation = sy.simulate(samples=2_000, features=60, graph="cluster", depth=(10**6, 10**7))
    both = sy.fit(simulation.study).edges.merge(simulation.edges, on=["source", "target"])
    assert len(both) >= 55
    assert np.abs(both["estimate_x"] - both["estimate_y"]).mean() < 0.03


def test_proportions_give_the_network_of_the_counts():
    counts = sy.simulate().study.tables["taxa"].to_frame()
    shares = counts.div(counts.sum(axis=1), axis=0)
    first, second = (
        edge_set(sy.fit(study).edges)
        for study in (study_of(counts), study_of(shares, "proportions"))
    )
    assert len(first & second) / len(first | second) > 0.9


def test_missing_values_are_skipped_and_each_edge_says_how_many_samples_it_had():
    simulation = sy.simulate(samples=300, features=20, omics={"mtb": 20})
    table = simulation.study.tables["mtb"]
    gaps = np.random.default_rng(0).uniform(size=table.shape) < 0.15
    tables = {
        **simulation.study.tables,
        "mtb": replace(table, values=np.where(gaps, np.nan, table.values)),
    }

    edges = sy.fit(replace(simulation.study, tables=tables)).edges

    assert len(edge_set(edges) & edge_set(simulation.edges)) >= max(30, 0.9 * len(edges))
    seen = pd.DataFrame(~gaps, columns=table.features.index)
    inside = edges.query("source_table == 'mtb'").iloc[0]
    assert inside["n"] == (seen[inside["source"]] & seen[inside["target"]]).sum()


@pytest.mark.parametrize("shape", [(5, 2), (6, 40), (30, 2)])
def test_tiny_tables_give_an_empty_network(shape):
    counts = np.random.default_rng(0).poisson(20, shape)
    assert sy.fit(study_of(counts)).edges.empty


@needs_shared
def test_edges_on_a_real_table_are_supported_by_the_de_biased_lasso():
    """An independent estimator (after Liu 2013) on the 50 most abundant American Gut taxa."""
    edges = sy.fit(study_of(reference_matrix("input_top50"))).edges
    both = edges.merge(
        reference("direct_recipe_top50"), left_on=["source", "target"], right_on=["a", "b"]
    )
    assert len(both) == len(edges) >= 20
    assert (np.sign(both["estimate"]) == np.sign(both["R"])).all()
    assert (both["p"] < 0.05).mean() >= 0.9


def test_a_table_of_several_bands_gives_one_result_on_any_number_of_workers(monkeypatch):
    study = sy.simulate(samples=80, features=70, seed=2).study
    whole = sy.fit(study, workers=1).edges
    monkeypatch.setattr("syntrophy._resample.bands._BAND_ROWS", 16)

    banded = sy.fit(study, workers=1).edges

    assert len(whole) > 10
    pd.testing.assert_frame_equal(banded, whole, rtol=1e-6)
    pd.testing.assert_frame_equal(sy.fit(study, workers=2).edges, banded, check_exact=True)


def test_taxa_that_a_group_hardly_has_get_no_edges_there():
    sizes = {"a": 50, "b": 50, "c": 50}
    studies = (
        sy.simulate(samples=sizes, features=150, graph="null", margins="rare", seed=seed).study
        for seed in range(10)
    )
    with_edges = sum(sy.fit(s, by="group", workers=1).edges["group"].nunique() for s in studies)
    assert stats.binomtest(with_edges, 30, 0.05, alternative="greater").pvalue > 0.05
