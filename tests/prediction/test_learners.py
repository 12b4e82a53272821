"""Each model against cvxpy, scikit-learn, statsmodels or its own definition."""

import cvxpy as cp
import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from sklearn.covariance import LedoitWolf
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.svm import SVC
from support import study_of

import syntrophy as sy
from syntrophy._solvers.regression.kriging import kriged, left_out_errors
from syntrophy.core.errors import InputError
from syntrophy.models.prediction.reduce import t_sizes
from syntrophy.models.prediction.target import Target

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 8)) + RNG.normal(size=(60, 1))
NUMBER = X[:, 0] + X[:, 1] - X[:, 5] + RNG.normal(size=60)
CLASS = np.searchsorted([0.5], NUMBER)
THREE = np.searchsorted([-1, 1], NUMBER)
STUDY = study_of(X, "continuous", {"y": NUMBER, "two": CLASS, "three": THREE.astype(str)})
UNIT = (X - X.mean(axis=0)) / X.std(axis=0)
RESCALE = np.sqrt(59 / 60)  # the penalty sees variances over n, and estimates are over n - 1
EDGES = [("T0", "T1"), ("T1", "T2"), ("T4", "T5"), ("T0", "T3")]


def fit(name, outcome, **settings):
    return sy.fit(STUDY, name, formula=outcome, settings={"folds": 2, **settings})


def coefficients(name, outcome, **settings):
    return fit(name, outcome, **settings).effects["estimate"].to_numpy()


def misfit(outcome, linear):
    if outcome == "y":
        return cp.sum_squares(NUMBER - linear) / 120
    return cp.sum(cp.logistic(linear) - cp.multiply(CLASS, linear)) / 60


@pytest.mark.parametrize("outcome", ["y", "two"])
@pytest.mark.parametrize("edges", [EDGES, []])
def test_the_graph_glm_is_the_optimum_of_cvxpy(outcome, edges):
    member = np.eye(8)
    for a, b in edges:
        member[int(a[1]), int(b[1])] = member[int(b[1]), int(a[1])] = 1
    parts = cp.Variable((8, 8))
    beta = cp.sum(cp.multiply(member, parts), axis=0)
    penalty = np.sqrt(member.sum(axis=1)) @ cp.norm(parts, axis=1)
    cp.Problem(cp.Minimize(misfit(outcome, UNIT @ beta + cp.Variable()) + 0.06 * penalty)).solve()
    ours = coefficients("graph-glm", outcome, networks=edges, penalty=0.06)
    np.testing.assert_allclose(ours * RESCALE, beta.value, atol=3e-4)
    if not edges:
        np.testing.assert_allclose(
            coefficients("predict-lasso", outcome, penalty=0.06), ours, atol=1e-6
        )


def test_the_multinomial_lasso_is_the_optimum_of_cvxpy():
    beta = cp.Variable((8, 3))
    linear = UNIT @ beta + np.ones((60, 1)) @ cp.Variable((1, 3))
    loss = cp.sum(cp.log_sum_exp(linear, axis=1)) - cp.sum(cp.multiply(np.eye(3)[THREE], linear))
    cp.Problem(cp.Minimize(loss / 60 + 0.04 * cp.sum(cp.abs(beta)))).solve()
    ours = coefficients("predict-lasso", "three", penalty=0.04)
    np.testing.assert_allclose(ours * RESCALE, beta.value.ravel(), atol=3e-4)


def test_a_network_is_the_same_as_a_result_a_folder_or_a_file(tmp_path):
    network = sy.read_network(pd.DataFrame(EDGES, columns=["source", "target"]))
    (tmp_path / "edges.csv").write_text("Source;Target\n" + "\n".join(map(";".join, EDGES)))
    expected = coefficients("graph-glm", "y", networks=EDGES)
    for given in (
        network,
        network.save(tmp_path / "saved", report=False),
        str(tmp_path / "edges.csv"),
    ):
        np.testing.assert_array_equal(coefficients("graph-glm", "y", networks=given), expected)


@pytest.mark.parametrize(
    ("network", "message"),
    [("nowhere.tsv", "neither a file"), ("pca", "network of features"), ([("a", "b")], "No pair")],
)
def test_a_bad_network_is_named(network, message):
    with pytest.raises(InputError, match=message):
        fit("netclass", "two", networks=network)


def test_networks_by_group_are_refused():
    with pytest.raises(InputError, match="give the outcome away"):
        fit("netclass", "two", networks=sy.fit(STUDY, "pearson", by="two"))


def test_kriging_is_the_blup_of_generalised_least_squares():
    from statsmodels.api import GLS

    z = UNIT * RESCALE
    share, scale = 0.4, 1 / (z * z).sum(axis=1).mean()
    covariance = share * scale * z @ z.T + (1 - share) * np.eye(60)
    left = GLS(NUMBER, np.ones(60), covariance).fit().resid
    expected = share * scale * z.T @ np.linalg.solve(covariance, left)
    np.testing.assert_allclose(coefficients("omic-kriging", "y", ridge=1.5), expected)


def test_kriging_takes_traits_as_fixed_effects():
    from statsmodels.api import GLS

    study = study_of(X[:, 1:], "continuous", {"y": NUMBER, "age": X[:, 0]})
    settings = {"outcome": "y", "traits": "age", "ridge": 1.5}
    result = sy.fit(study, "omic-kriging", settings=settings)

    z, age = UNIT[:, 1:] * RESCALE, UNIT[:, 0] * RESCALE
    scale = 1 / (z * z).sum(axis=1).mean()
    covariance = scale * z @ z.T + 1.5 * np.eye(60)
    fixed = GLS(NUMBER, np.column_stack([np.ones(60), age]), covariance).fit()
    expected = [*(scale * z.T @ np.linalg.solve(covariance, fixed.resid)), fixed.params[1]]
    found = result.effects.set_index("feature")["estimate"]
    np.testing.assert_allclose(found[[*(f"T{k}" for k in range(7)), "age"]], expected, atol=1e-5)


def test_the_kernel_machines_minimise_their_class_weighted_losses():
    z = UNIT * RESCALE
    scale, side = (z * z).sum(axis=1).mean(), 2 * CLASS - 1
    weights, beta = 30 / np.bincount(CLASS)[CLASS], cp.Variable(8)
    loss = weights @ cp.square(side - z @ beta - cp.Variable())
    cp.Problem(cp.Minimize(loss + 2 * scale * cp.sum_squares(beta))).solve()
    linear = {"kernel.shape": "linear", "ridge": 2}
    np.testing.assert_allclose(
        coefficients("predict-kernel", "two", **linear), beta.value, atol=1e-6
    )
    svm = SVC(C=0.5 / scale, kernel="linear", class_weight="balanced").fit(z, side)
    ours = coefficients("predict-kernel", "two", machine="svm", **linear)
    np.testing.assert_allclose(ours, svm.coef_[0], atol=2e-3)


def test_leaving_subjects_out_needs_no_refitting():
    rng = np.random.default_rng(1)
    kernel, y, weights = X @ X.T, rng.normal(size=(60, 2)), rng.uniform(0.5, 2, 60)
    units, expected = np.unique(rng.integers(30, size=60), return_inverse=True)[1], np.zeros(2)
    for k, ridge in enumerate([0.3, 30]):
        for held in units == np.unique(units)[:, None]:
            duals, mean = kriged(kernel[~held][:, ~held], y[~held], weights[~held], ridge)
            expected[k] += weights[held] @ (
                (kernel[held][:, ~held] @ duals + mean - y[held]) ** 2
            ).sum(1)
    np.testing.assert_allclose(
        left_out_errors(kernel, y, weights, np.array([0.3, 30]), units), expected
    )


def test_discriminants_are_those_of_scikit_learn():
    z = UNIT * RESCALE
    within = z - np.array([z[k == CLASS].mean(axis=0) for k in (0, 1)])[CLASS]
    shrinkage = LedoitWolf(assume_centered=True).fit(within).shrinkage_
    peer = LinearDiscriminantAnalysis("lsqr", shrinkage).fit(z, CLASS)
    np.testing.assert_allclose(coefficients("predict-lda", "two"), peer.coef_[0])


def test_neighbours_are_those_of_scikit_learn():
    rows = fit("predict-knn", "y", neighbours=4).details["predictions"]
    held = (rows["fold"] == 1).to_numpy()
    z = X / X[~held].std(axis=0)
    expected = KNeighborsRegressor(4).fit(z[~held], NUMBER[~held]).predict(z[held])
    np.testing.assert_allclose(rows["predicted"][held], expected)


def test_the_forest_predicts_as_that_of_scikit_learn():
    rows = fit("predict-forest", "y", trees=1000).details["predictions"]
    held = (rows["fold"] == 1).to_numpy()
    peer = RandomForestRegressor(300, min_samples_split=5, max_features=2, random_state=0)
    expected = peer.fit(X[~held], NUMBER[~held]).predict(X[held])
    assert np.mean((rows["predicted"][held] - expected) ** 2) < 0.1 * expected.var()


@pytest.mark.parametrize("ensemble", ["boosting", "none"])
@pytest.mark.parametrize("outcome", ["y", "two", "three"])
def test_other_trees_find_the_features_that_matter(ensemble, outcome):
    result = fit("predict-forest", outcome, ensemble=ensemble, trees=20)
    assert result.effects["estimate"].argmax() in (0, 1, 5)


def test_netclass_smooths_two_sample_t_statistics_by_the_random_walk_kernel():
    target = Target(CLASS[:, None] * 1.0, CLASS, np.arange(60), np.zeros(60, int))
    sizes = t_sizes(UNIT, target)
    np.testing.assert_allclose(sizes, abs(stats.ttest_ind(X[CLASS == 0], X[CLASS == 1]).statistic))
    linked = np.diag([1.0, 1, 1, 0, 1, 1, 0], 1)
    linked += linked.T
    kernel = np.linalg.matrix_power(
        2 * np.eye(8) - sparse.csgraph.laplacian(linked, normed=True), 3
    )
    smoothed = sy.models.NetClass(steps=3).smoothed(sparse.csr_array(linked), sizes[:, None])
    np.testing.assert_allclose(smoothed[:, 0], kernel @ sizes)
