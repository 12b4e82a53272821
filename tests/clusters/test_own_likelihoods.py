"""iCluster with binomial and Poisson tables."""

import numpy as np
import pandas as pd
import pytest
from examples.factors import reads, study_of
from scipy import special
from sklearn.metrics import adjusted_rand_score

import syntrophy as sy
from syntrophy._solvers.low_rank.mixed_latent import Observed, mixed_latent

OWN = {"likelihoods": "own", "subsamples": 0, "max_clusters": 3}


def study_from(**tables):
    frames = {n: pd.DataFrame(v * 1).add_prefix(n).rename("S{}".format) for n, v in tables.items()}
    return sy.read(frames)


def test_loadings_are_the_planted_log_odds_and_log_rates():
    rng, kind = np.random.default_rng(0), np.arange(90) // 30
    hidden, truth = rng.normal(size=(500, 1)), np.tile([1.0, -1, 0], 30)
    linear, noise = hidden * truth, 0.7 * rng.normal(size=(500, 90))
    ones = rng.random((500, 90)) < special.expit(linear - 1)
    counts = rng.poisson(np.exp(linear + noise + rng.normal(1, 1, (500, 1))))
    values = np.choose(kind, [ones, counts, linear + noise])
    observed = Observed(values, kind == 0, kind == 1, [slice(30, 60)])
    start = values[:, [60]] - values[:, 60].mean()

    fit = mixed_latent(observed, np.empty((500, 0)), start / np.linalg.norm(start), np.copy, 1e-3)

    assert fit.converged
    slopes = (fit.loadings[0] * truth).reshape(3, 30).sum(axis=1) / 20
    assert slopes == pytest.approx(hidden.std(), abs=0.1)


@pytest.mark.parametrize("names", [["genes"], ["taxa"], ["genes", "taxa"]])
def test_planted_clusters_and_their_features_are_found(names):
    rng, truth = np.random.default_rng(0), np.arange(150) % 3
    signal = 1.0 * (np.arange(90) // 15 == truth[:, None])
    tables = {
        "genes": rng.random((150, 90)) < special.expit(3.5 * signal - 2),
        "taxa": reads(rng, 2 * signal + rng.normal(size=(150, 90)), rng.uniform(300, 3000, 150)),
    }
    study = study_from(**{name: tables[name] for name in names})

    result = sy.fit(study, "icluster", settings=OWN | {"max_clusters": 4, "subsamples": 2})

    assert adjusted_rand_score(truth, result.clusters["cluster"]) > 0.95
    assert result.summary["stability"].min() > 0.85
    marked = result.features["feature"].str.extract(r"(\d+)")[0].astype(int) < 45
    assert result.features["selected"][marked].mean() > 0.95


@pytest.mark.parametrize("seed", range(4))
def test_depth_and_binary_noise_are_no_clusters(seed):
    rng, deep = np.random.default_rng(seed), np.arange(120) % 2
    counts = reads(rng, 1.5 * rng.normal(size=(120, 80)) + rng.normal(0, 2, 80), 300.0 * 50**deep)
    study = study_of({"taxa": counts})
    noise = study_from(genes=rng.random((120, 60)) < rng.uniform(0.1, 0.6, 60))

    forced = sy.fit(study, "icluster", settings=OWN | {"clusters": 2, "penalty": 0})

    assert sy.fit(study, "icluster", settings=OWN).count == 1
    assert sy.fit(noise, "icluster", settings=OWN).count == 1
    assert forced.count == 2
    assert adjusted_rand_score(deep, forced.clusters["cluster"]) < 0.1


def test_a_gradient_in_a_binary_table_is_seldom_cut_by_default():
    rng, cut = np.random.default_rng(0), 0
    for _ in range(20):
        odds = 2 * rng.normal(size=(120, 1)) * rng.normal(size=80) - 1
        study = study_from(genes=rng.random((120, 80)) < special.expit(odds))
        cut += sy.fit(study, "icluster", settings={"subsamples": 0, "max_clusters": 3}).count > 1
    assert cut <= 3


def test_categories_define_clusters_and_only_their_features_are_selected():
    rng, truth = np.random.default_rng(0), np.arange(150) % 3
    calls = rng.integers(3, size=(150, 60))
    usual = (truth[:, None] + np.arange(24)) % 3
    calls[:, :24] = np.where(rng.random((150, 24)) < 0.7, usual, calls[:, :24])
    settings = {"categorical": "calls", "max_clusters": 3, "subsamples": 2}

    result = sy.fit(study_of({"calls": calls * 1.0}), "icluster", settings=settings)

    assert adjusted_rand_score(truth, result.clusters["cluster"]) > 0.95
    assert result.features["selected"][:24].all()
    assert result.features["selected"][24:].mean() < 0.1
