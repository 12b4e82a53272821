"""New samples, figures, the command and refusals."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from examples import example
from examples.factors import planted, study_of, two_tables

import syntrophy as sy
from syntrophy.report.results import presenter

PRESETS = [name for name, own in sy.presets().items() if own.method.returns == "factors"]


@pytest.mark.parametrize("name", sorted(set(PRESETS) - {"meta-pca"}))
def test_a_few_samples_are_projected_to_where_the_fit_had_them(name, tmp_path):
    study, options = two_tables(), example(name).options
    if name == "dca":  # its example's network names other features
        options = {
            "settings": {"networks": sy.fit(study, "spearman", settings={"select.alpha": 0.5})}
        }
    if name == "set-cca":  # new samples cannot follow its default transform
        options = {"settings": options["settings"] | {"transform": "log-ratios"}}
    fitted = sy.fit(study, name, adjust="site + day", **options)
    loaded = sy.load(fitted.save(tmp_path / "fit", report=False))
    few = study.subset(["S4", "S9"])  # both from the second site
    turned = {
        key: replace(table, values=table.values[:, ::-1], features=table.features[::-1])
        for key, table in few.tables.items()
    }
    found = loaded.project(replace(few, tables=turned), training=study)
    pd.testing.assert_frame_equal(
        found, fitted.scores.iloc[[4, 9]].reset_index(drop=True), atol=1e-6
    )
    largest = fitted.loadings[fitted.names].agg(lambda own: own[own.abs().idxmax()])
    assert (largest > 0).all()


def test_projection_refuses_what_it_cannot_repeat():
    study = two_tables()
    moved = replace(study, metadata=study.metadata.assign(site="east"))
    for changes, options, new, message in [
        ({}, {"adjust": "site"}, moved, "north, south"),
        ({}, {"adjust": "scale(day)"}, study, "learns its columns"),
        ({"transform": "censored-scores"}, {}, study, "depends on all the samples"),
        ({}, {}, replace(study, tables={"taxa": study.tables["taxa"]}), "has no mtb"),
    ]:
        with pytest.raises(sy.InputError, match=message):
            sy.fit(study, "pca", settings=changes, **options).project(new)
    with pytest.raises(sy.InputError, match="training="):
        sy.fit(study, "kernel-pca").project(study)


def test_only_the_metadata_that_was_named_is_saved(tmp_path):
    result = sy.fit(two_tables(), "consensus-pca", settings={"supplementary": "group"})
    saved = "".join(
        path.read_text() for path in result.save(tmp_path / "fit", report=False).iterdir()
    )
    assert "well" in saved
    assert "north" not in saved
    with pytest.raises(sy.InputError, match="metadata="):
        result.plot("scores", color="site")
    legend = result.plot("scores", color="site", metadata=two_tables()).axes[0].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == ["north", "south"]
    assert {"scores", "loadings", "variance", "circle", "stability"} <= set(
        presenter(result).figures()
    )


def test_the_network_holds_the_correlations_that_all_factors_reproduce():
    values = np.random.default_rng(0).normal(size=(30, 300))
    result = sy.fit(study_of({"a": values}), "pca", settings={"components": 29})
    network = replace(result, factors=result.factors.assign(supported=True)).network(top=50)
    pairs = np.corrcoef(values.T)[np.triu_indices(300, 1)]
    np.testing.assert_allclose(network.edges["estimate"], pairs[np.argsort(-np.abs(pairs))[:50]])
    assert sy.analyze(network).nodes["degree"].sum() == 100


def test_edges_across_tables_are_no_stronger_than_the_correlations():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(200, 6))
    values[:, 3] += 0.6 * values[:, 0]
    study = study_of({"a": values[:, :3], "b": values[:, 3:]})
    edges = sy.fit(study, "sparse-pls", settings={"sparsity.level": 1}).network().edges
    assert edges[["source", "target"]].to_numpy().tolist() == [["a0", "b0"]]
    assert edges["estimate"][0] == pytest.approx(np.corrcoef(values.T)[0, 3])


@pytest.mark.parametrize(
    ("method", "changes", "message"),
    [
        ("pls-da", {}, "outcome=COLUMN"),
        ("pls-da", {"outcome": "grup"}, "Did you mean 'group'"),
        ("opls", {"outcome": "day", "classes": True}, "two classes"),
        ("n-pls", {"outcome": "day"}, "changes within subjects"),
        ("mfa", {"passive": "taxa, mtb"}, "Every table is passive"),
        ("sparse-cca", {"sparsity.level": 20}, "at most 1"),
        ("sparse-cca", {"links": "taxa:rna"}, "no table 'rna'"),
        ("meta-pca", {}, "study=COLUMN"),
        ("kmf", {}, "sets=FILE"),
    ],
)
def test_bad_settings_are_named(method, changes, message):
    with pytest.raises(sy.InputError, match=message):
        sy.fit(two_tables(), method, settings=changes)


@pytest.mark.parametrize("name", ["joint-nmf", "mfa"])
def test_findings_do_not_join_the_features_of_unrelated_tables(name):
    rng = np.random.default_rng(0)
    tables = {
        key: planted(rng, rng.normal(size=(80, 1)), 20, each) for key, each in [("a", 12), ("b", 4)]
    }
    shown = presenter(sy.fit(study_of(tables), name))
    names = shown.names.groupby("table")["name"].agg(set)
    (drivers,) = (sentence for sentence in shown.findings() if "rests" in sentence)
    words = set(drivers.replace(",", " ").removesuffix(".").split())

    assert [bool(words & own) for own in names].count(True) == 1
    assert any("not tested" in s or "not shown to be shared" in s for s in shown.findings())
