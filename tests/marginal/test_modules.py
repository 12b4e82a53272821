import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.metrics import adjusted_rand_score
from support import study_of

import syntrophy as sy


def planted(n_samples, corr):
    rng, module = np.random.default_rng(0), np.arange(90) // 30
    shared = rng.normal(size=(n_samples, 3))[:, module]
    values = np.sqrt(corr) * shared + np.sqrt(1 - corr) * rng.normal(size=shared.shape)
    return values, module


def modules(values, **settings):
    return sy.fit(
        study_of(values, "continuous"), "wgcna", settings={"continuous": "raw"} | settings
    )


def test_independent_taxa_form_no_modules_as_they_do_untested():
    nulls = [sy.simulate(graph="null", margins="rare", seed=seed).study for seed in range(20)]
    tested, untested = (
        sum(sy.fit(study, "wgcna", settings={"alpha": a}).nodes["module"].any() for study in nulls)
        for a in (0.05, 1)
    )
    assert tested <= 2
    assert untested >= 10


@pytest.mark.parametrize(("n_samples", "corr"), [(25, 0.6), (100, 0.25)])
def test_planted_modules_pass_their_test(n_samples, corr):
    values, module = planted(n_samples, corr)
    assert adjusted_rand_score(modules(values).nodes["module"], module) > 0.9


def test_the_overlap_of_sigmoid_weights_follows_its_formula():
    values, module = planted(60, 0.7)
    network = modules(values, similarity="unsigned", midpoint=0.5, power=8)
    assert adjusted_rand_score(network.nodes["module"], module) == 1
    weights = (1 - np.eye(90)) / (1 + np.exp(-8 * (np.abs(np.corrcoef(values.T)) - 0.5)))
    degree = weights.sum(axis=1)
    overlap = (weights @ weights + weights) / (np.minimum.outer(degree, degree) + 1 - weights)
    source, target = (network.edges[end].str[1:].astype(int) for end in ("source", "target"))
    assert_allclose(network.edges["overlap"], overlap[source, target], rtol=1e-4)
