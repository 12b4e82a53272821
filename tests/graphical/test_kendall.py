import numpy as np
import pytest
from scipy import stats

from syntrophy._solvers.pairs.kendall import sign_products


def tied_columns(n):
    rng = np.random.default_rng(n)
    base = rng.normal(size=(n, 1))
    noisy = base + rng.normal(size=(n, 4))
    return np.column_stack([noisy, np.maximum(noisy, 0), -noisy.round(), np.ones(n)])


@pytest.mark.parametrize("n", [1, 2, 63, 64, 65, 128, 200])
def test_sign_products_follow_the_definition(n):
    values = tied_columns(n)
    signs = np.sign(values[:, None] - values[None])
    assert np.array_equal(sign_products(values), np.einsum("ika,ikb->ab", signs, signs) / 2)


@pytest.mark.parametrize(("n", "share"), [(70, 1.0), (300, 0.2), (700, 0.9)])
def test_bands_and_tiles_of_columns_follow_the_definition(n, share):
    rng = np.random.default_rng(n)
    values = rng.poisson(rng.uniform(1, 900, 300), (n, 300)) * (rng.random((n, 300)) < share)
    some = values[:, ::7]
    signs = np.sign(some[:, None] - some[None]).reshape(n * n, -1).astype(np.float32)
    assert np.array_equal(sign_products(values, workers=2)[::7, ::7], signs.T @ signs / 2)


@pytest.mark.parametrize("n", [4_500, 70_000])
def test_counting_on_many_samples_gives_scipys_tau_b(n):
    values = tied_columns(n)[:, ::2]
    sums = sign_products(values)
    assert not sums[-1].any()
    for a, b in zip(*np.triu_indices(6, 1), strict=True):
        expected = stats.kendalltau(values[:, a], values[:, b]).statistic
        assert sums[a, b] / np.sqrt(sums[a, a] * sums[b, b]) == pytest.approx(expected, abs=1e-12)
