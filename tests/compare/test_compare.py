from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import edge_set, study_of

import syntrophy as sy
from syntrophy.core.study import Design
from syntrophy.networks import Marginal, Neighborhood
from syntrophy.workflow.comparison.measurement import Measurement

TABLES = ("edges", "nodes", "differential_edges", "node_tests", "global_tests", "overlap")
QUICK = {"by": "group", "permutations": 99, "workers": 1}


def simulated(sizes=(120, 120), features=15, **scenario):
    return sy.simulate(samples=dict(zip("abc", sizes, strict=False)), features=features, **scenario)


def changed_pairs(simulation):
    first, *_, last = simulation.by_group.values()
    ids = simulation.study.tables["taxa"].features.index
    return {frozenset(ids[pair]) for pair in np.argwhere(first != last)}


def assert_same(first, second):
    for name in TABLES:
        pd.testing.assert_frame_equal(getattr(first, name), getattr(second, name), check_exact=True)
    pd.testing.assert_frame_equal(first.details["nulls"], second.details["nulls"])
    assert first.notes == second.notes


@pytest.fixture(scope="module")
def rewired():
    return simulated((200, 200), 20, rewired=2, margins="dirichlet-multinomial")


@pytest.mark.parametrize("method", ["direct", Neighborhood(penalty=0.2)], ids=["dense", "sparse"])
def test_planted_changes_are_found_among_unchanged_edges_in_unequal_groups(method):
    group, n_true, n_false = np.repeat(["a", "b"], [50, 200]), 0, 0
    planted = {frozenset([f"T{k}", f"T{k + 1}"]) for k in (0, 2, 4)}
    for seed in range(3):
        values = np.random.default_rng(seed).normal(size=(250, 20))
        values[:, 1::2] += 0.7 * values[:, ::2]
        values[:50, :6:2] *= -1
        study = study_of(values, "continuous", metadata={"group": group})
        found = edge_set(sy.compare(study, method, **QUICK).differential_edges)
        n_true, n_false = n_true + len(found & planted), n_false + len(found - planted)
    assert n_true == 9
    assert n_false <= 1


def test_the_differential_network_can_be_analysed(rewired):
    comparison = sy.compare(rewired.study, "clr-pearson", **QUICK)
    network, edges = sy.analyze(comparison.differential_network()), comparison.differential_edges
    assert network.nodes["degree"].sum() == 2 * len(edges) > 0
    np.testing.assert_allclose(network.edges["estimate"], (edges.estimate_b - edges.estimate_a) / 2)
    with pytest.raises(sy.InputError, match="a vs b"):
        comparison.differential_network("b vs a")


@pytest.mark.parametrize(
    "scenario", [{"depth": {"a": (100, 300), "b": (20_000, 40_000)}}, {"shift": 2.5}]
)
def test_depth_or_abundance_alone_changes_no_edge_thanks_to_matching(scenario):
    def false_findings(**options):
        studies = (simulated(features=30, seed=seed, **scenario).study for seed in range(5))
        results = [sy.compare(study, "clr-pearson", **QUICK, **options) for study in studies]
        return sum(len(result.differential_edges) > 0 for result in results)

    assert false_findings(match_depth=False, match_abundance=False) >= 4
    assert false_findings() <= 1


def test_three_groups_get_an_overall_test_and_then_pairs():
    simulation = simulated((150, 150, 150), rewired=2, margins="dirichlet-multinomial")
    comparison = sy.compare(simulation.study, **QUICK)
    assert list(comparison.global_tests.contrast.unique()) == ["all", "a vs b", "a vs c", "b vs c"]
    found = {key: edge_set(rows) for key, rows in comparison.differential_edges.groupby("contrast")}
    assert set(found) == {"all", "a vs c", "b vs c"}
    assert found["a vs c"] | found["b vs c"] <= found["all"] <= changed_pairs(simulation)


def test_paired_samples_keep_their_edges_and_are_tested_exactly():
    study = simulated((8, 8), paired=True).study
    comparison = sy.compare(study, "clr-pearson", **QUICK | {"permutations": 999})
    assert comparison.details["permutations"]["permutations"].tolist() == [255]
    assert any("p-values are exact" in note for note in comparison.notes)
    assert set(comparison.edges["group"]) == {"a", "b"}


def test_a_taxon_of_one_group_is_reported_and_keeps_its_edges_there():
    rng = np.random.default_rng(0)
    counts = rng.poisson(rng.lognormal(4, 1, (80, 12)))
    counts[:, 1] = rng.poisson(counts[:, 0])
    counts[40:, 0] = 0
    study = study_of(counts, metadata={"group": np.repeat(["a", "b"], 40)})
    comparison = sy.compare(study, **QUICK)
    ((_, row),) = comparison.group_specific.iterrows()
    assert (row.feature, row.prevalence_a, row.prevalence_b, row.p_value) == ("T0", 1, 0, 0.001)
    assert frozenset(["T0", "T1"]) in edge_set(comparison.group("a").edges)
    assert comparison.differential_edges.empty


def test_the_result_is_the_same_for_any_number_of_workers():
    study, options = simulated(shift=1).study, QUICK | {"permutations": 399}
    alone = sy.compare(study, "clr-pearson", **options)
    assert_same(alone, sy.compare(study, "clr-pearson", **options | {"workers": 3}))


def count_calls(monkeypatch, problem=lambda calls: None):
    calls, measure = [], Measurement.values

    def watched(self, fits):
        calls.append(None)
        problem(len(calls))
        return measure(self, fits)

    monkeypatch.setattr(Measurement, "values", watched)
    return calls


def test_an_interrupted_run_resumes_unless_its_settings_changed(tmp_path, monkeypatch):
    def interrupt(calls):
        if calls == 100:
            raise KeyboardInterrupt

    study, folder = simulated().study, tmp_path / "progress"
    calls = count_calls(monkeypatch, interrupt)
    with pytest.raises(KeyboardInterrupt):
        sy.compare(study, "clr-pearson", checkpoint=folder, **QUICK)
    sy.compare(study, "clr-pearson", checkpoint=folder, settings={"select.at": 0.31}, **QUICK)
    afresh = len(calls) - 100
    resumed = sy.compare(study, "clr-pearson", checkpoint=folder, **QUICK)
    assert len(calls) - 100 - afresh == afresh - 97
    assert_same(resumed, sy.compare(study, "clr-pearson", **QUICK))
    assert not folder.exists()


def test_failed_permutations_are_reported_and_too_many_are_an_error(monkeypatch):
    study = simulated().study
    count_calls(monkeypatch, lambda calls: 1 / (calls not in (50, 60)))
    comparison = sy.compare(study, "clr-pearson", **QUICK)
    assert any("failed on 2 of 99 permutations" in note for note in comparison.notes)
    assert comparison.global_tests["p_value"].mul(98).round(9).mod(1).eq(0).all()
    count_calls(monkeypatch, lambda calls: 1 / (calls == 1))
    with pytest.raises(sy.InputError, match=r"failed on 20 of 20 pilot.*ZeroDivisionError"):
        sy.compare(study, "clr-pearson", **QUICK)


def test_discordant_reports_posteriors(rewired):
    edges = sy.compare(
        rewired.study, "clr-pearson", edge_test="discordant", **QUICK | {"permutations": 1}
    ).differential_edges
    assert len(edge_set(edges) & changed_pairs(rewired)) >= 3
    assert edges["posterior"].min() >= 0.8


@pytest.mark.parametrize(
    ("scenario", "options", "message"),
    [
        ({}, {"groups": ["a"]}, "two groups or more"),
        ({}, {"groups": ["a", "bb"]}, "Did you mean 'b'"),
        ({"sizes": (5, 50)}, {}, "'a' has 5"),
        ({"sizes": (12, 12), "repeats": 4}, {}, "only 20 ways"),
        ({"sizes": (9, 50), "covariate_effect": 1}, {"adjust": "poly(age, 6)"}, "needs 11"),
        ({}, {"permutations": 0}, "Ask for 1 to"),
        ({}, {"fdr": 5}, "false discovery rate"),
        ({}, {"edge_test": "fischer"}, "Did you mean 'fisher'"),
        ({}, {"edge_test": "fisher"}, "needs correlations"),
        ({}, {"edge_test": "fisher", "method": Marginal()}, "needs correlations"),
        ({"paired": True}, {"edge_test": "fisher", "method": "clr-pearson"}, "subjects"),
        ({}, {"analysis": {"module": "leiden"}}, "Did you mean 'modules'"),
    ],
)
def test_what_cannot_be_tested_is_refused_before_any_permutation(
    monkeypatch, scenario, options, message
):
    calls = count_calls(monkeypatch)
    with pytest.raises(sy.InputError, match=message):
        sy.compare(simulated(**scenario).study, **QUICK | options)
    assert not calls


def test_blocks_that_are_the_groups_are_refused():
    with pytest.raises(sy.InputError, match="only 1 way"):
        sy.compare(replace(simulated().study, design=Design(block="group")), **QUICK)


def test_networks_of_samples_get_global_tests_alone():
    comparison = sy.compare(simulated((20, 30)).study, "aitchison", **QUICK)
    assert comparison.nodes.groupby("group").size().tolist() == [20, 30]
    assert comparison.global_tests["p_value"].between(0.01, 1).all()
    assert comparison.node_tests.empty
    assert comparison.differential_edges.empty


def test_a_higher_load_in_one_group_is_matched_like_an_abundance():
    study = simulated((30, 30)).study
    load = np.random.default_rng(0).lognormal(20 + 3 * (study.column("group") == "b"))
    study = replace(study, metadata=study.metadata.assign(load=load))
    settings = {"transform": "total-load"}
    comparison = sy.compare(study, "spearman", settings=settings, **QUICK | {"permutations": 1})
    assert any("differ in abundance between the groups: load" in note for note in comparison.notes)


def test_a_change_at_the_only_feature_with_zeros_can_be_found():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(120, 60))
    values[:, 0] += 2 * values[:, 1] * np.repeat([1, -1], 60)
    values[0, 0] = 0
    study = study_of(values, "continuous", metadata={"group": np.repeat(["a", "b"], 60)})
    options = {"permutations": 159, "analysis": {"graphlets": False}}
    comparison = sy.compare(study, "clr-pearson", **QUICK | options)
    assert edge_set(comparison.differential_edges) == {frozenset(["T0", "T1"])}
