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
from syntrophy.measures.correlation import Kendall, Pearson, Spearman
from syntrophy.measures.occurrence import Fisher
from syntrophy.measures.sparcc import SparCC
from syntrophy.measures.testability import untestable_pairs
from syntrophy.networks import Marginal
from syntrophy.prepare.pipeline import prepare

CONTEXT = Context(0)


def patchy(n=80):
    rng = np.random.default_rng(0)
    amounts = np.ceil(np.exp(rng.normal(size=(n, 1)) + rng.normal(2, 1, (n, 4))))
    return amounts * (rng.random((n, 4)) < [0.8, 0.7, 0.9, 0.05])


def network(study, samples, measure=None, transform="depth-aware"):
    measure = treating_absence(measure or Spearman(), samples, testable_only=False)
    return sy.fit(study, Marginal(transform=transform, measure=measure, select="significant"))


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
