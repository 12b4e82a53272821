"""What the pairwise regressions make of absent taxa."""

from dataclasses import replace

import numpy as np
import pytest
from examples.omics import table_of, two_tables
from scipy import stats

import syntrophy as sy
from benchmarks.calibration_regression import arcs, simulated


def patchy():
    """T0's presence moves M0, and its amount where present moves M1."""
    rng, study = np.random.default_rng(0), simulated(0, n=300, p=16, q=4)[0]
    counts, others = (table.to_frame().copy() for table in study.tables.values())
    there, level = rng.random(300) < 0.5, rng.normal(size=300)
    counts["T0"] = there * rng.poisson(counts.sum(axis=1) * np.exp(level - 4))
    others["M0"] = 1.5 * there + rng.normal(size=300)
    others["M1"] = level + rng.normal(size=300)
    tables = {"taxa": table_of(counts, "counts"), "others": table_of(others, "continuous")}
    return replace(study, tables=tables), (counts["T0"] > 0).sum()


@pytest.mark.parametrize("method", ["pairwise-linear", "pairwise-glm"])
def test_an_effect_of_presence_is_told_from_one_of_amount(method):
    study, n_present = patchy()

    present = sy.fit(study, method, settings={"samples": "present"}, adjust="age").edges

    assert arcs(study, method, samples="presence") == {("T0", "M0")}
    of_taxon = present.query("source == 'T0'")
    assert of_taxon[["target", "n"]].to_numpy().tolist() == [["M1", n_present]]


def test_presences_respond_by_logistic_regression():
    settings = {"samples": "presence", "responses": "taxa"}

    edges = sy.fit(patchy()[0], "pairwise-glm", settings=settings, adjust="age").edges

    assert edges.loc[0, ["source", "target"]].tolist() == ["M0", "T0"]
    assert edges.loc[0, "coefficient"] > 1  # a change in probability could not be


@pytest.mark.parametrize("samples", ["present", "presence"])
def test_one_depth_links_no_unrelated_compositions(samples):
    studies = [simulated(seed, p=12, q=8, sequenced=True)[0] for seed in range(6)]
    settings = {"samples": samples, "fdr": 1}

    fits = [sy.fit(s, "pairwise-linear", settings=settings, adjust="age").edges for s in studies]

    p_values = np.concatenate([edges.query("estimate != 0")["p_value"] for edges in fits])
    small = int(np.sum(p_values <= 0.05))
    assert stats.binomtest(small, len(p_values), 0.05, alternative="greater").pvalue > 0.01


def test_amounts_within_a_composition_are_left_to_a_method_that_corrects_them():
    settings = {"samples": "present", "predictors": "taxa", "responses": "taxa"}
    with pytest.raises(sy.InputError, match="'spearman'"):
        sy.fit(two_tables(), "pairwise-linear", settings=settings)
