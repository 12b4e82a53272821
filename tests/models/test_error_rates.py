"""The default test holds its level on counts that no model fits, and finds planted effects."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from support import SHARED, needs_shared, study_of

import syntrophy as sy
from syntrophy._solvers.regression.saddlepoint import two_sided

COUNTS = ["poisson", "nb", "zip", "zinb", "hurdle-poisson", "hurdle-nb"]
MODELS = [*COUNTS, "linear", "logistic", "two-part", "gee", "gls"]


def wild_counts(rng, n, features, shift=0.0, subjects=None, depth=1.0):
    logs = rng.normal(1, 1.5, features) + 1.2 * rng.standard_t(8, (n, features)) + shift
    if subjects is not None:
        logs += rng.normal(0, 1, (subjects.max() + 1, features))[subjects]
    sizes = rng.lognormal(0, 0.4, n) * depth
    return rng.poisson(np.exp(logs) * sizes[:, None]) * (rng.uniform(size=logs.shape) > 0.2)


def assert_null(*results):
    tables = (pd.concat(getattr(one, name) for one in results) for name in ("effects", "tests"))
    for table in filter(len, tables):
        p_values = table["p_value"].dropna()
        assert len(p_values) > 0.5 * len(table)  # a zero part on its boundary has none
        assert 0.01 < (p_values <= 0.05).mean() <= 0.08
        assert (table["q_value"] <= 0.05).sum() <= 1


@pytest.mark.parametrize("name", [*MODELS, "best-fit", "anova", "kruskal"])
def test_unequal_groups_of_independent_samples(name):
    labels = np.repeat(["a", "b", "c"], [50, 20, 10])
    study = study_of(wild_counts(np.random.default_rng(1), 80, 300), metadata={"x": labels})
    assert_null(sy.fit(study, name, formula="x"))


@pytest.mark.parametrize("name", ["nb", "hurdle-poisson", "two-part", "gee", "gls"])
def test_terms_between_and_within_subjects(name):
    rng, subjects = np.random.default_rng(2), np.arange(80) // 4
    metadata = {"s": subjects, "x": subjects < 7, "time": np.arange(80) % 4}
    slopes = rng.normal(0, 0.4, (20, 200))[subjects] * (metadata["time"][:, None] - 1.5)
    study = study_of(wild_counts(rng, 80, 200, slopes, subjects), metadata=metadata, subject="s")
    assert_null(sy.fit(study, name, formula="x + time"))


def test_subjects_that_differ_in_their_structural_zeros():
    rng, subjects = np.random.default_rng(7), np.arange(180) // 6
    means, logits = 30 * rng.lognormal(0, 0.7, (30, 100)), rng.normal(-0.5, 2.5, (30, 100))
    counts = rng.negative_binomial(2, 2 / (2 + means[subjects]))
    counts *= rng.logistic(size=counts.shape) > logits[subjects]
    study = study_of(counts, metadata={"s": subjects, "x": subjects % 2}, subject="s")
    usual, wald, fixed = (
        sy.fit(study, "zinb", formula="x", settings=settings)
        for settings in ({}, {"test": "wald"}, {"test": "wald", "random_zeros": False})
    )
    assert_null(usual)
    assert usual.features["zero_subject_sd"].median() == pytest.approx(2.5, rel=0.15)
    zeros = usual.features[["observed_zeros", "expected_zeros"]].dropna().sum()
    assert zeros["expected_zeros"] == pytest.approx(zeros["observed_zeros"], rel=0.03)
    rates = [(r.effects.query("part == 'zero'")["p_value"] <= 0.05).mean() for r in (wald, fixed)]
    assert rates[0] <= 0.1 < 0.2 < rates[1]


def test_estimating_equations_find_a_taxon_that_one_group_always_has():
    rng, families, x = np.random.default_rng(8), np.arange(90) // 3, np.arange(90) % 2
    absent = rng.random((90, 40)) < (rng.beta(1, 1, (30, 40))[families] * x[:, None])
    study = study_of(
        rng.poisson(50, (90, 40)) * ~absent, metadata={"f": families, "x": x}, subject="f"
    )
    zero = sy.fit(study, "gee", formula="x").effects.query("part == 'zero'")
    assert (zero["estimate"] > 5).all()
    assert (zero["q_value"] <= 0.05).mean() > 0.9


def test_a_trait_that_runs_in_families():
    rng, families = np.random.default_rng(3), np.arange(90) // 3
    metadata = {"family": families, "trait": rng.normal(size=30)[families] + rng.normal(size=90)}
    counts = wild_counts(rng, 90, 300, 0.0, families)
    counts[:, 0] = rng.poisson(200 * np.exp(metadata["trait"]))
    study = study_of(counts, metadata=metadata, subject="family")
    effects = sy.fit(study, "gls", settings={"outcome": "trait"}).effects
    assert effects["feature"][effects["q_value"] <= 0.05].tolist() == ["T0"]
    assert (effects["p_value"] <= 0.05).mean() <= 0.08


@pytest.mark.parametrize("name", ["poisson", "zinb", "two-part", "wilcoxon"])
def test_a_deeper_group(name):
    deep = np.arange(120) < 40
    # The taxa of one study share the errors of its size factors, so several are needed.
    tables = (
        wild_counts(np.random.default_rng(k), 120, 300, depth=1 + 4 * deep) for k in (4, 5, 6)
    )
    assert_null(*(sy.fit(study_of(t, metadata={"x": deep}), name, formula="x") for t in tables))


@pytest.mark.parametrize("of_counts", [True, False])
def test_a_deeper_group_in_proportions(of_counts):
    rng, deep = np.random.default_rng(0), np.arange(120) < 40
    amounts = np.exp(rng.normal(0, 1.8, 300) + rng.normal(0, 1.3, (120, 300)))
    depth = (rng.lognormal(8, 0.4, 120) * (1 + 4 * deep)).astype(int)
    values = rng.multinomial(depth, amounts / amounts.sum(axis=1, keepdims=True))
    values = values * (1 if of_counts else rng.uniform(0.6, 1.4, 300))  # as by genome size
    study = study_of(values / values.sum(axis=1, keepdims=True), "proportions", {"x": deep})
    each = sy.fit(study, "two-part", formula="x")
    assert any("thinned" in text for text in each.notes) == of_counts
    assert (each.effects["p_value"] <= 0.05).mean() <= 0.08
    whole = (
        sy.fit(
            study, "permanova", formula="x", settings={"measure": "aitchison", "match_depth": on}
        )
        for on in (True, False)
    )
    assert [own.tests["p_value"][0] <= 0.01 for own in whole] == [False, True]


def test_absolute_amounts_are_logged():
    rng, x = np.random.default_rng(0), np.arange(60) % 2
    study = study_of(rng.poisson(200, (60, 10)), metadata={"x": x, "load": 1e9 * 3.0**x})
    effects = sy.fit(study, "linear", formula="x", settings={"transform": "total-load"}).effects
    np.testing.assert_allclose(effects["estimate"], np.log(3), atol=0.07)


def test_the_likelihood_ratio_does_not_hold_there():
    study = study_of(
        wild_counts(np.random.default_rng(1), 80, 100), metadata={"x": np.arange(80) < 20}
    )
    result = sy.fit(study, "poisson", formula="x", settings={"test": "lr"})
    assert (result.effects["p_value"] <= 0.05).mean() > 0.4


@pytest.mark.parametrize("name", ["nb", "zinb", "linear"])
def test_a_bloom_leaves_the_other_taxa_alone(name):
    rng, ill = np.random.default_rng(5), np.arange(100) % 2 == 1
    amounts = rng.gamma(4, size=(100, 30)) * np.append(30, np.ones(29))
    amounts[ill, 0] *= 8
    study = study_of(
        rng.multinomial(20_000, amounts / amounts.sum(1)[:, None]), metadata={"x": ill}
    )
    robust, depth = (
        sy.fit(study, name, formula="x", settings={"offset": offset}).effects.query(
            "q_value <= 0.05"
        )
        for offset in ("robust", "depth")
    )
    assert robust["feature"].tolist() == ["T0"]
    assert robust["estimate"].item() == pytest.approx(np.log(8), abs=0.3)
    assert len(depth) > 25


@pytest.mark.parametrize("name", ["zinb", "hurdle-nb"])
def test_each_part_finds_its_own_effects_and_intervals_cover(name):
    rng, x = np.random.default_rng(6), np.arange(200) % 2
    counts = rng.negative_binomial(2, 2 / (2 + 40 * np.exp(np.outer(x, np.arange(100) < 10))))
    counts *= rng.uniform(size=counts.shape) > 0.2 + 0.4 * np.outer(x, np.arange(100) >= 90)
    result = sy.fit(
        study_of(counts, metadata={"x": x}), name, formula="x", settings={"offset": "none"}
    )
    count, zero = (result.effects[result.effects["part"] == part] for part in ("count", "zero"))
    for found, planted in ((count, np.arange(100) < 10), (zero, np.arange(100) >= 90)):
        assert (found["q_value"][planted] <= 0.05).all()
        assert (found["estimate"][planted] > 0).all()
        assert (found["p_value"][~planted] <= 0.05).mean() <= 0.1
    covered = np.abs(count["estimate"] - (np.arange(100) < 10)) < 1.96 * count["std_error"]
    assert covered.mean() >= 0.9


def test_the_saddlepoint_follows_an_exact_skewed_tail():
    steps = np.random.default_rng(0).normal(0.5, 1, 16)
    draws = np.array(list(product([0, 1], repeat=16)))
    chances, sums = np.where(draws, 0.2, 0.8).prod(axis=1), (draws - 0.2) @ steps
    observed = np.array([-3.0, -2.5, 3, 4.5, 6])
    exact = [2 * chances[np.sign(u) * sums >= abs(u)].sum() for u in observed]
    found = two_sided(
        observed, np.tile(steps, (5, 1)), np.array([[[0.8, 0.2]]]), np.zeros(16, np.int64)
    )
    np.testing.assert_allclose(found, exact, rtol=0.15)


@needs_shared
@pytest.mark.parametrize("name", ["poisson", "zip", "zinb"])
def test_permuted_labels_of_a_real_study(name):
    folder = SHARED / "data" / "kim_adenomas"
    study = sy.read(folder / "genera.counts.tsv", metadata=folder / "metadata.tsv")
    study.metadata["x"] = np.random.default_rng(0).permutation(
        study.metadata["Study.Group"].to_numpy()
    )
    assert_null(sy.fit(study, name, formula="x"))
