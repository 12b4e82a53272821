"""Shares that add up to 1 make no edges, and hide no true one."""

import numpy as np
import pytest
from gaussian_support import draw, found, tables
from support import edge_set

import syntrophy as sy

METHODS = [
    "prior-glasso",
    "clime",
    "joint-glasso",
    "joint-bayesian",
    "joint-mixed",
    "conditional-glasso",
    "mldm",
    "mixed-graphical",
    "poisson-field",
    "mixglasso",
    "sample-level",
]


def reads(edges, n, p, rng):
    shares = np.exp(draw(edges, n, p, rng, 0.6) + 3 * (np.arange(p) == p - 1))
    return rng.multinomial(20_000, shares / shares.sum(axis=1, keepdims=True)), "counts"


@pytest.mark.parametrize("name", METHODS)
def test_of_eight_taxa_only_the_linked_pair_is_an_edge(name):
    # Closure correlates every pair by -1/7, and makes all their partial correlations strong.
    study = tables(t=reads([(0, 1)], 400, 8, np.random.default_rng(0)))

    edges = found(
        sy.fit(study, name, settings={"starts": 3} if name == "sample-level" else {}).edges
    )

    # An edge costs at least 14, which chance pays for one of 27 pairs in 1 study of 200. The
    # mixtures ask less, so one is allowed.
    assert (0, 1) in edges
    assert len(edges) <= 1 + (name in ("mixglasso", "sample-level"))


@pytest.mark.parametrize("name", ["prior-glasso", "mixed-graphical", "covariate-adjusted"])
def test_unrelated_tables_are_not_linked(name):
    rng = np.random.default_rng(1)
    study = tables(t=reads([(0, 1)], 200, 10, rng), u=reads([(2, 3)], 200, 10, rng))

    edges = sy.fit(study, name).edges

    assert len(edges)
    assert (edges["source_table"] == edges["target_table"]).all()


def test_too_few_taxa_are_refused():
    with pytest.raises(sy.InputError, match="add up to 1"):
        sy.fit(tables(t=reads([], 50, 3, np.random.default_rng(2))), "prior-glasso")


@pytest.mark.parametrize("name", ["mldm", "prior-glasso", "covariate-adjusted", "joint-glasso"])
def test_few_edges_are_false_among_few_taxa(name):
    simulations = [sy.simulate(samples=300, features=15, seed=seed) for seed in (21, 22, 23)]

    fits = [(edge_set(sy.fit(s.study, name).edges), edge_set(s.edges)) for s in simulations]

    true, n_found, planted = np.sum([(len(a & b), len(a), len(b)) for a, b in fits], axis=0)
    assert true > max(0.7 * planted, 0.95 * n_found)


@pytest.mark.parametrize("name", ["covariate-adjusted", "covariate-pc"])
def test_what_acts_on_one_taxon_is_not_linked_to_the_others(name):
    studies = [sy.simulate(samples=500, features=15, omics={"mtb": 15}, seed=k) for k in (21, 22)]

    def between(edges):
        return {pair for pair in edge_set(edges) if sum("mtb" in end for end in pair) == 1}

    fits = [(between(sy.fit(s.study, name).edges), between(s.edges)) for s in studies]

    true, n_found, planted = np.sum([(len(a & b), len(a), len(b)) for a, b in fits], axis=0)
    assert true > max(0.9 * planted, 0.85 * n_found)
