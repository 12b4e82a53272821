from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from examples.omics import two_tables
from numpy.testing import assert_allclose
from scipy import stats

import syntrophy as sy

STUDY = two_tables()


def kinds(network):
    return set(zip(network.edges["source_table"], network.edges["target_table"], strict=True))


def without(study, name, rows):
    table = study.tables[name]
    return replace(
        study, tables={**study.tables, name: table.take(np.delete(np.arange(table.shape[0]), rows))}
    )


@pytest.mark.parametrize("method", ["direct", "spearman", "clr-pearson", "spiec-easi-mb"])
def test_any_method_keeps_to_the_chosen_pairs(method):
    assert kinds(sy.fit(STUDY, method, settings={"pairs": "between"})) == {("taxa", "acids")}
    within = kinds(sy.fit(STUDY, method, settings={"pairs": "within"}))
    assert within == {("taxa", "taxa"), ("acids", "acids")}


def test_edges_between_tables_need_two():
    with pytest.raises(sy.InputError, match="two tables"):
        sy.fit(replace(STUDY, tables={"taxa": STUDY.tables["taxa"]}), settings={"pairs": "between"})


def test_each_pair_of_tables_uses_the_samples_that_it_has():
    study = without(without(STUDY, "taxa", range(10)), "acids", range(60, 80))
    method = sy.networks.Marginal(
        measure="spearman", select={"type": "threshold", "at": 0}, match="pairwise"
    )
    edges = sy.fit(study, method).edges
    n = edges.groupby(["source_table", "target_table"])["n"].unique().map(list).to_dict()
    assert n == {("taxa", "taxa"): [70], ("taxa", "acids"): [50], ("acids", "acids"): [60]}
    both = pd.concat([table.to_frame() for table in study.tables.values()], axis=1)
    expected = both.corr("spearman")
    assert_allclose(
        edges["estimate"],
        [expected.loc[pair] for pair in edges[["source", "target"]].itertuples(False, None)],
    )
    assert set(sy.fit(study, method.changed({"match": "shared"})).edges["n"]) == {50}
    assert len(sy.bootstrap(study, "spearman", settings={"match": "pairwise"}, replicates=20).edges)


def test_traits_are_nodes_outside_the_composition():
    network = sy.fit(STUDY, "spearman", settings={"traits": "crp, site"})
    traits = network.nodes.query("table == 'traits'")
    assert list(traits["feature"]) == ["crp", "site=b", "site=c"]
    assert network.taxonomy == sy.fit(STUDY, "spearman").taxonomy
    edges = network.edges.set_index(["source", "target"])
    assert edges.loc[("A", "crp"), "n"] == 75
    assert ("site=b", "site=c") not in edges.index
    plain = sy.fit(STUDY, "spearman").edges.set_index(["source", "target"])
    assert_allclose(edges.loc[("A", "C"), "estimate"], plain.loc[("A", "C"), "estimate"])


@pytest.mark.parametrize(
    ("traits", "adjust", "message"),
    [("crp", "crp", "adjusted for"), ("label", None, "80 different"), ("cpr", None, "crp")],
)
def test_unusable_traits_are_refused(traits, adjust, message):
    with pytest.raises(sy.InputError, match=message):
        sy.fit(STUDY, settings={"traits": traits}, adjust=adjust)


def test_only_skewed_measurements_are_logged():
    acids = STUDY.tables["acids"]
    logs = replace(acids, values=np.log(acids.values) + 20)
    expected = stats.pearsonr(*logs.to_frame()[["B", "D"]].to_numpy().T).statistic
    for table in acids, logs:
        edges = sy.fit(replace(STUDY, tables={"acids": table}), "clr-pearson").edges
        assert_allclose(edges.set_index(["source", "target"]).loc[("B", "D"), "estimate"], expected)


def test_a_comparison_tests_only_the_chosen_pairs():
    settings = {"pairs": "between", "traits": ["crp"]}
    result = sy.compare(STUDY, "spearman", by="arm", settings=settings, permutations=19, fdr=1)
    changed = result.differential_edges
    assert len(changed) == 16 * 12 + 16 + 12
    assert (changed["source_table"] != changed["target_table"]).all()


def test_tables_without_shared_samples_get_no_edges_between_them():
    study = without(without(STUDY, "taxa", range(40)), "acids", range(40, 80))
    network = sy.fit(study, "spearman", settings={"traits": "crp"})
    assert kinds(network) >= {("taxa", "traits"), ("acids", "traits")}
    assert ("taxa", "acids") not in kinds(network)
    assert any("Only 0 samples" in text for text in network.run.notes)
    assert network.nodes.set_index("feature").loc["B", "prevalence"] == 1
    assert sy.fit(study, "bipartite").edges.empty
