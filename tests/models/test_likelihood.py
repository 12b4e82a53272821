"""The likelihood engine against scipy's densities, statsmodels' fits and plain integration."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import special, stats

from syntrophy._solvers.regression import likelihood_kernels as kernels
from syntrophy._solvers.regression.likelihood import Likelihood, _Problem

N = 120
RNG = np.random.default_rng(1)
X = np.column_stack([np.ones(N), RNG.integers(2, size=N), RNG.normal(40, 10, N)])
OFFSET, GROUPS = RNG.normal(0, 0.4, N), RNG.permutation(np.arange(N) % 20)
TRIALS, WEIGHTS = RNG.integers(20, 200, N).astype(float), RNG.uniform(0.5, 2, N)
CASES = [
    ("gaussian", "plain"),
    ("binomial", "plain"),
    *[
        (f, z)
        for f in ("poisson", "nb", "beta-binomial")
        for z in ("plain", "inflated", "truncated")
    ],
]


def distribution(family, eta, size):
    mean, share = np.exp(eta), special.expit(eta)
    return {
        "gaussian": lambda: stats.norm(eta, size**-0.5),
        "binomial": lambda: stats.binom(TRIALS.astype(int), share),
        "poisson": lambda: stats.poisson(mean),
        "nb": lambda: stats.nbinom(size, size / (size + mean)),
        "beta-binomial": lambda: stats.betabinom(
            TRIALS.astype(int), size * share, size * (1 - share)
        ),
    }[family]()


def simulated(family, zeros, sd=0.0, structural=0.3):
    rng = np.random.default_rng(2)
    eta = X @ [-2.5 if "binomial" in family else 1, 0.6, 0.02] + OFFSET
    y = distribution(family, eta + rng.normal(0, sd, 20)[GROUPS], 6).rvs(random_state=rng)
    y = y * (rng.uniform(size=N) > structural * (zeros != "plain"))
    model = Likelihood(family, X, zeros, X[:, :2], offset=OFFSET, trials=TRIALS, weights=WEIGHTS)
    return model, y.astype(float)


def log_densities(model, y, at, shift=0.0, lift=0.0):
    size = np.exp(at[model.parts == 2].sum())
    law = distribution(model.family, X @ at[:3] + OFFSET + shift, size)
    if model.family == "gaussian":
        return WEIGHTS * law.logpdf(y)
    logs = law.logpmf(y)
    if model.zeros == "truncated":
        return WEIGHTS * (y > 0) * (logs - np.log(-np.expm1(law.logpmf(0))))
    if model.zeros == "inflated":
        zeta = X[:, :2] @ at[3:5] + lift
        logs = np.where(y == 0, np.logaddexp(zeta, logs), logs) - np.logaddexp(0, zeta)
    return WEIGHTS * logs


def assert_at_the_maximum(fit, function, tolerance):
    at, steps = fit.estimates[0], 0.01 * np.linalg.cholesky(fit.covariance[0]).T
    assert fit.converged[0]
    top = function(at)
    assert fit.log_likelihood[0] == pytest.approx(top, abs=tolerance)
    up, down = (np.array([function(at + sign * step) for step in steps]) for sign in (1, -1))
    np.testing.assert_allclose((up - down) / 0.02, 0, atol=2e-3)
    np.testing.assert_allclose((2 * top - up - down) / 0.01**2, 1, rtol=5e-3)


@pytest.mark.parametrize(("family", "zeros"), CASES)
def test_the_fit_maximises_the_density_and_inverts_its_curvature(family, zeros):
    model, y = simulated(family, zeros)
    fit = model.fit(y[:, None])
    assert_at_the_maximum(fit, lambda at: log_densities(model, y, at).sum(), 1e-7)
    np.testing.assert_allclose(
        fit.pointwise[0], log_densities(model, y, fit.estimates[0]), atol=1e-8
    )


@pytest.mark.parametrize(("family", "zeros"), CASES[::2])
def test_a_random_intercept_is_integrated_out(family, zeros):
    model, y = simulated(family, zeros, sd=0.6)
    model, grid = replace(model, groups=GROUPS, nodes=15), np.linspace(-6, 6, 161)[:, None]

    def integral(at):
        joint = log_densities(model, y, at, at[-1] * grid) @ np.eye(20)[GROUPS]
        return special.logsumexp(joint + stats.norm.logpdf(grid), axis=0, b=12 / 160).sum()

    assert_at_the_maximum(model.fit(y[:, None]), integral, 1e-3)


def test_an_intercept_in_each_part_is_integrated_out():
    model, y = simulated("nb", "inflated", sd=0.6, structural=np.linspace(0, 0.9, 20)[GROUPS])
    model = replace(model, groups=GROUPS, nodes=21, random_zeros=True)
    u, v = np.linspace(-6, 6, 161)[:, None], np.linspace(-6, 6, 41)[:, None, None]
    prior = stats.norm.logpdf(u) + stats.norm.logpdf(v) + np.log(12 / 160 * 12 / 40)

    def integral(at):
        joint = log_densities(model, y, at, at[-2] * u, at[-1] * v) @ np.eye(20)[GROUPS]
        return special.logsumexp(joint + prior, axis=(0, 1)).sum()

    fit = model.fit(y[:, None])
    assert abs(fit.estimates[0, -1]) > 1
    assert_at_the_maximum(fit, integral, 1e-3)


@pytest.mark.parametrize("nodes", [1, 3])
def test_the_gradient_with_two_intercepts_is_the_slope_of_the_likelihood(nodes):
    model, y = simulated("nb", "inflated", sd=0.6, structural=np.linspace(0, 0.9, 20)[GROUPS])
    model = replace(model, groups=GROUPS, nodes=nodes, random_zeros=True)
    problem = _Problem(model, y[:, None] // 4)  # small counts, so that zeros are in doubt

    def evaluated(at):
        room, gradient = (np.zeros((k, N)) for k in (kernels.VALUE, 2, kernels.ROWS)), np.zeros(8)
        feature = (*(own[0] for own in problem.given), *room)
        return kernels._evaluate(problem.compiled, feature, at, gradient), gradient

    at = np.array([0.3, 0.2, 0.1, -0.3, 0.2, 1, 0.7, 1.2])
    slopes = [(evaluated(at + h)[0] - evaluated(at - h)[0]) / 2e-4 for h in 1e-4 * np.eye(8)]
    np.testing.assert_allclose(evaluated(at)[1], slopes, atol=1e-4)


@pytest.mark.parametrize(("family", "zeros"), CASES[1:])
def test_laplace_scores_are_the_slopes_of_its_likelihood(family, zeros):
    model, y = simulated(family, zeros, sd=0.6)
    model, column = replace(model, groups=GROUPS), np.cos(np.arange(N))
    up, down = (replace(model, offset=OFFSET + h * column).fit(y[:, None]) for h in (1e-3, -1e-3))
    slope = (up.log_likelihood - down.log_likelihood) / 2e-3
    assert model.fit(y[:, None]).scores[:, 0] @ column == pytest.approx(slope, rel=1e-3, abs=1e-3)


def test_a_random_intercept_is_found_for_large_counts_that_vary_widely():
    rng = np.random.default_rng(0)
    counts = rng.poisson(np.exp(rng.normal(5, 3, (20, 60))[GROUPS] + rng.normal(0, 2, (N, 60))))
    converged = Likelihood("poisson", X, groups=GROUPS).fit(1.0 * counts).converged
    assert converged[counts.max(axis=0) < 10**6].all()  # the limit that the manual states


def test_what_the_data_cannot_determine_is_marked():
    y = simulated("nb", "plain")[1]
    values = np.column_stack([y, y * X[:, 1], np.full(N, np.nan), np.arange(N) % 2 + 5])
    fit = Likelihood("nb", X).fit(values)
    assert fit.converged.tolist() == [True, True, False, True]
    assert fit.finite[0].all()
    assert fit.finite[1].tolist() == [False, False, True, True]  # absent from one group
    assert fit.finite[3].tolist() == [True, True, True, False]  # narrower than a Poisson
