"""Planted factors are found, and what is not there is not."""

import numpy as np
import pandas as pd
import pytest
from examples.factors import planted, reads, study_of
from hypothesis import given, settings
from hypothesis import strategies as st

import syntrophy as sy
from syntrophy._solvers.low_rank.cross_block import sparse_rows


def numbers(frame):
    return frame.filter(like="factor_").to_numpy()


def recovery(found, truth):
    """Return the least canonical correlation between the truth and what was found."""
    found, truth = (np.linalg.qr(m - m.mean(axis=0))[0] for m in (found, truth))
    return np.linalg.svd(found.T @ truth, compute_uv=False).min()


@pytest.mark.parametrize(
    "method", ["pca", "mfa", "factor-analysis", "kernel-fusion", "multiple-coinertia", "pls"]
)
def test_the_number_of_factors_tunes_itself(method):
    rng = np.random.default_rng(1)
    truth = rng.normal(size=(120, 3)) * [1.6, 1.2, 1]
    taxa = reads(rng, planted(rng, truth, 60, 8), rng.uniform(2000, 50_000, 120))
    result = sy.fit(study_of({"taxa": taxa, "mtb": np.exp(planted(rng, truth, 50, 8))}), method)
    assert result.factors["supported"].tolist()[:4] in ([True] * 3, [True] * 3 + [False])
    assert recovery(numbers(result.scores)[:, :3], truth) > 0.9


@pytest.mark.parametrize("rule", ["count", "bound", "threshold"])
def test_sparsity_tunes_itself_to_a_few_features_among_many(rule):
    rng = np.random.default_rng(2)
    truth = rng.normal(size=(100, 1))
    study = study_of({name: planted(rng, truth, 300, 10, 1) for name in "ab"})
    result = sy.fit(study, "sparse-pls", settings={"sparsity.rule": rule})
    weights = result.loadings["factor_1"].to_numpy().reshape(2, -1)
    assert result.factors["supported"].tolist() == [True, False]
    assert ((weights[:, :10] ** 2).sum(axis=1) > 0.95).all()
    assert np.count_nonzero(weights) < 120
    linked = result.network().edges
    assert (linked["source_table"] != linked["target_table"]).all()
    assert (linked[["source", "target"]].map(lambda id_: int(id_[1:])) < 10).all(axis=1).sum() > 50
    assert len(linked) < 110


@given(st.integers(0, 10**6), st.floats(0.2, 0.99))
@settings(max_examples=40, derandomize=True, deadline=None)
def test_the_bound_is_met_exactly_or_is_idle(seed, level):
    row = np.random.default_rng(seed).standard_t(3, (1, 30))
    found = sparse_rows(row, np.array([level]), "bound")
    idle = np.abs(row).sum() / np.linalg.norm(row)
    assert np.abs(found).sum() == pytest.approx(min(level * np.sqrt(30), idle))


def test_depth_is_no_factor():
    rng = np.random.default_rng(3)
    depth = np.exp(rng.uniform(np.log(300), np.log(30_000), 100))
    study = study_of(
        {"taxa": reads(rng, rng.normal(size=(100, 150)) + rng.normal(0, 2, 150), depth)}
    )
    naive = sy.fit(study, "pca", settings={"transform": "clr"})
    assert abs(np.corrcoef(naive.scores["factor_1"], np.log(depth))[0, 1]) > 0.8
    for method in ("pca", "kernel-pca"):
        result = sy.fit(study, method)
        assert np.abs(np.corrcoef(numbers(result.scores).T, np.log(depth))[-1, :-1]).max() < 0.05
        assert not result.factors["supported"].any()
        assert result.network().edges.empty


def test_a_covariate_is_removed_even_from_features_with_gaps():
    rng = np.random.default_rng(4)
    age = rng.normal(size=(80, 1))
    values = np.exp(planted(rng, age, 40, 40, 3))
    values[:25, :20] = np.nan
    study = study_of({"mtb": values}, {"age": age[:, 0]})
    assert sy.fit(study, "pca").details["metadata_variance"]["factor_1"][0] > 0.8
    assert not sy.fit(study, "pca", adjust="age").factors["supported"].any()


def test_kernel_cca_finds_a_link_that_is_not_linear():
    rng = np.random.default_rng(5)
    one = rng.uniform(-1, 1, (100, 2))
    study = study_of({"a": one, "b": np.cos(3 * one) + rng.normal(0, 0.2, one.shape)})
    assert not sy.fit(study, "cca").factors["supported"].any()
    first = sy.fit(study, "kernel-cca").factors.iloc[0]
    assert first["supported"]
    assert first["held_out_correlation"] > 0.7


def test_meta_pca_ignores_what_differs_between_studies():
    rng = np.random.default_rng(6)
    truth, site = rng.normal(size=(90, 1)), np.arange(90) // 30
    study = study_of(
        {"a": planted(rng, truth, 40) + rng.normal(0, 5, (3, 40))[site]}, {"site": site}
    )
    for changes in ({}, {"criterion": "cosines"}, {"max_features": 5}):
        result = sy.fit(study, "meta-pca", settings={"study": "site", **changes})
        assert set(result.loadings["factor_1"].abs().nlargest(5).index) == set(range(5))
    assert np.count_nonzero(result.loadings["factor_1"]) == 5


@pytest.mark.parametrize("method", ["nmf", "joint-nmf", "inmf"])
def test_signatures_are_found(method):
    rng = np.random.default_rng(7)
    truth = rng.exponential(size=(100, 3)) * (rng.random((100, 3)) < 0.6)
    tables = {name: planted(rng, truth, 24, 8, 6) for name in "ab"}
    result = sy.fit(study_of(tables), method)
    assert min(numbers(result.scores).min(), numbers(result.loadings).min()) >= 0
    assert len(result.names) in (3, 4)
    assert np.corrcoef(truth.T, numbers(result.scores).T)[:3, 3:].max(axis=1).min() > 0.9


def test_inmf_keeps_a_tables_own_variation_out_of_the_shared_amounts():
    rng = np.random.default_rng(8)
    truth, batch = rng.exponential(size=(100, 2)), 3.0 * (rng.random((100, 1)) < 0.3)
    study = study_of(
        {"a": planted(rng, truth, 20, 10, 5), "b": planted(rng, truth + batch, 20, 10, 5)}
    )

    def leak(method, **changes):
        scores = numbers(sy.fit(study, method, settings={"components": 2, **changes}).scores)
        return np.abs(np.corrcoef(batch.T, scores.T)[0, 1:]).max()

    assert leak("inmf", table_penalty=0.05) < leak("joint-nmf") - 0.1
    assert leak("inmf", table_penalty=1e5) == pytest.approx(leak("joint-nmf"), abs=0.02)


def courses(rng, n_subjects=40):
    subject, day = np.divmod(np.arange(n_subjects * 5), 5)
    size, course = rng.normal(size=n_subjects), np.array([0, 0.5, 2, 1, -0.5])
    values = planted(rng, (size[subject] * course[day])[:, None], 30, 6, 2)
    sheet = {"subject": [f"P{k}" for k in subject], "day": 7 * day, "size": size[subject]}
    order = rng.permutation(len(day))[:-8]  # unsorted, and some visits were missed
    sheet = {name: np.array(column)[order] for name, column in sheet.items()}
    return study_of({"a": values[order]}, sheet, subject="subject", time="day"), size, course


@pytest.mark.parametrize(("method", "changes"), [("tucker", {}), ("n-pls", {"outcome": "size"})])
def test_a_planted_tensor_is_found_in_all_three_modes(method, changes):
    study, size, course = courses(np.random.default_rng(9))
    result = sy.fit(study, method, settings=changes)
    subjects = result.details["subjects"].set_index("subject").iloc[:, 0]
    assert abs(subjects.corr(pd.Series(size).rename("P{}".format))) > 0.95
    assert result.details["times"]["time"].tolist() == [0, 7, 14, 21, 28]
    assert result.details["times"].iloc[:, 1] @ course / np.linalg.norm(course) > 0.98
    assert (result.loadings["factor_1"][:6] ** 2).sum() > 0.9
    assert result.factors["supported"].tolist() == [True, False]
    if method == "n-pls":
        assert (result.details["feature_tests"]["p_value"] <= 0.05).tolist() == [True] * 6 + [
            False
        ] * 24


def test_known_sets_are_corrected_and_linked(tmp_path):
    rng = np.random.default_rng(10)
    truth = rng.normal(size=(200, 3))
    truth[:, 1] = 0.6 * truth[:, 0] + 0.8 * truth[:, 1]
    sets = {
        "one": [*range(9), 35],
        "two": range(10, 20),
        "three": range(20, 30),
        "none": [31, 32, 33],
    }
    lines = ["\t".join([name, "", *(f"a{j}" for j in own)]) for name, own in sets.items()]
    (tmp_path / "sets.gmt").write_bytes("\r\n".join(lines).encode("utf-8-sig"))
    study = study_of({"a": planted(rng, truth, 40, 10)})
    result = sy.fit(study, "kmf", settings={"sets": str(tmp_path / "sets.gmt")})
    facts = result.factors.set_index("set")
    assert np.flatnonzero(result.loadings[facts["factor"]["one"]] >= 0.5).tolist() == [*range(10)]
    assert facts["supported"].to_dict() == {"one": True, "two": True, "three": True, "none": False}
    links = result.details["sets"].query("estimate > 0.1")
    assert [{*pair} for pair in links[["source", "target"]].to_numpy()] == [{"one", "two"}]
    assert len(result.network(threshold=0.2).edges) >= 3 * 45


def test_the_cross_validated_error_is_least_at_the_planted_number():
    rng = np.random.default_rng(11)
    truth = rng.normal(size=(60, 2))
    study = study_of({name: planted(rng, truth, 15) for name in "ab"})
    result = sy.fit(study, "consensus-pca", settings={"components": 5})
    assert result.details["validation"]["error"].argmin() == 2
    found = result.details["jackknife"].groupby("feature")["q_value"].min() < 0.05
    assert found[[f"{name}{j}" for name in "ab" for j in range(10)]].all()
