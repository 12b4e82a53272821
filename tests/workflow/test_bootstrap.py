"""Frequencies and intervals from half-samples, against planted truth."""

from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from support import edge_set, study_of

import syntrophy as sy
from syntrophy._resample.halves import Halves
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.networks import NetworkMethod


class Correlations(NetworkMethod):
    """Plain correlations, blind to the design, which can be told to break."""

    at: float = 0.0
    calls: ClassVar[list] = []
    trouble: ClassVar[dict] = {}

    def estimate(self, data, context):
        self.calls.append(data.samples)
        if len(self.calls) in self.trouble:
            raise self.trouble[len(self.calls)]
        matrix = np.corrcoef(data.values.T)
        return NetworkEstimate(
            Graph.from_matrix(matrix, abs(matrix) >= self.at), association=matrix
        )


@pytest.fixture(autouse=True)
def _fresh_method():
    Correlations.calls.clear()
    Correlations.trouble.clear()


def paired_features(n_samples, correlations, seed):
    """Return values in which features 2k and 2k + 1 have the k-th correlation, and the truth."""
    blocks = np.kron(np.diag(correlations), [[0, 1], [1, 0]]) + np.eye(2 * len(correlations))
    return np.random.default_rng(seed).multivariate_normal(0 * blocks[0], blocks, n_samples), blocks


def covered(network, truth):
    graph, edges = network.graph(), network.edges
    planted = truth[graph.source, graph.target]
    return (edges["estimate_low"] <= planted) & (planted <= edges["estimate_high"])


def run(study, method=None, **options):
    return sy.bootstrap(
        study, method or Correlations(), **{"replicates": 50, "workers": 1} | options
    )


@pytest.fixture(scope="module")
def small():
    return study_of(paired_features(40, [0.8, -0.6, 0.3], 0)[0], "continuous")


@pytest.mark.parametrize("repeats", [1, 4])
def test_intervals_cover_at_their_level_also_with_repeated_measures(repeats):
    hits = []
    for seed in range(6):
        values, truth = paired_features(80, np.linspace(-0.8, 0.8, 10), seed)
        subject = np.arange(80).repeat(repeats)
        study = study_of(values[subject], "continuous", {"id": subject}, subject="id")
        hits.extend(covered(run(study), truth))
    assert 0.93 <= np.mean(hits) <= 0.975


def test_intervals_allow_for_edges_that_chance_selected():
    hits = {True: [], False: []}
    for seed in range(6):
        values, truth = paired_features(100, np.linspace(0.15, 0.6, 20), seed)
        for correct, found in hits.items():
            study, method = study_of(values, "continuous"), Correlations(at=0.28)
            found.extend(covered(run(study, method, correct_selection=correct), truth))
    assert np.mean(hits[False]) < 0.85
    assert np.mean(hits[True]) >= 0.93


@pytest.mark.parametrize("method", ["direct", "spiec-easi-mb"])
def test_true_edges_are_selected_more_often_and_the_fit_is_unchanged(method):
    truth = sy.simulate(samples=150, features=40, seed=1)
    settings = {"fdr": 0.3} if method == "direct" else {"penalty.threshold": 0.1}
    network = run(truth.study, method, replicates=30, settings=settings)
    edges, planted = network.edges, edge_set(truth.edges)
    fitted = sy.fit(truth.study, method, settings=settings, workers=1).edges
    pd.testing.assert_frame_equal(edges[fitted.columns], fitted)
    true = np.array([frozenset(pair) in planted for pair in edges[["source", "target"]].to_numpy()])
    frequency = edges["selection_frequency"]
    assert frequency[true].mean() > max(0.7, frequency[~true].mean() + 0.2)


def test_a_planted_hub_stays_a_hub_and_degrees_are_covered():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(300, 21))
    values[:, 0] = values[:, 1:5].sum(axis=1) + 0.5 * values[:, 0]
    network = run(study_of(values, "continuous"), Correlations(at=0.3), analysis={"hubs": "degree"})
    nodes, degree = network.nodes, np.array([4, 1, 1, 1, 1] + [0] * 16)
    assert nodes["hub_frequency"][0] > 0.95 > 0.05 > nodes["hub_frequency"][1:].max()
    assert ((nodes["degree_low"] <= degree) & (degree <= nodes["degree_high"])).all()
    assert (nodes["degree_high"] - nodes["degree_low"]).max() <= 1


def test_halves_hold_whole_subjects_once_and_half_of_each_stratum():
    subjects = np.arange(15).repeat(np.arange(15) % 3 + 1)
    strata = np.digitize(subjects, [6, 13, 14])
    halves, rng = Halves.of(len(subjects), subjects, strata), np.random.default_rng(0)
    drawn = np.zeros(15)
    for _ in range(400):
        rows = halves.draw(rng)
        assert list(rows) == list(np.flatnonzero(np.isin(subjects, subjects[rows])))
        chosen = np.unique(subjects[rows])
        per_stratum = np.bincount(np.digitize(chosen, [6, 13, 14]), minlength=4)
        assert np.abs(per_stratum - [3, 3.5, 0.5, 0.5]).max() <= 0.5
        drawn[chosen] += 1 / 400
    np.testing.assert_allclose(drawn, 0.5, atol=0.08)


@pytest.mark.filterwarnings("ignore:invalid value")
def test_a_feature_absent_from_some_halves_spoils_no_replicate():
    values = paired_features(40, [0.8, 0], 0)[0]
    values[3:, 2:] = 0
    values[:3, 2:] = [[1, 1], [2, 3], [3, 2]]
    network = run(study_of(values, "continuous"), Correlations(at=0.6), replicates=100)
    assert network.run.options["failed"] == 0
    assert network.edges["selection_frequency"].min() == pytest.approx(7 / 8, abs=0.08)
    assert network.edges["estimate_low"].notna().all()


def test_the_number_of_workers_does_not_matter(small):
    one, two = (run(small, replicates=120, workers=workers) for workers in (1, 2))
    pd.testing.assert_frame_equal(one.edges, two.edges, check_exact=True)
    pd.testing.assert_frame_equal(one.nodes, two.nodes, check_exact=True)


def test_failed_replicates_are_counted_and_too_many_are_refused(small):
    Correlations.trouble.update(dict.fromkeys([5, 9], ValueError("singular")))
    network = run(small)
    assert network.run.options["failed"] == 2
    assert any("2 of 50" in text and "singular" in text for text in network.notes)
    assert (network.edges["selection_frequency"] == 1).all()
    Correlations.calls.clear()
    Correlations.trouble.update(dict.fromkeys(range(3, 40), ValueError("singular")))
    with pytest.raises(sy.InputError, match="37 of 50"):
        run(small)


def test_an_interrupted_run_resumes_but_not_on_other_settings(small, tmp_path):
    whole = run(small)
    Correlations.calls.clear()
    Correlations.trouble[32] = KeyboardInterrupt()
    with pytest.raises(KeyboardInterrupt):
        run(small, checkpoint=tmp_path / "saved")
    Correlations.trouble.clear()
    for options, n_fits in [({"seed": 1}, 51), ({}, 21)]:
        Correlations.calls.clear()
        resumed = run(small, checkpoint=tmp_path / "saved", **options)
        assert len(Correlations.calls) == n_fits
    pd.testing.assert_frame_equal(resumed.edges, whole.edges, check_exact=True)
    pd.testing.assert_frame_equal(resumed.nodes, whole.nodes, check_exact=True)
    assert not (tmp_path / "saved").exists()


def test_intervals_go_when_the_analysis_that_they_rest_on_changes(small):
    network = run(small)
    assert "degree_low" in sy.analyze(network).nodes
    assert "degree_low" not in sy.analyze(network, degree="strength").nodes


def test_an_empty_network_has_the_columns(small):
    network = run(small, Correlations(at=0.99))
    assert network.edges["estimate_low"].empty
    assert not network.nodes["hub_frequency"].any()


def test_what_cannot_be_halved_is_refused(small):
    with pytest.raises(sy.InputError, match="at least 10 samples"):
        run(small.subset(small.samples[:9]))
    with pytest.raises(sy.InputError, match="nodes of this network"):
        run(small, "bray-curtis")
    with pytest.raises(sy.InputError, match="not 95"):
        run(small, level=95)
