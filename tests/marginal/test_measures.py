import numpy as np
import pandas as pd
import pytest
from marginal_support import COUNTS, PEERS, square
from numpy.testing import assert_allclose
from scipy import stats
from support import edge_set, needs_shared, reference_matrix, study_of

import syntrophy as sy
from syntrophy.measures.nulls.student import t_test
from syntrophy.networks import Marginal, Threshold

CORRELATIONS = ["pearson", "spearman", "kendall", "bicor"]
EVERY_PAIR = Threshold(at=0, p_values=True)


def all_pairs(values, measure, scale="counts", transform="clr"):
    method = Marginal(
        measure=measure, transform=transform, continuous="raw", select=Threshold(at=0)
    )
    return square(sy.fit(study_of(values, scale), method)) + np.eye(values.shape[1])


@pytest.mark.parametrize("measure", ["bicor", "rho"])
def test_measures_match_their_peers(measure):
    assert_allclose(all_pairs(COUNTS, measure), PEERS[measure], atol=1e-9)


@needs_shared
@pytest.mark.parametrize("name", ["pearson_clr", "spearman_clr", "bicor_clr", "rho"])
def test_measures_match_netcomi(name):
    ours = all_pairs(reference_matrix("input_top50"), name.removesuffix("_clr"))
    assert_allclose(ours, reference_matrix(f"assoc_{name}"), atol=1e-9)


@pytest.mark.parametrize(
    ("measure", "oracle"),
    [("pearson", stats.pearsonr), ("spearman", stats.spearmanr), ("kendall", stats.kendalltau)],
)
def test_estimates_and_p_values_match_scipy_on_tied_values(measure, oracle):
    ours, theirs = (
        sy.fit(study_of(COUNTS), Marginal(measure=m, select=EVERY_PAIR)) for m in (measure, oracle)
    )
    assert len(ours.edges) > 60
    assert_allclose(square(ours), square(theirs), atol=1e-12)
    tested = square(ours) * square(theirs) != 0
    assert_allclose(square(ours, "p_value")[tested], square(theirs, "p_value")[tested], rtol=1e-9)


@pytest.mark.parametrize("dof", [3, 4, 9, 100, 5000, 10**6])
def test_the_tabulated_t_test_is_students(dof):
    corr = np.concatenate([np.linspace(-0.9999, 0.9999, 9001), np.geomspace(1e-9, 0.1, 500)])
    expected = 2 * stats.t.sf(np.abs(corr) * np.sqrt((dof - 1) / (1 - corr**2)), dof - 1)
    assert_allclose(t_test(corr, dof), expected, rtol=5e-9, atol=1e-280)


def test_bicor_of_a_mostly_zero_feature_falls_back_on_pearson():
    counts = np.random.default_rng(0).poisson(0.3, (60, 4))
    assert_allclose(all_pairs(counts, "bicor", "continuous"), np.corrcoef(counts.T))


def test_adjusted_kendall_regresses_the_signs_of_sample_pairs():
    age = np.random.default_rng(0).normal(size=30)
    method = Marginal(measure="kendall", select=Threshold(at=0))
    ours = square(sy.fit(study_of(COUNTS, metadata={"age": age}), method, adjust="age"))
    values = COUNTS.to_numpy()
    signs = np.sign(values[:, None] - values).reshape(900, 12)
    gaps = (age[:, None] - age).reshape(900, 1)
    left = signs - gaps @ np.linalg.lstsq(gaps, signs)[0]
    assert_allclose(ours + np.eye(12), np.corrcoef(left.T), atol=1e-12)


def test_missing_values_give_pairwise_complete_estimates_and_tests():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(40, 5)) + rng.normal(size=(40, 1)), columns=[*"abcde"])
    frame = frame.mask(rng.uniform(size=frame.shape) < 0.3).rename(index=str)
    edges = sy.fit(study_of(frame, "continuous"), Marginal(select=EVERY_PAIR)).edges
    assert len(edges) == 10
    for edge in edges.itertuples():
        both = frame[[edge.source, edge.target]].dropna().to_numpy()
        assert_allclose([edge.estimate, edge.p_value], stats.pearsonr(*both.T))
        assert edge.n == len(both)


@pytest.mark.parametrize("gaps", [0, 0.5])
@pytest.mark.parametrize("measure", CORRELATIONS)
def test_p_values_hold_their_level_after_adjusting(measure, gaps):
    rng = np.random.default_rng(0)
    age = rng.normal(size=200)
    values = rng.normal(size=(200, 60)) + age[:, None]
    values[rng.uniform(size=200) < gaps, :50] = np.nan
    study = study_of(values, "continuous", {"age": age})
    edges = sy.fit(study, Marginal(measure=measure, select=EVERY_PAIR), adjust="age").edges
    assert 0.03 < (edges["p_value"] < 0.05).mean() < 0.07


@pytest.mark.parametrize("measure", [*CORRELATIONS, "rho"])
def test_a_feature_absent_from_a_group_has_no_edge_there(measure):
    counts = sy.simulate(samples=80, features=20, seed=0).study.tables["taxa"].to_frame()
    absent = counts.sum().idxmax()
    counts.loc[counts.index[:40], absent] = 0
    study = study_of(counts, metadata={"group": ["a"] * 40 + ["b"] * 40})
    network = sy.fit(study, measure, by="group", settings={"select": Threshold(at=0)})
    assert not any(absent in pair for pair in edge_set(network.group("a").edges))
    assert any(absent in pair for pair in edge_set(network.group("b").edges))


@pytest.mark.parametrize(
    "function",
    [lambda x, y: np.corrcoef(x, y)[0, 1], lambda values: np.corrcoef(values, rowvar=False)],
    ids=["pair", "matrix"],
)
def test_a_users_function_is_a_measure(function):
    ours = sy.fit(study_of(COUNTS), "clr-pearson", settings={"measure": function})
    assert_allclose(square(ours), square(sy.fit(study_of(COUNTS), "clr-pearson")))
    assert "<lambda>" in ours.run.settings["measure"]["function"]


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"measure": np.corrcoef}, "12 x 12 matrix"),
        ({"measure": lambda x, y: "high"}, "a number"),
        ({"measure": lambda values: np.tri(12)}, "symmetric"),
        ({"measure": lambda x, y: 0.5, "select": "significant"}, "select=bootstrap"),
        ({"measure": "rho", "select": "significant"}, "select=bootstrap"),
        ({"measure": "rho", "transform": "proportions"}, "transform=clr"),
        ({"measure": "bray-curtis"}, "transform=proportions"),
        ({"measure": "euclidean", "select": "soft-threshold"}, "select=nearest"),
        ({"filter.top": 1}, "not 1"),
    ],
)
def test_senseless_combinations_are_refused_with_a_way_out(settings, message):
    with pytest.raises(sy.InputError, match=message):
        sy.fit(study_of(COUNTS), "clr-pearson", settings=settings)
