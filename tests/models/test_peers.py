"""The presets beside pscl 1.5.5, glmmTMB 1.1.5, geepack 1.3.9, nlme 3.1 and scipy."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from support import study_of

import syntrophy as sy

FOLDER = Path(__file__).parents[1] / "data" / "models"
SHEET = pd.read_csv(FOLDER / "study.tsv", sep="\t", index_col=0)
PEERS = json.loads((FOLDER / "peers.json").read_text())


def fit(name, mixed=False, formula="group + age", **settings):
    study = study_of(SHEET[["y", "rest"]], metadata=SHEET, subject="subject" if mixed else None)
    test = "sandwich" if name == "gee" else "wald"
    settings = {"offset": "depth", "depth_term": False, "test": test} | settings
    return sy.fit(study, name, formula=formula, settings=settings)


def assert_agrees(result, peer, rows=slice(None)):
    ours = result.effects.query("feature == 'y'")[["estimate", "std_error", "p_value"]].to_numpy()
    theirs = np.array(peer["rows"])[rows]
    np.testing.assert_allclose(ours[:, :2], theirs[:, :2], atol=2e-4)
    np.testing.assert_allclose(ours[:, 2], theirs[:, 2], rtol=0.01, atol=1e-7)
    if "log_likelihood" in peer:
        assert result.features["log_likelihood"][0] == pytest.approx(
            peer["log_likelihood"], abs=1e-4
        )


@pytest.mark.parametrize("case", sorted(PEERS.keys() - {"trait", "poisson gee", "fixed zeros"}))
def test_estimates_errors_and_likelihoods(case):
    assert_agrees(fit(case.split()[-1], "mixed" in case), PEERS[case])


def test_a_random_intercept_in_the_counts_alone():
    assert_agrees(fit("zinb", True, random_zeros=False), PEERS["fixed zeros"])


def test_estimating_equations_of_counts():
    assert_agrees(fit("gee", True, family="poisson", zeros="none"), PEERS["poisson gee"])


def test_a_trait_is_regressed_on_each_feature():
    assert_agrees(fit("gls", True, "age", outcome="trait"), PEERS["trait"], slice(1))


def test_the_likelihood_ratio_of_both_parts():
    peer = PEERS["zinb"]
    expected = stats.chi2.sf(2 * (peer["log_likelihood"] - peer["smaller"]), 2)
    assert fit("zinb", test="lr").tests["p_value"][0] == pytest.approx(expected, rel=1e-3)


def test_model_choice():
    result, peer = fit("best-fit"), PEERS["zinb"]
    models = result.details["models"].query("feature == 'y'").set_index("model")
    vuong = result.details["vuong"].query("feature == 'y'").set_index(["model", "against"])
    assert models["aic"]["zinb"] == pytest.approx(peer["aic"], abs=1e-3)
    assert models["expected_zeros"]["zinb"] == pytest.approx(peer["zeros"], abs=1e-2)
    assert vuong["z"]["zinb", "hurdle-poisson"] == pytest.approx(peer["vuong"], abs=1e-3)
    assert np.isnan(vuong["p_value"]["nb", "zinb"])  # nested
    assert result.features["model"][0] == models["bic"].idxmin()
    assert result.features["model"][0] in ("zinb", "hurdle-nb")


@pytest.mark.parametrize(
    ("name", "levels", "test"),
    [
        ("t-test", 2, lambda *groups: stats.ttest_ind(*groups, equal_var=False)),
        ("wilcoxon", 2, stats.mannwhitneyu),
        ("anova", 3, stats.f_oneway),
        ("kruskal", 3, stats.kruskal),
    ],
)
def test_simple_tests_of_continuous_values(name, levels, test):
    labels = np.array(list("abc"))[np.arange(60) % levels]
    values = np.random.default_rng(0).normal(0.5 * (labels == "b")[:, None], size=(60, 2))
    values[:4, 0] = np.nan
    study = study_of(values, "continuous", {"x": labels})
    groups = [values[4:, 0][labels[4:] == level] for level in "abc"[:levels]]
    row = sy.fit(study, name, formula="x").effects.iloc[0]
    scored = sy.fit(study, name, formula="x", settings={"test": "score"}).effects.iloc[0]
    statistic, p_value = test(*groups)
    assert row["p_value"] == pytest.approx(p_value)
    assert scored["p_value"] == pytest.approx(p_value, rel=0.3)
    assert row["estimate"] == pytest.approx(
        {
            "t-test": groups[1].mean() - groups[0].mean(),
            "wilcoxon": 1 - 2 * statistic / 28**2,
            "anova": 2 * statistic / (2 * statistic + 53),
            "kruskal": statistic / 55,
        }[name]
    )
