import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from support import study_of

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.networks import Marginal
from syntrophy.prepare.adjust import residuals
from syntrophy.prepare.pipeline import prepare, usable_samples


def prepared(study, adjust=None):
    method = Marginal(continuous="raw")
    return prepare(usable_samples(study, method, adjust=adjust), method, Context(0), adjust=adjust)


@pytest.fixture
def study():
    rng = np.random.default_rng(0)
    sheet = {
        "age": rng.uniform(20, 70, 40),
        "site": rng.choice(list("abc"), 40),
        "body mass": rng.normal(size=40),
        "Study.Day": rng.normal(size=40),
    }
    return study_of(rng.normal(size=(40, 3)), "continuous", sheet)


def test_residuals_are_those_of_least_squares(study):
    left, dof = residuals(prepared(study, "log(age) + site * `body mass` + Study.Day"))

    frame = study.metadata.set_axis(["age", "site", "mass", "day"], axis=1)
    frame["y"] = study.tables["taxa"].values[:, 1]
    oracle = smf.ols("y ~ np.log(age) + site * mass + day", frame).fit()
    assert_allclose(left[:, 1], oracle.resid, atol=1e-10)
    assert dof == oracle.df_resid


def test_a_sample_without_a_covariate_is_left_out_and_named(study):
    study.metadata.loc["S3", "age"] = np.nan
    network = sy.fit(study, adjust="age")
    assert any("S3" in note and "'age'" in note for note in network.notes)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("agee", "Did you mean 'age'"),
        ("age +", "Cannot use the formula"),
        ("y ~ age", "right-hand side"),
        ("log(age - 50)", "no finite value"),
        ("open('file')", "may call only"),
        ("I(age.real.mean())", "may call only"),
    ],
)
def test_a_formula_that_cannot_be_used_is_explained(study, formula, message):
    with pytest.raises(sy.InputError, match=message):
        sy.fit(study, adjust=formula)


@pytest.mark.parametrize("intraclass", [0.0, 0.5, 0.9])
def test_whitened_repeated_measures_correlate_like_independent_samples(intraclass):
    rng = np.random.default_rng(1)
    subject = np.repeat(np.arange(40), rng.integers(1, 8, 40))
    values = np.sqrt(intraclass) * rng.normal(size=(40, 120))[subject]
    values += np.sqrt(1 - intraclass) * rng.normal(size=values.shape)
    sheet = {"id": subject, "x": rng.normal(size=len(subject)) + subject % 3}

    left, dof = residuals(prepared(study_of(values, "continuous", sheet, subject="id"), "x"))

    corr = pd.DataFrame(left).corr().to_numpy()[np.triu_indices(120, 1)]
    assert dof * np.mean(corr**2) == pytest.approx(1, abs=0.06)
