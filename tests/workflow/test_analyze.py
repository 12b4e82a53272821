"""What analyze adds to a network, and what it leaves alone."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import pytest

import syntrophy as sy
from syntrophy.topology import CENTRALITIES


@pytest.fixture(scope="module")
def study():
    return sy.simulate(samples={"a": 70, "b": 70}, features=30).study


@pytest.fixture(scope="module")
def network(study):
    return sy.fit(study, "clr-pearson", workers=1)


def values(network):
    return dict(network.properties.to_numpy())


def test_node_columns_belong_to_the_right_features(network):
    nodes = sy.analyze(network).nodes.set_index("feature")
    ends = pd.concat([network.edges["source"], network.edges["target"]]).value_counts()
    assert nodes["degree"][nodes["degree"] > 0].to_dict() == ends.to_dict()
    assert "degree" not in network.nodes


def test_the_order_of_the_edges_does_not_matter(network):
    shuffled = replace(network, edges=network.edges.sample(frac=1, random_state=0))
    first, second = (sy.analyze(one, distance="unweighted") for one in (network, shuffled))
    pd.testing.assert_frame_equal(first.nodes, second.nodes, check_exact=True)


def test_each_group_is_analysed_on_its_own(study):
    both = sy.fit(study, "clr-pearson", by="group", workers=1)
    together = sy.analyze(both)
    for name in "ab":
        alone = sy.analyze(both.group(name))
        pd.testing.assert_frame_equal(together.group(name).nodes, alone.nodes)
        pd.testing.assert_frame_equal(together.group(name).properties, alone.properties)


def test_the_results_type_is_kept(network):
    @dataclass(frozen=True, eq=False, repr=False, kw_only=True)
    class Special(sy.Network):
        extra: int

    assert sy.analyze(Special(**vars(network), extra=3)).extra == 3


def test_analysing_again_leaves_no_trace_of_the_first_time(network):
    settings = {"hubs": "degree", "hub_quantile": 0.8, "modules": "louvain", "graphlets": False}
    again, once = sy.analyze(sy.analyze(network), **settings), sy.analyze(network, **settings)
    pd.testing.assert_frame_equal(again.nodes, once.nodes)
    assert again.run == once.run
    assert again.details.keys() == once.details.keys()
    assert "Hubs are the nodes above the 0.8 quantile of all nodes in degree" in " ".join(
        again.run.steps
    )


def test_recorded_settings_repeat_the_analysis(network):
    first = sy.analyze(network, modules="leiden", distance="unsigned", seed=4)
    second = sy.analyze(network, **first.run.options["analysis"])
    pd.testing.assert_frame_equal(first.nodes, second.nodes)


def test_assortativity_is_one_for_a_rank_that_edges_never_cross(network):
    within = sy.analyze(network).nodes["module"]
    module = dict(zip(network.nodes["feature"], within, strict=True))
    inside = network.edges["source"].map(module) == network.edges["target"].map(module)
    nodes = network.nodes.assign(genus=within.astype(str), phylum="Same", family=None)
    found = values(sy.analyze(replace(network, edges=network.edges[inside], nodes=nodes)))
    assert found["assortativity_genus"] == pytest.approx(1)
    assert np.isnan([found["assortativity_phylum"], found["assortativity_family"]]).all()


def test_an_empty_network_is_analysed_with_a_note(network):
    empty = sy.analyze(replace(network, edges=network.edges[:0]))
    assert not empty.nodes[list(CENTRALITIES)].any(axis=None)
    assert any("no edges" in text for text in empty.notes)


def test_a_fragmented_network_warns_that_its_hubs_come_from_one_piece(network):
    ids = network.nodes["feature"].to_numpy()
    pairs = replace(network, edges=network.edges[:5].assign(source=ids[:5], target=ids[5:10]))
    warned = sy.analyze(pairs, scope="largest", hubs="eigenvector")
    assert any("only 2 of the 10 linked nodes" in text for text in warned.notes)
    assert sy.analyze(warned, scope="all").notes == network.notes


def test_a_misspelt_setting_is_named(network, study):
    with pytest.raises(sy.InputError, match="Did you mean 'modules'"):
        sy.analyze(network, module="leiden")
    with pytest.raises(sy.InputError, match=r"'distance'.*'unweighted'.* or a function"):
        sy.analyze(network, distance="signd")
    with pytest.raises(sy.InputError, match="Call fit first"):
        sy.analyze(study)


def test_by_default_hubs_are_sought_in_every_component_and_have_several_edges(network):
    ids = network.nodes["feature"].to_numpy()
    chain_and_star = {"source": ids[[0, 1, 2, 3, 5, 5, 5]], "target": ids[[1, 2, 3, 4, 6, 7, 8]]}
    both = replace(network, edges=network.edges[:7].assign(**chain_and_star))

    nodes = sy.analyze(both).nodes

    assert list(nodes["feature"][nodes["hub"]]) == [ids[5]]
    assert nodes["betweenness"][5] > 0
    assert not sy.analyze(replace(both, edges=both.edges[:2])).nodes["hub"].any()
