"""The tests themselves, on statistics that cost nothing, so that error rates are sharp."""

import numpy as np
import pytest
from scipy import stats
from sklearn.metrics import adjusted_rand_score

from syntrophy._resample.relabel import Relabelling
from syntrophy.core.method import Context
from syntrophy.workflow.comparison import agreement
from syntrophy.workflow.comparison.family import Family
from syntrophy.workflow.comparison.parametric import discordant, fisher_test
from syntrophy.workflow.comparison.permutation import Plan, permutation_tests


def outcome(values, groups, family, summary=np.mean, permutations=99, seed=0, **plan):
    def measure(labels, _):
        rows = [summary(values[labels == group], axis=0) for group in range(groups.max() + 1)]
        return {family.name: np.array(rows)}

    plan = {"fdr": 0.05, "centre": True, "early_stop": False, "context": Context(seed)} | plan
    design, observed = Relabelling.of(groups, None, None), measure(groups, None)
    tested = permutation_tests(measure, observed, [family], design, Plan(permutations, **plan), "")
    return tested.families[family.name], tested.tally.attempted


def pooled(n_tests):
    return Family("edges", np.zeros(n_tests, int), own=False)


def test_enumerated_p_values_equal_scipys_exact_test_despite_float_ties():
    values = np.random.default_rng(0).integers(0, 4, (10, 30)) * 0.1
    groups = np.repeat([0, 1], 5)
    found, n_run = outcome(values, groups, Family("x"), permutations=999, centre=False)

    def distance(first, second, axis):
        return np.abs(first.sum(axis) - second.sum(axis))

    whole = np.rint(values * 10)
    exact = stats.permutation_test((whole[:5], whole[5:]), distance, alternative="greater")
    assert n_run == 251
    np.testing.assert_allclose(found.p_value, exact.pvalue)


@pytest.mark.parametrize("sizes", [(10, 50), (10, 20, 30)])
def test_p_values_are_uniform_for_a_statistic_that_grows_with_group_size(sizes):
    values = np.random.default_rng(1).exponential(size=(60, 4000))
    found, _ = outcome(values, np.repeat(np.arange(len(sizes)), sizes), Family("x"), np.sum)
    assert 0.04 < np.mean(found.p_value <= 0.05) < 0.06
    assert 0.47 < np.mean(found.p_value <= 0.5) < 0.53


def test_centring_finds_a_change_that_the_size_of_the_groups_would_hide():
    groups = np.repeat([0, 1], [10, 50])
    values = np.random.default_rng(2).normal(5, 1, (60, 200)) + 1.5 * (groups == 0)[:, None]
    centred, plain = (outcome(values, groups, Family("x"), np.sum, centre=c)[0] for c in (1, 0))
    assert np.mean(centred.p_value <= 0.05) > 0.9
    assert np.mean(plain.p_value <= 0.05) == 0


def test_a_pooled_null_holds_its_level_with_rare_skewed_and_constant_statistics():
    groups, rng, hits = np.repeat([0, 1], [10, 30]), np.random.default_rng(3), 0
    for seed in range(200):
        values = rng.lognormal(size=(40, 60)) * (rng.random((40, 60)) < np.linspace(0, 1, 60) ** 3)
        hits += (outcome(values, groups, pooled(60), seed=seed)[0].q_value <= 0.05).any()
    assert 2 <= hits <= 16


def test_a_pooled_null_finds_one_change_among_thousands_where_own_nulls_cannot():
    groups, rng = np.repeat([0, 1], 50), np.random.default_rng(4)
    values = rng.normal(size=(100, 3000)) * rng.uniform(1, 3, 3000)
    values[:, 7] = 2 * rng.normal(size=100) + 5 * groups
    found, _ = outcome(values, groups, pooled(3000))
    assert np.flatnonzero(found.q_value <= 0.05).tolist() == [7]
    assert found.p_value[7] == 1 / (100 * 3000)
    assert outcome(values, groups, Family("x"))[0].q_value.min() > 0.05


def test_an_undefined_statistic_is_not_counted_as_a_small_one():
    family, state, observed = Family("x"), {}, np.array([1, np.nan])
    for statistic in [np.nan] * 50 + [0, 2, 0]:
        family.count(state, np.full(2, statistic), observed)
    np.testing.assert_equal(family.significance(state, observed).p_value, [0.5, np.nan])


def test_early_stopping_saves_most_permutations_and_changes_no_conclusion():
    groups, rng, lengths = np.repeat([0, 1], 10), np.random.default_rng(5), []
    options = {"family": Family("x", headline=True), "permutations": 599}
    for seed in range(60):
        values = rng.normal(size=(20, 1))
        early, length = outcome(values, groups, seed=seed, early_stop=True, **options)
        lengths.append(length)
        if early.p_value[0] < 0.2:
            full, _ = outcome(values, groups, seed=seed, **options)
            assert (early.p_value <= 0.05) == (full.p_value <= 0.05)
    assert np.median(lengths) == 200
    assert outcome(values + 9 * groups[:, None], groups, early_stop=True, **options)[1] == 599


@pytest.mark.parametrize("sizes", [(20, 100), (20, 40, 60)])
def test_fishers_test_holds_its_level(sizes):
    rng, z = np.random.default_rng(6), []
    for n in sizes:
        first = rng.normal(size=(n, 5000))
        z.append(np.arctanh(stats.pearsonr(first, first + rng.normal(size=first.shape)).statistic))
    p_values = fisher_test(np.array(z), np.array(sizes) - 1.0).p_value
    assert 0.04 < np.mean(p_values <= 0.05) < 0.06


def test_discordant_recovers_the_posterior_of_a_planted_mixture():
    rng, centres = np.random.default_rng(7), np.array([0, -0.6, 0.6])
    mix = np.array([[0.7, 0.02, 0.02], [0.02, 0.1, 0.01], [0.02, 0.01, 0.1]])
    z = rng.normal(centres[np.array(np.divmod(rng.choice(9, 5000, p=mix.ravel()), 3))], 0.12)
    first, second = stats.norm.pdf(z[:, :, None], centres, 0.12)
    joint = first[:, :, None] * second[:, None, :] * mix
    truth = 1 - np.trace(joint, axis1=1, axis2=2) / joint.sum(axis=(1, 2))
    assert np.abs(discordant(z).statistic - truth).mean() < 0.003


def test_agreement_matches_scikit_learn_and_the_hypergeometric_law():
    rng = np.random.default_rng(8)
    first, second = rng.integers(0, 4, (2, 50))
    second[:20] = first[:20]
    assert agreement.adjusted_rand(first, second) == pytest.approx(
        adjusted_rand_score(first, second)
    )
    a, b = first == 0, second == 0
    expected = stats.hypergeom.sf((a & b).sum() - 1, 50, a.sum(), b.sum())
    assert agreement.chance_of_overlap(a, b) == pytest.approx(expected)
    assert agreement.chance_of_agreement(first, first, rng) == 0.001
    null = [agreement.chance_of_agreement(first, rng.permutation(second), rng) for _ in range(100)]
    assert stats.kstest(null, "uniform").pvalue > 0.01
