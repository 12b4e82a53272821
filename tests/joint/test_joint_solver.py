"""The joint graphical lasso against a general convex solver."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest

from syntrophy._solvers.graphical.joint import JointPenalty, joint_graphical_lasso, largest_scale


def problem(n_groups, n_samples, fused, p=6):
    rng = np.random.default_rng(n_groups)
    mixing = np.eye(p) + rng.normal(0, 0.4, (p, p))
    corr = np.array(
        [np.corrcoef((rng.normal(size=(n_samples, p)) @ mixing).T) for _ in range(n_groups)]
    )
    sparsity, similarity = (m + m.T for m in rng.uniform(0.2, 0.8, (2, p, p)))
    sparsity[0, 1] = sparsity[1, 0] = np.inf
    return corr, rng.uniform(0.5, 1.5, n_groups), JointPenalty(sparsity, similarity / 2, fused)


@pytest.mark.parametrize(
    ("n_groups", "n_samples", "fused"), [(2, 30, True), (4, 5, True), (3, 30, False)]
)
def test_it_reaches_the_optimum_that_cvxpy_finds(n_groups, n_samples, fused):
    corr, sizes, penalty = problem(n_groups, n_samples, fused)
    off = 1 - np.eye(6)
    thetas = [cp.Variable((6, 6), symmetric=True) for _ in corr]
    price = sum(cp.multiply(np.nan_to_num(penalty.sparsity, posinf=0), cp.abs(t)) for t in thetas)
    if fused:
        apart = sum(cp.abs(a - b) for a, b in combinations(thetas, 2))
    else:
        apart = cp.norm(cp.vstack([t.flatten("C") for t in thetas]), axis=0).reshape((6, 6), "C")
    objective = 0.1 * cp.sum(cp.multiply(off, price + cp.multiply(penalty.similarity, apart)))
    for size, s, t in zip(sizes, corr, thetas, strict=True):
        objective += size * (cp.trace(s @ t) - cp.log_det(t))
    best = cp.Problem(cp.Minimize(objective), [t[0, 1] == 0 for t in thetas]).solve("CLARABEL")

    start = joint_graphical_lasso(corr, sizes, penalty, 0.2)
    for fit in (joint_graphical_lasso(corr, sizes, penalty, 0.1, s) for s in (None, start)):
        for variable, ours in zip(thetas, fit.precision(), strict=True):
            variable.value = ours
        assert fit.converged
        assert not fit.precision()[:, 0, 1].any()
        assert objective.value == pytest.approx(best, abs=1e-6)


@pytest.mark.parametrize("fused", [True, False])
def test_the_largest_scale_is_where_the_first_edge_appears(fused):
    corr, sizes, penalty = problem(3, 30, fused)
    top = largest_scale(corr, sizes, *penalty)

    above, below = (joint_graphical_lasso(corr, sizes, penalty, top * f) for f in (1.001, 0.999))

    assert not np.triu(above.precision(), 1).any()
    assert np.triu(below.precision(), 1).any()
