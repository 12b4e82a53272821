"""Further forms of sparse CCA, sparse PLS and co-inertia, and the network of sets."""

import cvxpy as cp
import numpy as np
import pytest
from examples.factors import planted, study_of
from factor_support import PEERS, Y, assert_parallel, assert_rare, fit, numbers, table
from scipy import linalg

import syntrophy as sy

FORMS = [f"sparse-cca-{form}" for form in ("threshold", "variance", "elastic-net", "kernel")]


def unit(values):
    centred = values - values.mean(axis=0)
    return centred / np.linalg.norm(centred, axis=0)


def first_weights(method, **settings):
    return np.split(numbers(fit("ab", method, components=1, **settings).loadings)[:, 0], [9])


def test_a_fixed_threshold_reaches_its_fixed_point():
    u, v = first_weights("sparse-cca-threshold", **{"sparsity.level": 0.25})
    cross = unit(table("a")).T @ unit(table("b"))
    for ours, pull in ((u, cross @ v), (v, u @ cross)):
        pull /= np.linalg.norm(pull)
        assert_parallel(ours, pull - np.clip(pull, -0.25, 0.25))
    assert 0 < np.count_nonzero(u) < 9


@pytest.mark.parametrize("form", ["variance", "elastic-net", "kernel"])
def test_each_side_is_the_optimum_that_cvxpy_finds_given_the_other(form):
    weights = first_weights(f"sparse-cca-{form}", penalty=0.2)
    tables = [unit(table(name)) for name in "ab"]
    scores = [unit(own @ w) for own, w in zip(tables, weights, strict=True)]
    if form == "kernel":
        tables[1] = unit(tables[1] @ tables[1].T)
    for x, ours, other in zip(tables, scores, scores[::-1], strict=True):
        w = cp.Variable(x.shape[1])
        if form == "elastic-net":
            loss, limits = (cp.sum_squares(other - x @ w) + cp.sum_squares(w)) / 2, []
        else:
            loss, limits = -other @ x @ w, [cp.norm(x @ w) <= 1]
        cp.Problem(cp.Minimize(loss + 0.2 * cp.norm1(w)), limits).solve("CLARABEL")
        assert_parallel(ours, x @ w.value, 1e-4)  # the root of the solver's 1e-8
    assert 0 < np.count_nonzero(weights[0]) < 9


@pytest.mark.parametrize("method", FORMS)
def test_a_sparse_shared_factor_is_found_and_noise_has_none(method):
    rng = np.random.default_rng(0)
    truth = rng.normal(size=(120, 1))
    result = sy.fit(study_of({name: planted(rng, truth, 60) for name in "ab"}), method)
    assert result.factors["supported"][0]
    assert np.sum(result.loadings["factor_1"][:5] ** 2) > 0.9
    assert abs(np.corrcoef(result.scores["factor_1"], truth[:, 0])[0, 1]) > 0.85
    noise = [
        study_of(dict(zip("ab", rng.normal(size=(2, 40, 30)), strict=True))) for _ in range(10)
    ]
    assert_rare([sy.fit(s, method, settings={"components": 1}).factors.p_value[0] for s in noise])


@pytest.mark.parametrize(
    ("peer", "names", "settings"),
    [
        ("chun_number", "a", {"outcome": "y"}),
        ("chun_table", "ab", {"responses": "b"}),
        ("chun_classes", "a", {"outcome": "third", "classes": True}),
    ],
)
def test_refitted_predictions_are_those_of_spls(peer, names, settings):
    result = fit(names, "sparse-pls-refit", threshold=0.8, **settings)
    predicted = numbers(result.scores) @ numbers(result.details["outcome"]).T
    np.testing.assert_allclose(unit(predicted), unit(PEERS[peer]), atol=1e-6)


def test_the_refit_finds_the_features_of_classes_and_none_in_noise():
    rng, group = np.random.default_rng(1), np.arange(120) % 3
    study = study_of({"a": planted(rng, 2 * np.eye(3)[group, :2], 80)}, {"g": group})
    result = sy.fit(study, "sparse-pls-da-refit", settings={"outcome": "g"})
    assert result.factors["supported"].tolist()[:2] == [True, True]
    assert result.factors["held_out_accuracy"][1] > 0.9
    assert (np.sum(numbers(result.loadings)[:10, :2] ** 2, axis=0) > 0.9).all()
    noise = [study_of({"a": rng.normal(size=(120, 80))}, {"g": group}) for _ in range(20)]
    fits = [sy.fit(s, "sparse-pls-da-refit", settings={"outcome": "g"}).factors for s in noise]
    assert_rare([facts["p_value"][0] for facts in fits])
    # Chance is a third, and the mean of 2,400 guesses has a standard error near 0.01.
    assert np.mean([facts["held_out_accuracy"][0] for facts in fits]) < 1 / 3 + 0.04


def test_weighted_coinertia_is_that_of_ade4():
    study = study_of({name: table(name) for name in "ab"}, {"w": np.exp(Y / 3), "y": Y})
    features = {f"{name}{j}": j + 1 for name in "ab" for j in range(table(name).shape[1])}
    settings = {"components": 2, "sample_weights": "w", "feature_weights": features}
    result = sy.fit(study, "coinertia", settings=settings)
    assert_parallel(numbers(result.loadings), PEERS["weighted_coinertia"], 1e-5)
    np.testing.assert_allclose(numbers(result.project(study)), numbers(result.scores), atol=1e-8)
    for wrong, message in (
        ({"sample_weights": "y"}, "above 0"),
        ({"feature_weights": {"z": 2}}, "'z'"),
    ):
        with pytest.raises(sy.InputError, match=message):
            sy.fit(study, "coinertia", settings=wrong)


def test_sets_are_linked_by_the_least_angle_between_their_own_features():
    rng = np.random.default_rng(2)
    values = rng.normal(size=(100, 15))
    values[:, 5] += values[:, 0] - values[:, 1]
    columns = {"p": [0, 1, 2, 3], "q": [4, 5, 6], "r": [7, 8, 9, 10], "s": [10, 11, 12, 13, 14]}
    sets = {name: [f"a{j}" for j in own] for name, own in columns.items()}
    result = sy.fit(
        study_of({"a": values}), "set-cca", settings={"sets": sets, "max_share": 1, "fdr": 1}
    )
    links = result.details["sets"]
    assert len(links) == 6
    assert links.iloc[0][["source", "target"]].tolist() == ["p", "q"]
    for link in links.itertuples():
        one, other = set(columns[link.source]), set(columns[link.target])
        spans = (unit(values)[:, list(own)] for own in (one - other, other - one))
        assert link.estimate == pytest.approx(np.cos(linalg.subspace_angles(*spans).min()))


def test_the_map_of_three_tables_has_their_rv_distances():
    result = fit("abc", "rv")
    places, rv = result.details["table_map"].set_index("table"), result.details["rv"]
    squares = ((places.loc[rv["table"]].values - places.loc[rv["other"]].values) ** 2).sum(axis=1)
    assert_parallel(squares, 1 - rv["rv"].to_numpy())


def test_the_refit_predicts_the_last_table_unless_told_otherwise():
    told, untold = (fit("ab", "sparse-pls-refit", **given) for given in ({"responses": "b"}, {}))
    np.testing.assert_array_equal(numbers(told.scores), numbers(untold.scores))


def test_several_responses_are_predicted_as_one_table():
    joined = study_of({"a": table("a"), "z": np.hstack([table("b"), table("c")])})
    one = sy.fit(joined, "pls", settings={"responses": "z", "components": 2})
    assert_parallel(numbers(fit("abc", "pls", responses="b, c").loadings), numbers(one.loadings))
