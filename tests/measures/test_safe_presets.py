"""Error rates under the null, designs, and awkward rows, for the presets of these measures."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from support import edge_set, study_of

import syntrophy as sy
from syntrophy.core.method import Context
from syntrophy.prepare.pipeline import prepare, usable_samples
from syntrophy.workflow.presets import choose

QUICK = {"ccrepe": {"measure.resamples": 100}, "conet": {"measure.resamples": 40}}
ADJUSTING = ["sparcc", "cclasso", "rebacca"]
TESTING = ["ccrepe", "conet", "phi", "fisher", "mutual-information", "mic", "taxon-bray-curtis"]
CONTEXT = Context(0)


def fit(study, name, settings=None, **options):
    settings = QUICK.get(name, {}) | (settings or {})
    return sy.fit(study, name, settings=settings, **{"workers": 1} | options)


def p_values(study, name, settings=None):
    method = choose(name, QUICK.get(name, {}) | (settings or {})).method
    data = prepare(usable_samples(study, method), method, CONTEXT)
    values = method.measure.p_values(data, method.measure.matrix(data, CONTEXT), CONTEXT)
    return values[~np.isnan(values)]


@pytest.mark.parametrize("margins", ["log-normal", "rare"])
@pytest.mark.parametrize("name", [*TESTING, "sparcc"])
def test_p_values_keep_their_level_on_independent_taxa_of_uneven_depth(name, margins):
    study = sy.simulate(graph="null", margins=margins, samples=100, features=60, seed=1).study
    few = {"measure.permutations": 199, "measure.draws": 3} if name == "sparcc" else None
    found = p_values(study, name, few)
    assert found.min() > 0
    assert 0.005 < (found <= 0.05).mean() < 0.07
    assert (found <= 0.01).mean() < 0.02


@pytest.mark.parametrize(
    ("name", "classic"), [("phi", "raw"), ("fisher", "raw"), ("cclasso", "clr")]
)
def test_depth_is_not_reported_as_association_as_it_is_classically(name, classic):
    study = sy.simulate(graph="null", depth=(300, 50_000), seed=0).study
    assert len(fit(study, name).edges) <= 1
    assert len(fit(study, name, {"transform": classic}).edges) > 100


def test_proportions_serve_as_well_as_counts():
    counts = sy.simulate(graph="null", depth=(300, 50_000), seed=0).study.tables["taxa"].to_frame()
    study = study_of(counts.div(counts.sum(axis=1), axis=0), "proportions")
    assert sum(len(fit(study, name).edges) for name in ("phi", "mutual-information")) <= 1


@pytest.mark.parametrize("name", [*ADJUSTING, *TESTING])
def test_the_strongest_edges_are_planted_ones_whatever_the_number_of_workers(name):
    planted = sy.simulate(margins="zinb", samples=200, features=40, seed=2)
    edges = fit(planted.study, name).edges
    strongest = edges.sort_values("p_value", kind="stable") if "p_value" in edges else edges
    assert len(edge_set(strongest[:5]) & edge_set(planted.edges)) >= 4
    assert edges.equals(fit(planted.study, name, workers=2).edges)


@pytest.mark.parametrize("name", [*ADJUSTING, *TESTING])
def test_any_rows_will_do_and_an_absent_taxon_gets_no_edge(name):
    method = choose(name, QUICK.get(name)).method
    study = sy.simulate(margins="rare", samples=80, features=20, seed=3).study
    data = prepare(usable_samples(study, method), method, CONTEXT)
    lacking = np.flatnonzero(~data.present[:, :3].any(axis=1))
    for rows in (lacking, lacking[:5], np.repeat(lacking[:3], 4), lacking[[0] * 6]):
        estimate = method.estimate(data.take(rows), CONTEXT)
        assert np.isfinite(estimate.all_pairs()).all()
        assert (estimate.graph.source >= 3).all()


@pytest.mark.parametrize("design", ["adjust", "subject"])
@pytest.mark.parametrize("name", [*ADJUSTING, *TESTING])
def test_a_shared_cause_is_removed_or_the_request_refused(name, design):
    rng = np.random.default_rng(4)
    person = np.arange(200) // 5
    logs = rng.normal(6, 1, (200, 30))
    logs[:, :2] += (cause := rng.normal(0, 1.5, 40)[person])[:, None]
    study = study_of(np.round(np.exp(logs)), metadata={"cause": cause, "person": person})
    aware = replace(study, design=replace(study.design, subject="person"))
    asked = (aware, {}) if design == "subject" else (study, {"adjust": "cause"})
    if name in TESTING:
        with pytest.raises(sy.InputError, match=r"cannot adjust for .* 'direct'"):
            fit(asked[0], name, **asked[1])
    else:
        assert frozenset(["T0", "T1"]) in edge_set(fit(study, name).edges)
        assert frozenset(["T0", "T1"]) not in edge_set(fit(asked[0], name, **asked[1]).edges)


@pytest.mark.parametrize("name", [*ADJUSTING, *TESTING])
def test_several_tables_are_linked_or_refused(name):
    study = sy.simulate(features=25, omics={"mtb": 15}, seed=5).study
    if name in ("mutual-information", "mic", "taxon-bray-curtis"):
        edges = fit(study, name).edges
        assert (edges["source_table"] != edges["target_table"]).any()
    else:
        with pytest.raises(sy.InputError, match="takes one table, but the study has 2"):
            fit(study, name)


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("sparcc", {"transform": "clr"}, "needs amounts"),
        ("sparcc", {"transform": "proportions"}, "needs read counts"),
        ("sparcc", {"filter.top": 3}, "at least 4 taxa"),
        ("cclasso", {"transform": "raw"}, "needs log-ratios"),
        ("ccrepe", {"transform": "clr"}, "needs amounts"),
        ("cclasso", {"select": "significant"}, "no p-values"),
    ],
)
def test_senseless_combinations_are_refused(name, settings, message):
    with pytest.raises(sy.InputError, match=message):
        fit(sy.simulate(features=10).study, name, settings)


def test_sparcc_gives_p_values_on_request_and_none_is_zero():
    study = sy.simulate(features=15, seed=6).study
    plain = fit(study, "sparcc").edges
    tested = fit(study, "sparcc", {"select.p_values": True, "measure.permutations": 19}).edges
    assert "p_value" not in plain
    assert_array_equal(tested["estimate"], plain["estimate"])
    assert_allclose(tested["p_value"][:3], 1 / 20)


@pytest.mark.parametrize(("samples", "margins"), [(20, "log-normal"), (100, "rare")])
def test_sparccs_closed_form_is_nearer_the_median_of_many_draws_than_50_are(samples, margins):
    study = sy.simulate(samples=samples, features=90, margins=margins, seed=7).study
    method = choose("sparcc", {"filter.top": 50}).method
    data = prepare(usable_samples(study, method), method, CONTEXT)
    many = method.measure.changed({"draws": 600}).matrix(data, Context(1))
    closed, few = (
        np.sqrt(np.mean((method.measure.changed({"draws": k}).matrix(data, CONTEXT) - many) ** 2))
        for k in (None, 50)
    )
    assert closed < min(few, 0.015)


@pytest.mark.parametrize("margins", ["log-normal", "rare"])
def test_the_closed_forms_p_values_keep_their_level(margins):
    study = sy.simulate(graph="null", margins=margins, samples=100, features=70, seed=1).study
    assert (study.tables["taxa"].occurrences > 0).sum() >= 50
    found = p_values(study, "sparcc", {"measure.permutations": 199})
    assert 0.02 < (found <= 0.05).mean() < 0.07
    assert (found <= 0.01).mean() < 0.02


@pytest.mark.parametrize("name", ["sparcc", "clr-pearson", "rho"])
def test_untested_edges_that_chance_or_depth_would_give_are_called_so(name):
    def told(**scenario):
        return " ".join(fit(sy.simulate(**scenario).study, name).notes)

    assert "chance can take" in told(graph="null", samples=25)
    assert "uneven depth" in told(graph="null", margins="dominant")
    assert " edges" not in told(samples=300, depth=(10**7, 10**7))
