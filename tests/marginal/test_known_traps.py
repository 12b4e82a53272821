"""Places where other programs are known to go wrong, and that no other test visits."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from support import edge_set, study_of

import syntrophy as sy

STUDY = sy.simulate(samples=120, features=25, seed=2).study


def test_ccrepe_gives_q_values_up_to_one_in_the_order_of_its_p_values():
    settings = {"select": "threshold", "select.at": 0, "select.p_values": True}
    edges = sy.fit(STUDY, "ccrepe", settings=settings | {"measure.resamples": 30}).edges
    q_values = edges.dropna(subset="p_value").sort_values("p_value")["q_value"]
    assert q_values.between(0, 1).all()
    assert q_values.is_monotonic_increasing
    assert q_values.iloc[0] < 0.05 < q_values.iloc[-1]


def test_the_limit_on_the_local_false_discovery_rate_is_obeyed():
    strict, usual, loose = (
        sy.fit(STUDY, "pearson", settings={"select.correction": "Local-FDR", "select.alpha": a})
        for a in (0.01, None, 0.9)
    )
    assert edge_set(strict.edges) < edge_set(usual.edges) < edge_set(loose.edges)
    assert usual.edges["q_value"].max() <= 0.2


def test_samples_keep_their_groups_under_a_filter_and_a_reversed_sample_sheet():
    counts = STUDY.tables["taxa"].to_frame()
    sheet = pd.DataFrame({"group": ["no"] * 70 + ["yes"] * 50}, counts.index)
    settings = {"filter.deepest": 80, "filter.top": 10, "select.at": 0}
    network = sy.fit(sy.read(counts, metadata=sheet[::-1]), "rho", by="group", settings=settings)
    deepest = sheet.loc[counts.sum(axis=1).nlargest(80).index, "group"]
    assert network.edges.groupby("group")["n"].max().to_dict() == deepest.value_counts().to_dict()
    assert network.nodes.groupby("group").size().tolist() == [10, 10]


def test_graphical_lasso_edges_are_partial_not_marginal_correlations():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(200, 1)) + rng.normal(size=(200, 4))
    edges = sy.fit(study_of(values, "continuous"), "spiec-easi-glasso", settings={"penalty": 1e-6})
    precision = np.linalg.inv(np.cov(values.T))
    partial = np.eye(4) - precision / np.sqrt(np.outer(*[precision.diagonal()] * 2))
    assert_allclose(edges.graph().to_matrix(), partial, atol=1e-4)


def test_a_test_of_lasso_coefficients_is_refused_with_a_method_that_has_one():
    with pytest.raises(sy.InputError, match="'direct'"):
        sy.fit(STUDY, "spiec-easi-mb", settings={"select": "significant"})


def test_the_filter_does_not_move_log_ratio_correlations():
    every, few = (
        sy.fit(STUDY, "clr-pearson", settings={"select.at": 0, "filter.top": top}).edges
        for top in (25, 5)
    )
    both = few.merge(every, on=["source", "target"])
    assert len(both) == 10
    assert_allclose(both["estimate_x"], both["estimate_y"])
