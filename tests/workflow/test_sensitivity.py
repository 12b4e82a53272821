"""The consensus of a grid, against its variants fitted one by one."""

import numpy as np
import pandas as pd
import pytest
from support import edge_set

import syntrophy as sy
from syntrophy.workflow.stability.consensus import supported


@pytest.fixture(scope="module")
def truth():
    return sy.simulate(samples=150, features=40, seed=2)


def edges_of(study, method, settings=None):
    return edge_set(sy.fit(study, method, settings=settings, workers=1).edges)


def test_the_consensus_is_the_majority_and_agreement_is_the_jaccard_index(truth):
    methods = ["direct", "spiec-easi-mb", "clr-pearson"]
    a, b, c = (edges_of(truth.study, method) for method in methods)
    consensus = sy.sensitivity(truth.study, methods, workers=1)
    assert edge_set(consensus.edges) == a & b | a & c | b & c
    assert edge_set(consensus.edges.query("support == 1")) == a & b & c
    expected = [len(x & y) / len(x | y) for x, y in [(a, b), (a, c), (b, c)]]
    assert list(consensus.details["agreement"]["edge_jaccard"]) == pytest.approx(expected)
    assert list(consensus.details["variants"]["edges"]) == [len(a), len(b), len(c)]
    hubs = [sy.analyze(sy.fit(truth.study, method)).nodes["hub"].sum() for method in methods]
    assert consensus.nodes["hub_support"].sum() == pytest.approx(sum(hubs) / 3)
    assert sum(hubs) > 0
    assert consensus.nodes["degree"].sum() == 2 * len(consensus.edges)


def test_a_setting_varies_the_methods_that_have_it_and_each_method_has_one_vote(truth):
    levels = [0.01, 0.05, 0.1]
    consensus = sy.sensitivity(
        truth.study, ["direct", "clr-pearson"], grid={"fdr": levels}, min_support=0.1, workers=1
    )
    names = [f"direct fdr={level}" for level in levels] + ["clr-pearson"]
    assert list(consensus.details["variants"]["variant"]) == names
    marginal = edges_of(truth.study, "clr-pearson") - edges_of(truth.study, "direct", {"fdr": 0.1})
    assert marginal
    assert marginal <= edge_set(consensus.edges.query("support == 0.5"))


def test_variants_with_other_nodes_are_matched_by_name(truth):
    grid = {"filter.min_prevalence": [0.7, 0.1]}
    consensus = sy.sensitivity(truth.study, "clr-pearson", grid=grid, workers=1)
    strict, loose = (
        edges_of(truth.study, "clr-pearson", {"filter.min_prevalence": share})
        for share in (0.7, 0.1)
    )
    assert edge_set(consensus.edges) == strict & loose
    sizes = consensus.details["variants"]["nodes"]
    assert consensus.details["agreement"]["shared_nodes"][0] == sizes[0] < len(consensus.nodes)


def test_opposite_signs_do_not_support_each_other():
    every = pd.DataFrame(
        {"variant": list("abcab"), "source": "x", "target": list("yyyzz"), "n": 9}
    ).assign(source_table="t", target_table="t", estimate=[0.2, 0.4, -0.9, 0.5, -0.5])
    edges = supported(every, dict.fromkeys("abc", 1 / 3), 0.1, "association")
    assert list(edges["target"]) == ["y"]
    np.testing.assert_allclose(edges[["estimate", "support", "opposed"]], [[0.3, 2 / 3, 1 / 3]])


def test_a_variant_that_fails_is_reported_and_empty_ones_are_counted(truth):
    grid = {"filter.min_samples": [3, 4, 10_000], "select.at": 0.999}
    consensus = sy.sensitivity(truth.study, "clr-pearson", grid=grid, workers=1)
    assert list(consensus.details["variants"]["error"].notna()) == [False, False, True]
    assert any("1 variant could not be fitted" in text for text in consensus.notes)
    assert consensus.edges.empty


@pytest.mark.parametrize(
    ("methods", "grid", "message"),
    [
        (["direct", "direct"], None, "nothing to vary"),
        ("direct", {"fdrr": [0.1, 0.2]}, "Did you mean 'fdr'"),
        ("direct", {"fdr": [0.1, 7]}, "not 7"),
        ("direct", {"fdr": []}, "no value"),
        (["clr-pearson", "bray-curtis"], None, "different kinds"),
    ],
)
def test_a_grid_that_makes_no_sense_is_refused(truth, methods, grid, message):
    with pytest.raises(sy.InputError, match=message):
        sy.sensitivity(truth.study, methods, grid=grid, workers=1)
