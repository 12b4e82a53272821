import numpy as np
import pytest
from marginal_support import PEERS
from numpy.testing import assert_allclose
from statsmodels.stats.multitest import multipletests
from support import needs_shared, reference

from syntrophy.core.significance import corrected, null_share

ORACLE = {"bh": "fdr_bh", "by": "fdr_by", "hochberg": "simes-hochberg"}
EXACT = ["bh", "by", "bonferroni", "holm", "hochberg", "hommel"]


@pytest.mark.parametrize("correction", EXACT)
def test_corrections_match_statsmodels_with_ties_zeros_and_gaps(correction, monkeypatch):
    monkeypatch.setattr("gc.collect", lambda: None)  # the oracle's Holm spends seconds on it
    rng = np.random.default_rng(0)
    for _ in range(40):
        p = (rng.uniform(size=rng.integers(1, 40)) ** rng.integers(1, 6)).round(rng.integers(1, 6))
        expected = multipletests(p, method=ORACLE.get(correction, correction))[1]
        assert_allclose(corrected(np.append(p, np.nan), correction), [*expected, np.nan])


def test_local_fdr_and_null_share_match_their_peers():
    assert_allclose(corrected(PEERS["p"], "local-fdr"), PEERS["lfdr"], atol=1e-8)
    assert null_share(PEERS["p"]) == pytest.approx(PEERS["convest"], abs=0.005)


def test_adaptive_bh_never_makes_discoveries_of_a_few_middling_p_values():
    assert_allclose(corrected(np.arange(1, 6) / 10, "adaptive-bh"), 0.5)


@pytest.mark.parametrize("n_tests", [10, 45, 200])
def test_adaptive_bh_holds_its_level_under_the_null(n_tests):
    draws = np.random.default_rng(0).uniform(size=(200, n_tests))
    assert np.mean([corrected(p, "adaptive-bh").min() <= 0.05 for p in draws]) <= 0.085


@needs_shared
def test_corrections_match_netcomi():
    stored, summary = reference("ttest_adjust"), reference("ttest_summary.json")
    p = stored["p"].to_numpy()
    for ours, theirs in {"bh": "bh", "by": "by", "holm": "holm", "local-fdr": "lfdr"}.items():
        assert_allclose(corrected(p, ours), stored[theirs], atol=1e-9)
    assert null_share(p) == pytest.approx(summary["pi0"]["convest"], abs=0.005)
    floored = np.maximum(stored["adaptbh_convest"], p)
    assert_allclose(corrected(p, "adaptive-bh"), floored, rtol=0.02)
