"""What every preset that returns a network promises."""

from dataclasses import replace

import numpy as np
import pytest
from examples import example
from support import edge_set

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.workflow.presets import choose

pytestmark = pytest.mark.parametrize(
    "name", [name for name, preset in sy.presets().items() if preset.method.returns == "network"]
)


def test_it_finds_an_obvious_pair_and_labels_its_edges(name):
    study, options, pair = example(name)

    network = sy.analyze(sy.fit(study, name, **options))

    edges = network.edges
    ends = ["source", "target", "source_table", "target_table"]
    assert [column for column in edges if column != "group"][:6] == [*ends, "estimate", "n"]
    assert not edges.duplicated([column for column in [*ends, "group"] if column in edges]).any()
    assert set(pair) in edge_set(edges) or sy.presets()[name].method.links == "samples"
    assert set(edges["source"]) | set(edges["target"]) <= set(network.nodes["feature"])
    assert (edges["source"] != edges["target"]).all()
    assert np.isfinite(edges["estimate"]).all()
    assert network.nodes["degree"].max() > 0


def test_a_feature_absent_from_a_subset_gets_no_edge_there(name):
    study, options, _ = example(name)
    method = choose(name, options.get("settings")).method
    (key, table), *_ = study.tables.items()
    values, kept = table.dense().copy(), table.shape[0] * 5 // 8
    values[:kept, 0], values[kept:, 0] = 0, values[kept:, 0] + (table.scale != "binary") * 4 + 1
    table = replace(table, values=values, depth=values.sum(axis=1))
    study = replace(study, tables={**study.tables, key: table})
    data = prepare(usable_samples(study, method), method, Context(0))

    graph = method.estimate(data.take(np.arange(kept)), Context(0)).graph

    assert np.isfinite(graph.estimate).all()
    assert method.links == "samples" or 0 not in np.r_[graph.source, graph.target]
