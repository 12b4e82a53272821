from itertools import product

import numpy as np
import pytest
from dag_support import arcs_of
from examples.directed import regulated
from scipy import special, stats

import syntrophy as sy
from syntrophy._solvers.dags.module_trees import evidence, two_way_gibbs

each_method = pytest.mark.parametrize("method", ["conexic", "lemon-tree"])


def of_values(values):
    return evidence(np.array(values.size), values.sum(), (values**2).sum())


def test_the_evidence_is_the_density_of_a_multivariate_t():
    values = np.array([0.3, -1.2, 2.0, 0.7])

    expected = stats.multivariate_t(np.zeros(4), np.eye(4) + 10, df=2).logpdf(values)

    assert of_values(values) == pytest.approx(expected)


def test_the_gibbs_sampler_visits_modules_as_often_as_enumeration_says():
    values = np.array([[1.0, -1.0, 0.4], [0.8, -1.3, 0.1], [-0.2, 0.3, 0.9]])
    splits = np.array(list(product([0, 1], repeat=3)))

    def of_module(rows):
        return special.logsumexp([sum(of_values(rows[:, s == g]) for g in (0, 1)) for s in splits])

    exact = special.softmax([sum(of_module(values[s == k]) for k in (0, 1)) for s in splits])

    drawn = two_way_gibbs(values, 2, 2, 5000, np.random.default_rng(0))

    for a, b in [(0, 1), (0, 2), (1, 2)]:
        together = exact @ (splits[:, a] == splits[:, b])
        assert np.mean(drawn[:, a] == drawn[:, b]) == pytest.approx(together, abs=0.05)


@each_method
def test_planted_modules_and_their_regulators_are_found(method):
    network = sy.fit(regulated(), method)

    planted = {f"R1G{k}" for k in range(8)} | {f"R{r}G{k}" for r in (2, 3) for k in range(8, 16)}
    assert arcs_of(network) == planted
    assert (network.edges.query("source == 'R2'")["estimate"] < 0).all()
    module = network.nodes.set_index("feature")["module"]
    assert [module[[f"G{k}" for k in range(i, i + 8)]].nunique() for i in (0, 8)] == [1, 1]


@each_method
def test_unrelated_tables_get_a_regulator_no_more_often_than_the_level(method):
    fits = (sy.fit(regulated(seed=k, effect=0), method, workers=1) for k in range(30))
    with_arcs = sum(len(fit.edges) > 0 for fit in fits)
    assert stats.binomtest(with_arcs, 30, 0.05, alternative="greater").pvalue > 0.05


def test_lemon_tree_adds_chains_until_they_agree_or_else_keeps_what_they_agree_on():
    study = regulated(60, effect=1.2)

    def fitted(**settings):
        network = sy.fit(study, "lemon-tree", settings={"chains": 2, **settings})
        return " ".join(network.run.notes)

    assert "not converged" in fitted(max_chains=2)
    assert "not converged" not in fitted()
