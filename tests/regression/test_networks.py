from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from examples.omics import table_of, two_tables
from scipy import stats

import syntrophy as sy
from benchmarks.calibration_regression import arcs, simulated
from syntrophy._solvers.regression.mixed import Kernel, fit_mixed
from syntrophy.core.errors import InputError
from syntrophy.core.study import Design

TESTED = ["pairwise-linear", "pairwise-mixed", "pairwise-glm", "ridge", "log-contrast"]
RAW = {"continuous": "raw", "fdr": 1}


def measured(metadata=None, subject=None, **tables):
    frames = {
        name: pd.DataFrame(v).rename(index="S{}".format).add_prefix(name)
        for name, v in tables.items()
    }
    index = next(iter(frames.values())).index
    tables = {name: table_of(frame, "continuous") for name, frame in frames.items()}
    return sy.Study(tables, pd.DataFrame(metadata, index), Design(subject=subject))


def edge(network, source, target):
    return network.edges.set_index(["source", "target"]).loc[source, target]


@pytest.mark.parametrize("method", TESTED)
def test_unrelated_tables_seldom_give_an_edge(method):
    kinds = [{}, {"repeats": 4, "missing": 0.03}, {"sequenced": True}]
    studies = [simulated(seed, n=60, p=16, q=4, **kinds[seed % 3])[0] for seed in range(30)]
    assert sum(bool(arcs(study, method)) for study in studies) <= 3


@pytest.mark.parametrize("method", TESTED[:-1])
def test_closure_links_no_independent_taxa(method):
    study = sy.simulate(graph="null", samples=300, features=12, seed=1).study
    assert len(sy.fit(study, method).edges) <= 2


@pytest.mark.parametrize(
    "method",
    [
        "lasso",
        "mcp",
        "l0",
        "ridge",
        "subcomposition",
        "remmap",
        "gflasso",
        "reduced-rank",
        "sparse-reduced-rank",
    ],
)
def test_planted_arcs_are_found_despite_repeats_and_gaps(method):
    study, truth = simulated(1, "modules", n=160, p=24, q=10, repeats=4, missing=0.03)
    found = arcs(study, method)
    assert len(found & truth) >= 0.8 * len(truth)
    assert len(found & truth) >= 0.6 * len(found)


@pytest.mark.parametrize("method", ["lasso", "elastic-net"])
def test_few_edges_of_related_responses_are_false(method):
    study, truth = simulated(21, "scattered")
    found, published = arcs(study, method), arcs(study, method, fdr=1)
    assert len(found & truth) >= max(0.75 * len(truth), 0.92 * len(found))
    assert len(published - truth) > 2 * len(found - truth)


def test_the_elastic_net_keeps_predictors_that_are_nearly_copies():
    x, y = np.random.default_rng(0).normal(size=(2, 150, 20))
    x[:, 1:3] = x[:, :1] + 0.1 * x[:, 1:3]
    edges = sy.fit(measured(x=x, y=2 * x[:, :1] + y[:, :1]), "elastic-net").edges
    assert set(edges["source"]) == {"x0", "x1", "x2"}


def test_stability_selection_keeps_its_bound():
    study, truth = simulated(1, "scattered", n=240, p=40, q=10)
    found = arcs(study, "stability-lasso", **{"penalty.subsamples": 30})
    assert len(found & truth) >= 7
    assert len(found - truth) <= 1


@pytest.mark.parametrize("interaction", [None, "z"])
def test_linear_models_agree_with_statsmodels(interaction):
    rng = np.random.default_rng(0)
    x, y, z = rng.normal(size=(40, 3)), rng.normal(size=(40, 2)), rng.normal(size=40)
    y[:5, 1] = np.nan
    settings = {**RAW, "test": "t", "interaction": interaction}
    ours = sy.fit(measured({"z": z}, x=x, y=y), "pairwise-linear", settings=settings, adjust="z")
    design = np.column_stack([np.ones(40), z, x[:, 2], x[:, 2] * z][: 3 + bool(interaction)])
    peer, row = sm.OLS(y[:, 1], design, missing="drop").fit(), edge(ours, "x2", "y1")
    expected = [peer.params[-1], peer.bse[-1], peer.pvalues[-1], 35]
    assert row[["coefficient", "std_error", "p_value", "n"]].tolist() == pytest.approx(expected)


def test_mixed_models_are_least_squares_at_the_variances_of_statsmodels():
    rng, subject = np.random.default_rng(0), np.arange(60) // 4
    x, y = rng.normal(size=(2, 60, 1)) + rng.normal(size=(2, 15, 1))[:, subject]
    study = measured({"id": subject}, "id", x=x, y=y)
    row = edge(sy.fit(study, "pairwise-mixed", settings={**RAW, "test": "t"}), "x0", "y0")
    null = sm.MixedLM(y, np.ones(60), subject).fit(gtol=1e-9)
    covariance = np.eye(60) + null.cov_re_unscaled[0, 0] * (subject[:, None] == subject)
    peer = sm.GLS(y, sm.add_constant(x), covariance).fit()
    assert [row.coefficient, row.p_value] == pytest.approx([peer.params[1], peer.pvalues[1]], 1e-3)


def test_the_similarity_of_samples_absorbs_a_hidden_confounder():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(2, 80, 40)) + rng.normal(size=(80, 1))
    y[:, 0] += 2 * (x[:, 0] - x.mean(axis=1))
    plain, mixed = (sy.fit(measured(x=x, y=y), m).edges for m in TESTED[:2])
    assert len(plain) > 1000
    assert len(mixed) <= 3
    assert mixed.loc[0, ["source", "target"]].tolist() == ["x0", "y0"]


def test_the_similarity_spares_a_cause_of_many_responses():
    study, truth = simulated(7, "modules", n=160, p=24, q=20)
    found = arcs(study, "pairwise-mixed")
    assert len(found & truth) >= 0.8 * max(len(truth), len(found))


def test_a_predictor_is_no_part_of_the_similarity_that_it_is_tested_under():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(50, 6))
    y = x.sum(axis=1, keepdims=True) + rng.normal(size=(50, 1))
    found = sy.fit(measured(x=x, y=y), "pairwise-mixed", settings={**RAW, "test": "t"})
    z = stats.zscore(x) / np.sqrt(6)
    ratio = fit_mixed(y, x[:, :0], Kernel(z @ z.T)).ratio
    peer = sm.GLS(y, sm.add_constant(x[:, 0]), np.eye(50) + ratio * z[:, 1:] @ z[:, 1:].T).fit()
    ours = edge(found, "x0", "y0")[["coefficient", "std_error", "p_value"]].tolist()
    assert ours == pytest.approx([peer.params[1], peer.bse[1], peer.pvalues[1]], 1e-5)


def test_a_kinship_file_gives_the_model_of_its_families(tmp_path):
    rng, family = np.random.default_rng(0), np.arange(60) // 4
    x, y = rng.normal(size=(2, 60, 2)) + 0.5 * rng.normal(size=(2, 15, 2))[:, family]
    study, plain = measured({"family": family}, x=x, y=y), {**RAW, "test": "t"}
    # Siblings' 0.25 and one's own 0.5 are a random intercept for families plus more error.
    ids, path = [f"S{k}" for k in range(60)], tmp_path / "kinship.csv"
    kinship = pd.DataFrame(((family[:, None] == family) + np.eye(60)) / 4, ids, ids)
    kinship.sample(frac=1, random_state=0).to_csv(path)
    ours, expected = (
        edge(sy.fit(study, "pairwise-mixed", settings=plain | more), "x1", "y1")[
            ["coefficient", "std_error", "p_value"]
        ].tolist()
        for more in ({"kinship": path}, {"random": "family"})
    )
    assert ours == pytest.approx(expected, 1e-3)
    strangers = kinship.rename(index="P{}x".format, columns="P{}x".format).iloc[:9, :9]
    with pytest.raises(InputError, match="people are in the kinship matrix"):
        sy.fit(study, "pairwise-mixed", settings={"kinship": strangers})


def test_a_kinship_is_looked_up_by_subject():
    rng, subject = np.random.default_rng(0), np.arange(60) // 4
    x, y = rng.normal(size=(2, 60, 1)) + rng.normal(size=(2, 15, 1))[:, subject]
    study, ids = measured({"id": subject}, "id", x=x, y=y), list(map(str, range(14)))
    ours, expected = (
        sy.fit(study, "pairwise-mixed", settings=RAW | more).edges["p_value"][0]
        for more in ({"kinship": pd.DataFrame(np.eye(14), ids, ids)}, {})
    )
    assert ours == pytest.approx(expected, 1e-3)
    lasting = measured({"id": subject}, "id", x=x, y=y[4 * subject])
    with pytest.raises(InputError, match="never vary within a subject"):
        sy.fit(lasting, "pairwise-mixed", settings={"kinship": pd.DataFrame(np.eye(14), ids, ids)})


@pytest.mark.parametrize("test", ["wald", "likelihood-ratio"])
def test_logistic_models_agree_with_statsmodels(test):
    rng = np.random.default_rng(0)
    x, ill = rng.normal(size=(60, 2)), rng.choice(["no", "yes"], 60)
    settings = {**RAW, "traits": "ill", "test": test}
    row = edge(
        sy.fit(measured({"ill": ill}, x=x), "pairwise-glm", settings=settings), "x1", "ill=yes"
    )
    peer = sm.Logit(ill == "yes", sm.add_constant(x[:, 1])).fit(disp=0)
    p_value = peer.pvalues[1] if test == "wald" else stats.chi2.sf(peer.llr, 1)
    assert [row.coefficient, row.p_value] == pytest.approx([peer.params[1], p_value], 1e-4)


@pytest.mark.parametrize("method", ["l0", "pairwise-linear", "pairwise-glm"])
def test_a_trait_of_the_subject_counts_once_for_each_subject(method):
    rng, subject = np.random.default_rng(0), np.arange(240) // 6
    x = rng.normal(size=(40, 30))[subject] + 0.3 * rng.normal(size=(240, 30))
    ill = np.where(np.arange(40) % 2, "yes", "no")[subject]
    x[:, 0] += 2.5 * (ill == "yes")
    study = measured({"id": subject, "ill": ill}, "id", x=x)
    edges = sy.fit(study, method, settings={"traits": "ill"}).edges
    assert edges.loc[0, ["source", "target"]].tolist() == ["x0", "ill=yes"]
    assert len(edges) <= 3


def test_tables_get_their_own_penalties_and_products():
    rng = np.random.default_rng(0)
    a, b = rng.normal(size=(2, 120, 5))
    y = a[:, :1] + b[:, :1] + a[:, 1:2] * b[:, 2:3] + 0.5 * rng.normal(size=(120, 1))
    study = measured(a=a, b=b, y=y)
    found = sy.fit(study, "block-lasso", settings={"interactions": True})
    products = found.details["interactions"].sort_values("estimate")
    assert products.iloc[-1, :3].tolist() == ["a1", "b2", "y0"]
    assert {"a0", "b0"} <= set(found.edges["source"])
    costly = sy.fit(study, "lasso", settings={"table_weights": {"b": 100}, "penalty": 0.1})
    assert set(costly.edges["source_table"]) == {"a"}


def test_tables_keep_their_roles_when_matched_pair_by_pair():
    study = two_tables()
    fewer = replace(
        study, tables={**study.tables, "acids": study.tables["acids"].take(np.arange(60))}
    )
    edges = sy.fit(fewer, "pairwise-linear", settings={"match": "pairwise"}).edges
    assert edges[["source_table", "target_table", "n"]].drop_duplicates().to_numpy().tolist() == [
        ["taxa", "acids", 60]
    ]


def test_the_forest_finds_an_effect_that_is_not_monotone():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(150, 12))
    y = x[:, :1] + 2 * np.abs(x[:, 1:2]) + 0.3 * rng.normal(size=(150, 1))
    found = sy.fit(measured(x=x, y=y), "forest-screen", settings={"trees": 30})
    assert found.details["survivors"]["feature"].tolist() == ["x0", "x1"]


def test_the_forest_links_one_survivor_of_each_locus():
    rng = np.random.default_rng(0)
    g = rng.binomial(2, 0.5, size=(300, 8)).astype(float)
    x = rng.normal(size=(300, 12))
    x[:, :3] += 1.5 * g[:, [2, 2, 5]]
    y = x[:, :4] @ [[1.2], [0.8], [1], [1.3]] + 0.3 * rng.normal(size=(300, 1))
    study = measured(g=g, x=x, y=y)
    study = replace(
        study, tables={**study.tables, "g": table_of(study.tables["g"].to_frame(), "counts")}
    )
    found = sy.fit(study, "forest-screen", settings={"genotypes": "g", "fdr": 0.001})
    assert found.details["survivors"][["feature", "locus", "linked"]].to_numpy().tolist() == [
        ["x0", "g2", True], ["x1", "g2", False], ["x2", "g5", True], ["x3", "", True],
    ]  # fmt: skip
    assert {*found.edges["source"], *found.edges["target"]} == {"x0", "x2", "x3", "y0"}


def test_planted_arcs_survive_a_penalty_on_responses():
    study, truth = simulated(1, "modules", n=160, p=24, q=10)
    found = arcs(study, "sparse-reduced-rank", column_penalty=0.5, fdr=1)
    assert len(found & truth) >= max(0.8 * len(truth), 0.6 * len(found))


def test_a_log_contrast_ignores_the_scale_of_samples_and_the_order_of_taxa():
    study, _ = simulated(0, "scattered", n=60, p=16, q=4)
    frame = study.tables["taxa"].to_frame() + 1
    other = frame.iloc[:, ::-1].mul(np.arange(1, 61), axis=0)
    settings = {"fdr": 1, "transform": {"type": "clr", "zeros": "multiplicative"}}
    one, two = (
        sy.fit(
            replace(study, tables={**study.tables, "taxa": table_of(f, "counts")}),
            "log-contrast",
            settings=settings,
        )
        .edges.set_index(["source", "target"])["coefficient"]
        .sort_index()
        for f in (frame, other)
    )
    np.testing.assert_allclose(one, two, atol=1e-6)


@pytest.mark.parametrize(
    ("method", "settings", "source", "target"),
    [
        ("lasso", {"responses": "taxa"}, "B", "A"),
        ("lasso", {"responses": "taxa", "family": "poisson"}, "B", "A"),
        ("lasso", {"traits": "crp,site"}, "B", "crp"),
        ("lasso", {"forced_zeros": [("A", "B")]}, "C", "B"),
        ("pairwise-glm", {"predictors": "acids", "zero_inflated": True}, "B", "A"),
        ("pairwise-glm", {"predictors": "acids", "family": "beta-binomial"}, "B", "A"),
    ],
)
def test_roles_follow_the_settings(method, settings, source, target):
    assert edge(sy.fit(two_tables(), method, settings=settings), source, target).estimate > 0


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("lasso", {"responses": "acid"}, "Did you mean"),
        ("remmap", {"responses": "acids", "predictors": "acids"}, "apart from its responses"),
        ("log-contrast", {"responses": "taxa"}, "needs abundances"),
        ("remmap", {"match": "pairwise"}, "all tables share"),
        ("subcomposition", {}, "need a taxonomy"),
        ("group-lasso", {"groups": "genus"}, "no grouping"),
    ],
)
def test_what_cannot_be_fitted_is_refused(method, settings, message):
    with pytest.raises(InputError, match=message):
        sy.fit(two_tables(), method, settings=settings)


@pytest.mark.parametrize("method", ["l0", "pairwise-linear"])
def test_the_other_verbs_take_a_directed_network(method, tmp_path):
    study = two_tables()
    compared = sy.compare(study, method, by="arm", permutations=9)
    assert len(compared.global_tests)
    stable = sy.bootstrap(study, method, replicates=20)
    assert edge(stable, "A", "B").selection_frequency > 0.5
    assert (
        'edgedefault="directed"' in (stable.save(tmp_path / "out") / "network.graphml").read_text()
    )
