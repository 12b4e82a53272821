"""What all penalised methods promise, and the peers' faults that they avoid."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from support import edge_set, study_of

import syntrophy as sy
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.measures.latent import LatentRank
from syntrophy.prepare.pipeline import prepare

METHODS = ["spiec-easi-mb", "spiec-easi-glasso", "spiec-easi-slr", "spring", "gcoda"]
every_method = pytest.mark.parametrize("name", METHODS)
N, P = 200, 30
UP, DOWN = frozenset(("T0", "T1")), frozenset(("T2", "T3"))


def latent(seed=0):
    """Independent taxa, but for T0 with T1 and T2 against T3."""
    values = np.random.default_rng(seed).normal(size=(N, P))
    values[:, 1] = 0.8 * values[:, 0] + 0.6 * values[:, 1]
    values[:, 3] = -0.8 * values[:, 2] + 0.6 * values[:, 3]
    return values


def reads(logs):
    amounts = np.exp(logs - np.linspace(0, 5, logs.shape[1]))
    shares = amounts / amounts.sum(axis=1, keepdims=True)
    return np.random.default_rng(1).multinomial(2_000, shares)


STUDY = study_of(reads(latent()))


def fit(name, study=STUDY, adjust=None, **settings):
    return sy.fit(study, name, settings={"penalty": 0.35} | settings, adjust=adjust)


def estimate_of(network):
    edges = network.edges
    pairs = map(frozenset, zip(edges["source"], edges["target"], strict=True))
    return dict(zip(pairs, edges["estimate"], strict=True))


def with_table(values, scale, ids="M{}"):
    other = study_of(pd.DataFrame(values).rename(index="S{}".format, columns=ids.format), scale)
    return replace(STUDY, tables={**STUDY.tables, "other": other.tables["taxa"]})


@pytest.mark.parametrize("name", ["spiec-easi-mb", "spiec-easi-glasso", "spring", "gcoda"])
def test_planted_edges_come_first_with_their_signs(name):
    first, second = list(estimate_of(sy.fit(STUDY, name)).items())[:2]
    assert {pair: np.sign(value) for pair, value in (first, second)} == {UP: 1, DOWN: -1}


def test_the_larger_of_two_equal_coefficients_keeps_its_sign():
    found = estimate_of(fit("spiec-easi-mb", combine="larger"))
    assert found[DOWN] < 0 < found[UP]


def test_both_regressions_agree_on_fewer_edges_than_either_selects():
    either, both = (fit("spiec-easi-mb", penalty=0.1, rule=rule) for rule in ("either", "both"))
    assert {UP, DOWN} < edge_set(both.edges) < edge_set(either.edges)


def confounded():
    rng = np.random.default_rng(2)
    covariate = rng.normal(size=N)
    return reads(latent() + np.outer(covariate, rng.normal(size=P))), {"age": covariate}


def test_hidden_factors_absorb_an_unrecorded_covariate():
    study = study_of(confounded()[0])
    assert len(fit("spiec-easi-glasso", study).edges) > 30
    found = estimate_of(fit("spiec-easi-slr", study, rank=1))
    assert len(found) < 6
    assert found[DOWN] < 0 < found[UP]


@pytest.mark.parametrize("name", ["spiec-easi-mb", "spiec-easi-glasso", "spring", "gcoda"])
def test_adjusting_removes_the_edges_of_a_covariate(name):
    counts, metadata = confounded()
    study = study_of(counts, metadata=metadata)
    assert len(fit(name, study).edges) > 15
    assert edge_set(fit(name, study, adjust="age").edges) == {UP, DOWN}


@every_method
def test_repeated_subjects_make_no_edges(name):
    who = np.arange(N) % 10
    counts = reads(latent() + np.random.default_rng(3).normal(0, 1.3, (10, P))[who])
    assert len(edge_set(fit(name, study_of(counts)).edges) - {UP, DOWN}) > 5
    found = edge_set(fit(name, study_of(counts, metadata={"who": who}, subject="who")).edges)
    assert found <= {UP, DOWN}
    assert found or name == "spiec-easi-slr"  # whose two factors can stand in for two edges


@pytest.mark.parametrize("design", ["none", "covariate", "subjects"])
def test_latent_correlations_recover_the_planted_ones_through_zeros(design):
    rng, n = np.random.default_rng(0), 2_000
    planted = np.array([[1, 0.6, 0], [0.6, 1, -0.4], [0, -0.4, 1]])
    values = rng.multivariate_normal(np.zeros(3), planted, n)
    metadata = {"age": rng.normal(size=n), "who": np.arange(n) % 100}
    values += 0.7 * (design == "covariate") * metadata["age"][:, None]
    values += 0.7 * (design == "subjects") * rng.normal(size=(100, 3))[metadata["who"]]
    amounts = np.where(values > [-0.5, 0, 0.3], np.exp(values), 0)
    study = study_of(
        amounts, "continuous", metadata, subject="who" if design == "subjects" else None
    )
    adjust = "age" if design == "covariate" else None
    data = prepare(study, sy.presets()["spring"].method, Context(0), adjust=adjust)
    assert LatentRank().matrix(data, Context(0)) == pytest.approx(planted, abs=0.08)


@every_method
def test_features_absent_from_a_group_get_no_edges_there(name):
    counts = reads(latent())
    counts[: N // 2, -4:] = 0
    counts[0, -1] = 1  # and this one is constant in some subsamples only
    study = study_of(counts, metadata={"group": np.repeat(["a", "b"], N // 2)})
    edges = sy.fit(study, name, by="group").group("a").edges
    assert not {*edges["source"], *edges["target"]} & {"T26", "T27", "T28"}
    assert np.isfinite(edges["estimate"]).all()


@every_method
def test_edges_cross_tables_whatever_their_units_and_gaps(name):
    other = np.random.default_rng(4).normal(size=(N, 6))
    other[:, 0] = latent()[:, 5] + 0.4 * other[:, 0]
    other[::17, :3] = np.nan
    small, large = (fit(name, with_table(other * unit, "continuous")) for unit in (1, 1e6))
    assert estimate_of(small)[frozenset(("T5", "M0"))] > 0
    assert estimate_of(large) == pytest.approx(estimate_of(small), abs=1e-5)


def test_spring_takes_absolute_abundances_as_they_are():
    table = STUDY.tables["taxa"]
    absolute = replace(STUDY, tables={"taxa": replace(table, compositional=False)})
    as_read = estimate_of(fit("spring", transform="raw"))
    assert estimate_of(fit("spring", absolute)) == as_read != estimate_of(fit("spring"))


def test_spring_does_not_depend_on_the_shift_of_mclr():
    assert estimate_of(fit("spring", **{"transform.shift": 50})) == estimate_of(fit("spring"))


def test_spring_warns_of_rare_features_that_never_meet():
    counts = reads(latent())
    counts[:, -2:] = 0
    counts[:3, -1] = counts[3:6, -2] = 5
    assert "never meet" in fit("spring", study_of(counts)).notes[-1]


@every_method
def test_forced_zeros_and_weights_hold_and_are_recorded(name):
    constraints = {"forced_zeros": [("T1", "T0")], "penalty_weights": {("T9", "T20"): 0}}
    network = sy.fit(STUDY, name, settings=constraints)
    assert UP not in edge_set(network.edges)
    assert frozenset(("T9", "T20")) in edge_set(network.edges)
    again = sy.fit(STUDY, json.loads(json.dumps(network.run.settings, allow_nan=False)))
    assert again.edges.equals(network.edges)


def test_doubling_every_weight_doubles_the_penalty():
    ids = STUDY.tables["taxa"].features.index
    doubled = fit("spiec-easi-glasso", penalty=0.05, penalty_weights=pd.DataFrame(2, ids, ids),
                  penalise_diagonal=False)  # fmt: skip
    plain = fit("spiec-easi-glasso", penalty=0.1, penalise_diagonal=False)
    assert estimate_of(doubled) == pytest.approx(estimate_of(plain))


@pytest.mark.parametrize("setting", ["penalty_weights", "forced_zeros"])
def test_matrices_lists_and_files_are_matched_by_id(setting, tmp_path):
    usual, special = (1, 9) if setting == "penalty_weights" else (False, True)
    matrix = pd.DataFrame(usual, ["T3", "T7", "T2"], ["T2", "T3", "T7"])
    matrix.loc["T2", "T3"] = matrix.loc["T3", "T2"] = special
    listed = pd.DataFrame({"Target": ["T2"], "Source": ["T3"], "Weight": [9.5]})
    matrix.to_csv(tmp_path / "matrix.csv")
    listed.to_csv(tmp_path / "list.csv", sep=";", decimal=",", index=False)
    for given in (matrix, listed, tmp_path / "matrix.csv", str(tmp_path / "list.csv")):
        assert edge_set(fit("spiec-easi-mb", **{setting: given}).edges) == {UP}


def test_an_id_in_two_tables_needs_its_table():
    study = with_table(latent()[:, :1], "continuous", ids="T{}")
    with pytest.raises(InputError, match="taxa:T0"):
        fit("spring", study, forced_zeros=[("T0", "T1")])
    edges = fit("spring", study, forced_zeros=[("taxa:T0", "other:T0")]).edges
    assert not (edges["source"] == edges["target"]).any()


def test_unknown_ids_among_known_ones_are_noted():
    network = fit("spring", forced_zeros=[("T0", "T1"), ("T2", "typo")])
    assert edge_set(network.edges) == {DOWN}
    assert "typo" in network.notes[0]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("spring", {"penalty": -1}, "above 0"),
        ("spring", {"penalty": "star"}, "Did you mean 'stars'"),
        ("spring", {"penalty": {"type": "stars", "penalties": [0.3]}}, "two penalties"),
        ("spring", {"measure": "bray-curtis"}, "positive semidefinite.*latent-rank"),
        ("spring", {"penalty_weights": np.ones((P, P))}, "by feature id"),
        ("spring", {"penalty_weights": pd.DataFrame(np.ones((P, P)))}, "same feature ids"),
        ("spring", {"penalty_weights": [("T0", "T1", -1)]}, "from 0 up"),
        ("spring", {"penalty_weights": [("T0", "T1", 2), ("T1", "T0", 3)]}, "two weights"),
        ("spring", {"forced_zeros": ["T0", "T1"]}, "each entry must be"),
        ("spring", {"forced_zeros": [(0, 1)]}, "No pair in 'forced_zeros'"),
        ("spring", {"forced_zeros": "absent.tsv"}, "absent.tsv"),
        ("gcoda", {"transform": "raw"}, "spiec-easi-glasso"),
        ("spiec-easi-slr", {"rank": 20}, "Lower 'rank'"),
    ],
)
def test_senseless_settings_are_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        fit(name, **settings)


def test_senseless_data_are_refused():
    with pytest.raises(InputError, match="spiec-easi-glasso"):
        fit("gcoda", study_of(latent(), "continuous"))
    with pytest.raises(InputError, match="only 0 and 1"):
        fit("spring", study_of(latent() > 0, "binary"))


def test_stars_is_refused_where_no_penalty_could_reach_its_threshold():
    wide = study_of(np.random.default_rng(0).poisson(9, (10, 1000)))
    with pytest.raises(InputError, match=r"filter\.top=768"):
        sy.fit(wide, "spiec-easi-mb")
    assert len(sy.fit(wide, "spiec-easi-mb", settings={"penalty": 0.9}).nodes) == 1000


def test_a_fit_too_large_for_the_machine_is_refused():
    with pytest.raises(InputError, match="GB of memory, and this machine has"):
        fit("spring", penalty={"type": "stars", "subsamples": 10**10})


def test_gcoda_says_so_where_its_likelihood_has_no_optimum():
    rng = np.random.default_rng(1)
    logs = rng.normal(size=(60, 20)) * np.repeat([0.3, 2], 10)
    logs[:, :10] += rng.normal(size=(60, 1)) * np.linspace(0, 3, 10)
    study = study_of(rng.multinomial(5_000, np.exp(logs) / np.exp(logs).sum(axis=1)[:, None]))
    assert not fit("gcoda", study, penalty=0.2).notes
    assert "did not converge" in fit("gcoda", study, penalty=0.005).notes[0]
