from dataclasses import replace

import numpy as np
import pytest
from marginal_support import square
from numpy.testing import assert_allclose
from support import study_of

import syntrophy as sy
from syntrophy.core.study import Design

PRESETS = ["pearson", "spearman", "kendall", "bicor"]
CLASSIC = {"transform": "clr"}


def empty_share(studies, *method, **options):
    return np.mean([sy.fit(study, *method, workers=1, **options).edges.empty for study in studies])


@pytest.mark.parametrize(
    "scenario",
    [
        {"margins": "log-normal", "samples": 400, "features": 10},
        {"margins": "dirichlet-multinomial", "samples": 400, "features": 10},
        {"margins": "dominant", "features": 50},
        {"margins": "rare", "features": 50, "depth": (500, 50_000)},
    ],
    ids=lambda scenario: scenario["margins"],
)
def test_independent_taxa_give_no_edges_where_the_classic_pipeline_gives_some(scenario):
    studies = [sy.simulate(graph="null", seed=500 + k, **scenario).study for k in range(30)]
    assert empty_share(studies, "pearson", settings=CLASSIC) < 0.2
    for name in PRESETS:
        assert empty_share(studies, name) >= 0.9, name


@pytest.mark.parametrize("name", PRESETS)
@pytest.mark.parametrize("features", [10, 60])
def test_planted_edges_are_found_with_their_signs(name, features):
    planted = sy.simulate(samples=300, features=features, seed=1)
    truth, found = planted.partial_correlations, square(sy.fit(planted.study, name))
    np.fill_diagonal(truth := truth.copy(), 0)
    assert np.mean(found[truth != 0] * truth[truth != 0] > 0) >= 0.75


def test_repeated_measures_give_no_edges_once_the_subjects_are_named():
    studies = [sy.simulate(graph="null", features=30, repeats=5, seed=k).study for k in range(20)]
    assert empty_share([replace(study, design=Design()) for study in studies], "pearson") < 0.5
    for name in PRESETS:
        assert empty_share(studies, name) >= 0.9, name


def test_skewed_continuous_features_give_no_edges():
    draws = np.random.default_rng(0).lognormal(0, 1, (20, 100, 40))
    studies = [study_of(values, "continuous") for values in draws]
    assert empty_share(studies, "pearson", settings={"transform": "raw", "continuous": "raw"}) < 0.2
    assert empty_share(studies, "pearson") >= 0.9


def test_a_strong_pair_is_found_in_a_small_study():
    values = np.random.default_rng(0).uniform(size=(15, 100))
    values[:, 1] = values[:, 0] + 0.05 * values[:, 1]
    edges = sy.fit(study_of(values, "continuous"), "pearson").edges
    assert tuple(edges.loc[0, ["source", "target"]]) == ("T0", "T1")


def test_a_few_taxa_of_a_rich_table_keep_the_correlation_that_they_share():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(300, 200))
    logs[:, :4] += 2 + rng.normal(size=(300, 1))
    study = study_of(rng.poisson(50 * np.exp(logs)))
    edges = sy.fit(study, "pearson", settings={"filter.top": 4}).edges
    assert_allclose(edges["estimate"], [0.5] * 6, atol=0.12)


def test_the_correction_leaves_a_strong_correlation_its_size():
    rng = np.random.default_rng(0)
    logs = rng.normal(size=(1000, 10))
    logs[:, 1] = 0.8 * logs[:, 0] + 0.6 * logs[:, 1]
    depth = np.geomspace(200, 4000, 1000)[:, None]
    edges = sy.fit(study_of(rng.poisson(depth * np.exp(logs))), "pearson").edges
    assert_allclose(edges["estimate"], [0.8], atol=0.04)


def test_percentages_give_the_network_of_their_counts():
    counts = sy.simulate(samples=100, features=150, seed=2).study.tables["taxa"].to_frame()
    counts = counts[(counts == 1).any(axis=1)]
    percent = study_of(100 * counts.div(counts.sum(axis=1), axis=0), "proportions")
    expected = square(sy.fit(study_of(counts), "spearman"))
    assert expected.any()
    assert_allclose(square(sy.fit(percent, "spearman")), expected, atol=1e-6)


def test_too_few_parts_are_refused_and_a_classic_test_is_flagged():
    study = sy.simulate(features=3, seed=0).study
    with pytest.raises(sy.InputError, match="fewer than 5 features"):
        sy.fit(study, "pearson")
    assert any("closure" in text for text in sy.fit(study, "pearson", settings=CLASSIC).notes)


@pytest.mark.parametrize("name", ["direct", "spearman", "kendall", "sparcc"])
def test_a_long_table_in_many_bands_gives_one_result_for_any_number_of_workers(name):
    study = sy.simulate(samples=2_500, features=60, margins="zinb").study
    assert sy.fit(study, name, workers=1).edges.equals(sy.fit(study, name, workers=3).edges)
