"""Prior knowledge, CLIME, and networks given other tables."""

import numpy as np
import pytest
from gaussian_support import chain, draw, f1, found, independent_counts, tables
from scipy.optimize import linprog
from sklearn.kernel_ridge import KernelRidge as OracleRidge

import syntrophy as sy
from syntrophy._solvers.graphical.clime import ClimeWalk
from syntrophy.core.method import Context
from syntrophy.networks.conditional.methods import ConditionalGlasso
from syntrophy.networks.conditional.regressions import KernelRidge
from syntrophy.prepare.pipeline import prepare

TRUTH = chain(0, 8)


@pytest.mark.parametrize("n_samples", [8, 60])
def test_clime_solves_its_linear_programmes(n_samples):
    rng = np.random.default_rng(0)
    corr = np.corrcoef(draw(chain(0, 12), n_samples, 12, rng).T) + 0.05 * np.eye(12)
    weights = np.where(np.eye(12), 1, rng.uniform(0.5, 2, (12, 12)))
    walk, both = ClimeWalk(corr, weights, 13), np.hstack([corr, -corr])

    for bound in (0.3, 0.02, 0.1):
        solutions, reached = walk.solve(bound)

        assert reached
        for unit, weight, ours in zip(np.eye(12), weights, solutions, strict=True):
            limits = np.r_[bound * weight + unit, bound * weight - unit]
            best = linprog(np.ones(24), np.vstack([both, -both]), limits).fun
            assert np.abs(ours).sum() == pytest.approx(best, abs=1e-6)
            assert (np.abs(corr @ ours - unit) <= bound * weight + 1e-9).all()


@pytest.mark.parametrize("name", ["clime", "prior-glasso"])
def test_a_planted_network_is_found_and_depth_makes_no_edges(name):
    rng = np.random.default_rng(1)

    assert f1(sy.fit(tables(y=draw(TRUTH, 300, 20, rng)), name).edges, TRUTH) > 0.9
    assert sy.fit(tables(t=(independent_counts(150, 50, rng), "counts")), name).edges.empty


def test_true_knowledge_helps_and_false_knowledge_is_ignored(tmp_path):
    truth = chain(0, 30)
    study = tables(y=draw(truth, 80, 40, np.random.default_rng(2)))
    files = {}
    for name, pairs in {"true": truth, "false": [(j, j + 7) for j in range(30)]}.items():
        files[name] = tmp_path / f"{name}.csv"
        files[name].write_text("Source,Target\n" + "".join(f"y{a},y{b}\n" for a, b in pairs))

    plain = sy.fit(study, "prior-glasso")
    true, false = (sy.fit(study, "prior-glasso", settings={"known": f}) for f in files.values())

    assert f1(true.edges, truth) > f1(plain.edges, truth)
    assert found(false.edges) == found(plain.edges)


def test_a_weight_of_two_tables_is_that_weight_on_each_of_their_pairs():
    values = draw([(0, 3), (1, 4), (0, 1), (3, 5)], 100, 6, np.random.default_rng(3))
    study = tables(a=values[:, :3], b=values[:, 3:])
    each = [(f"a{i}", f"b{j}", 0.3) for i in range(3) for j in range(3)]

    def edges(**settings):
        return sy.fit(study, "prior-glasso", settings={"penalty": 0.3, **settings}).edges

    assert edges(table_weights={"b:a": 0.3}).equals(edges(penalty_weights=each))
    assert edges(table_weights={"between": 0.3}).equals(edges(penalty_weights=each))
    assert len(edges(penalty_weights=each)) > len(edges())
    with pytest.raises(sy.InputError, match="a:c"):
        edges(table_weights={"a:c": 0.3})


def test_the_linear_kernel_gives_ridge_residuals():
    rng = np.random.default_rng(4)
    x, y = rng.normal(size=(30, 40)), rng.normal(size=(30, 3))
    method = ConditionalGlasso(continuous="raw")
    data = method.modelled(prepare(tables(y=y, x=x), method, Context(0)))[0]

    ours = KernelRidge(kernel="linear", ridge=5).remove(data, x).values

    x, y = (x - x.mean(axis=0)) / x.std(axis=0), y - y.mean(axis=0)
    np.testing.assert_allclose(ours, y - OracleRidge(alpha=5).fit(x, y).predict(x), atol=1e-9)


def driven(rng, n=300):
    """Return a chain, and three more features that only a shared cause links."""
    x, y = rng.normal(size=(n, 10)), draw(TRUTH, n, 14, rng)
    y[:, 10:13] += x[:, :1]
    return tables({"g": np.arange(n) % 2}, y=y, x=x)


@pytest.mark.parametrize("name", ["conditional-glasso", "covariate-adjusted", "joint-conditional"])
def test_a_shared_cause_in_another_table_makes_no_edges(name):
    study = driven(np.random.default_rng(5))

    edges = sy.fit(study, name, by="g" if "joint" in name else None).edges

    assert (10, 11) in found(sy.fit(tables(y=study.tables["y"].dense()), name).edges)
    assert found(edges[edges["target_table"] == "y"]) == set(TRUTH)
    effects = {(0, j) for j in (10, 11, 12)} if name == "covariate-adjusted" else set()
    assert found(edges[edges["target_table"] == "x"]) == effects


def test_the_kernel_removes_a_curved_effect_of_a_covariate():
    rng = np.random.default_rng(6)
    age = rng.normal(size=200)
    study = tables({"age": age}, y=rng.normal(size=(200, 6)) + 2 * np.cos(2 * age)[:, None])

    assert len(sy.fit(study, "prior-glasso", adjust="age").edges) >= 5
    assert sy.fit(study, "conditional-glasso", adjust="age").edges.empty


@pytest.mark.parametrize(("given", "message"), [("z", "'z'"), ("x,y", "Every table")])
def test_given_tables_must_exist_and_leave_one(given, message):
    with pytest.raises(sy.InputError, match=message):
        sy.fit(driven(np.random.default_rng(0)), "conditional-glasso", settings={"given": given})
