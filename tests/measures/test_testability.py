"""Testability against enumeration, SciPy, and the shares of Cougoul et al. (2019)."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from support import study_of

from syntrophy.core.method import Context
from syntrophy.measures import testability
from syntrophy.measures.nulls.prevalence import PowerLaw, expected_shares, samples_needed
from syntrophy.measures.testability import class_counts, pair_classes, reach
from syntrophy.networks import Neighborhood
from syntrophy.prepare.pipeline import prepare

SIZES = [50, 100, 300]
UNIFORM = PowerLaw(0, 1e-9).typical()


def presence(n, n_a, n_b, both):
    return np.arange(n) < n_a, (np.arange(n) >= n_a - both) & (np.arange(n) < n_a - both + n_b)


def test_the_range_of_phi_and_its_classes_agree_with_every_two_by_two_table():
    n = 16
    for n_a in range(1, n):
        for n_b in range(1, n):
            overlaps = range(max(0, n_a + n_b - n), min(n_a, n_b) + 1)
            phi = np.array([np.corrcoef(*presence(n, n_a, n_b, k))[0, 1] for k in overlaps])
            assert_allclose(testability.phi_range(n_a / n, n_b / n), (phi.min(), phi.max()))
            significant = n * phi**2 > 3.841459
            found = (significant & (phi > 0)).any(), (significant & (phi < 0)).any()
            assert tuple(reach(n_a, n_b, n, "phi")) == found


def test_fisher_classes_follow_the_tails_of_the_hypergeometric_law():
    n, a, b = 37, np.arange(38)[:, None], np.arange(38)
    found = reach(a, b, n, "fisher")
    assert_array_equal(
        found.negative, stats.hypergeom.cdf(np.maximum(a + b - n, 0), n, a, b) < 0.05
    )
    assert_array_equal(found.positive, stats.hypergeom.sf(np.minimum(a, b) - 1, n, a, b) < 0.05)


def test_pearson_minimum_is_that_of_two_constant_taxa_that_never_meet():
    assert_allclose(
        testability.pearson_minimum([0.2, 0.25, 0.6, 0], [0.3, 0.6, 0.7, 1]),
        [-0.32733, -0.70711, -1, 0],
        atol=1e-5,
    )
    assert np.corrcoef(*presence(10, 2, 3, 0))[0, 1] == pytest.approx(-0.32733, abs=1e-5)


@pytest.mark.parametrize(("n_a", "n_b"), [(10, 10), (3, 6), (15, 12), (20, 4), (20, 20)])
def test_spearman_minimum_is_that_of_columns_in_opposite_order(n_a, n_b):
    x, y = (np.maximum(np.arange(20) - 19 + count, 0) for count in (n_a, n_b))
    least, greatest = testability.correlation_range(stats.rankdata([x, y], axis=1).T)
    assert testability.spearman_minimum(n_a, n_b, 20) == pytest.approx(least[0, 1])
    assert least[0, 1] == pytest.approx(stats.spearmanr(x, y[::-1]).statistic)
    assert greatest[0, 1] == pytest.approx(stats.spearmanr(x, y).statistic)


@pytest.mark.parametrize(("n", "limit"), [(50, 0.218), (100, 0.164), (300, 0.102)])
def test_equal_prevalences_must_pass_the_published_limit(n, limit):
    counts = n * np.array([limit - 0.001, limit + 0.001])
    assert reach(counts, counts, n).full.tolist() == [False, True]


@pytest.mark.parametrize(
    ("test", "shares"), [("phi", [0.521, 0.676, 0.843]), ("abundance", [0.851, 0.904, 0.956])]
)
def test_uniform_prevalences_give_the_published_testable_shares(test, shares):
    assert_allclose([expected_shares(UNIFORM, n, test)[0] for n in SIZES], shares, atol=0.003)


def test_each_one_sided_class_stays_under_a_quarter():
    largest = max(expected_shares(UNIFORM, n, "phi")[1:3].max() for n in (10, 20, 30, *SIZES))
    assert 0.22 < largest < 0.25


@pytest.mark.parametrize(
    ("alpha", "shares"),
    [(0.05, [0.534, 0.163, 0.163, 0.140]), (0.025, [0.47, 0.174, 0.174, 0.182])],
)
def test_fisher_leaves_more_pairs_untestable_than_phi(alpha, shares):
    fisher = np.bincount(pair_classes(np.arange(1, 50), 50, "fisher", alpha).ravel()) / 49**2
    phi = expected_shares(UNIFORM, 50, "phi")
    assert_allclose(fisher, shares, atol=0.001)
    assert_allclose(phi[[1, 3]], [0.183, 0.114], atol=0.001)


@pytest.mark.parametrize(
    ("exponent", "positive_only", "none", "published"),
    [
        (-1, [0.518, 0.547, 0.570], [0.121, 0.086], 0.60),
        (-2, [0.909, 0.953, 0.983], [0.057, 0.029], 0.95),
    ],
)
def test_power_laws_put_most_negative_associations_out_of_reach(
    exponent, positive_only, none, published
):
    laws = {n: PowerLaw(exponent, 1 / n).typical() for n in SIZES}
    shares = np.array([expected_shares(laws[n], n, "phi") for n in SIZES])
    assert_allclose(shares[:, 1], positive_only, atol=0.004)
    assert_allclose(shares[:2, 3], none, atol=0.004)
    assert 1 - expected_shares(laws[100], 100)[0] == pytest.approx(published, abs=0.04)


def test_the_filtering_experiment_loses_about_seventy_percent_of_its_pairs():
    removed = 1 - expected_shares(PowerLaw(-1.5, 5 / 300).typical(), 300)[0]
    assert removed == pytest.approx(0.687, abs=0.003)


@pytest.mark.parametrize("exponent", [-2, -1, -0.5, 1])
def test_the_power_law_fit_finds_the_planted_exponent(exponent):
    rng = np.random.default_rng(0)
    grid = np.linspace(0.01, 1, 100_000)
    drawn = rng.choice(grid, 20_000, p=grid**exponent / (grid**exponent).sum())
    assert PowerLaw.fit(drawn, 0.01).exponent == pytest.approx(exponent, abs=0.04)


def test_samples_needed_inverts_the_published_share():
    assert samples_needed(UNIFORM, 0.904) == pytest.approx(100, abs=3)
    assert samples_needed(np.array([1e-5, 1e-5]), 0.5) is None


@pytest.mark.parametrize("test", ["abundance", "phi", "fisher"])
def test_class_counts_are_those_of_the_listed_pairs(test):
    occurrences = np.random.default_rng(1).integers(0, 31, 80)
    source, target = np.triu_indices(80, 1)
    listed = reach(occurrences[source], occurrences[target], 30, test).classes
    assert_array_equal(class_counts(occurrences, 30, test), np.bincount(listed, minlength=4))


def test_edges_and_forced_zeros_follow_the_rows_in_use():
    rng = np.random.default_rng(2)
    counts = (rng.random((100, 4)) < [0.08, 0.08, 0.5, 1]) * rng.integers(1, 9, (100, 4))
    data = prepare(study_of(counts), Neighborhood(), Context(0))
    columns = testability.occurrence_columns(data, np.array([0, 0, 2]), np.array([1, 2, 3]))
    assert columns["testable"].tolist() == [False, True, True]
    assert_allclose(columns["phi"], [*np.corrcoef(counts[:, :3].T > 0)[0, 1:], np.nan])
    assert np.argwhere(testability.untestable_pairs(data)).tolist() == [[0, 1], [1, 0]]
    without_first = data.take(np.flatnonzero(counts[:, 0] == 0))
    assert testability.untestable_pairs(without_first)[0, 1:].all()


def test_a_link_through_occurrence_alone_gives_the_predicted_correlation():
    rng = np.random.default_rng(3)
    latent = rng.multivariate_normal([0, 0], [[1, 0.8], [0.8, 1]], 200_000)
    found = latent > stats.norm.isf([0.3, 0.5])
    values = found * rng.gamma([4, 1], size=found.shape)
    predicted = testability.occurrence_correlation(np.corrcoef(found.T)[0, 1], 0.3, 0.5, 0.5, 1)
    assert np.corrcoef(values.T)[0, 1] == pytest.approx(predicted, abs=0.01)
