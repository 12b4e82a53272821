import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from syntrophy._solvers.regression.mixed import Grouping, Kernel, fit_mixed

DATA = Path(__file__).parents[1] / "data" / "omics"
TABLE = pd.read_csv(DATA / "mixed.tsv", sep="\t")
Y, CODES = TABLE.filter(regex=r"y\d").to_numpy(), TABLE["subject"].to_numpy()
X = TABLE[["year", "sex"]].to_numpy() - [2015, 0]
SAME = (CODES[:, None] == CODES).astype(float)


@pytest.mark.parametrize("random", [Grouping(CODES), Kernel(SAME)], ids=["grouping", "kernel"])
@pytest.mark.parametrize("criterion", ["reml", "ml"])
def test_agrees_with_lme4(random, criterion):
    fit = fit_mixed(Y, X, random, reml=criterion == "reml")
    for j, peer in enumerate(json.loads((DATA / "lme4.json").read_text())[criterion]):
        assert_allclose([fit.between[j], fit.within[j]], peer["variances"], rtol=1e-4, atol=1e-6)
        assert_allclose(fit.coefficients[:, j], peer["coefficients"], atol=1e-4)
        assert_allclose(fit.std_errors[:, j], peer["std_errors"], rtol=1e-4)
        assert_allclose(fit.log_likelihood[j], peer["log_likelihood"], atol=1e-6)
        assert_allclose(fit.residuals[~np.isnan(Y[:, j]), j], peer["residuals"], atol=1e-4)


def test_whitening_undoes_the_covariance():
    for random in Grouping(CODES), Kernel(SAME):
        root = random.whiten(np.eye(len(CODES)), 2.0)
        assert_allclose(root @ (np.eye(len(CODES)) + 2 * SAME) @ root, np.eye(len(root)), atol=1e-9)


@pytest.mark.parametrize("random", [Grouping(CODES), Kernel(SAME)], ids=["grouping", "kernel"])
def test_degenerate_responses_and_covariates_spoil_no_others(random):
    one_sex = np.where(X[:, 1] == 1, Y[:, 2], np.nan)
    odd = [np.full(len(Y), np.nan), np.full(len(Y), 3.0), X[:, 0] * 2, CODES * 1.0, one_sex]
    wide = np.column_stack([X, X[:, 0] * 3, np.ones(len(X))])
    fit = fit_mixed(np.column_stack([Y, *odd]), wide, random)
    clean = fit_mixed(Y, X, random)
    assert_allclose(fit.residuals[:, :4], clean.residuals, atol=1e-5)
    assert np.isnan(fit.coefficients[3:]).all()
    assert np.isnan(fit.within[4])
    assert_allclose(fit.residuals[:, 5:8], 0, atol=1e-3)
    assert np.isnan(fit.coefficients[:3, 8]).tolist() == [False, False, True]


def test_one_sample_per_group_is_ordinary_regression():
    fit = fit_mixed(Y[:, [2]], X, Grouping(np.arange(len(Y))))
    expected = np.linalg.lstsq(np.column_stack([np.ones(len(X)), X]), Y[:, [2]])[0]
    assert fit.between[0] == 0
    assert_allclose(fit.coefficients, expected)
