"""The solvers beside cvxpy, and beside R's packages on a small simulated table."""

import json
from itertools import combinations
from pathlib import Path

import cvxpy as cp
import numpy as np
import pytest

from syntrophy._solvers.penalised import Penalty, Problem, cross_validated, fit_at, path
from syntrophy._solvers.regression.contrasts import approximate_inverse, constrained_lasso
from syntrophy._solvers.regression.multitask import Fused, SparseLowRank, SparseRows, TwoWayLowRank
from syntrophy._solvers.regression.ridge import Spectrum
from syntrophy._solvers.regression.splitting import Splitting, Term
from syntrophy.networks.regression.forest import shrunk_partial_correlations

PEERS = json.loads((Path(__file__).parents[1] / "data/regression/peers.json").read_text())
X, Y = (np.array(PEERS[name]) - np.mean(PEERS[name], axis=0) for name in "xy")
N = len(X)


def assert_optimal(objective, variable, ours, constraints=()):
    best = cp.Problem(cp.Minimize(objective), constraints).solve(solver="CLARABEL")
    variable.value = ours
    assert objective.value == pytest.approx(best, abs=1e-6)


def squared_error(coef):
    return cp.sum_squares(Y - X @ coef) / (2 * N)


@pytest.mark.parametrize("loss", ["gaussian", "binomial", "poisson"])
@pytest.mark.parametrize("shape", ["scad", "mcp"])
def test_concave_paths_agree_with_ncvreg(shape, loss):
    y = Y[:, :1] if loss == "gaussian" else np.array(PEERS[loss], float)[:, None]
    fits = path(Problem(X, y, loss), Penalty(shape), PEERS["strengths"])
    np.testing.assert_allclose(fits.coef[:, 0], PEERS[f"{shape} {loss}"], atol=1e-5)


@pytest.mark.parametrize("shape", ["lasso", "scad", "mcp"])
def test_group_paths_agree_with_grpreg(shape):
    fits = path(Problem(X, Y[:, :1]), Penalty(shape, groups=np.arange(8) // 2), PEERS["strengths"])
    np.testing.assert_allclose(fits.coef[:, 0], PEERS[f"group {shape}"], atol=1e-5)


def test_cross_validation_agrees_with_glmnet():
    fold, peer = np.arange(N) % 5, PEERS["cv"]
    ours = cross_validated(
        Problem(X, Y[:, :1]), Penalty(), fold, count=20, min_ratio=0.01, look_ahead=0
    )
    np.testing.assert_allclose(ours.score[:, 0], peer["score"], rtol=1e-3)
    np.testing.assert_allclose(ours.std_error[:, 0], peer["error"], rtol=3e-3)
    assert ours.fit.strength[0] == pytest.approx(peer["chosen"])
    np.testing.assert_allclose(ours.fit.coef[0], peer["coef"], atol=1e-5)


def test_each_l0_fit_is_the_best_subset_of_its_size():
    def error(subset):
        return np.linalg.lstsq(X[:, subset], Y[:, 0])[1]

    fits = path(Problem(X, Y[:, :1]), Penalty("l0"), np.geomspace(0.6, 0.1, 10))
    subsets = {tuple(np.flatnonzero(coef)) for coef in fits.coef}
    assert len(subsets) >= 3
    for subset in subsets:
        assert subset == min(combinations(range(8), len(subset)), key=error)


@pytest.mark.parametrize("slope", [0.29, 0.31, 0.8])
def test_half_thresholding_finds_the_global_minimum(slope):
    x, grid = X[:, :1] / X[:, 0].std(), np.linspace(0, 1, 100_001)
    best = grid[np.argmin((grid - slope) ** 2 / 2 + 0.2**1.5 * np.sqrt(grid))]
    fit = fit_at(Problem(x, slope * x), Penalty("l0.5"), 0.3)
    assert fit.coef[0, 0] == pytest.approx(best, abs=1e-5)


def test_remmap_is_optimal():
    known, coef = np.zeros((8, 4), bool), cp.Variable((8, 4))
    known[[6, 0], [1, 3]] = True
    free = cp.multiply(~known, coef)
    objective = squared_error(coef) + 0.1 * (cp.norm1(free) + 2 * cp.sum(cp.norm(free, axis=1)))
    assert_optimal(objective, coef, SparseRows(X, Y, 2.0, known).solve(0.1))


def test_the_fused_lasso_is_optimal_along_a_path():
    model, coef = (
        Fused(X, Y, np.array([0, 0]), np.array([1, 2]), np.array([0.5, -0.8])),
        cp.Variable((8, 4)),
    )
    fused = 0.5 * cp.norm1(coef[:, 0] - coef[:, 1]) + 0.8 * cp.norm1(coef[:, 0] + coef[:, 2])
    for strength in (0.6, 0.1):
        objective = squared_error(coef) + strength * (cp.norm1(coef) + fused)
        assert_optimal(objective, coef, model.solve(strength))


@pytest.mark.parametrize("gram", [None, np.eye(6)])
def test_splitting_solves_convex_biclustering(gram):
    left, right, coef = np.diff(np.eye(6), axis=0), np.diff(np.eye(4)), cp.Variable((6, 4))
    solver = Splitting(gram, (6, 4), [Term(left=left, axis=1), Term(0.5, right=right, axis=0)])
    assert solver.solve(Y[:6], 1.5, tol=1e-9)
    penalty = cp.sum(cp.norm(left @ coef, axis=1)) + 0.5 * cp.sum(cp.norm(coef @ right, axis=0))
    assert_optimal(cp.sum_squares(Y[:6] - coef) / 2 + 1.5 * penalty, coef, solver.coef)


def test_the_constrained_lasso_is_optimal():
    sums, coef = np.eye(2).repeat(4, axis=0), cp.Variable((8, 4))
    fit = constrained_lasso(X, Y, sums, approximate_inverse(X, sums), N - 1, 0.1, tol=1e-8)
    np.testing.assert_allclose(sums.T @ fit.coef, 0, atol=1e-6)
    objective = squared_error(coef) + 0.1 * cp.norm1(coef)
    assert_optimal(objective, coef, fit.coef, [sums.T @ coef == 0])


def test_debiased_intervals_cover_with_more_predictors_than_samples():
    rng = np.random.default_rng(0)
    x, truth, sums = rng.normal(size=(80, 100)), np.zeros((100, 1)), np.eye(4).repeat(25, axis=0)
    truth[:4, 0] = [1, -0.8, 0.6, -0.8]
    y = x @ truth + 0.5 * rng.normal(size=(80, 150))
    x, y = x - x.mean(axis=0), y - y.mean(axis=0)
    fit = constrained_lasso(x, y, sums, approximate_inverse(x, sums), 79)
    covered = np.abs(fit.debiased - truth) <= 2 * fit.std_error
    assert 0.93 < covered[4:].mean() < 0.99
    assert covered[:4].mean() > 0.88


@pytest.mark.parametrize(("name", "strength"), [("reduced rank", 0), ("ridge reduced rank", 0.3)])
def test_reduced_rank_agrees_with_rrpack(name, strength):
    a, v = Spectrum(X).factors(Y, strength, 2)
    np.testing.assert_allclose(a @ v.T, PEERS[name], atol=1e-6)


def test_sparse_reduced_rank_agrees_with_rrpack():
    model = SparseLowRank(X, Y, Spectrum(X).factors(Y, 0.1, 2)[1])
    np.testing.assert_allclose(model.solve(30 / N), PEERS["sparse reduced rank"], atol=1e-4)


@pytest.mark.parametrize("weight", [0.3, 1.0, 2.0])
def test_penalised_rows_and_columns_of_full_rank_reach_the_convex_optimum(weight):
    ours = TwoWayLowRank(X, Y, np.eye(Y.shape[1]), weight).solve(0.15)
    coef = cp.Variable(ours.shape)
    lengths = cp.sum(cp.norm(coef, axis=1)) + weight * cp.sum(cp.norm(coef, axis=0))
    assert_optimal(squared_error(coef) + 0.15 * lengths, coef, ours)


def test_a_penalty_on_columns_drops_unrelated_responses_and_keeps_the_rank():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(200, 10)), rng.normal(size=(200, 8))
    y[:, :4] += x[:, :3].sum(axis=1, keepdims=True)
    # Chance gives a gradient of about 0.07 along one axis, and the effects one above 1.7.
    coef = TwoWayLowRank(x, y, Spectrum(x).factors(y, 0.1, 1)[1], 1.0).solve(0.3)
    assert np.array_equal(coef != 0, np.outer(np.arange(10) < 3, np.arange(8) < 4))
    assert np.linalg.matrix_rank(coef) == 1


def test_a_ridge_without_a_predictor_is_the_ridge_on_the_rest():
    coef, error = Spectrum(X).ridge_without(Y[:, :2], 0.2, np.array([3, -1]))
    for k, rest in enumerate([np.arange(8) != 3, np.full(8, True)]):
        x = X[:, rest]
        hat = np.linalg.solve(x.T @ x + N * 0.2 * np.eye(rest.sum()), x.T)
        np.testing.assert_allclose(coef[rest, k], hat @ Y[:, k])
        np.testing.assert_allclose(error[rest, k], np.linalg.norm(hat, axis=1))


def test_shrunken_partial_correlations_agree_with_corpcor():
    ours = shrunk_partial_correlations(np.hstack([X, Y]))
    np.testing.assert_allclose(ours, PEERS["partial"], atol=1e-6)
