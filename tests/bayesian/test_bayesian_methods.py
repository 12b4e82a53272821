from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from dag_support import PLAIN, arcs_of, sampled, study_with
from support import edge_set

import syntrophy as sy
from syntrophy._solvers.dags import separation
from syntrophy.core.errors import InputError
from syntrophy.report.scene import scene_of

each_method = pytest.mark.parametrize("method", ["hill-climb", "pc", "iamb"])
CHAIN = study_with(values=sampled("ab bc d"))
PLANTED = study_with(values=sampled("ac bc cd ef fg h"))


@each_method
def test_a_collider_is_directed_and_a_chain_is_not(method):
    network = sy.fit(PLANTED, method, settings={"alpha": 0.001})

    assert arcs_of(network) == {"ac", "bc", "cd", "ef", "fe", "fg", "gf"}
    assert set(network.edges.query("oriented")["target"]) == {"c", "d"}
    assert any("no evidence of cause" in note for note in network.run.notes)


def test_the_estimate_is_the_correlation_given_the_other_parents():
    edges = sy.fit(PLANTED, "pc", settings=PLAIN).edges.set_index(["source", "target"])

    inverse = np.linalg.inv(PLANTED.tables["values"].to_frame()[["a", "b", "c"]].corr())
    partial = -inverse[0, 2] / np.sqrt(inverse[0, 0] * inverse[2, 2])
    assert edges.loc[("a", "c"), "estimate"] == pytest.approx(partial, abs=1e-6)
    assert edges.loc[("e", "f"), "estimate"] == edges.loc[("f", "e"), "estimate"]


@each_method
@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"order": "a"}, "ab bc"),
        ({"order": "c,b"}, "cb ba"),
        ({"required": [("c", "b")]}, "cb ba"),
        ({"forbidden": [("b", "a")]}, "ab bc"),
        ({"allowed": [("b", "c"), ("c", "b")]}, "bc cb"),
        ({"required": [("a", "d"), ("d", "a")], "allowed": [("b", "c")]}, "ad da bc"),
    ],
)
def test_what_is_known_is_kept_and_directs_the_rest(method, settings, expected):
    assert arcs_of(sy.fit(CHAIN, method, settings=settings)) == set(expected.split())


def test_arcs_keep_their_direction_in_a_file_and_tables_can_be_ordered(tmp_path):
    (tmp_path / "arcs.csv").write_text("Source,Target\nc,b\n")
    values = sampled("ab bc")
    study = study_with(late={"a": values.pop("a")}, early=values)

    from_file = sy.fit(CHAIN, "pc", settings={"required": str(tmp_path / "arcs.csv")})

    assert arcs_of(from_file) == {"cb", "ba"}
    assert arcs_of(sy.fit(study, "hill-climb", settings={"order": "early"})) == {"ba", "bc", "cb"}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"required": [("a", "b"), ("b", "c"), ("c", "a")]}, "form a cycle"),
        ({"required": [("a", "b")], "order": "b"}, "rules it out"),
        ({"forbidden": [("x", "y")]}, "No pair in 'forbidden'"),
        ({"order": "valuse"}, "Did you mean 'values'"),
        ({"prior": [("a", "b", 2)]}, "no probability"),
    ],
)
def test_contradictions_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        sy.fit(CHAIN, "hill-climb", settings=settings)


def test_a_true_prior_finds_weak_arcs_and_a_false_one_adds_none():
    names = "abcdefghijklmnopqrstuvwx"
    true, false = ([names[k : k + 2] for k in range(first, 23, 2)] for first in (0, 1))
    study = study_with(values=sampled(" ".join(true), n=200, slope=0.22))

    def found(arcs):
        return sy.fit(study, "hill-climb", settings={"prior": [(*arc, 0.95) for arc in arcs]})

    assert len(arcs_of(found(true)) & set(true)) >= len(arcs_of(found([])) & set(true)) + 4
    assert not arcs_of(found(false)) & set(false)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("hill-climb", {}),
        ("hill-climb", {"score": "discrete"}),
        ("hill-climb", {"score": "mixed"}),
        ("pc", {}),
        ("pc", {"test": "discrete"}),
        ("iamb", {}),
    ],
)
def test_depth_closure_covariates_and_subjects_make_hardly_an_arc(method, settings):
    null = {"graph": "null", "depth": (200, 50_000), "repeats": 4, "covariate_effect": 0.7}
    studies = [sy.simulate(samples=200, features=30, seed=k, **null).study for k in range(5)]

    fits = [sy.fit(study, method, settings=settings, adjust="age") for study in studies]

    assert sum(len(edge_set(fit.edges)) for fit in fits) <= 2
    unadjusted = [sy.fit(study, method, settings=settings) for study in studies]
    assert sum(len(edge_set(fit.edges)) for fit in unadjusted) > len(studies)


def test_many_edges_within_tables_make_none_between_them():
    rng = np.random.default_rng(0)

    def walk(name):
        steps = rng.normal(size=(60, 150)).cumsum(axis=0)
        return {f"{name}{k}": row for k, row in enumerate(steps)}

    edges = sy.fit(study_with(one=walk("a"), other=walk("b")), "hill-climb").edges

    assert len(edges) > 100
    assert len(edge_set(edges.query("source_table != target_table"))) <= 1


def test_the_mixed_score_sees_an_effect_that_is_not_linear_and_refuses_covariates():
    rng = np.random.default_rng(0)
    kind = rng.integers(3, size=300)
    study = study_with(values={"k": kind, "y": rng.normal(kind == 1), "z": rng.normal(size=300)})
    aged = replace(study, metadata=pd.DataFrame({"age": rng.random(300)}, study.samples))

    assert arcs_of(sy.fit(study, "hill-climb", settings={"score": "mixed"})) == {"ky"}
    with pytest.raises(InputError, match="cannot be adjusted"):
        sy.fit(aged, "hill-climb", settings={"score": "mixed"}, adjust="age")


@each_method
def test_copies_of_a_feature_are_linked(method):
    values = sampled("ab c")

    edges = sy.fit(study_with(values=values | {"d": values["c"]}), method).edges

    assert edge_set(edges) == {frozenset("ab"), frozenset("cd")}


def test_pc_does_not_depend_on_the_order_of_the_features():
    frame = sy.simulate(samples=100, features=30, graph="random").study.tables["taxa"].to_frame()
    logs = np.log1p(frame).rename(columns="{} ".format)

    one, other = (sy.fit(study_with(values=table), "pc") for table in (logs, logs.iloc[:, ::-1]))

    assert arcs_of(one) == arcs_of(other) != set()


def test_an_open_edge_is_drawn_once_without_an_arrow_and_counted_once(tmp_path):
    network = sy.fit(PLANTED, "hill-climb", settings={"alpha": 0.001})

    drawn = scene_of(sy.analyze(network)).panels[0].edges
    page = (network.save(tmp_path / "result") / "report.html").read_text()

    assert (len(drawn), drawn["arrow"].sum()) == (5, 3)
    assert "by 5 edges" in page


def test_bootstrap_gives_the_strength_of_an_edge_apart_from_its_direction():
    edges = sy.bootstrap(PLANTED, "hill-climb", settings={"alpha": 0.001}, replicates=20).edges

    assert (edges["link_frequency"] >= np.maximum(edges["selection_frequency"], 0.9)).all()


@each_method
def test_noise_in_the_counts_of_a_neighbour_makes_few_false_edges(method):
    simulations = [sy.simulate(samples=1000, features=60, seed=seed) for seed in (11, 12)]

    found = [(edge_set(sy.fit(s.study, method).edges), edge_set(s.edges)) for s in simulations]

    true, false, planted = np.sum([(len(a & b), len(a - b), len(b)) for a, b in found], axis=0)
    assert true > 0.9 * planted
    assert false < 0.07 * (true + false)


def test_pc_finds_a_hub_from_its_nearest_neighbours_where_all_sets_are_too_many(monkeypatch):
    monkeypatch.setattr(separation, "_MOST_TESTS", 1e6)
    values = np.random.default_rng(0).normal(size=(201, 400))
    values[1:] += 0.8 * values[0]
    study = study_with(values={f"v{k}": row for k, row in enumerate(values)})

    edges = edge_set(sy.fit(study, "pc", settings={"alpha": 1e-4}).edges)

    assert sum("v0" in edge for edge in edges) > 190
    assert sum("v0" not in edge for edge in edges) < 10
