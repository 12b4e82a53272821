"""What every preset promises."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import edge_set, study_of

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.prepare.pipeline import prepare, usable_samples

pytestmark = pytest.mark.parametrize("name", sy.presets())


def study_with_an_obvious_pair():
    counts = sy.simulate(samples=80, features=14, seed=3).study.tables["taxa"].to_frame()
    rng = np.random.default_rng(0)
    shared = rng.lognormal(5, 1, 80) * (rng.uniform(size=80) < 0.6)
    return study_of(counts.assign(A=rng.poisson(shared), B=rng.poisson(shared)))


STUDY = study_with_an_obvious_pair()


def test_it_gives_labelled_finite_edges_and_leaves_the_study_alone(name):
    before = STUDY.tables["taxa"].values.copy()

    network = sy.fit(STUDY, name)

    edges = network.edges
    assert list(edges)[:6] == ["source", "target", "source_table", "target_table", "estimate", "n"]
    assert len(edges) == len(edge_set(edges)) > 0
    assert {"A", "B"} in edge_set(edges) or sy.presets()[name].method.links == "samples"
    assert set(edges["source"]) | set(edges["target"]) <= set(network.nodes["feature"])
    assert (edges["source"] != edges["target"]).all()
    assert np.isfinite(edges["estimate"]).all()
    assert (STUDY.tables["taxa"].values == before).all()
    assert sy.presets()[name].summary
    assert network.run.steps


def test_its_record_repeats_it_on_any_number_of_workers(name):
    network = sy.fit(STUDY, name, seed=5, workers=1)
    again = sy.fit(STUDY, json.loads(json.dumps(network.run.settings)), seed=5, workers=2)
    pd.testing.assert_frame_equal(again.edges, network.edges, check_exact=True)


def test_it_is_analysed_saved_and_loaded(name, tmp_path):
    network = sy.analyze(sy.fit(STUDY, name))
    loaded = sy.load(network.save(tmp_path / "result", report=False))
    assert network.nodes["degree"].max() > 0
    pd.testing.assert_frame_equal(loaded.edges, network.edges)
    pd.testing.assert_frame_equal(loaded.nodes, network.nodes)


def test_a_feature_absent_from_a_subset_gets_no_edge_there(name):
    method, table = sy.presets()[name].method, STUDY.tables["taxa"]
    values = table.values.copy()
    values[:50, 0], values[50:, 0] = 0, values[50:, 0] + 5
    study = replace(STUDY, tables={"taxa": replace(table, values=values, depth=values.sum(axis=1))})
    data = prepare(usable_samples(study, method), method, Context(0))

    estimate = method.estimate(data.take(np.arange(50)), Context(0))

    assert np.isfinite(estimate.graph.estimate).all()
    assert method.links == "samples" or 0 not in estimate.graph.source
