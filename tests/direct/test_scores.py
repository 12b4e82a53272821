from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import sparse, stats

import syntrophy as sy
from syntrophy._solvers.pairs.skew import unskewed
from syntrophy.core.method import Context
from syntrophy.prepare.scores import CensoredScores, normal_scores


def test_tied_values_get_the_mean_of_a_normal_over_their_share_and_gaps_stay():
    values = np.array([[3.0], [1.0], [np.nan], [1.0], [7.0]])

    scores = normal_scores(values, np.zeros((5, 1), dtype=bool))[:, 0]

    shares = [(0.5, 0.75), (0, 0.5), (np.nan, np.nan), (0, 0.5), (0.75, 1)]
    assert_allclose(scores, [stats.truncnorm.mean(*stats.norm.ppf(share)) for share in shares])


def test_scores_recover_a_normal_censored_at_each_samples_own_limit():
    rng = np.random.default_rng(0)
    latent, limit = rng.normal(size=(20_000, 1)), rng.uniform(-1.5, 1, (20_000, 1))
    censored = latent < limit

    scores = normal_scores(np.maximum(latent, limit), censored)

    expected = np.where(censored, -stats.norm.pdf(limit) / stats.norm.cdf(limit), latent)
    assert np.abs(scores - expected).mean() < 0.02


def test_a_sparse_table_scores_like_a_dense_one():
    table = sy.simulate(samples=40, features=20, margins="zinb").study.tables["taxa"]
    columns = np.flatnonzero(table.occurrences >= 3)
    thin = replace(table, values=sparse.csr_array(table.values))
    first, second = (CensoredScores().apply(t, columns, Context(0)) for t in (table, thin))
    assert_allclose(first.values, second.values)


@pytest.mark.parametrize("skewness", [0.2, 1.0])
def test_the_long_tail_is_that_of_a_gamma_and_never_thinner(skewness):
    statistics = np.array([[2.0, 4.0], [6.0, -3.0]])

    skew, dof = np.full(2, np.sqrt(skewness)), 1e10
    scores = unskewed(statistics / np.sqrt(dof), np.zeros((2, 2)), skew, skew, dof)

    exact = stats.norm.isf(stats.pearson3.sf(statistics.ravel()[:3], skewness))
    assert_allclose(scores.ravel()[:3], exact - skewness / 6, atol=0.05)
    assert scores[1, 1] == pytest.approx(-3)


@pytest.mark.parametrize("dof", [30, 150])
def test_without_skew_the_scores_are_those_of_the_t_test(dof):
    corr = np.array([[1.0, 2.0, 3.0]]) / np.sqrt(dof)

    scores = unskewed(corr, np.zeros((1, 3)), np.zeros(1), np.zeros(3), float(dof))

    t = corr * np.sqrt((dof - 1) / (1 - corr**2))
    assert_allclose(scores, stats.norm.isf(stats.t.sf(t, dof - 1)), rtol=0.02)
