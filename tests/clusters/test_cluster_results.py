"""Networks in and out, figures, and refusals."""

import hashlib
import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from examples.clusters import grouped
from examples.factors import study_of
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import syntrophy as sy

QUICK = {"subsamples": 2, "max_clusters": 4}


def test_our_networks_and_the_users_are_fused_and_recorded(tmp_path):
    study, truth = grouped()
    noise, _ = grouped(1, strength=0)
    logs, ids = np.log(study.tables["mtb"].dense()), study.samples
    pd.DataFrame(cdist(logs, logs), ids, ids).iloc[::-1, ::-1].to_csv(tmp_path / "distances.csv")
    ours = sy.fit(study_of({"taxa": study.tables["taxa"].dense().astype(int)}), "aitchison")
    networks = {"ours": ours, "own": tmp_path / "distances.csv"}

    result = sy.fit(
        noise,
        "snf",
        settings=QUICK
        | {"networks": networks, "kind": "dissimilarity", "table_weights": {"mtb": 0}},
    )

    assert adjusted_rand_score(truth, result.clusters["cluster"]) > 0.95
    assert result.details["layers"]["layer"].tolist() == ["taxa", "ours", "own"]
    written = hashlib.sha256(networks["own"].read_bytes()).hexdigest()
    assert result.run.inputs["setting networks.own"]["sha256"] == written
    again = sy.fit(noise, json.loads(json.dumps(result.run.settings)))
    pd.testing.assert_frame_equal(again.clusters, result.clusters)
    fused = sy.analyze(result.network())
    assert adjusted_rand_score(truth, fused.nodes["module"]) > 0.9
    assert (fused.save(tmp_path / "fused") / "network.graphml").exists()


def test_the_gaps_of_a_sparse_network_are_no_valleys():
    rng = np.random.default_rng(0)
    for _ in range(5):
        study = study_of({"a": rng.uniform(0, 20, (90, 1)) + 0.1 * rng.normal(size=(90, 4))})
        nearest = sy.fit(
            study, "bray-curtis", settings={"measure": "euclidean", "transform": "raw"}
        )
        settings = QUICK | {"networks": nearest, "table_weights": {"a": 0}}
        assert sy.fit(study, "snf", settings=settings).count == 1


def test_covariates_are_removed_from_a_given_network():
    study, _ = grouped()
    logs, ids = np.log(study.tables["mtb"].dense()), study.samples
    network = sy.read_network(pd.DataFrame(cdist(logs, logs), ids, ids), kind="dissimilarity")

    assert sy.fit(study, "snf", adjust="type", settings=QUICK | {"networks": network}).count == 1


def test_the_heat_map_shows_means_or_the_studys_samples():
    study, _ = grouped()
    result = sy.fit(study, "snf", settings=QUICK)

    means, whole = result.plot("heatmap", top=10), result.plot("heatmap", top=10, study=study)

    assert means.axes[1].collections[0].get_array().shape == (10, 3)
    cells = np.asarray(whole.axes[1].collections[0].get_array()).reshape(10, 3, 30).mean(axis=2)
    shown = np.asarray(means.axes[1].collections[0].get_array())
    assert np.sort(cells, axis=None) == pytest.approx(np.sort(shown, axis=None))
    with pytest.raises(sy.InputError, match="another study"):
        result.plot("heatmap", study=grouped(n=60)[0])


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("snf", {"table_weights": {"mtv": 2}}, "Did you mean 'mtb'"),
        ("snf", {"table_weights": {"mtb": 0, "taxa": 0}}, "weight of 0"),
        ("snf", {"networks": {"x": ("association", [("a", "b", 1)])}}, "links only 0 of the 90"),
        ("som", {"clusters": 30}, "too few for 30 clusters"),
        ("fuzzy-clustering", {}, "No feature has the same name"),
        ("fuzzy-clustering", {"rules": "mtb=big -> high"}, "no level 'big'"),
        ("group-icluster", {}, "known sets"),
    ],
)
def test_bad_settings_are_named(name, settings, message):
    with pytest.raises(sy.InputError, match=message):
        sy.fit(grouped()[0], name, settings=settings)


def test_sizes_past_the_limits_are_refused():
    rng = np.random.default_rng(0)
    with pytest.raises(sy.InputError, match="at most 2,000 samples"):
        sy.fit(study_of({"a": rng.normal(size=(2001, 3))}), "convex-biclustering")
    with pytest.raises(sy.InputError, match="Lower max_clusters"):
        sy.fit(study_of({name: rng.normal(size=(40, 3)) for name in "abcde"}), "mdi")


@pytest.mark.parametrize(
    "name",
    [
        "snf",
        "icluster",
        "likelihood-clustering",
        "autosome",
        "convex-biclustering",
        "mdi",
        "prototype-clustering",
    ],
)
def test_a_few_samples_with_twins_are_no_trouble(name):
    values = np.random.default_rng(0).normal(size=(5, 3))[[0, 0, 0, 1, 1, 2, 3, 4, 4]]
    settings = {"subsamples": 2} | ({"sweeps": 20} if name == "mdi" else {})

    assert sy.fit(study_of({"a": values}), name, settings=settings).count == 1
    assert sy.fit(study_of({"a": values}), name, settings=settings | {"clusters": 2}).count <= 2


def test_with_all_factors_their_heat_map_holds_the_tables_correlations():
    a, b = np.random.default_rng(0).normal(size=(2, 40, 3))
    result = sy.fit(study_of({"a": a, "b": a + b}), "pca", settings={"components": 6})
    whole = replace(result, factors=result.factors.assign(supported=True))

    cells = np.asarray(whole.plot("heatmap").axes[1].collections[0].get_array())

    expected = np.corrcoef(a, a + b, rowvar=False)[:3, 3:]
    assert np.sort(cells, axis=None) == pytest.approx(np.sort(expected, axis=None))
