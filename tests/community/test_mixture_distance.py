import numpy as np
import pytest
from scipy import stats
from support import study_of

import syntrophy as sy
from syntrophy._solvers.pairs.rate_mixture import _on_simplex
from syntrophy.measures import PoissonGamma


def planted(n, seed=0):
    rng = np.random.default_rng(seed)
    sizes = rng.uniform(0.5, 1.5, n)
    rates = rng.gamma([6, 12, 25], [1, 4, 40], (n, 3)) * (rng.random((n, 3)) > [0.4, 0.1, 0.6])
    return 1.0 * rng.poisson(rates * sizes[:, None]), 1e4 * sizes, rates


def test_weights_solve_the_problem_on_the_simplex():
    import cvxpy as cp

    rng = np.random.default_rng(0)
    design, target = rng.dirichlet(np.ones(12), 7).T, rng.dirichlet(np.ones(12))
    w = cp.Variable(7, nonneg=True)
    cp.Problem(cp.Minimize(cp.sum_squares(design @ w - target)), [cp.sum(w) == 1]).solve()
    np.testing.assert_allclose(_on_simplex(design, target), w.value, atol=1e-4)


@pytest.mark.parametrize("resamples", [0, 20])
def test_structural_zeros_and_rates_are_recovered(resamples):
    counts, depth, rates = planted(1000)
    mixtures = PoissonGamma(resamples=resamples, cut=1).fit(counts, depth)

    np.testing.assert_allclose(mixtures.structural_zeros, (rates == 0).mean(axis=0), atol=0.03)
    for j, (weights, top) in enumerate(zip(mixtures.weights, mixtures.tops, strict=True)):
        mean = weights[1:-1] @ mixtures.ends[: top + 1].clip(0.5)
        assert mean == pytest.approx(rates[:, j].mean(), rel=0.08)


def test_a_profile_is_the_posterior_predictive_mass():
    counts, depth, _ = planted(200)
    mixtures = PoissonGamma().fit(counts[:, :1].clip(0, 8), depth)
    weights, size = mixtures.weights[0], 0.7
    shapes, rates = np.array([1, *range(1, 9)]), np.array([2] + [1] * 8)
    posterior = weights[1:-1] * stats.nbinom.pmf(3, shapes, rates / (rates + size))
    masses = stats.nbinom.pmf(np.arange(9)[:, None], shapes, rates / (rates + 1))
    masses = masses @ posterior / posterior.sum()

    (row,) = mixtures.coordinates(np.array([[3.0]]), np.array([size * depth.mean()]))

    np.testing.assert_allclose(row, [0, *masses, 1 - masses.sum()], atol=1e-6)


@pytest.mark.parametrize("profile", ["mass", "cumulative", "rate"])
def test_new_samples_are_placed_each_on_its_own(profile):
    counts, depth, _ = planted(60)
    measure = PoissonGamma(profile=profile, resamples=3)
    mixtures = measure.fit(counts[:40], depth[:40])
    counts[-1] = 1e7

    together = measure.apply(mixtures, counts[40:], depth[40:])

    assert np.isfinite(together).all()
    np.testing.assert_allclose(measure.apply(mixtures, counts[45:46], depth[45:46])[0], together[5])


def test_it_links_samples_and_refuses_proportions():
    study = study_of(planted(30)[0] + [0, 1, 0])
    settings = {"measure": "poisson-gamma", "filter.min_relative_depth": 0}
    assert len(sy.fit(study, "bray-curtis", settings=settings | {"transform": "raw"}).nodes) == 30
    with pytest.raises(sy.InputError, match="whole counts"):
        sy.fit(study, "bray-curtis", settings=settings)
