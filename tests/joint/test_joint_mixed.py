"""The mixed graphical model of several groups."""

from itertools import combinations

import cvxpy as cp
import numpy as np
import pytest
from gaussian_support import chain, draw, found, tables
from scipy import special

import syntrophy as sy
from syntrophy._solvers.graphical.fused_nodes import FusedNodes


@pytest.mark.parametrize("node", [1, 3])
def test_a_node_reaches_the_optimum_that_cvxpy_finds(node):
    rng, sizes = np.random.default_rng(0), np.array([0.75, 1, 1.25])
    designs = [np.c_[draw(chain(0, 4), n, 4, rng), np.ones(n)] for n in (30, 40, 50)]
    states = [1.0 * (x[:, 3:4] > 0) for x in designs]
    nodes = FusedNodes(designs, states, np.arange(4) == 3, sizes)
    assert nodes.solve(np.where(np.eye(4), np.inf, 0.05), np.full((4, 4), 0.02), 1e-8)

    coef = cp.Variable((3, 5))
    cost = 0.05 * cp.sum(cp.abs(coef[:, :4]))
    cost += 0.02 * sum(cp.norm1(coef[a, :4] - coef[b, :4]) for a, b in combinations(range(3), 2))
    for k, (x, y) in enumerate(zip(designs, states, strict=True)):
        linear = x @ coef[k]
        logistic = cp.sum(cp.logistic(linear)) - y[:, 0] @ linear
        loss = logistic if node == 3 else cp.sum_squares(x[:, node] - linear) / 2
        cost += sizes[k] * loss / len(x)
    best = cp.Problem(cp.Minimize(cost), [coef[:, node] == 0]).solve("CLARABEL")

    coef.value = nodes.coef[:, node]
    assert cost.value == pytest.approx(best, abs=1e-6)
    assert not coef.value[:, node].any()


def test_shared_edges_of_every_kind_are_found_and_an_own_edge_stays_in_its_group():
    rng = np.random.default_rng(1)
    y = np.vstack([draw(edges, 400, 10, rng) for edges in (chain(0, 4), [*chain(0, 4), (6, 7)])])
    diet = rng.integers(3, size=800)
    y[:, 8] += 1.5 * (diet == 2)
    gene = rng.uniform(size=(800, 2)) < special.expit(-1.5 * y[:, 5:6] * [0, 1])
    sheet = {"g": np.repeat(["a", "b"], 400), "diet": np.array(["a", "b", "c"])[diet]}
    study = tables(sheet, y=y, x=(gene, "binary"))

    network = sy.fit(study, "joint-mixed", by="g", settings={"traits": "diet"})

    for group, own in (("a", set()), ("b", {(6, 7)})):
        edges = network.group(group).edges.query("abs(estimate) > 0.2")
        assert found(edges.query("target_table == 'y'")) == {*chain(0, 4), *own}
        across = edges.query("target_table != 'y'").set_index(["source", "target"])["estimate"]
        assert np.sign(across).to_dict() == {("y5", "x1"): -1, ("y8", "diet=c"): 1}
