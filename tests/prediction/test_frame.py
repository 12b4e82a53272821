"""The cross-validation that all predictors share: nothing leaks, and chance is called chance."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics
from support import SHARED, needs_shared, study_of

import syntrophy as sy
from syntrophy.core.errors import InputError
from syntrophy.models.prediction.base import Predictor
from syntrophy.models.prediction.target import Target
from syntrophy.report.results import presenter

PREDICTORS = [name for name, own in sy.presets().items() if isinstance(own.method, Predictor)]


def planted(n=72, effect=1.6, seed=0, visits=1):
    """Counts in which T0 and T1 follow the outcomes, beside a table of noise."""
    rng = np.random.default_rng(seed)
    subject = np.arange(n) // visits
    kind = subject % 3
    dose = (kind + rng.normal(0, 0.2, n)[subject]).round(3)
    logs = 4 + rng.normal(0, 0.5, (n, 12)) + rng.normal(0, 1.5 * (visits > 1), (n, 12))[subject]
    logs[:, :2] += effect * np.column_stack([dose, -dose])
    sheet = {"kind": np.array(list("abc"))[kind], "ill": kind == 2, "dose": dose, "who": subject}
    design = {"subject": "who"} if visits > 1 else {}
    shares = np.exp(logs) / np.exp(logs).sum(axis=1, keepdims=True)
    study = study_of(rng.multinomial(rng.integers(2000, 6000, n), shares), metadata=sheet, **design)
    noise = pd.DataFrame(rng.normal(size=(n, 6)), study.samples).add_prefix("M")
    other = study_of(noise, "continuous").tables["taxa"]
    return replace(study, tables={**study.tables, "noise": other})


def fit(study, name, outcome, **settings):
    return sy.fit(study, name, settings={"outcome": outcome, **settings})


def foremost(result):
    return result.details["performance"].drop_duplicates("tables").set_index("tables")


@pytest.mark.parametrize("name", PREDICTORS)
@pytest.mark.parametrize("outcome", ["ill", "kind", "dose"])
def test_a_planted_signal_is_found_in_its_own_table(name, outcome):
    if outcome == "dose" and name in ("dcmd", "predict-lda", "predict-dmm"):
        with pytest.raises(InputError, match="predicts classes"):
            fit(planted(), name, outcome)
        return
    result = fit(planted(), name, outcome, folds=3)
    found = foremost(result)
    assert (found["low"] > found["chance"]).to_dict() == {
        "taxa + noise": True,
        "taxa": True,
        "noise": False,
    }
    assert result.effects["feature"][result.effects["estimate"].abs().idxmax()] in ("T0", "T1")
    assert result.effects[["std_error", "p_value", "q_value"]].isna().all(axis=None)
    assert presenter(result).title() == f"Prediction of {outcome}"


@pytest.mark.parametrize("name", PREDICTORS)
def test_a_prediction_owes_nothing_to_the_rest_of_its_fold(name, monkeypatch):
    monkeypatch.setattr(Target, "folds", lambda self, count, rng: self.units // 3 % count)
    study, rng = planted(), np.random.default_rng(1)
    mates = np.flatnonzero(np.arange(72) // 3 % 2 == 0)[1:]
    tables = {}
    for key, table in study.tables.items():
        values = table.values.copy()
        values[mates] = rng.poisson(80, (len(mates), table.shape[1])) * (
            np.arange(table.shape[1]) > 2
        )
        tables[key] = replace(table, values=values, depth=values.sum(axis=1))
    sheet = study.metadata.copy()
    sheet.iloc[mates, 1] = ~sheet["ill"].iloc[mates]
    settings = {
        "folds": 2,
        "alone": False,
        "filter.min_prevalence": 0.6,
        "filter.min_relative_depth": 0,
    }
    before, after = (
        fit(own, name, "ill", **settings).details["predictions"]["score_True"]
        for own in (study, replace(study, tables=tables, metadata=sheet))
    )
    assert after[0] == pytest.approx(before[0], abs=1e-10)
    assert after[3] != pytest.approx(before[3], abs=1e-10)


def test_a_model_gets_no_credit_for_recognising_subjects():
    study = planted(120, effect=0, visits=5)
    whole = fit(study, "predict-kernel", "ill")
    folds = whole.details["predictions"]["fold"][:120].to_numpy().reshape(-1, 5)
    assert (folds == folds[:, :1]).all()
    assert foremost(whole)["low"]["taxa"] < 0.5
    parted = fit(replace(study, design=type(study.design)()), "predict-kernel", "ill")
    assert foremost(parted)["low"]["taxa"] > 0.7


def test_intervals_and_permutations_hold_their_level():
    rows = pd.concat(
        foremost(
            fit(
                planted(36, 0, seed, visits=1 + seed % 2),
                "predict-lda",
                "ill",
                folds=3,
                permutations=9,
                reduce={"type": "strongest", "top": 3},
            )
        )
        for seed in range(30)
    )
    assert abs(rows["estimate"].mean() - 0.5) < 0.05
    assert (rows["low"] > 0.5).mean() <= 0.06
    assert (rows["p_value"] <= 0.1).mean() <= 0.18
    strong = foremost(fit(planted(), "predict-lda", "ill", permutations=19))
    assert strong["p_value"]["taxa"] == 0.05


def test_the_measures_are_those_of_scikit_learn():
    result = fit(planted(effect=0.3), "predict-knn", "ill", alone=False)
    rows, found = result.details["predictions"], result.details["performance"]["estimate"]
    folds = [(own["observed"] == "True", own["score_True"]) for _, own in rows.groupby("fold")]
    pairs = [y.sum() * (~y).sum() for y, _ in folds]
    auc = np.average([metrics.roc_auc_score(*own) for own in folds], weights=pairs)
    accuracy = metrics.balanced_accuracy_score(rows["observed"], rows["predicted"])
    np.testing.assert_allclose(found, [auc, accuracy])


def test_what_a_covariate_explains_is_not_credited():
    plain, adjusted = (
        foremost(sy.fit(planted(), "predict-lda", formula="ill", adjust=adjust))["estimate"]["taxa"]
        for adjust in (None, "dose")
    )
    assert plain > 0.9
    assert adjusted < 0.7


def sparse_counts(rng, shift=0.0, depth=1):
    amounts = np.exp(rng.normal(0, 1.8, 80) + rng.normal(0, 1.2, (120, 80)) + shift)
    sizes = (rng.lognormal(6, 0.3, 120) * depth).astype(int)
    return rng.multinomial(sizes, amounts / amounts.sum(axis=1, keepdims=True))


@pytest.mark.parametrize("name", ["predict-forest", "predict-kernel"])
def test_depth_is_not_credited_and_a_signal_beside_it_is(name):
    rng, ill = np.random.default_rng(0), np.arange(120) % 2
    null, moved = (
        study_of(
            sparse_counts(rng, np.outer(ill, size * rng.normal(size=80)), 1 + 4 * ill),
            metadata={"ill": ill},
        )
        for size in (0, 0.7)
    )
    assert foremost(fit(null, name, "ill"))["low"].item() < 0.5
    assert foremost(fit(null, name, "ill", match_depth=False))["low"].item() > 0.7
    assert foremost(fit(moved, name, "ill"))["low"].item() > 0.7


@pytest.mark.parametrize("given", ["adjust", "block"])
def test_trees_get_no_credit_for_recovering_a_batch(given):
    rng, ill = np.random.default_rng(0), np.arange(120) % 2
    batch = np.where(rng.random(120) < 0.85, ill, 1 - ill)
    counts, sheet = (
        sparse_counts(rng, np.outer(batch, rng.normal(size=80))),
        {"ill": ill, "b": batch},
    )
    study = study_of(counts, metadata=sheet, **{"block": "b"} if given == "block" else {})
    result = sy.fit(study, "predict-forest", formula="ill", adjust="b" * (given == "adjust"))
    assert foremost(result)["low"].item() < 0.5


def test_a_class_of_two_community_types_takes_a_mixture():
    rng, kind = np.random.default_rng(0), np.array([-1, 0, 1, 0] * 40)
    amounts = rng.gamma(3 * np.exp(np.outer(kind, np.resize([0.7, -0.7], 16))))
    counts = rng.multinomial(2000, amounts / amounts.sum(axis=1, keepdims=True))
    mixed, linear = (
        fit(study_of(counts, metadata={"y": kind != 0}), name, "y")
        for name in ("predict-dmm", "predict-lda")
    )
    assert mixed.details["tuning"].query("fold == 'all'")["value"].item() == 3
    assert foremost(mixed)["low"].item() > 0.85
    assert foremost(linear)["low"].item() < 0.5


def test_levels_choose_and_order_the_classes():
    result = fit(planted(), "predict-lda", "kind", classes="C,a")
    assert set(result.effects["term"]) == {"kind [a vs c]"}
    assert result.effects["estimate"][0] < 0
    assert result.details["predictions"]["sample"].nunique() == 48


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"outcome": None}, "column to predict"),
        ({"classes": "a,d"}, "no level 'd'"),
        ({"classes": "a"}, "same in every sample"),
        ({"outcome": "who", "classes": True}, "too many to be classes"),
        ({"traits": "kind"}, "cannot predict itself"),
        ({"transform": "mclr"}, "depends on all the samples"),
    ],
)
def test_bad_settings_are_named(settings, message):
    with pytest.raises(InputError, match=message):
        sy.fit(planted(), "predict-lda", settings={"outcome": "kind", **settings})


def test_a_class_of_few_subjects_is_refused():
    with pytest.raises(InputError, match="'True' has 3 subjects"):
        fit(planted(45, visits=5), "predict-lda", "ill")


@pytest.mark.parametrize("outcome", ["kind", "dose"])
def test_the_report_leads_with_held_out_performance(outcome):
    shown = presenter(fit(planted(), "predict-lasso", outcome))
    assert "which is better than chance" in shown.findings()[0]
    assert "not clearly better than the best" in shown.findings()[1]
    assert list(shown.figures()) == ["performance", "predictions", "weights"]
    assert shown.sections()[0].title == "Held-out performance"


@needs_shared
@pytest.mark.parametrize("cohort", ["kim_adenomas", "kostic_infants"])
def test_permuted_labels_of_real_studies_score_at_chance(cohort):
    folder = SHARED / "data" / cohort
    study = sy.read(
        folder / "genera.counts.tsv", metadata=folder / "metadata.tsv", subject="Subject"
    )
    rng, scores = np.random.default_rng(0), []
    label = study.metadata.groupby("Subject")["Study.Group"].first()
    for _ in range(12):
        shuffled = study.metadata["Subject"].map(label.set_axis(rng.permutation(label.index)))
        null = replace(study, metadata=study.metadata.assign(label=shuffled))
        scores.append(foremost(fit(null, "predict-lda", "label", reduce="strongest"))["estimate"])
    assert abs(np.mean(scores) - 0.5) < 0.08
