"""The same numbers as the peers, up to each factor's sign and scale."""

import numpy as np
import pytest
from examples.factors import planted, study_of
from factor_support import PEERS, Y, assert_parallel, fit, numbers, table

import syntrophy as sy


def first_table(result):
    return numbers(result.details["table_scores"].query("table == 'a'"))


@pytest.mark.parametrize(
    ("peer", "names", "method", "settings"),
    [
        ("pca", "a", "pca", {}),
        ("mfa", "ab", "mfa", {}),
        ("mcoa", "abc", "multiple-coinertia", {}),
        ("pls_regression", "ab", "pls", {"responses": "b"}),
        ("kpca", "a", "kernel-pca", {}),
    ],
)
def test_scores(peer, names, method, settings):
    assert_parallel(numbers(fit(names, method, **settings).scores), PEERS[peer])


@pytest.mark.parametrize(
    ("peer", "names", "method", "settings"),
    [
        ("coinertia", "ab", "coinertia", {}),
        ("coinertia", "ab", "sparse-coinertia", {"sparsity.level": 1}),
        ("pls_canonical", "ab", "pls", {}),
        ("spls_canonical", "ab", "sparse-pls", {"sparsity.level": 4}),
        ("spls_regression", "ab", "sparse-pls", {"sparsity.level": 4, "responses": "b"}),
        ("splsda", "a", "sparse-pls-da", {"sparsity.level": 4, "outcome": "third"}),
        ("pma", "ab", "sparse-cca", {"sparsity.level": 0.6, "components": 1}),
    ],
)
def test_loadings(peer, names, method, settings):
    assert_parallel(numbers(fit(names, method, **settings).loadings), PEERS[peer], 1e-5)


def test_three_tables_reach_at_least_the_objective_of_pma():
    ours = fit("abc", "sparse-cca", components=1, **{"sparsity.level": 0.6}).loadings["factor_1"]

    def objective(weights):
        parts = np.split(np.ravel(weights), [9, 16])
        for part in parts:
            assert np.abs(part).sum() <= 0.6 * np.sqrt(len(part)) + 1e-4
        scores = [table(n) / table(n).std(axis=0) @ w for n, w in zip("abc", parts, strict=True)]
        return np.triu(np.cov(scores), 1).sum()

    assert objective(ours) >= objective(PEERS["multi_pma"]) - 1e-4


def test_mfa_has_the_scale_partial_points_and_supplementary_table_of_factominer():
    result = fit("abc", "mfa", passive="c")
    signs = np.sign((numbers(result.scores) * PEERS["mfa"]).sum(axis=0))
    to_theirs = signs * np.sqrt(40 / 39)  # FactoMineR divides by n
    np.testing.assert_allclose(numbers(result.scores) * to_theirs, PEERS["mfa"], atol=1e-6)
    np.testing.assert_allclose(first_table(result) * to_theirs, PEERS["mfa_partial"], atol=1e-6)
    passive = numbers(result.details["correlations"].query("table == 'c'"))
    np.testing.assert_allclose(passive * signs, PEERS["mfa_passive"], atol=1e-6)


def test_canonical_correlations():
    np.testing.assert_allclose(fit("ab", "cca").factors["correlation"], PEERS["cca"], atol=1e-6)
    assert_parallel(first_table(fit("ab", "regularized-cca", ridge=0.5)), PEERS["rcc"])
    assert_parallel(first_table(fit("ab", "kernel-cca", ridge=1 / 39)), PEERS["kcca"], 1e-4)


@pytest.mark.parametrize("method", ["pls", "opls"])
def test_predictions_are_those_of_pls(method):
    result = fit("a", method, outcome="y", components=3)
    scores, outcome = numbers(result.scores), result.details["outcome"]
    predicted = scores @ numbers(outcome)[0] + outcome["centre"][0]
    np.testing.assert_allclose(predicted, PEERS["pls_fitted"], atol=1e-6)
    if method == "opls":
        np.testing.assert_allclose((Y - Y.mean()) @ scores[:, 1:], 0, atol=1e-8)


def test_factor_analysis():
    result = fit("ab", "factor-analysis")
    assert_parallel(numbers(result.loadings), PEERS["factanal"], 1e-3)
    unique = result.details["uniqueness"]["uniqueness"]
    np.testing.assert_allclose(unique, PEERS["uniqueness"], atol=1e-4)


def test_rv_and_its_adjustment_by_definition():
    found = fit("ab", "rv").details["rv"].iloc[0]
    squares = 1 - 39 / 38 * (1 - np.corrcoef(np.hstack([table("a"), table("b")]).T) ** 2)
    adjusted = squares[:9, 9:].sum() / np.sqrt(squares[:9, :9].sum() * squares[9:, 9:].sum())
    assert found["rv"] == pytest.approx(PEERS["rv"])
    assert found["adjusted_rv"] == pytest.approx(adjusted)


def test_wide_tables_give_the_answers_of_scikit_learn():
    from sklearn.cross_decomposition import PLSCanonical

    rng = np.random.default_rng(0)
    truth = rng.normal(size=(25, 2)) * [2, 1]
    tables = {"a": planted(rng, truth, 60), "b": planted(rng, truth, 40)}
    theirs = PLSCanonical(2, algorithm="svd").fit(*tables.values())
    ours = sy.fit(study_of(tables), "pls", settings={"components": 2})
    assert_parallel(numbers(ours.loadings), np.vstack([theirs.x_weights_, theirs.y_weights_]))


def test_consensus_deflations_keep_what_each_promises():
    tables = [table(name) for name in "ab"]
    joined = np.hstack([(t - t.mean(axis=0)) / t.std(axis=0) / np.sqrt(t.shape[1]) for t in tables])
    left = np.linalg.svd(joined, full_matrices=False)[0]
    assert_parallel(numbers(fit("ab", "consensus-pca").scores), left[:, :2])
    by_scores = fit("ab", "consensus-pca", deflation="table-scores")
    assert_parallel(numbers(by_scores.scores)[:, :1], left[:, :1])
    assert np.prod(first_table(by_scores), axis=1).sum() == pytest.approx(0, abs=1e-8)
