"""Small versions of benchmarks/calibration_factors.py."""

import numpy as np
import pytest
from examples.factors import planted, study_of
from factor_support import assert_rare

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.factors.preparation import Tables, adjusted
from syntrophy.factors.set_links import largest_root
from syntrophy.factors.shuffling import Shuffler

SUBJECT = np.repeat(np.arange(12), [2, 3, 4, 5] * 3)


def unrelated(rng, subject=None):
    tables = rng.normal(size=(2, len(SUBJECT), 60))
    return tables if subject is None else tables + 2 * rng.normal(size=(2, 12, 60))[:, subject]


@pytest.mark.parametrize("subject", [None, SUBJECT])
def test_the_permutation_test_allows_for_covariates_and_subjects(subject):
    p_values = []
    for run in range(150):
        rng = np.random.default_rng(run)
        covariates = np.c_[rng.normal(size=(42, 3)), rng.normal(size=12)[SUBJECT]]
        values = [adjusted(table, covariates) for table in unrelated(rng, subject)]
        tables = Tables(values, ["a", "b"], covariates, subject)
        p_values.append(Shuffler(tables, Context(run)).p_value(covariates, 99))
    assert_rare(p_values)
    assert 0.4 < np.mean(p_values) < 0.6


@pytest.mark.parametrize("method", ["mfa", "pls", "sparse-cca"])
def test_unrelated_tables_of_the_same_subjects_share_no_factor(method):
    def first(run, **design):
        tables = dict(zip("ab", unrelated(np.random.default_rng(run), SUBJECT), strict=True))
        study = study_of(tables, {"subject": SUBJECT}, **design)
        return sy.fit(study, method, settings={"components": 1}, workers=1).factors.iloc[0]

    found = [first(run, subject="subject") for run in range(20)]
    assert_rare([facts["p_value"] for facts in found])
    assert np.mean([facts["correlation"] for facts in found]) > 0.6
    assert np.mean([facts["held_out_correlation"] for facts in found]) < 0.2
    assert first(0)["p_value"] < 0.05  # which is what ignoring the subjects would give


@pytest.mark.parametrize("method", ["opls", "pls", "sparse-pls-refit"])
def test_one_sample_with_a_remote_covariate_does_not_decide_the_held_out_figures(method):
    # On noise, a tuned threshold jumps at the least change.
    settings = {"outcome": "y"} | ({"threshold": 0.2} if "refit" in method else {})

    def figures(run, dose):
        rng = np.random.default_rng(run)
        sheet = {"y": rng.normal(size=60), "dose": np.r_[dose, rng.normal(size=59)]}
        study = study_of({"a": rng.normal(size=(60, 30))}, sheet)
        facts = sy.fit(study, method, settings=settings, adjust="dose").factors
        return facts[["held_out_r2", "held_out_correlation"]].to_numpy()[0]

    for run in range(3):
        assert figures(run, 300) == pytest.approx(figures(run, 0), abs=0.15)


def test_noise_predicts_no_class_and_no_feature_of_a_course():
    factors, features = [], []
    subject, day = np.divmod(np.arange(48), 3)
    sheet = {"subject": subject, "day": day, "ill": subject % 2 == 0}
    changes = {"outcome": "ill", "components": 1, "permutations": 39}
    for run in range(25):
        values = np.random.default_rng(run).normal(size=(48, 30))
        study = study_of({"a": values}, sheet, subject="subject", time="day")
        factors.append(sy.fit(study, "pls-da", settings=changes).factors["p_value"][0])
        tests = sy.fit(study, "n-pls", settings=changes).details["feature_tests"]
        features.append(tests["p_value"].min())
    assert_rare(factors)
    assert_rare(features)


def test_the_jackknife_seldom_picks_a_feature_outside_the_factor():
    rng = np.random.default_rng(0)
    study = study_of({"a": planted(rng, rng.normal(size=(80, 1)), 660, 60)})
    tests = sy.fit(study, "consensus-pca").details["jackknife"].query("factor == 'factor_1'")
    assert_rare(tests["p_value"][60:])
    assert (tests["q_value"][:60] < 0.05).all()


@pytest.mark.parametrize("features", [15, 60])
def test_a_dominant_taxon_is_no_signature(features):
    def is_supported(seed):
        study = sy.simulate(graph="null", margins="dominant", features=features, seed=seed).study
        return sy.fit(study, "nmf", settings={"components": 2}).factors["supported"].any()

    assert_rare([1 - is_supported(seed) for seed in range(40)])


def test_mixed_communities_are_signatures_despite_a_dominant_taxon():
    rng = np.random.default_rng(0)
    shares = rng.dirichlet([0.5] * 3, 150) @ (0.05 + np.eye(3).repeat(15, axis=1))
    shares[:, 0] = rng.lognormal(3, 1, 150)
    counts = rng.multinomial(20_000, shares / shares.sum(axis=1, keepdims=True))
    assert sy.fit(study_of({"a": counts}), "nmf").factors["supported"].sum() >= 3


def test_the_test_of_a_first_canonical_correlation_keeps_its_level():
    rng = np.random.default_rng(0)
    for p, q in [(1, 4), (3, 3), (4, 8)]:
        one, other = (np.linalg.qr(rng.normal(size=(3000, 80, k)))[0] for k in (p, q))
        first = np.linalg.norm(one.transpose(0, 2, 1) @ other, 2, axis=(1, 2))
        assert 0.03 < np.mean(largest_root(first, np.array(p), np.array(q), 80) <= 0.05) < 0.06


@pytest.mark.parametrize("margins", ["log-normal", "dominant"])
@pytest.mark.parametrize("method", ["set-cca", "kmf"])
def test_sets_of_unrelated_taxa_are_seldom_linked(method, margins):
    def is_linked(seed):
        study = sy.simulate(graph="null", margins=margins, features=40, seed=seed).study
        ids = next(iter(study.tables.values())).features.index
        sets = {f"set{k}": list(ids[k::5]) for k in range(5)}
        return len(sy.fit(study, method, settings={"sets": sets}).details["sets"]) > 0

    assert_rare([1 - is_linked(seed) for seed in range(12)])
