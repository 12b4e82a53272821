"""The solvers against optimality conditions, cvxpy and independent formulas."""

from functools import partial

import numpy as np
import pytest
from scipy import special, stats

from syntrophy._solvers.graphical.glasso import graphical_lasso
from syntrophy._solvers.graphical.hidden import (
    fixed_point,
    ratio_loss,
    with_totals,
    without_factors,
)
from syntrophy._solvers.graphical.lasso import Coefficients, lasso_rows
from syntrophy._solvers.pairs.bridge import latent_correlations
from syntrophy._solvers.pairs.kendall import sign_products
from syntrophy._solvers.pairs.nearest import nearest_by_factor, nearest_correlation
from syntrophy.prepare.adjust import unit_columns


def covariance(n, p, seed=0, blocks=1):
    rng = np.random.default_rng(seed)
    shared = rng.normal(size=(n, blocks))[:, np.arange(p) % blocks]
    return np.cov(((rng.normal(size=(n, p)) + shared) * rng.uniform(0.7, 2, p)).T)


def mixed_weights(p):
    weights = np.triu(np.random.default_rng(1).choice([0, 0.5, 1, 1, 1, 1, 2, np.inf], (p, p)), 1)
    return weights + weights.T + np.eye(p)


def assert_stationary(solution, descent, bound, tol=1e-5):
    """The negative gradient is the bound's sign on the support, and within it elsewhere."""
    active = solution != 0
    bound = np.broadcast_to(bound, solution.shape)
    assert np.abs(descent[active] - bound[active] * np.sign(solution[active])).max() < tol
    assert (np.abs(descent) <= bound + tol).all()


@pytest.mark.parametrize("weights", [None, mixed_weights(40)], ids=["equal", "weighted"])
def test_lasso_is_optimal_with_more_variables_than_samples(weights):
    corr = np.corrcoef(np.random.default_rng(0).normal(size=(30, 40)).T)
    coef, n_failed = lasso_rows(corr, 0.03, Coefficients.zeros(40), weights=weights, tol=1e-9)
    assert not n_failed
    assert coef.size.max() > 16  # it had to make room
    descent = corr - coef.to_matrix() @ corr
    np.fill_diagonal(descent, 0)
    assert_stationary(coef.to_matrix(), descent, 0.03 * (1 if weights is None else weights))


@pytest.mark.parametrize("diagonal", [True, False])
@pytest.mark.parametrize(
    ("cov", "weights"),
    [
        (covariance(20, 40), None),
        (covariance(200, 30), mixed_weights(30)),
        (covariance(400, 130, blocks=26), None),
    ],
    ids=["singular", "weighted", "components"],
)
def test_graphical_lasso_is_optimal_down_and_up_a_path(cov, weights, diagonal):
    fit = None
    for penalty in (1.5, 0.7, 0.1, 0.9):
        fit = graphical_lasso(cov, penalty, fit, weights=weights, penalise_diagonal=diagonal)
        precision = fit.to_matrix()
        bound = penalty * (np.ones_like(cov) if weights is None else weights)
        np.fill_diagonal(bound, penalty * diagonal)
        assert fit.converged
        assert np.linalg.eigvalsh(precision)[0] > 0
        assert_stationary(precision, np.linalg.inv(precision) - cov, bound, 1e-4)
    source, target, partials = fit.partial_correlations()
    root = np.sqrt(precision.diagonal())
    assert partials == pytest.approx(-precision[source, target] / root[source] / root[target])
    assert len(source) == np.count_nonzero(np.triu(precision, 1)) > 0


def test_a_warm_start_from_unrelated_data_does_not_change_the_answer():
    cov, start = covariance(15, 30), graphical_lasso(covariance(15, 30, seed=5) * 9, 0.02)
    warm = graphical_lasso(cov, 0.05, start)
    assert warm.converged
    assert warm.to_matrix() == pytest.approx(graphical_lasso(cov, 0.05).to_matrix(), abs=1e-4)


def test_sparse_plus_low_rank_is_the_convex_optimum():
    import cvxpy as cp

    cov, penalty = covariance(100, 10, blocks=2), 0.15
    fit = fixed_point(partial(without_factors, cov, 2), penalty, cov)
    trace_penalty = np.linalg.eigvalsh(cov - fit.sparse.covariance)[-3]
    sparse, low = cp.Variable((10, 10), symmetric=True), cp.Variable((10, 10), PSD=True)
    loss = cp.trace(cov @ (sparse - low)) - cp.log_det(sparse - low)
    cost = penalty * cp.sum(cp.abs(sparse)) + trace_penalty * cp.trace(low)
    cp.Problem(cp.Minimize(loss + cost)).solve(solver="CLARABEL")
    assert fit.sparse.converged
    assert len(fit.sparse.partial_correlations()[0]) > 0
    assert fit.sparse.to_matrix() == pytest.approx(sparse.value, abs=1e-3)
    assert np.sum(np.linalg.eigvalsh(low.value) > 1e-3) == 2


def test_gcoda_is_stationary_for_the_likelihood_of_log_ratios_in_two_tables():
    cov = covariance(80, 16, blocks=4)
    closed = np.zeros((16, 2))
    closed[:7, 0] = closed[7:13, 1] = 1  # the last three are measured absolutely
    own_loss = partial(ratio_loss, cov=cov, closed=closed)
    fit = fixed_point(partial(with_totals, cov, closed), 0.2, cov, loss=own_loss, tol=1e-8)
    precision = fit.sparse.to_matrix()
    ratios = np.linalg.svd(closed)[0][:, 2:]

    def loss(matrix):
        model = ratios.T @ np.linalg.inv(matrix) @ ratios
        fitted = np.linalg.solve(model, ratios.T @ cov @ ratios)
        return np.linalg.slogdet(model)[1] + np.trace(fitted)

    steps = 1e-6 * np.eye(256).reshape(256, 16, 16)
    descent = np.array([loss(precision - step) - loss(precision + step) for step in steps]) / 2e-6
    assert fit.sparse.converged
    assert_stationary(precision, descent.reshape(16, 16), 0.2)


def test_nearest_correlation_is_highams_example():
    nearest, converged = nearest_correlation(np.array([[1.0, 1, 0], [1, 1, 1], [0, 1, 1]]))
    assert converged
    assert nearest[0] == pytest.approx([1, 0.7607, 0.1573], abs=1e-3)


@pytest.mark.parametrize("block", [0.99, -0.99, 0.2])
def test_nearest_correlation_matches_cvxpy_beside_isolated_variables(block):
    import cvxpy as cp

    matrix = np.random.default_rng(0).uniform(-1, 1, (20, 20))
    matrix[:12, :12], matrix[:, -3:] = block, 0
    matrix = np.triu(matrix, 1) + np.triu(matrix, 1).T + np.eye(20)
    best = cp.Variable((20, 20), PSD=True)
    distance = cp.Minimize(cp.sum_squares(best - matrix))
    cp.Problem(distance, [cp.diag(best) == 1]).solve(solver="CLARABEL")
    nearest, converged = nearest_correlation(matrix)
    assert converged
    assert nearest == pytest.approx(best.value, abs=2e-3)
    assert np.linalg.eigvalsh(nearest)[0] > -1e-5


def inverted(tau, zeros):
    return latent_correlations(np.array([[1.0, tau], [tau, 1.0]]), np.array(zeros))[0, 1]


@pytest.mark.parametrize("r", [-0.98, -0.4, 0.0, 0.01, 0.7, 0.98])
def test_without_zeros_the_bridge_is_the_arcsine_law(r):
    assert inverted(2 / np.pi * np.arcsin(r), [0.0, 0.0]) == pytest.approx(r, abs=2e-4)


@pytest.mark.parametrize(
    ("r", "zeros"), [(0.5, [0.3, 0.8]), (-0.6, [0.5, 0.1]), (0.9, [0.9, 0.93]), (-0.2, [0.7, 0.7])]
)
def test_the_bridge_inverts_the_published_four_variate_formula(r, zeros):
    s, upper = np.sqrt(0.5), [*-special.ndtri(zeros), 0, 0]

    def orthant(*entries):
        corr = np.eye(4) / 2
        corr[np.triu_indices(4, 1)] = entries
        return stats.multivariate_normal(cov=corr + corr.T, abseps=3e-6, seed=0).cdf(upper)

    tau = 2 * orthant(r, s, r * s, r * s, s, r) - 2 * orthant(0, s, -r * s, -r * s, s, -r)
    assert inverted(tau, zeros) == pytest.approx(r, abs=1e-3)


def test_a_tau_out_of_reach_gets_the_nearer_end():
    assert inverted(0.5, [0.9, 0.9]) == pytest.approx(0.99)
    assert inverted(-0.021, [0.9, 0.9]) == pytest.approx(-0.99)


@pytest.mark.parametrize("share", [0.15, 1.0])
def test_a_factor_reaches_the_nearest_correlation_matrix_of_a_wide_table(share):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(60, 4)) @ rng.normal(size=(4, 260)) + 2 * rng.normal(size=(60, 260))
    values = np.maximum(values - np.quantile(values, 1 - share, axis=0), 0)
    latent = latent_correlations(sign_products(values) / (60 * 59 / 2), (values == 0).mean(axis=0))
    exact, _ = nearest_correlation(latent.copy(), tol=1e-4)
    start = unit_columns(values - values.mean(axis=0)).T
    assert nearest_by_factor(latent, start, 1e-4, workers=2)
    assert np.sqrt(np.mean((latent - exact) ** 2)) < 1e-3
