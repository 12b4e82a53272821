"""Against vegan 2.6, MGLM 0.2, DirichletMultinomial 1.40 and glmmTMB 1.1 on a simulated table."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import special
from support import study_of

import syntrophy as sy
from syntrophy._solvers.compositions.dirichlet import fit_dirichlet
from syntrophy._solvers.compositions.mixture import DirichletMixtures
from syntrophy._solvers.compositions.rising import rising

FOLDER = Path(__file__).parents[1] / "data" / "community"
TABLE = pd.read_csv(FOLDER / "table.tsv", sep="\t", index_col=0)
PEERS = json.loads((FOLDER / "peers.json").read_text())
COUNTS, SHEET = TABLE.iloc[:, 4:], TABLE.iloc[:, :4].astype({"group": str})
STUDY = study_of(COUNTS, metadata=SHEET)


@pytest.mark.parametrize(
    ("name", "formula", "settings", "design"),
    [
        ("sequential", "group * age + ill", {"order": "sequential"}, {}),
        ("marginal", "group + age", {"measure": "aitchison"}, {}),
        ("strata", "age", {}, {"block": "site"}),
    ],
)
def test_permanova_agrees_with_adonis2(name, formula, settings, design):
    study, settings = study_of(COUNTS, metadata=SHEET, **design), settings | {"permutations": 4999}
    tests = sy.fit(study, "permanova", formula=formula, settings=settings).tests[:-1]
    for column in ("statistic", "r2"):
        np.testing.assert_allclose(tests[column], PEERS[name][column], rtol=1e-9)
    if name != "sequential":  # there, vegan's permutations also scatter the later terms' effects
        np.testing.assert_allclose(tests["p_value"], PEERS[name]["p_value"], atol=0.03)


def test_rising_factorials():
    base, counts = np.meshgrid([1e-9, 0.3, 2, 7.9, 8, 300.0], [0, 1, 3, 9, 1e5])
    slope = base * (special.psi(base + counts) - special.psi(base))
    bend = base**2 * (special.polygamma(1, base + counts) - special.polygamma(1, base))
    value = special.gammaln(base + counts) - special.gammaln(base)
    np.testing.assert_allclose(rising(base, counts), [value, slope, slope + bend], 1e-9, 1e-8)


def test_dirichlet_multinomial_agrees_with_mglm():
    result, peer = sy.fit(STUDY, "dm", formula="ill + age"), PEERS["dm"]
    assert result.details["fit"].loc[0, "log_likelihood"] > peer["log_likelihood"] - 1e-4
    coefficients = result.effects["estimate"] + result.effects["common_shift"]
    np.testing.assert_allclose(coefficients, np.ravel(peer["estimate"], "F"), atol=1e-3)
    design = np.column_stack([np.ones(60), SHEET[["ill", "age"]] - SHEET[["ill", "age"]].mean()])
    errors = np.sqrt(fit_dirichlet(COUNTS.to_numpy(float).T, design).variances()[:, 1:].T)
    np.testing.assert_allclose(errors, peer["std_error"], rtol=1e-3)


def test_a_stick_agrees_with_glmmtmb():
    result = sy.fit(STUDY, "zigdm", formula="ill", settings={"dispersion": False})
    peer = PEERS["stick"]
    (row,) = result.features.query("feature == 'T2'").to_dict("records")
    assert row["order"] == 3
    assert row["log_likelihood"] == pytest.approx(peer["log_likelihood"], abs=1e-4)
    found = result.effects.query("feature == 'T2'")["estimate"]
    np.testing.assert_allclose(found, [peer["count"], peer["zero"]], atol=1e-3)


def test_the_mixture_agrees_with_dirichletmultinomial():
    result, peer = sy.fit(STUDY, "dmm", settings={"clusters": 2, "subsamples": 0}), PEERS["mixture"]
    assert result.clusters["cluster"].tolist() == peer["cluster"]
    choice = result.details["choice"].iloc[0]
    assert -choice["log_posterior"] == pytest.approx(peer["fit"]["NLE"], abs=0.02)
    alpha = (
        result.features[["share_1", "share_2"]] * result.details["components"]["precision"].values
    )
    np.testing.assert_allclose(alpha, peer["alpha"], rtol=0.03)


def test_the_evidence_rests_on_the_numerical_hessian():
    """The peer's determinant does not, so its Laplace value is no reference."""
    from scipy.stats import dirichlet_multinomial
    from statsmodels.tools.numdiff import approx_hess

    counts = COUNTS.to_numpy()
    fit = DirichletMixtures(1.0 * counts.T).fit(
        np.eye(2)[:, np.array(PEERS["mixture"]["cluster"]) - 1]
    )

    def loss(point):
        alpha, weights = np.exp(point[1:]).reshape(2, 1, -1), [[point[0]], [1 - point[0]]]
        each = dirichlet_multinomial.logpmf(counts, alpha, counts.sum(axis=1)) + np.log(weights)
        return np.sum(0.1 * (alpha - np.log(alpha))) - np.vdot(fit.memberships, each)

    hessian = approx_hess(np.append(fit.weights[0], np.log(fit.alpha)), loss)
    expected = (np.linalg.slogdet(hessian)[1] - 13 * np.log(2 * np.pi)) / 2 - fit.posterior
    assert fit.laplace == pytest.approx(expected, abs=0.01)
    each = dirichlet_multinomial.logpmf(counts, fit.alpha[:, None], counts.sum(axis=1))
    deviance = -2 * np.log(fit.weights @ np.exp(each)).sum()
    assert fit.bic == pytest.approx(deviance + 13 * np.log(len(counts)))
