from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from marginal_support import COUNTS, as_sparse, prepared
from numpy.testing import assert_allclose
from support import SHARED, needs_shared, reference, study_of

import syntrophy as sy

TOTALS, DEPTHS, SEEN = COUNTS.sum(), COUNTS.sum(axis=1), COUNTS > 0
storage = pytest.mark.parametrize("store", [lambda s: s, as_sparse], ids=["dense", "sparse"])


@storage
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"min_total": 300}, TOTALS[TOTALS >= 300]),
        ({"min_abundance": 0.08}, TOTALS[TOTALS / TOTALS.sum() >= 0.08]),
        ({"min_samples": 27}, TOTALS[SEEN.sum() >= 27]),
        ({"min_prevalence": 0.9}, TOTALS[SEEN.sum() >= 27]),
        ({"top": 7}, TOTALS.nlargest(7)),
        ({"top": 7, "top_by": "variance"}, COUNTS.var().nlargest(7)),
        ({"top": 8, "min_samples": 27}, TOTALS[SEEN.sum() >= 27].nlargest(8)),
    ],
)
def test_feature_filters_keep_what_they_say(store, rule, expected):
    kept = prepared(store(study_of(COUNTS)), **rule).features["feature"]
    assert len(expected) < 12
    assert set(kept) == set(expected.index)


@storage
@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"min_depth": 150}, DEPTHS[DEPTHS >= 150]),
        ({"min_relative_depth": 0.5}, DEPTHS[DEPTHS.ge(DEPTHS.median() / 2)]),
        ({"min_features": 11}, DEPTHS[SEEN.sum(axis=1) >= 11]),
        ({"deepest": 9}, DEPTHS.nlargest(9)),
    ],
)
def test_sample_filters_keep_what_they_say(store, rule, expected):
    assert len(expected) < 30
    assert set(prepared(store(study_of(COUNTS)), **rule).samples) == set(expected.index)


@needs_shared
def test_filters_match_netcomi():
    frame = pd.read_csv(SHARED / "data/amgut2/counts.tsv", sep="\t", dtype={"feature_id": str})
    frame, stored = frame.set_index("feature_id").T, reference("filters.json")
    taxa = {
        "highestFreq_50": {"top": 50},
        "highestVar_50": {"top": 50, "top_by": "variance"},
        "totalReads_10000": {"min_total": 10000},
        "relFreq_0.01": {"min_abundance": 0.01},
        "numbSamp_200": {"min_samples": 200},
        "numbSamp_0.5": {"min_prevalence": 0.5},
    }
    samples = {
        "totalReads_1000": {"min_depth": 1000},
        "numbTaxa_100": {"min_features": 100},
        "highestFreq_100": {"deepest": 100},
    }
    for key, names in stored["taxa"].items():
        assert set(prepared(frame, **taxa[key]).features["feature"]) == set(names), key
    for key, names in stored["samples"].items():
        assert set(prepared(frame, **samples[key]).samples) == set(names), key


def test_a_filter_on_depth_refuses_proportions():
    with pytest.raises(sy.InputError, match="min_features"):
        prepared(COUNTS.div(DEPTHS, axis=0), scale="proportions", min_depth=1000)


def test_a_sample_without_the_kept_features_stays_only_if_others_are_the_reference():
    counts = COUNTS.copy()
    counts.iloc[0, :8] = 0
    assert prepared(counts, "clr", top=4).n_samples == 30
    settings = {"filter.top": 4, "transform.reference": "kept"}
    network = sy.fit(study_of(counts), "clr-pearson", settings=settings)
    assert set(network.edges["n"]) == {29}
    assert "Left out 1 sample with none of the kept features: S1." in network.notes


def with_taxonomy():
    lineages = [
        *[("f__Lachnospiraceae", "g__Blautia", "s__obeum")] * 2,
        ("Lachnospiraceae", "Blautia", "producta"),
        ("f__Lachnospiraceae", "g__Ruminococcus", "s__"),
        *[("f__Ruminococcaceae", "g__Ruminococcus", "s__")] * 2,
        ("f__Lachnospiraceae", "g__", "s__"),
        ("f__Lachnospiraceae", "uncultured", None),
        ("f__Ruminococcaceae", None, None),
        *[(None, None, None)] * 3,
    ]
    study = study_of(COUNTS)
    features = pd.DataFrame(lineages, COUNTS.columns, ["Family", "Genus", "Species"])
    return replace(study, tables={"taxa": replace(study.tables["taxa"], features=features)})


@storage
def test_merging_adds_up_lineages_and_names_them_apart(store):
    members = {
        "Blautia": [0, 1, 2],
        "Ruminococcus (Lachnospiraceae)": [3],
        "Ruminococcus (Ruminococcaceae)": [4, 5],
        "unclassified Lachnospiraceae": [6, 7],
        "unclassified Ruminococcaceae": [8],
        "unclassified": [9, 10, 11],
    }
    sums = pd.DataFrame({name: COUNTS.iloc[:, k].sum(axis=1) for name, k in members.items()})
    study = store(with_taxonomy())
    assert_allclose(prepared(study, rank="genus").values, sums)

    network = sy.fit(study, "clr-pearson", settings={"filter.rank": "genus"})
    assert list(network.nodes["feature"]) == list(members)
    assert network.taxonomy == ("Family", "Genus")
    assert_allclose(network.nodes["abundance"], sums.div(DEPTHS, axis=0).mean())


def test_a_species_is_named_with_its_genus():
    names = prepared(with_taxonomy(), rank="species").features["feature"]
    assert list(names[:2]) == ["Blautia obeum", "Blautia producta"]
    assert names.is_unique


def test_merging_explains_a_missing_rank_or_taxonomy():
    with pytest.raises(sy.InputError, match="Family, Genus, Species"):
        prepared(with_taxonomy(), rank="genera")
    with pytest.raises(sy.InputError, match="--taxonomy"):
        prepared(COUNTS, rank="genus")


def test_constant_and_unmeasured_features_are_set_aside():
    values = np.random.default_rng(0).normal(size=(10, 5))
    values[:, 1], values[:, 2], values[::2, 3] = 7, np.nan, np.nan
    kept = prepared(values, scale="continuous", top=4).features["feature"]
    assert list(kept) == ["T0", "T3", "T4"]
