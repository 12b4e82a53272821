import cvxpy as cp
import numpy as np
import pytest

from syntrophy._solvers.penalised import (
    Penalty,
    Problem,
    by_criterion,
    cross_validated,
    fit_at,
    path,
)


def simulated(loss, n=80, p=12, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + 0.6 * rng.normal(size=(n, 1))
    linear = x[:, :3] * [0.9, -0.7, 0.6] + 0.5 * x[:, 3:6]
    if loss == "multinomial":
        return x, np.eye(3)[(linear + rng.gumbel(size=linear.shape)).argmax(axis=1)]
    if loss == "binomial":
        return x, (linear + rng.logistic(size=linear.shape) > 0).astype(float)
    if loss == "poisson":
        return x, rng.poisson(np.exp(linear)).astype(float)
    return x, linear + rng.normal(size=linear.shape)


def misfit(loss, y, linear):
    if loss == "gaussian":
        return cp.sum(cp.square(y - linear), axis=1) / 2
    if loss == "multinomial":
        return cp.log_sum_exp(linear, axis=1) - cp.sum(cp.multiply(y, linear), axis=1)
    cumulant = cp.logistic(linear) if loss == "binomial" else cp.exp(linear)
    return cp.sum(cumulant - cp.multiply(y, linear), axis=1)


@pytest.mark.parametrize("loss", ["gaussian", "binomial", "poisson", "multinomial"])
@pytest.mark.parametrize(("l1_ratio", "grouped"), [(1, False), (0.5, False), (0, False), (1, True)])
def test_convex_fits_reach_the_objective_of_cvxpy(loss, l1_ratio, grouped):
    x, y = simulated(loss)
    rng = np.random.default_rng(1)
    cases, offset = rng.uniform(0.5, 2, len(x)), rng.normal(0, 0.3, y.shape)
    groups = np.arange(12) % 4 if grouped else np.arange(12)
    weights = np.array([1, 2, 0.5, 0])[np.arange(12) % 4]
    penalty = Penalty(l1_ratio=l1_ratio, weights=weights, groups=groups if grouped else None)
    fit = fit_at(Problem(x, y, loss, cases, offset), penalty, 0.04)

    cases /= cases.sum()
    coef, intercept = cp.Variable((12, 3)), cp.Variable((1, 3))
    objective = cases @ misfit(loss, y, x @ coef + np.ones((len(x), 1)) @ intercept + offset)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        root = np.linalg.qr((x - cases @ x)[:, members] * np.sqrt(cases)[:, None], mode="r")
        part, weight = root @ coef[members], 0.04 * weights[members[0]] * np.sqrt(len(members))
        objective += weight * l1_ratio * cp.sum(cp.norm(part, axis=0))
        objective += weight * (1 - l1_ratio) * cp.sum_squares(part) / 2
    best = cp.Problem(cp.Minimize(objective)).solve(solver="CLARABEL")
    coef.value, intercept.value = fit.coef.T, fit.intercept[None]
    assert fit.converged.all()
    assert objective.value == pytest.approx(best, abs=1e-6)


def test_a_missing_response_leaves_its_sample_out_of_that_regression_alone():
    x, y = simulated("gaussian")
    holed = y.copy()
    holed[:20, 0] = np.nan
    fit = fit_at(Problem(x, holed), Penalty(), 0.1)
    assert fit.coef[1:] == pytest.approx(fit_at(Problem(x, y), Penalty(), 0.1).coef[1:], abs=1e-5)
    rest = Penalty(weights=x.std(axis=0) / x[20:].std(axis=0))
    alone = fit_at(Problem(x[20:], y[20:, :1]), rest, 0.1)
    assert fit.coef[0] == pytest.approx(alone.coef[0], abs=1e-5)


def test_each_response_can_forbid_its_own_predictors():
    x, _ = simulated("gaussian")
    x[:, 5] = 3.0
    fits = path(Problem(x, x), Penalty(weights=np.where(np.eye(12), np.inf, 1)))
    assert not fits.coef[0].any()
    assert np.count_nonzero(fits.coef[-1]) == 11 * 10
    assert not np.diagonal(fits.coef[-1]).any()


@pytest.mark.parametrize("loss", ["gaussian", "binomial", "poisson", "multinomial"])
@pytest.mark.parametrize("shape", ["lasso", "scad", "mcp", "l0", "l0.5"])
def test_tuned_fits_find_the_planted_predictors(loss, shape):
    x, y = simulated(loss, n=400, p=30)
    problem = Problem(x, y, loss)
    for choice in (
        cross_validated(problem, Penalty(shape), np.arange(400) % 5, count=40),
        by_criterion(problem, Penalty(shape), np.log(400), count=40),
    ):
        assert (np.diagonal(choice.fit.coef) * [1, -1, 1] > 0).all()
        assert np.count_nonzero(choice.fit.coef[:, 6:]) <= 8


def test_stopping_early_chooses_what_the_whole_path_would():
    x, y = simulated("gaussian", n=60, p=1600)
    short, full = (
        cross_validated(Problem(x, y), Penalty(), np.arange(60) % 5, look_ahead=look_ahead)
        for look_ahead in (0.4, 0)
    )
    assert np.isinf(short.score).any()
    assert np.isfinite(full.score).all()
    assert (short.step == full.step).all()


@pytest.mark.parametrize("groups", [None, np.arange(300) // 6])
def test_a_wide_weighted_fit_is_the_same_beside_a_response_with_gaps(groups):
    # A gap gives each response weights of its own, and with them the general form of the descent.
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(40, 300)), rng.uniform(0.5, 2, 40)
    y = x[:, :8].sum(axis=1, keepdims=True) + rng.normal(size=(40, 1))
    gappy = np.hstack([y, np.where(np.arange(40)[:, None], y, np.nan)])

    alone, beside = (
        fit_at(Problem(x, own, case_weights=weights), Penalty(groups=groups), 0.2).coef[0]
        for own in (y, gappy)
    )

    assert np.count_nonzero(alone) > 8
    np.testing.assert_allclose(alone, beside, atol=1e-5)
