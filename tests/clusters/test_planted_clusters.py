"""Planted clusters are found, and nothing else is."""

import numpy as np
import pandas as pd
import pytest
from examples.clusters import SETTINGS, ailments, grouped
from examples.factors import planted, reads, study_of
from scipy import stats
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import syntrophy as sy
from benchmarks.calibration_clusters import SAMPLES, SCENARIOS, reported, switches, turnover
from syntrophy._solvers.clustering.kmeans import kmeans
from syntrophy.clusters.evidence import valleys

QUICK = {"subsamples": 0, "max_clusters": 4}


def agreement(result, truth):
    return adjusted_rand_score(truth, result.clusters["cluster"])


@pytest.mark.parametrize("name", SETTINGS)
def test_it_finds_three_stable_clusters_and_none_in_noise(name):
    study, truth = grouped()
    settings = {**SETTINGS[name], "max_clusters": 5, "subsamples": 4}

    result = sy.fit(study, name, settings=settings)
    noise = sy.fit(grouped(strength=0)[0], name, settings=settings)

    assert result.count == 3
    assert agreement(result, truth) > 0.95
    assert result.summary["supported"].all()
    assert result.summary["stability"].min() > 0.85
    assert result.details["metadata"]["column"][0] == "type"
    assert noise.count == 1
    assert (noise.clusters["cluster"] == 1).all()
    assert not noise.summary["supported"].any()


@pytest.mark.parametrize("scenario", [name for name in SCENARIOS if "apart" not in name])
def test_gradients_depth_subjects_and_batches_are_no_clusters(scenario):
    for method in ("snf", "icluster", "likelihood-clustering"):
        assert (reported(method, scenario, 2) == 1).all()


@pytest.mark.parametrize("make", [turnover, switches])
@pytest.mark.parametrize("name", ["icluster", "likelihood-clustering"])
def test_piles_at_the_ends_of_a_steep_gradient_are_told_from_two_types(name, make):
    def count(seed, types):
        rng = np.random.default_rng(seed)
        gradient = 3 * (np.arange(SAMPLES) % 2 - 0.5) if types else rng.normal(size=SAMPLES)
        return sy.fit(make(rng, gradient), name, settings=QUICK | {"max_clusters": 2}).count

    assert sum(count(seed, False) > 1 for seed in range(10)) <= 1
    assert [count(seed, True) for seed in range(3)] == [2, 2, 2]


def test_measurements_show_the_valley_that_zeros_fill_in_the_counts():
    assert (reported("likelihood-clustering", "4 SD apart", 10) == 2).sum() >= 4


def test_depth_is_no_cluster_even_when_two_are_demanded():
    rng, deep = np.random.default_rng(0), np.arange(120) % 2
    counts = reads(rng, 1.5 * rng.normal(size=(120, 200)) + rng.normal(0, 2, 200), 300.0 * 50**deep)
    study, seen = study_of({"taxa": counts}), counts > 0
    jaccard = pd.DataFrame(cdist(seen, seen, "jaccard"), study.samples, study.samples)
    network = {
        "networks": sy.read_network(jaccard, kind="dissimilarity"),
        "table_weights": {"taxa": 0},
    }

    for name, extra in [("snf", {}), ("snf", network), ("likelihood-clustering", {})]:
        result = sy.fit(study, name, settings={"clusters": 2, "subsamples": 0, **extra})
        assert agreement(result, deep) < 0.1


def test_the_valley_test_keeps_its_level_on_the_flattest_single_peak():
    rng, rejected = np.random.default_rng(0), 0
    for _ in range(400):
        points = rng.uniform(-1, 1, (80, 3)) * [2, 1, 1]
        rejected += valleys(points, kmeans(points, 2, rng), np.arange(80)).max() <= 0.05
    assert rejected <= 0.05 * 400


def test_a_count_that_was_asked_for_is_given_with_its_doubts():
    result = sy.fit(grouped(strength=0)[0], "som", settings={"clusters": 4})

    assert result.count == 4
    assert not result.summary["supported"].any()
    assert result.summary["stability"].mean() < 0.85


def test_clusters_of_subjects_survive_repeated_measures():
    rng, subject = np.random.default_rng(0), np.arange(120) // 3
    own = planted(rng, np.eye(2)[np.arange(40) % 2], 40, 10, 2.5)
    study = study_of(
        {"a": own[subject] + 0.5 * rng.normal(size=(120, 40))}, {"who": subject}, subject="who"
    )

    assert agreement(sy.fit(study, "snf", settings={"subsamples": 3}), subject % 2) == 1


@pytest.mark.parametrize("extra", [{}, {"ridge": 0.5}, {"fusion": 1.0}])
def test_icluster_selects_the_planted_features_of_binary_and_count_tables(extra):
    rng, truth = np.random.default_rng(0), np.arange(150) % 2
    signal = (np.arange(60) < 12) * (truth[:, None] - 0.5)
    frames = {
        "genes": rng.random((150, 60)) < 0.5 + 0.6 * signal,
        "taxa": rng.poisson(
            30 * np.exp(signal * np.repeat([1, -1] * 5, 6) + 0.5 * rng.normal(size=(150, 60)))
        ),
    }
    study = sy.read(
        {
            name: pd.DataFrame(v * 1).add_prefix(name).rename("S{}".format)
            for name, v in frames.items()
        }
    )

    result = sy.fit(study, "icluster", settings=QUICK | extra)

    assert study.tables["genes"].scale == "binary"
    assert agreement(result, truth) > 0.95
    selected = result.features["selected"].to_numpy().reshape(2, 60)
    assert selected[:, :12].all()
    assert selected[:, 12:].mean() < 0.05


def test_a_module_lends_strength_to_its_weak_features_and_tight_clusters_drop_the_doubtful():
    rng, sign = np.random.default_rng(0), np.r_[np.arange(100) % 2 * 2 - 1, 0, 0]
    values = rng.normal(size=(102, 80)) + np.outer(sign, np.r_[[2.0] * 6, [0.2] * 14, [0] * 60])
    values[100:, :20] = 0
    sets = {f"m{k}": [f"a{j}" for j in range(20 * k, 20 * k + 20)] for k in range(4)}
    settings = QUICK | {"sets": sets, "tight": 2}

    result = sy.fit(study_of({"a": values}), "group-icluster", settings=settings)

    assert result.details["sets"]["selected"].tolist() == pytest.approx([1, 0, 0, 0])
    assert np.flatnonzero(result.clusters["cluster"] == 0).tolist() == [100, 101]


def test_likelihood_finds_clusters_that_lie_across_a_longer_gradient():
    rng, truth = np.random.default_rng(0), np.arange(160) % 2
    scores = np.c_[3 * rng.normal(size=160), 3 * truth - 1.5]
    values = rng.normal(size=(160, 40)) + scores[:, [0] * 30 + [1] * 10]

    result = sy.fit(study_of({"a": values}), "likelihood-clustering", settings=QUICK)

    assert agreement(result, truth) > 0.95


def test_biclustering_also_groups_the_features():
    rng, truth = np.random.default_rng(0), np.arange(90) % 3
    values = planted(rng, np.eye(3)[truth], 30, 10, 3)

    result = sy.fit(study_of({"a": values}), "convex-biclustering", settings=QUICK)

    assert agreement(result, truth) == 1
    assert adjusted_rand_score(np.arange(30) // 10, result.features["feature_cluster"]) == 1


def test_mdi_and_weighted_fusion_tell_which_tables_share_the_clusters():
    rng, truth = np.random.default_rng(0), np.arange(90) % 3
    tables = {name: planted(rng, np.eye(3)[truth], 24, 8, 3) for name in "ab"}
    other = planted(rng, np.eye(3)[rng.permutation(truth)], 24, 8, 3)

    mdi = sy.fit(study_of(tables | {"c": other}), "mdi", settings=QUICK | {"sweeps": 150})
    fused = sy.fit(
        study_of(tables | {"c": rng.normal(size=(90, 24))}), "weighted-snf", settings=QUICK
    )

    assert mdi.details["convergence"]["converged"].item()
    phi = mdi.details["agreement"]
    assert phi["phi_low"][0] > 5 * phi["phi_high"][1:].max()
    weights = fused.details["layers"].set_index("layer")["weight"]
    assert weights["c"] < weights["a"] / 2
    assert agreement(fused, truth) == 1


def test_mdi_clusters_genotypes_as_categories():
    rng, truth = np.random.default_rng(0), np.arange(90) % 3
    calls = np.where(rng.random((90, 15)) < 0.8, truth[:, None], rng.integers(3, size=(90, 15)))
    study = study_of({"calls": (calls + np.arange(15)) % 3 * 1.0})

    result = sy.fit(study, "mdi", settings=QUICK | {"categorical": "calls", "sweeps": 40})

    assert agreement(result, truth) > 0.95
    with pytest.raises(sy.InputError, match="categorical one may have 12"):
        sy.fit(grouped()[0], "mdi", settings={"categorical": "mtb"})


def test_mdi_does_not_take_a_subjects_own_samples_for_agreement():
    rng, who = np.random.default_rng(0), np.arange(96) // 8
    tables = {n: rng.normal(size=(12, 6))[who] + 0.2 * rng.normal(size=(96, 6)) for n in "ab"}

    study = study_of(tables, {"who": who}, subject="who")

    result = sy.fit(study, "mdi", settings=QUICK)

    assert result.details["agreement"]["phi_low"].item() < 0.5


def test_mdi_gives_no_probabilities_from_chains_that_disagree():
    settings = {"clusters": 2, "subsamples": 0, "chains": 4, "sweeps": 20, "max_sweeps": 20}

    result = sy.fit(grouped(strength=0)[0], "mdi", settings=settings)

    assert not result.details["convergence"]["converged"].item()
    assert "agreement" not in result.details
    assert "confidence" not in result.clusters


def test_fuzzy_rules_find_samples_in_which_two_layers_disagree():
    rng, truth = np.random.default_rng(0), np.arange(80) % 2
    shift = np.outer(2 * truth - 1, np.arange(30) < 10)
    frames = {
        name: pd.DataFrame(rng.normal(size=(80, 30)) + sign * shift)
        .add_prefix("gene")
        .rename("S{}".format)
        for name, sign in [("dna", -1), ("rna", 1)]
    }
    rules = "dna=low and rna=high -> high; dna=high & rna=low -> low; rna=neutral -> neutral"

    result = sy.fit(sy.read(frames), "fuzzy-clustering", settings=QUICK | {"rules": rules})

    assert agreement(result, truth) == 1
    scores = result.details["fuzzy"]["gene0"]
    assert scores[truth == 1].mean() > 0.2 > -0.2 > scores[truth == 0].mean()


def test_comorbidity_clusters_conditions_beyond_age_and_ranks_their_taxa():
    study = ailments()

    plain, adjusted = sy.fit(study, "comorbidity"), sy.fit(study, "comorbidity", adjust="age")

    assert plain.nodes["module"][:9].tolist() == [1, 1, 1, 2, 2, 2, 3, 3, 0]
    assert adjusted.nodes["module"][:9].tolist() == [1, 1, 1, 2, 2, 2, 0, 0, 0]
    assert adjusted.nodes["module_stability"][:6].min() > 0.9
    assert set(adjusted.details["cluster_features"]["feature"][:2]) == {"taxa0", "taxa1"}
    edge = plain.edges.iloc[0]
    a, b = (study.tables["ill"].to_frame()[edge[end]] for end in ("source", "target"))
    assert edge["relative_risk"] == pytest.approx((a * b).mean() / a.mean() / b.mean())
    assert edge["estimate"] == pytest.approx(a.corr(b))
    assert edge["p_value"] >= stats.fisher_exact(pd.crosstab(a, b)).pvalue * (1 - 1e-6)


def test_rare_unrelated_conditions_are_seldom_linked():
    rng = np.random.default_rng(0)
    frames = (pd.DataFrame(1 * (rng.random((200, 30)) < 0.04)) for _ in range(20))
    studies = (sy.read(frame.add_prefix("c").rename("S{}".format)) for frame in frames)

    assert sum(len(sy.fit(study, "comorbidity").edges) > 0 for study in studies) <= 1
