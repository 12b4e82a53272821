"""Unrelated tables in designs that make plain tests link them."""

import numpy as np
import pytest

import syntrophy as sy
from benchmarks.calibration_regression import simulated
from benchmarks.omics_studies import unrelated


def n_with_edges(method, studies):
    options = {"adjust": "age", "settings": {"pairs": "between"}, "workers": 1}
    return sum(len(sy.fit(study, method, **options).edges) > 0 for study in studies)


# At a true rate of 5%, more than 2 of 10 studies have an edge once in 87 times.
@pytest.mark.parametrize("method", ["direct", "bipartite", "mf-pccor"])
def test_one_depth_links_no_two_compositions(method):
    studies = (simulated(seed, n=300, p=8, q=8, sequenced=True)[0] for seed in range(100, 110))
    assert n_with_edges(method, studies) <= 2


@pytest.mark.parametrize("method", ["direct", "bipartite", "residual-spearman", "pairwise-linear"])
def test_drifts_link_no_two_tables_without_a_time(method):
    studies = (unrelated(seed, 8, 20, 30, 30, 0.8, timed=False) for seed in range(100, 110))
    assert n_with_edges(method, studies) <= 2


def test_the_allowance_for_drifts_needs_no_order_of_samples():
    study = unrelated(0, 8, 12, 12, 12, 0.8, timed=False)
    order = np.random.default_rng(0).permutation(96)
    tables = {name: table.take(order) for name, table in study.tables.items()}
    one, other = (
        sy.fit(s, "bipartite", settings={"select.alpha": 1}).edges["p_value"].sort_values()
        for s in (study, sy.Study(tables, study.metadata.iloc[order], study.design))
    )
    np.testing.assert_allclose(one, other, rtol=1e-6)
