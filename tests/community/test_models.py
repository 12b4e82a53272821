import numpy as np
import pytest
from scipy import stats
from support import study_of

import syntrophy as sy
from syntrophy._solvers.compositions.dirichlet import Dirichlet, fit_dirichlet, fit_sparse
from syntrophy._solvers.compositions.sticks import Sticks

FEW = {"permutations": 99}
MODELS = ["permanova", "dm", "sparse-dm", "zigdm", "lnm", "sparse-lnm"]


def reads(rng, amounts, depth=3000):
    return rng.multinomial(depth, amounts / amounts.sum(axis=1, keepdims=True))


def dirichlet(rng, x, effects):
    return reads(rng, rng.gamma(np.geomspace(6, 0.3, effects.shape[1]) * np.exp(x @ effects)))


def logistic_normal(rng, x, effects):
    n, p = len(x), effects.shape[1]
    noise = rng.normal(size=(n, p)) + rng.normal(size=(n, 1)) * np.resize([0.8, -0.8], p)
    return reads(rng, np.exp(np.linspace(6, -1, p) + x @ effects + noise))


def generalised(rng, x, effects):
    mean = 1 / (1 + np.exp(1.2 - x @ effects))
    cuts = rng.beta(12 * mean, 12 * (1 - mean)) * (rng.random(mean.shape) > 0.15)
    left = np.cumprod(np.column_stack([np.ones(len(x)), 1 - cuts]), axis=1)
    return reads(rng, np.column_stack([cuts, np.ones(len(x))]) * left, 20_000)


@pytest.mark.parametrize(("name", "make"), [("dm", dirichlet), ("lnm", logistic_normal)])
def test_intervals_cover_planted_effects_and_other_taxa_stay_null(name, make):
    rng, truth, rows = np.random.default_rng(0), np.zeros((1, 20)), []
    truth[0, [0, 5, 12, 16]] = 1.2, -1, 1, -1
    for _ in range(8):
        x = rng.integers(2, size=(200, 1))
        result = sy.fit(study_of(make(rng, x, truth), metadata={"x": x[:, 0]}), name, formula="x")
        assert result.tests.loc[0, "p_value"] < 0.01
        rows.append(result.effects[["estimate", "std_error", "p_value"]].to_numpy().T)
    estimate, error, p_value = np.swapaxes(rows, 0, 1)
    assert 0.9 <= np.mean(abs(estimate - truth) < 1.96 * error) < 1
    assert np.mean(p_value[:, truth[0] == 0] < 0.05) < 0.09
    assert np.mean(p_value[:, truth[0] != 0] < 0.05) > 0.9


@pytest.mark.parametrize(("taxa", "change"), [(6, -0.9), (30, -0.9)])
def test_overdispersion_is_no_effect_on_any_taxon(taxa, change):
    rng, x, p_values, selected = np.random.default_rng(0), np.arange(150) % 2, [], 0
    for _ in range(180 // taxa):
        study = study_of(dirichlet(rng, x[:, None], np.full((1, taxa), change)), metadata={"x": x})
        p_values += [*sy.fit(study, "dm", formula="x", settings=FEW).effects["p_value"]]
        selected += sy.fit(study, "sparse-dm", formula="x", settings=FEW).effects["selected"].sum()
    assert np.mean(np.array(p_values) <= 0.05) < 0.09
    assert selected <= 6  # of 180


def test_sticks_tell_dispersion_from_the_mean():
    rng, x = np.random.default_rng(0), np.arange(150) % 2
    study = study_of(dirichlet(rng, x[:, None], np.full((1, 60), -0.9)), metadata={"x": x})
    effects = sy.fit(study, "zigdm", formula="x", settings=FEW).effects
    found = (effects["p_value"] <= 0.05).groupby(effects["part"]).mean()
    assert found["count"] < 0.1
    assert found["dispersion"] > 0.4


def test_the_likelihood_ratio_follows_its_law_where_the_model_is_true():
    rng, x, rows = np.random.default_rng(0), np.arange(100) % 2, []
    for _ in range(40):
        study = study_of(dirichlet(rng, x[:, None], np.zeros((1, 5))), metadata={"x": x})
        rows.append(sy.fit(study, "dm", formula="x", settings=FEW | {"test": "lr"}).tests.iloc[0])
    assert {row["df"] for row in rows} == {5}
    assert stats.kstest([row["p_value"] for row in rows], "uniform").pvalue > 0.01


def test_unequal_spread_is_told_from_a_shift():
    rng, small = np.random.default_rng(0), np.arange(80) < 16

    def tested(spread, shift):
        values = rng.normal(size=(80, 30)) * np.where(small, spread, 1)[:, None]
        study = study_of(values + shift * small[:, None], "continuous", {"x": small})
        result = sy.fit(study, "permanova", formula="x", settings=FEW)
        return result.tests.loc[0, ["p_value", "shift_p_value", "spread_p_value"]] <= 0.05

    plain, shift, spread = np.mean([tested(2, 0) for _ in range(60)], axis=0)
    assert plain > 0.8
    assert spread > 0.9
    assert shift <= 0.12
    plain, shift, spread = np.mean([tested(1, 0.5) for _ in range(40)], axis=0)
    assert shift > 0.9
    assert spread <= 0.12


def test_sticks_recover_planted_effects_and_zeros():
    rng, truth = np.random.default_rng(0), np.array([[0.4, 0, -0.5, 0, 0.3]])
    x = rng.normal(size=(600, 1))
    peak = Sticks(1.0 * generalised(rng, x, truth).T).fit([np.c_[np.ones(600), x]] * 3)
    planted = np.tile([-1.2, 0, np.log(0.15 / 0.85), 0, -np.log(12), 0], (5, 1))
    planted[:, 1] = truth
    distances = abs(peak.coef - planted) / np.sqrt(np.einsum("jaa->ja", peak.covariance))
    assert peak.converged.all()
    assert distances.max() < 3.3
    assert 0.5 < np.mean(distances**2) < 1.6


def test_the_sparse_fit_meets_the_conditions_of_optimality():
    rng = np.random.default_rng(0)
    x = np.c_[np.ones(80), rng.normal(size=(80, 2))]
    counts = 1.0 * dirichlet(rng, x[:, 1:], np.outer([1, 0], [0.6, -0.6, 0, 0, 0, 0])).T
    start = np.c_[fit_dirichlet(counts, x[:, :1]).coef, np.zeros((6, 2))]
    scales, strength = rng.uniform(5, 15, 6), 2.0
    fit = fit_sparse(Dirichlet(counts, x, start), np.array([1, 2]), scales, strength, 0.3)
    slopes, coef = fit.scores @ x / scales[:, None], fit.coef[:, 1] * scales
    pull = strength * (0.7 * np.sign(coef) + 0.3 * np.sqrt(6) * coef / np.linalg.norm(coef))
    assert coef[:2].all()
    assert not fit.coef[:, 2].any()
    np.testing.assert_allclose(slopes[coef != 0, 1], pull[coef != 0], atol=5e-3)
    assert (abs(slopes[coef == 0, 1]) <= 0.7 * strength).all()


def test_selection_finds_planted_pairs_among_more_terms_than_samples():
    rng, truth = np.random.default_rng(0), np.zeros((90, 12))
    truth[3, 1], truth[7, 4] = 0.9, -0.9
    x = rng.normal(size=(80, 90))
    sheet = {f"x{k}": column for k, column in enumerate(x.T)}
    study = study_of(dirichlet(rng, x, truth), metadata=sheet)
    result = sy.fit(study, "sparse-dm", formula=" + ".join(sheet), settings={"permutations": 39})
    found = result.effects.query("selected").sort_values("estimate", key=abs, ascending=False)
    assert found[["feature", "term"]][:2].to_numpy().tolist() == [["T1", "x3"], ["T4", "x7"]]
    assert len(found) <= 3  # of 1,080


def test_the_group_lasso_finds_planted_terms_among_more_terms_than_samples():
    rng, truth = np.random.default_rng(0), np.zeros((110, 12))
    truth[3, :4], truth[7, 4:8] = [1, -1, -1, 1], [-1, -1, 1, 1]
    x = rng.normal(size=(100, 110))
    sheet = {f"x{k}": column for k, column in enumerate(x.T)}
    study = study_of(logistic_normal(rng, x, truth), metadata=sheet)
    result = sy.fit(study, "sparse-lnm", formula=" + ".join(sheet), settings={"fdr": 0.01})
    found = result.effects.query("selected")
    assert set(found["term"]) == {"x3", "x7"}
    assert found["converged"].all()
    assert not result.effects.query("not selected")["estimate"].any()
    for k in (3, 7):
        assert np.corrcoef(found.query(f"term == 'x{k}'")["estimate"], truth[k])[0, 1] > 0.9


def test_the_group_lasso_without_a_penalty_is_the_full_model():
    rng = np.random.default_rng(0)
    x = rng.normal(0, 3, size=(150, 1))
    counts = logistic_normal(rng, x, np.array([[0.3, 0, -0.3, 0, 0.1, 0]]))
    study = study_of(counts, metadata={"x": x[:, 0]})
    full = sy.fit(study, "lnm", formula="x", settings=FEW).effects
    sparse = sy.fit(study, "sparse-lnm", formula="x", settings={"penalty": 1e-6}).effects
    np.testing.assert_allclose(sparse["estimate"], full["estimate"], atol=0.01)


def test_the_group_lasso_seldom_selects_a_term_of_subjects_by_chance():
    rng, subject, selected = np.random.default_rng(0), np.arange(64) // 4, 0
    counts = logistic_normal(rng, np.eye(16)[subject], rng.normal(0, 1.5, (16, 6)))
    for _ in range(30):
        sheet = {"subject": subject, "a": rng.normal(size=16)[subject], "b": rng.normal(size=64)}
        study = study_of(counts, metadata=sheet, subject="subject")
        result = sy.fit(study, "sparse-lnm", formula="a + b", settings=FEW)
        selected += result.effects["selected"].any()
    assert selected <= 4


@pytest.mark.parametrize("name", ["permanova", "dm", "zigdm", "lnm"])
def test_subjects_who_differ_do_not_pass_for_an_effect(name):
    rng, terms = np.random.default_rng(0), ["between", "within"]
    subject = np.repeat(np.arange(16), rng.integers(2, 7, 16))
    counts = logistic_normal(
        rng, np.eye(16)[subject], rng.normal(0, 1.5, (16, 6)) - np.arange(6) / -2
    )
    p_values = []
    for _ in range(20):
        sheet = {"subject": subject, "between": rng.normal(size=16)[subject]}
        sheet["within"] = rng.normal(size=16)[subject] + rng.normal(size=len(subject))
        study = study_of(counts, metadata=sheet, subject="subject")
        tests = sy.fit(study, name, formula=" + ".join(terms), settings=FEW).tests[:2]
        p_values.append(tests["p_value"])
    assert tests["permuted"].tolist() == ["subjects", "within subjects"]
    assert np.sum(np.array(p_values) <= 0.05) <= 5  # of 40; permuting samples gives over 20


def test_a_term_of_whole_blocks_moves_them_whole():
    rng, family = np.random.default_rng(0), np.arange(24) // 4
    sheet = {"family": family, "town": family % 2}
    study = study_of(rng.poisson(50, (24, 5)), metadata=sheet, block="family")
    result = sy.fit(study, "permanova", formula="town")
    assert result.tests.loc[0, "permuted"] == "blocks"
    assert result.tests.loc[0, "p_value"] > 0.07
    assert any("only 20 arrangements" in text for text in result.notes)


@pytest.mark.parametrize("measure", ["bray-curtis", "aitchison"])
def test_depth_that_follows_a_term_is_no_effect(measure):
    rng, deep = np.random.default_rng(0), np.arange(60) % 2
    counts = reads(rng, rng.gamma(np.geomspace(9, 0.05, 40), size=(60, 40)), 60 + 5000 * deep)
    study, settings = study_of(counts, metadata={"deep": deep}), FEW | {"measure": measure}
    p_values = [
        sy.fit(study, "permanova", formula="deep", settings=settings | own).tests.loc[0, "p_value"]
        for own in ({}, {"match_depth": False})
    ]
    assert p_values[0] > 0.05 >= p_values[1]


@pytest.mark.parametrize("name", ["dm", "zigdm", "lnm"])
def test_a_taxon_that_one_group_lacks_is_marked(name):
    rng, x = np.random.default_rng(0), np.arange(60) % 2
    counts = dirichlet(rng, x[:, None], np.zeros((1, 6)))
    counts[x == 1, 3] = 0
    effects = sy.fit(study_of(counts, metadata={"x": x}), name, formula="x").effects
    own = effects.query("feature == 'T3'")
    assert not own["converged"].any()
    assert not np.isfinite(own["estimate"]).any()
    assert own["p_value"].min() < 1e-3
    assert effects.query("feature != 'T3' and part == 'count'")["converged"].all()


def test_mixtures_find_types_and_none_in_one_community():
    rng, kind = np.random.default_rng(0), np.repeat([0, 1, 2], [60, 45, 35])
    effects, settings = rng.normal(0, 1.2, (3, 25)), {"max_clusters": 4, "subsamples": 2}
    for criterion in ("valley", "laplace", "bic"):
        for scale in (1, 0):
            study = study_of(dirichlet(rng, np.eye(3)[kind], scale * effects))
            result = sy.fit(study, "dmm", settings=settings | {"criterion": criterion})
            assert (result.clusters["cluster"] == scale * kind + 1).all()


@pytest.mark.parametrize("name", [*MODELS[1:], "dmm"])
def test_proportions_are_refused_with_another_method(name):
    shares = np.random.default_rng(0).dirichlet(np.ones(5), 20)
    study = study_of(shares, "proportions", {"x": np.arange(20)})
    with pytest.raises(sy.InputError, match=r"whole counts.*method"):
        sy.fit(study, name, formula=None if name == "dmm" else "x")
