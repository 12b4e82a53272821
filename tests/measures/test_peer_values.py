"""The compositional and co-occurrence measures against other programs and planted truths."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from support import needs_shared, reference, reference_matrix, study_of

from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes
from syntrophy.measures.compositional.cclasso import CCLasso
from syntrophy.measures.compositional.rebacca import lasso_support, refit
from syntrophy.measures.compositional.reboot import Ccrepe, brown
from syntrophy.measures.compositional.sparcc import SparCC
from syntrophy.measures.information import Mic, MutualInformation
from syntrophy.measures.occurrence import Fisher, Phi
from syntrophy.measures.profiles import TaxonBrayCurtis
from syntrophy.networks import Marginal
from syntrophy.prepare.pipeline import prepare

FOLDER = Path(__file__).parents[1] / "data" / "measures"
COUNTS = pd.read_csv(FOLDER / "counts.tsv", sep="\t", index_col=0)
PEERS = {k: np.array(v, float) for k, v in json.loads((FOLDER / "peers.json").read_text()).items()}
CONTEXT = Context(1)


def data_of(counts, transform="raw"):
    return prepare(study_of(counts), Marginal(transform=transform), CONTEXT)


def pairs(matrix):
    return matrix[np.triu_indices(len(matrix), 1)]


def listed(matrix, table, ids):
    return matrix[ids.get_indexer(table["a"]), ids.get_indexer(table["b"])]


@pytest.mark.parametrize(
    ("key", "measure", "transform", "tolerance"),
    [
        ("fastspar", SparCC(draws=2_000), "raw", 0.02),
        ("cclasso_fixed", CCLasso(penalty=0.1), "clr", 1e-4),
        ("cclasso", CCLasso(), "clr", 0.01),
        ("mic", Mic(), "raw", 1e-9),
        ("mic_fine", Mic(exponent=0.8, clumps=2), "raw", 1e-9),
        ("bray", TaxonBrayCurtis(), "raw", 1e-9),
        ("bray_unscaled", TaxonBrayCurtis(scaled=False), "raw", 1e-9),
    ],
)
def test_a_measure_gives_its_peers_values(key, measure, transform, tolerance):
    ours = pairs(measure.matrix(data_of(COUNTS, transform), CONTEXT))
    assert np.abs(PEERS[key]).max() > 0.3
    assert_allclose(ours, PEERS[key], atol=tolerance, rtol=0)


def test_ccrepe_gives_its_peers_z_scores():
    z = Ccrepe(resamples=2_000).z_scores(data_of(COUNTS, "proportions"), CONTEXT)
    assert_allclose(z, PEERS["ccrepe_z"], atol=0.3)


def test_fisher_within_strata_is_the_exact_test_of_mantel_and_haenszel():
    data = replace(data_of(COUNTS), size_factors=np.arange(90.0)[:, None])
    p_values = Fisher().p_values(data, Fisher().matrix(data, CONTEXT), CONTEXT)
    assert np.isfinite(p_values).sum() > 30
    assert_allclose(np.nan_to_num(p_values, nan=1), PEERS["fisher_strata"], rtol=1e-8)


def test_without_strata_phi_and_fisher_are_the_textbook_statistics():
    rng = np.random.default_rng(0)
    found = rng.normal(size=(400, 1)) + 2 * rng.normal(size=(400, 6)) > [-1, 0, 0, 1, 4, 5]
    data = data_of(found)
    phi = Phi().matrix(data, CONTEXT)
    tables = [pd.crosstab(found[:, j], found[:, k]) for j, k in np.transpose(np.triu_indices(6, 1))]
    assert_allclose(phi, np.corrcoef(found.T))
    exact = [stats.fisher_exact(table).pvalue for table in tables]
    assert_allclose(Fisher().p_values(data, phi, CONTEXT), exact)
    common, rare = Phi().p_values(data, phi, CONTEXT)[[0, -1]]
    yates = stats.chi2_contingency(tables[0]).statistic
    assert common == pytest.approx(stats.chi2.sf(yates * 399 / 400, 1))
    assert rare == pytest.approx(exact[-1])


def test_mutual_information_is_that_of_equal_bins_with_zeros_together():
    from sklearn.metrics import mutual_info_score

    rng = np.random.default_rng(1)
    values = np.exp(rng.normal(size=(120, 1)) + rng.normal(size=(120, 3)))
    ranks = stats.rankdata(values, axis=0) - 1
    values[ranks[:, 2] < 60, 2] = 0
    bins = np.column_stack([ranks[:, :2] // 24, np.maximum((ranks[:, 2] - 45) // 15, 0)])
    expected = [[mutual_info_score(a, b) for a in bins.T] for b in bins.T]
    assert_allclose(MutualInformation().matrix(data_of(values), CONTEXT), expected)


def test_rebacca_selects_what_the_convex_problem_does():
    import cvxpy as cp

    covariance = np.cov(data_of(COUNTS, "clr").values.T)
    source, target = np.triu_indices(14, 1)
    variation = np.diag(covariance)[source] + np.diag(covariance)[target] - 2 * pairs(covariance)
    scale = np.random.default_rng(2).uniform(1, 2, 91)
    omega, variance = cp.Variable(91), cp.Variable(14)
    misfit = variation + 2 * omega - variance[source] - variance[target]
    cp.Problem(cp.Minimize(cp.sum_squares(misfit) + 1.5 * scale @ cp.abs(omega))).solve("CLARABEL")
    expected = np.flatnonzero(np.abs(omega.value) > 1e-5)
    assert 5 < len(expected) < 30
    assert set(lasso_support(covariance, source, target, scale, len(expected))) == set(expected)


def test_rebaccas_refit_recovers_a_planted_basis_from_its_log_ratios():
    basis, centring = np.diag(np.arange(1.0, 9)), np.eye(8) - 1 / 8
    source, target = np.array([0, 2, 2]), np.array([1, 3, 7])
    basis[source, target] = basis[target, source] = [0.7, -1, 2]
    assert_allclose(refit(centring @ basis @ centring, source, target), basis, atol=1e-8)


def test_browns_merger_is_fishers_for_independent_tests_and_idle_for_copies():
    p_values = np.random.default_rng(3).uniform(size=(3, 100_000))
    fisher = stats.combine_pvalues(p_values).pvalue
    assert_allclose(brown(np.log(p_values)), fisher, atol=0.005)
    assert_allclose(brown(np.log(p_values[[0, 0, 0]])), p_values[0])


@needs_shared
def test_sparcc_matches_spieceasi_and_fastspar_on_american_gut():
    counts, stored = reference_matrix("input_top50"), reference("assoc_sparcc")
    once, median = (
        listed(measure.matrix(data_of(counts), CONTEXT), stored, counts.columns)
        for measure in (SparCC(draws=0), SparCC())
    )
    assert_allclose(once, stored["no_draw"], atol=1e-9, rtol=0)
    assert_allclose(median, stored["fastspar_mean"], atol=0.02, rtol=0)
    assert_allclose(median, stored["spieceasi_mean"], atol=0.02, rtol=0)


@needs_shared
def test_cclasso_matches_netcomi_on_american_gut():
    data = data_of(reference_matrix("input_top50"), "clr")
    fixed = CCLasso(penalty=0.1).matrix(data, CONTEXT)
    assert_allclose(fixed, reference_matrix("assoc_cclasso_lambda0.1"), atol=1e-4, rtol=0)
    with collecting_notes() as notes:
        tuned = CCLasso().matrix(data, CONTEXT)
    assert_allclose(tuned, reference_matrix("assoc_cclasso_cv"), atol=0.01, rtol=0)
    assert notes == [f"Cross-validation chose the penalty {10**-1.16:.3g} for CCLasso."]


@needs_shared
def test_ccrepe_matches_its_peer_on_american_gut():
    counts, stored = reference_matrix("input_top50").iloc[:, :15], reference("assoc_ccrepe_top15")
    data, z = data_of(counts, "proportions"), np.zeros((15, 15))
    z[np.triu_indices(15, 1)] = Ccrepe().z_scores(data, CONTEXT)
    score = Ccrepe().matrix(data, CONTEXT)
    assert_allclose(listed(score, stored, counts.columns), stored["score"], atol=1e-9, rtol=0)
    assert_allclose(listed(z, stored, counts.columns), stored["z_seed1"], atol=0.6, rtol=0)
