"""NetCoMi's stored comparison of amgut2's allergy groups, on its own 200 permutations."""

import gzip

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared, reference, reference_matrix, study_of

import syntrophy as sy
from syntrophy._resample.relabel import Relabelling
from syntrophy.workflow.comparison.measurement import Measurement

pytestmark = needs_shared

PROPERTIES = {
    "components": ("nComp", "nComp"),
    "size": ("lccSize", "lccSize"),
    "share": ("lccSizeRel", "lccSizeRel"),
    "density": ("density", "Density"),
    "mean_dissimilarity": ("avDiss", "avDiss"),
    "path_length": ("avPath", "avPath"),
    "clustering": ("clustCoef", "ClustCoef"),
    "modularity": ("modularity", "Modul"),
    "natural_connectivity": ("natConnect", "NatConnect"),
    "positive_share": ("pep", "PEP"),
    "edge_connectivity": ("edgeConnect", "EdgeConnect"),
    "vertex_connectivity": ("vertConnect", "VertConnect"),
}
CENTRALITIES = {
    "degree": "deg",
    "betweenness": "betw",
    "closeness": "close",
    "eigenvector": "eigen",
}


def compared(edge_test, permutations):
    counts = reference_matrix("input_top50")
    group = reference("input_top50_groups").set_index("sample_id").iloc[:, 0].loc[counts.index]
    order = np.concatenate([np.flatnonzero(group == name) for name in ("no", "yes")])
    study = study_of(counts.iloc[order], metadata={"group": group.iloc[order].to_numpy()})
    as_netcomi = {"match_depth": False, "match_abundance": False, "centre": False}
    analysis = {"netcomi_conventions": True, "degree": "share"}
    analysis |= {"scope": "largest", "hubs": "eigenvector"}
    options = {"permutations": permutations, "edge_test": edge_test, "fdr": 1, "workers": 1}
    return sy.compare(study, "clr-pearson", by="group", analysis=analysis, **as_netcomi, **options)


@pytest.fixture(scope="module")
def measured():
    return []


@pytest.fixture(scope="module")
def ours(measured):
    with gzip.open(SHARED / "reference/values/compare_permutations.txt.gz", "rt") as lines:
        stored = [np.array(list(line.strip()), int) - 1 for line in lines]
    values = Measurement.values
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Relabelling, "count", lambda _: len(stored) + 1)
        patch.setattr(Relabelling, "others", lambda _: iter(stored))
        patch.setattr(Measurement, "values", lambda *a: measured.append(values(*a)) or measured[-1])
        return compared("permutation", len(stored))


def with_stored_pairs(comparison):
    ends = {"left_on": ["source", "target"], "right_on": ["a", "b"]}
    pairs = pd.merge(comparison.differential_edges, reference("diffnet"), **ends)
    assert len(pairs) == 1225
    return pairs


def test_global_properties_and_their_p_values_match(ours):
    stored, tests = reference("compare_global.json"), ours.global_tests.set_index("property")
    for name, row in tests.iterrows():
        part, bare = ("lcc" if name.startswith("lcc_") else "whole"), name.removeprefix("lcc_")
        if bare == "graphlet_distance":
            key = "gcd_lcc" if part == "lcc" else "gcd"
            assert row.statistic == pytest.approx(stored[key], abs=1e-8)
            assert row.p_value == pytest.approx(stored[f"p_{key}"], abs=0.02)
            continue
        value, test = PROPERTIES[bare]
        unit = 100 if bare == "positive_share" else 1
        expected = [stored[part][f"{value}{group}"] / unit for group in (1, 2)]
        assert [row.value_no, row.value_yes] == pytest.approx(expected, abs=1e-8), name
        assert row.p_value == pytest.approx(stored[f"p_{part}"][f"pval{test}"], abs=0.02), name
    assert len(tests) == 23


@pytest.mark.parametrize("name", CENTRALITIES)
def test_centralities_and_their_p_values_match(ours, measured, name):
    stored, short = reference("compare_nodes"), CENTRALITIES[name]
    tests = ours.node_tests.query("property == @name").set_index("feature").loc[stored.feature_id]
    values = stored[[f"{short}1", f"{short}2"]]
    np.testing.assert_allclose(tests[["value_no", "value_yes"]], values, atol=1e-8)
    expected = stored[f"pvalDiff{short.title()}"]
    if name == "degree":
        # NetCoMi compares fractions as floats and so misses ties. Whole numbers give ours.
        degrees = np.array([each["nodes"][:, :50] for each in [measured[0], *measured[-200:]]])
        floats, whole = (np.abs(d[:, 0] - d[:, 1]) for d in (degrees, np.rint(49 * degrees)))
        np.testing.assert_allclose((floats >= floats[0]).mean(axis=0), expected, atol=1e-9)
        expected = (whole >= whole[0]).mean(axis=0)
    np.testing.assert_allclose(tests["p_value"], expected, atol=0.02)


def test_overlaps_and_rand_indices_match(ours):
    stored = reference("compare_global.json")
    overlaps = [entry["jacc"] for entry in stored["jaccard"].values()]
    np.testing.assert_allclose(ours.overlap["jaccard"], overlaps, atol=1e-8)
    indices = [stored["ari"]["value"], stored["ari_lcc"]["value"]]
    np.testing.assert_allclose(ours.module_agreement["adjusted_rand"], indices, atol=1e-8)


def test_each_pairs_own_permutation_test_matches(ours):
    pairs = with_stored_pairs(ours)
    columns = ["estimate_no", "estimate_yes", "p_value"]
    np.testing.assert_allclose(pairs[columns], pairs[["r1", "r2", "p_permutation"]], atol=1e-9)


def test_fishers_test_matches():
    pairs = with_stored_pairs(compared("fisher", 1))
    np.testing.assert_allclose(pairs[["p_value", "q_value"]], pairs[["p_fisher", "bh"]], atol=1e-9)
