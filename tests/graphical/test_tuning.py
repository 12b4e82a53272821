"""How a penalty is chosen, and from which subsamples."""

import numpy as np
import pytest
from support import edge_set, study_of

import syntrophy as sy
from syntrophy._resample.subsets import Units
from syntrophy.core.errors import InputError
from syntrophy.networks.graphical.graphical_lasso import GraphicalLasso

P = 20
CHAIN = {frozenset((f"T{k}", f"T{k + 1}")) for k in range(P - 1)}


def chain(n=300, r=0.6):
    cov = r ** np.abs(np.subtract.outer(np.arange(P), np.arange(P)))
    return np.random.default_rng(0).multivariate_normal(np.zeros(P), cov, n)


STUDY = study_of(chain(), "continuous")


def fit(penalty, name="spiec-easi-mb", **options):
    return sy.fit(STUDY, name, settings={"penalty": penalty}, **options)


def chosen(network):
    (row,) = network.details["path"].query("chosen").itertuples()
    assert row.edges == len(network.edges)
    return row


@pytest.mark.parametrize("rule", ["stars", "ebic", "cross-validation"])
@pytest.mark.parametrize("name", ["spiec-easi-mb", "spiec-easi-glasso", "spring"])
def test_every_rule_finds_a_planted_chain(name, rule):
    network = fit(rule, name)
    assert edge_set(network.edges.head(P - 1)) == CHAIN
    assert network.edges["estimate"][P - 1 :].abs().le(0.2).all()
    assert network.details["path"]["penalty"].is_monotonic_decreasing
    again = fit(chosen(network).penalty, name)
    assert list(again.edges["estimate"]) == pytest.approx(network.edges["estimate"], abs=1e-5)


def test_stars_keeps_the_last_stable_penalty_and_each_edges_stability():
    network = fit("stars")
    path = network.details["path"]
    assert list(path["instability"] >= 0.05) == [False] * (len(path) - 1) + [True]
    assert chosen(network).Index == len(path) - 2
    assert network.edges["stability"].head(P - 1).min() > 0.9
    assert not network.notes


@pytest.mark.parametrize("rule", ["stars", "ebic", "cross-validation"])
def test_a_grid_that_ends_too_soon_is_extended(rule):
    full = fit({"type": rule, "largest": 0.4, "penalties": 21, "min_ratio": 0.8**20})
    short = fit({"type": rule, "penalties": [0.32, 0.4]})
    assert chosen(short).penalty == pytest.approx(chosen(full).penalty)
    assert chosen(short).penalty < 0.3
    assert "extended" in short.notes[0]


@pytest.mark.parametrize("rule", ["stars", "ebic", "cross-validation"])
def test_a_grid_that_starts_too_low_is_extended(rule):
    full = fit({"type": rule, "largest": 0.01 / 0.8**16, "penalties": 17, "min_ratio": 0.8**16})
    low = fit({"type": rule, "penalties": [0.01, 0.008]})
    assert chosen(low).penalty == pytest.approx(chosen(full).penalty)
    assert "extended" in low.notes[0]


def test_a_search_that_finds_no_end_says_so():
    network = fit({"type": "stars", "threshold": 0.99})
    assert "stable at every penalty" in network.notes[0]


def test_refinement_comes_close_to_the_threshold_from_below():
    coarse = chosen(fit({"type": "stars", "penalties": 6}))
    fine = chosen(fit({"type": "stars", "penalties": 6, "refine": 8}))
    assert coarse.instability < 0.04
    assert 0.047 < fine.instability < 0.05


def test_ebic_is_the_published_formula_at_scikit_learns_solution():
    from sklearn.covariance import graphical_lasso

    row = chosen(sy.fit(STUDY, GraphicalLasso(penalty="ebic", penalise_diagonal=False)))
    corr = np.corrcoef(chain().T)
    precision = graphical_lasso(corr, row.penalty, tol=1e-8, enet_tol=1e-10)[1]
    loss = np.vdot(precision, corr) - np.linalg.slogdet(precision)[1]
    n_edges = np.count_nonzero(np.triu(precision, 1))
    assert row.ebic == pytest.approx(300 * loss + n_edges * np.log(300 * P**2), rel=1e-4)


@pytest.mark.parametrize("rule", ["stars", "cross-validation"])
def test_the_result_depends_on_the_seed_but_not_the_workers(rule):
    one, two, other = (
        fit(rule, "spring", seed=seed, workers=workers).details["path"]
        for seed, workers in [(1, 1), (1, 2), (2, 1)]
    )
    assert one.equals(two)
    assert not one.equals(other)


def test_subsamples_and_folds_keep_subjects_whole_and_strata_in_proportion():
    rng = np.random.default_rng(0)
    subjects = rng.permutation(np.repeat(np.arange(0, 60, 2), rng.integers(1, 5, 30)))
    strata = (subjects >= 40).astype(np.int64)  # 20 subjects and 10
    units, seen = Units(len(subjects), subjects, strata), set()
    for _ in range(20):
        rows = units.subsample(24, rng)
        drawn = np.unique(subjects[rows])
        assert np.array_equal(rows, np.flatnonzero(np.isin(subjects, drawn)))
        assert (np.sum(drawn < 40), np.sum(drawn >= 40)) == (16, 8)
        seen.add(tuple(drawn))
        fold = units.folds(5, rng)
        for number in range(5):
            drawn = np.unique(subjects[fold == number])
            assert (np.sum(drawn < 40), np.sum(drawn >= 40)) == (4, 2)
    assert len(seen) == 20


@pytest.mark.parametrize("rule", ["stars", "cross-validation"])
def test_too_few_subjects_to_resample_are_refused(rule):
    study = study_of(chain(), "continuous", {"who": np.arange(300) % 3}, subject="who")
    with pytest.raises(InputError, match=r"at least 5 subjects, not 3.*ebic"):
        sy.fit(study, "spiec-easi-mb", settings={"penalty": rule})
