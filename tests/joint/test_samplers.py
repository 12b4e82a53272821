"""The Bayesian joint model and the sample-level networks."""

from itertools import combinations, product

import numpy as np
import pytest
from gaussian_support import chain, draw, found, independent_counts, tables
from scipy import special

import syntrophy as sy
from syntrophy._solvers.graphical import related_graphs as related
from syntrophy._solvers.graphical.forest_mixture import PRIOR_SAMPLES, sample_classes
from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes
from syntrophy.networks.joint.bayesian import BayesianJoint
from syntrophy.networks.sampled import convergence


def test_related_graphs_match_exact_enumeration():
    rng, n, pairs = np.random.default_rng(0), 30, list(combinations(range(3), 2))
    corr = np.array([np.corrcoef(draw(e, n, 3, rng, 0.55).T) for e in ([(0, 1)], chain(0, 3))])

    def likelihood(c, edges):
        total = 0
        for i in range(3):
            others = [
                sum(pair) - i for pair, on in zip(pairs, edges, strict=True) if on and i in pair
            ]
            left = 1 - c[i, others] @ np.linalg.solve(c[np.ix_(others, others)], c[i, others])
            total -= (len(others) * np.log1p(n) + n * np.log1p(n * left)) / 4
        return np.exp(total)

    nu, gamma = related.SPARSITIES[:, None], related.RELATEDNESS
    states = np.array(list(product((0, 1), repeat=6))).reshape(-1, 2, 3)
    weights = np.array(
        [
            likelihood(corr[0], a) * likelihood(corr[1], b) * related.RELATEDNESS_PRIOR
            * np.exp(nu * (a + b).sum() + 2 * gamma * (a @ b))
            / (1 + 2 * np.exp(nu) + np.exp(2 * nu + 2 * gamma)) ** 3
            for a, b in states
        ]
    ).sum(axis=1)  # fmt: skip
    weights /= weights.sum()

    ours = related.sample_graphs(corr, np.full(2, float(n)), 4000, rng)

    exact = np.tensordot(weights.sum(axis=1), states, 1)
    assert ((exact > 0.15) & (exact < 0.85)).any()
    np.testing.assert_allclose(ours.probability[:, [0, 0, 1], [1, 2, 2]], exact, atol=0.04)
    assert np.mean(ours.relatedness > 0) == pytest.approx(weights[:, 1:].sum(), abs=0.04)


def test_classes_of_forests_match_exact_enumeration():
    x = np.array([[2.5, 2, 0], [-3, -2.5, 1], [3, -3, 2], [-1, 2, -2.5]])
    condition, odds, pairs = np.array([0, 0, 0, 1]), 0.5, list(combinations(range(3), 2))

    def marginal(rows):
        (n, d), sums = rows.shape, rows.sum(axis=0)
        dof, prior = PRIOR_SAMPLES + d - 1, PRIOR_SAMPLES * np.eye(d)
        after = prior + rows.T @ rows - np.outer(sums, sums) / (n + 1)
        total = special.multigammaln((dof + n) / 2, d) - special.multigammaln(dof / 2, d)
        total += (dof * np.linalg.slogdet(prior)[1] - (dof + n) * np.linalg.slogdet(after)[1]) / 2
        return np.exp(total - d / 2 * (n * np.log(np.pi) + np.log(n + 1)))

    def forests(rows):
        """Return a class's evidence, and its probability of each edge."""
        alone = np.array([marginal(rows[:, [i]]) for i in range(3)])
        gain = np.array([odds * marginal(rows[:, [i, j]]) / alone[i] / alone[j] for i, j in pairs])
        graphs = np.array(list(product((0, 1), repeat=3))[:-1])
        rootings = 1 + graphs.sum(axis=1)
        weights = rootings * np.prod(gain**graphs, axis=1)
        return alone.prod() * weights.sum(), weights @ graphs / weights.sum()

    total, together, has = 0, np.zeros((4, 4)), np.zeros((4, 3))
    for labels in map(np.array, product((0, 1), repeat=4)):
        evidence, edges = zip(*(forests(x[labels == k]) for k in (0, 1)), strict=True)
        sticks = [
            special.beta(*1 + np.bincount(labels[condition == c], minlength=2)) for c in (0, 1)
        ]
        total += (weight := np.prod(evidence) * np.prod(sticks))
        together += weight * (labels[:, None] == labels)
        has += weight * np.array(edges)[labels]

    draws = sample_classes(x, condition, condition, 2, 1.0, odds, 6000, np.random.default_rng(0))

    same = draws.labels[:, :, None] == draws.labels[:, None]
    parents = np.take_along_axis(draws.parents, draws.labels[..., None], 1)
    ours = [np.mean((parents[..., i] == j) | (parents[..., j] == i), axis=0) for i, j in pairs]
    np.testing.assert_allclose(same.mean(axis=0), together / total, atol=0.03)
    np.testing.assert_allclose(np.transpose(ours), has / total, atol=0.03)


def test_the_bayesian_model_finds_the_networks_and_which_are_related():
    rng, truth = (
        np.random.default_rng(1),
        {"a": chain(0, 10), "b": chain(0, 10), "c": chain(10, 20)},
    )
    values = np.vstack([draw(edges, 200, 20, rng) for edges in truth.values()])

    network = sy.fit(tables({"g": np.repeat(list(truth), 200)}, y=values), "joint-bayesian", by="g")

    assert {g: found(network.group(g).edges) for g in truth} == {g: set(truth[g]) for g in truth}
    ab, ac, bc = network.group("a").details["relatedness"]["probability"]
    assert ab > 0.95
    assert max(ac, bc) < 0.5
    assert network.details["convergence"]["converged"].all()


def test_each_sample_gets_the_network_of_its_class():
    rng, first, second = np.random.default_rng(2), chain(0, 4), chain(4, 8)
    shift = 2.5 * (np.arange(12) >= 8)
    values = np.vstack([draw(first, 150, 12, rng, 0.5), draw(second, 150, 12, rng, 0.5) + shift])
    study = tables(
        {"g": np.where(np.arange(300) % 150 < np.repeat([120, 30], 150), "a", "b")}, y=values
    )

    network = sy.fit(study, "sample-level", by="g")

    strong = network.details["sample_edges"].query("abs(estimate) > 0.25")
    truth = {f"S{i}": set(first if i < 150 else second) for i in range(300)}
    assert sum(found(own) == truth[name] for name, own in strong.groupby("sample")) > 280
    share = network.edges.query("source == 'y0' and target == 'y1'").set_index("group")["share"]
    np.testing.assert_allclose(share[["a", "b"]], [0.8, 0.2], atol=0.1)


@pytest.mark.parametrize("name", ["joint-bayesian", "sample-level"])
def test_depth_makes_no_edges_and_too_many_features_are_refused(name):
    rng = np.random.default_rng(3)

    assert sy.fit(tables(t=(independent_counts(120, 30, rng), "counts")), name).edges.empty
    with pytest.raises(sy.InputError, match=r"filter\.top"):
        sy.fit(tables(y=rng.normal(size=(10, 1001))), name)


def test_chains_that_disagree_have_not_converged():
    traces, alike = np.random.default_rng(0).normal(size=(2, 200)), np.array([[0.9, 0.1]] * 2)

    assert convergence(traces, alike)["converged"]
    assert not convergence(traces + np.array([[0], [2]]), alike)["converged"]
    assert not convergence(traces, np.eye(2))["converged"]


@pytest.mark.parametrize(("needed", "ran", "converged"), [(100, 180, True), (900, 200, False)])
def test_chains_run_on_until_they_converge_or_else_say_so(needed, ran, converged):
    def judge(lengths):
        return convergence(np.ones((2, 4)), np.eye(2) * (lengths[0] < needed))

    with collecting_notes() as notes:
        method = BayesianJoint(sweeps=20, max_sweeps=200)
        lengths, verdict = method.run(lambda sweeps, _: sweeps, judge, Context(0))

    assert (lengths, verdict["sweeps"], verdict["converged"]) == ([ran] * 3, ran, converged)
    assert len(notes) == (not converged)
