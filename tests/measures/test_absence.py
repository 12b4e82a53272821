"""The choice of samples, and the testability filter."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import edge_set, study_of

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.measures.absence import WherePresent, absence_columns, treating_absence
from syntrophy.measures.compositional.sparcc import SparCC
from syntrophy.measures.correlation import Kendall, Pearson, Spearman
from syntrophy.measures.occurrence import Fisher
from syntrophy.measures.testability import untestable_pairs
from syntrophy.networks import Marginal
from syntrophy.prepare.pipeline import prepare

CONTEXT = Context(0)


def patchy(n=80):
    rng = np.random.default_rng(0)
    amounts = np.ceil(np.exp(rng.normal(size=(n, 1)) + rng.normal(2, 1, (n, 4))))
    return amounts * (rng.random((n, 4)) < [0.8, 0.7, 0.9, 0.05])


def network(study, samples, measure=None, transform="depth-aware"):
    settings = {"samples": samples, "measure": measure or "spearman", "transform": transform}
    return sy.fit(study, "spearman", settings=settings)


@pytest.mark.parametrize(
    ("inner", "oracle"),
    [(Pearson(), stats.pearsonr), (Spearman(), stats.spearmanr), (Kendall(), stats.kendalltau)],
)
def test_where_present_is_the_measure_of_the_shared_samples(inner, oracle):
    counts, measure = patchy(), WherePresent(measure=inner)
    data = prepare(study_of(counts), Marginal(), CONTEXT)
    both = counts[(counts[:, :2] > 0).all(axis=1)]
    matrix, expected = measure.matrix(data, CONTEXT), oracle(both[:, 0], both[:, 1])
    p_values = measure.p_values(data, matrix, CONTEXT)
    assert_allclose([matrix[0, 1], p_values[0]], [expected.statistic, expected.pvalue])
    assert matrix[0, 3] == 0
    assert np.isnan(p_values[2])
    assert absence_columns(measure, data, np.array([0]), np.array([1]))["n"] == len(both)


def test_where_present_adjusts_within_the_shared_samples():
    from statsmodels.formula.api import ols

    counts = patchy()
    sheet = {"age": np.random.default_rng(1).normal(size=80), "person": np.arange(80) // 4}
    study = study_of(counts, metadata=sheet, subject="person")
    data, measure = prepare(study, Marginal(), CONTEXT, adjust="age"), WherePresent()
    frame = pd.DataFrame(sheet | {"x": counts[:, 0], "y": counts[:, 1]}).query("x > 0 and y > 0")
    expected = ols("y ~ x + age + C(person)", frame).fit().pvalues["x"]
    assert_allclose(measure.p_values(data, measure.matrix(data, CONTEXT), CONTEXT)[0], expected)


def test_each_choice_finds_the_effect_planted_for_it_and_not_the_other():
    rng = np.random.default_rng(2)
    logs, found = rng.normal(6, 1, (300, 40)), rng.random((300, 40)) < 0.6
    found[:250, 1], logs[:, 3] = found[:250, 0], (logs[:, 2] * 3 + logs[:, 3]) / 4
    study = study_of(np.round(np.exp(logs)) * found)
    occurrence, abundance = frozenset(["T0", "T1"]), frozenset(["T2", "T3"])
    assert edge_set(network(study, "presence").edges) & {occurrence, abundance} == {occurrence}
    assert edge_set(network(study, "present").edges) & {occurrence, abundance} == {abundance}


@pytest.mark.parametrize("margins", ["log-normal", "rare", "dominant"])
@pytest.mark.parametrize("samples", ["present", "presence"])
def test_either_choice_keeps_its_level_at_uneven_depth(samples, margins):
    study = sy.simulate(graph="null", margins=margins, seed=3).study
    measure = treating_absence(Spearman(), samples, testable_only=False)
    data = prepare(study, Marginal(transform="depth-aware"), CONTEXT)
    p_values = measure.p_values(data, measure.matrix(data, CONTEXT), CONTEXT)
    assert 0.005 < (p_values <= 0.05).sum() / np.isfinite(p_values).sum() < 0.07
    assert len(network(study, samples).edges) <= 1


def test_presence_against_a_continuous_feature_is_point_biserial():
    study = sy.simulate(margins="zinb", features=10, omics={"mtb": 2}, seed=4).study
    data = prepare(study, Marginal(), CONTEXT)
    matrix = treating_absence(Pearson(), "presence", testable_only=False).matrix(data, CONTEXT)
    expected = stats.pointbiserialr(data.values[:, 0] > 0, data.values[:, -1]).statistic
    assert matrix[0, -1] == pytest.approx(expected)


@pytest.mark.parametrize(("inner", "test"), [(Spearman(), "abundance"), (Fisher(), "fisher")])
def test_the_filter_tests_only_the_fully_testable_pairs(inner, test):
    data = prepare(sy.simulate(margins="rare", features=30, seed=5).study, Marginal(), CONTEXT)
    measure, left_out = treating_absence(inner, "all", True), untestable_pairs(data, test)
    matrix = measure.matrix(data, CONTEXT)
    assert 0.2 < left_out.mean() < 0.9
    assert_array_equal(matrix, inner.matrix(data, CONTEXT) * ~left_out)
    untested = np.isnan(measure.p_values(data, matrix, CONTEXT))
    assert_array_equal(untested, left_out[np.triu_indices(len(matrix), 1)])


@pytest.mark.parametrize(
    ("inner", "message"), [(SparCC(), "all taxa in all samples"), (Fisher(), "does not vary")]
)
def test_a_choice_of_samples_is_refused_where_it_makes_no_sense(inner, message):
    with pytest.raises(sy.InputError, match=message):
        network(study_of(patchy()), "present", inner, "raw")


@pytest.mark.parametrize("name", ["direct", "spearman", "sparcc", "spiec-easi-mb"])
def test_edges_say_whether_both_signs_were_testable_and_give_phi(name):
    rng = np.random.default_rng(6)
    counts = rng.poisson(rng.lognormal(5, 1, (100, 30)))
    counts[:, 1] = rng.poisson(counts[:, 0])
    counts[:88, 2], counts[:89, 3] = 0, 0
    edges = sy.fit(study_of(counts), name).edges.set_index(["source", "target"])
    assert edges.loc[("T0", "T1"), "testable"]
    assert np.isnan(edges.loc[("T0", "T1"), "phi"])
    assert not edges.loc[("T2", "T3"), "testable"]
    assert_allclose(edges.loc[("T2", "T3"), "phi"], np.corrcoef(counts[:, 2:4].T > 0)[0, 1])


@pytest.mark.parametrize("name", ["clr-pearson", "spiec-easi-mb", "spiec-easi-glasso", "gcoda"])
def test_the_filter_leaves_only_testable_edges(name):
    study = sy.simulate(margins="rare", features=40, seed=5).study
    settings = {"select.at": 0.1} if name == "clr-pearson" else {"penalty": 0.1}
    assert not sy.fit(study, name, settings=settings).edges["testable"].all()
    filtered = sy.fit(study, name, settings=settings | {"testable_only": True})
    assert len(filtered.edges)
    assert filtered.edges["testable"].all()
    assert any("not fully testable" in note for note in filtered.run.notes)


def test_edges_among_shared_samples_count_those_samples():
    counts = patchy()
    settings = {"samples": "present", "select.at": 0}
    edges = sy.fit(study_of(counts), "clr-pearson", settings=settings).edges
    n = edges.set_index(["source", "target"]).loc[("T0", "T1"), "n"]
    assert n == (counts[:, :2] > 0).all(axis=1).sum()


def test_mic_can_find_a_lone_pair():
    counts = np.random.default_rng(7).lognormal(5, 1, (60, 20)).round()
    counts[:, 1] = counts[:, 0] * 2
    assert frozenset(["T0", "T1"]) in edge_set(sy.fit(study_of(counts), "mic").edges)


@pytest.mark.parametrize("name", ["pearson", "spearman", "kendall", "bicor"])
def test_closure_links_no_independent_taxa_where_present(name):
    study = sy.simulate(graph="null", features=10, samples=500, margins="log-normal").study
    assert sy.fit(study, name, settings={"samples": "present"}).edges.empty


@pytest.mark.parametrize("name", ["mutual-information", "taxon-bray-curtis"])
def test_shuffles_where_present_find_linked_amounts_and_ignore_linked_occurrence(name):
    rng = np.random.default_rng(8)
    logs, found = rng.normal(6, 1, (150, 40)), rng.random((150, 40)) < 0.7
    found[:, 1], logs[:, 3] = found[:, 0], logs[:, 2] + logs[:, 3] / 9 - 0.7
    counts = np.round(np.exp(logs)) * found
    counts[:, :12] *= 3
    settings = {"samples": "present", "filter.top": 12}
    edges = sy.fit(study_of(counts), name, settings=settings).edges
    assert edge_set(edges) == {frozenset(["T2", "T3"])}
