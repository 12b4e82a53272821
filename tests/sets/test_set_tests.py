from dataclasses import replace

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy import stats
from sets_support import correlated, edge_table, holds_level, tables
from support import study_of

import syntrophy as sy
from syntrophy._solvers.regression.mediation import explained
from syntrophy.io.side.members import sets_of
from syntrophy.models.sets.draws import merged_if_independent


def run(study, method, sets=None, **settings):
    settings = {"sets": sets, "permutations": 199, **settings}
    return sy.fit(study, method, formula="group", settings=settings, workers=1)


@pytest.mark.parametrize(
    ("method", "settings"),
    [
        ("joint-enrichment", {}),
        ("joint-enrichment", {"statistic": "rank-sum", "combine": "liptak"}),
        ("joint-enrichment", {"statistic": "logistic", "combine": "tippett"}),
        ("over-representation", {}),
        ("rtopper", {}),
        ("pathway-regression", {}),
    ],
)
def test_correlated_sets_in_repeated_subjects_hold_the_level(method, settings):
    study, sets = correlated(400, seed=1, shared=2, visits=3)

    result = run(study, method, sets, **settings)

    assert holds_level(result.effects["p_value"])
    for _, rows in result.tests.groupby("table") if len(result.tests) else ():
        assert holds_level(rows["p_value"])
    for name in {"feature_tests", "gene_tests"} & result.details.keys():
        assert holds_level(result.details[name]["p_value"][:1600:4])


@pytest.mark.parametrize("statistic", ["rank-sum", "logistic", "hypergeometric"])
def test_classic_tests_hold_the_level_for_independent_features(statistic):
    study, sets = correlated(400, seed=2, shared=0)
    result = run(study, "joint-enrichment", sets, statistic=statistic, test="classic")
    assert holds_level(result.effects["p_value"])


def test_the_classic_test_fails_where_permutation_holds():
    study, sets = correlated(400, seed=1, shared=2, visits=3)
    result = run(study, "joint-enrichment", sets, statistic="rank-sum", test="classic")
    assert not holds_level(result.effects["p_value"])


def test_combined_tests_hold_the_level_for_correlated_layers():
    study, _ = correlated(400, seed=3, shared=2, visits=2, ids="x")
    assert holds_level(run(study, "combined-tests").effects["p_value"][::4])


def test_counts_whose_depth_follows_the_groups_hold_the_level():
    rng, group = np.random.default_rng(4), np.arange(60) % 2
    logs = rng.normal(size=(60, 300)).repeat(3, axis=1) + rng.normal(size=(60, 900))
    counts = rng.poisson(np.exp(logs + rng.normal(1, 1, 900)) * (1 + 4 * group[:, None]))
    sets = {f"set{k}": [f"T{3 * k + j}" for j in range(3)] for k in range(300)}
    result = run(study_of(counts, metadata={"group": group}), "joint-enrichment", sets)
    assert holds_level(result.effects["p_value"])


@pytest.mark.parametrize("method", ["joint-enrichment", "over-representation", "rtopper"])
def test_a_planted_set_passes_the_correction_by_default(method):
    study, sets = correlated(30, seed=5, shared=0.3, shift=2)  # each member has t near 6
    effects = run(study, method, sets, permutations=None).effects.set_index("feature")
    assert effects.loc["set0", "q_value"] <= 0.05
    assert effects["estimate"].idxmax() == "set0"


def test_combined_tests_find_the_planted_genes():
    study, _ = correlated(10, seed=5, shared=0.3, shift=2, ids="x")
    effects = run(study, "combined-tests", permutations=None).effects.set_index("feature")
    assert (effects.loc[["x0", "x1", "x2", "x3"], "q_value"] <= 0.05).all()


def test_the_sum_of_squares_agrees_with_exact_enumeration():
    values = np.random.default_rng(6).normal(size=(10, 4)) + 0.7 * (np.arange(10) % 2)[:, None]
    study = tables({"genes": values}, {"group": np.arange(10) % 2})

    def squares(a, b, axis):
        first, second = (values[rows.astype(int)] for rows in (a, b))
        return (stats.ttest_ind(first, second, axis=-2).statistic ** 2).sum(axis=-1)

    halves = np.arange(0, 10, 2), np.arange(1, 10, 2)
    exact = stats.permutation_test(halves, squares, alternative="greater", vectorized=True).pvalue
    result = run(study, "joint-enrichment", ["g0", "g1", "g2", "g3"], permutations=9999)
    error = 4 * np.sqrt(exact * (1 - exact) / 9999)
    assert result.effects["p_value"].item() == pytest.approx(exact, abs=error)


@pytest.mark.parametrize("statistic", ["rank-sum", "logistic", "hypergeometric"])
def test_classic_tests_agree_with_scipy_and_statsmodels(statistic):
    study, sets = correlated(20, seed=7)
    result = run(study, "joint-enrichment", sets, statistic=statistic, test="classic")
    expected, inside = [], np.arange(80) < 4
    for _, own in result.details["feature_tests"].groupby("table"):
        share, p = own["share"].to_numpy(), own["p_value"].to_numpy()
        if statistic == "rank-sum":
            options = {"alternative": "greater", "method": "asymptotic"}
            expected.append(stats.mannwhitneyu(share[:4], share[4:], **options).pvalue)
        elif statistic == "logistic":
            expected.append(sm.Logit(inside, sm.add_constant(-np.log(p))).fit(disp=0).pvalues[1])
        else:
            expected.append(stats.hypergeom.sf((p[:4] <= 0.05).sum() - 1, 80, (p <= 0.05).sum(), 4))
    joint = stats.combine_pvalues(expected).pvalue
    if statistic == "logistic":
        joint = stats.chi2.sf(stats.chi2.isf(expected, 1).sum(), 2)
    np.testing.assert_allclose(result.tests.query("feature == 'set0'")["p_value"], expected, 1e-6)
    assert result.effects["p_value"][0] == pytest.approx(joint, rel=1e-6)


@pytest.mark.parametrize("how", ["fisher", "liptak", "tippett"])
def test_merged_p_values_agree_with_scipy(how):
    expected = stats.combine_pvalues([0.01, 0.4], {"liptak": "stouffer"}.get(how, how)).pvalue
    assert merged_if_independent(np.array([[0.01, np.nan, 0.4]]), how) == pytest.approx(expected)


def test_a_gene_is_scored_by_its_regression_on_all_tables():
    study, sets = correlated(5, seed=8, ids="x")
    layers = np.column_stack([table.dense()[:, 0] for table in study.tables.values()])
    expected = sm.OLS(np.arange(40) % 2, sm.add_constant(layers)).fit().rsquared
    assert run(study, "rtopper", sets).details["gene_tests"]["share"][0] == pytest.approx(expected)


def test_lists_and_modules_are_tested_exactly_and_hold_the_level_for_random_sets():
    rng = np.random.default_rng(9)
    study = tables({"genes": rng.normal(size=(10, 60))})
    ids = [f"g{k}" for k in range(60)]
    sets = {"first": ids[:8], **{f"r{k}": rng.choice(ids, 15, replace=False) for k in range(400)}}
    network = sy.read_network(edge_table(nx.connected_caveman_graph(5, 12)))

    listed = sy.fit(study, "over-representation", settings={"sets": sets, "hits": ids[:12]})
    modular = sy.fit(study, "module-enrichment", settings={"sets": sets, "networks": network})

    for effects in (listed.effects, modular.effects):
        best = effects.loc[effects["p_value"].idxmin()]
        assert (best["feature"], best["overlap"]) == ("first", 8)
        assert best["estimate"] == pytest.approx(5)
        assert best["p_value"] == pytest.approx(stats.hypergeom.sf(7, 60, 12, 8))
        assert holds_level(effects["p_value"][effects["feature"] != "first"])


@pytest.mark.parametrize("sd", [0, 0.3])
def test_the_random_term_of_the_remainder_leaves_sampling_error_out(sd):
    rng, n = np.random.default_rng(11), 100
    term = np.arange(n) % 2 * 2.0 - 1
    gene, own = term + rng.normal(size=n), rng.normal(0, sd, 20_000)
    outcomes = gene[:, None] + np.outer(term, own) + rng.normal(size=(n, 20_000))
    unit = stats.zscore(np.column_stack([term, gene, outcomes])) / np.sqrt(n)
    r = unit[:, :2].T @ unit
    arrays = r[1:, 1:2], r[1:, 2:], r[1:, :1, None], r[0, 2:, None, None]

    found = explained(*(array.copy() for array in arrays), n, 5, np.zeros((1, 20_000)))[0]

    planted = np.mean(own**2 / outcomes.var(axis=0))
    assert found[3] == pytest.approx(planted, abs=0.001)
    assert found[2] > planted + 0.004


def test_the_remainder_is_the_direct_effect_of_least_squares():
    rng, term = np.random.default_rng(10), np.arange(200) % 2 - 0.5
    genes = rng.normal(size=(200, 2)) @ [[1, 0.5], [0, 1]] + 2 * term[:, None]
    outcome = genes @ [1, -0.5] + 0.3 * term + 0.5 * rng.normal(size=200)
    unit = stats.zscore(np.column_stack([term, genes, outcome])) / np.sqrt(200)
    r, linked = unit.T @ unit, np.zeros((2, 1))
    arrays = r[1:3, 1:3], r[1:3, 3:], r[1:3, :1, None], r[3:, :1, None]

    found = explained(*(array.copy() for array in arrays), 200, 5, linked)[0]

    direct = sm.OLS(unit[:, 3], unit[:, :3]).fit().params[0]
    np.testing.assert_allclose(
        found[:3], [(r[0, 1:3] ** 2).mean(), r[0, 3] ** 2 - direct**2, direct**2]
    )
    error = sm.OLS(unit[:, 3], sm.add_constant(unit[:, :3])).fit().bse[1]
    assert found[3] == pytest.approx(direct**2 - error**2)
    assert linked[0, 0] > 0 > linked[1, 0]


def test_a_planted_pathway_and_its_link_are_found():
    rng, group = np.random.default_rng(11), np.arange(80) % 2
    genes, others = rng.normal(size=(2, 80, 20))
    genes[:, 0] += 2 * group
    others[:, 1] += 2 * genes[:, 0]
    sets = {f"set{k}": [f"{t}{2 * k + j}" for t in "gm" for j in (0, 1)] for k in range(10)}
    study = tables({"genes": genes, "metabolites": others}, {"group": group})

    result = run(study, "pathway-regression", sets, permutations=None)

    assert result.effects["q_value"][0] <= 0.05
    assert result.details["links"].nlargest(1, "estimate").iloc[0, 2:4].tolist() == ["g0", "m1"]


def test_genes_alone_do_not_make_a_pathway():
    rng, group = np.random.default_rng(11), np.arange(60) % 2
    genes, others = rng.normal(size=(2, 60, 120))
    sets = {f"set{k}": [f"{t}{2 * k + j}" for t in "gm" for j in (0, 1)] for k in range(60)}
    study = tables({"genes": genes + 2 * group[:, None], "metabolites": others}, {"group": group})
    effects = run(study, "pathway-regression", sets).effects
    assert (effects["score_p_value"] <= 0.05).all()
    assert holds_level(effects["p_value"])


FEATURES = pd.DataFrame(
    {
        "feature": ["a1", "a2", "b1", "u1", "1,3-propanediol"],
        "table": ["taxa"] * 4 + ["other"],
        "genus": ["Alistipes", "Alistipes", "Blautia", "uncultured", None],
    }
)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("Genus", [[0, 1], [2]]),
        ("g__alistipes, 1,3-propanediol,B1", [[0, 1, 2, 4]]),
        ({"s": ["taxa:b1", "absent", "b1"], "empty": ["absent"]}, [[2]]),
    ],
)
def test_sets_are_found_by_rank_taxon_and_id(given, expected):
    sets = sets_of(given, FEATURES, "sets")
    assert [sets.rows(k).tolist() for k in range(len(sets.names))] == expected


def test_files_of_sets_and_of_names_are_read(tmp_path):
    (tmp_path / "s.gmt").write_text("one\t\ta1\tBlautia\r\n\r\n", encoding="utf-16")
    (tmp_path / "s.txt").write_text("a1\n\nBlautia\n")
    for name in ("s.gmt", "s.txt"):
        assert sets_of(str(tmp_path / name), FEATURES, "sets").rows(0).tolist() == [0, 2]


@pytest.mark.parametrize(
    "text",
    [
        "one\tabout\ta1\tb1\ntwo\tna\t1,3-propanediol\ta1\n",
        'My sets;;;\n\none;about;a1;b1\n"two";;1,3-propanediol;a1;\n',
        "one\ta1\tb1\ntwo\t1,3-propanediol\ta1\n",
        'pathway,feature\none,a1\none,b1\ntwo,"1,3-propanediol"\ntwo,a1\n',
        "\ta1\tone\n\tb1\tone\n\t1,3-propanediol\ttwo\n\ta1\ttwo\n",
        'id,set,about\na1,one,x\nb1,one,x\n"1,3-propanediol",two,y\na1,two,y\n',
        "one\ttwo\tthree\na1\t1,3-propanediol\tx\nb1\ta1\n",
    ],
    ids=["gmt", "spreadsheet", "no descriptions", "pairs", "turned", "described", "columns"],
)
def test_sets_are_read_in_each_layout(tmp_path, text):
    (tmp_path / "sets").write_text(text)
    sets = sets_of(str(tmp_path / "sets"), FEATURES)
    assert sets.names == ["one", "two"]
    assert [sets.rows(k).tolist() for k in range(2)] == [[0, 2], [0, 4]]


@pytest.mark.parametrize(
    ("text", "message"), [("a1\t0.3\nb1\t-1.5\n", "has numbers"), ("x\ny\n", "names none")]
)
def test_a_file_that_holds_no_sets_is_refused(tmp_path, text, message):
    (tmp_path / "sets").write_text(text)
    with pytest.raises(sy.InputError, match=message):
        sets_of(str(tmp_path / "sets"), FEATURES)


def test_the_file_of_sets_is_in_the_record(tmp_path):
    study, _ = correlated(2, seed=1)
    (tmp_path / "s.gmt").write_text("one\t\tg0\tg1\tm0\n")
    result = run(study, "joint-enrichment", tmp_path / "s.gmt")
    assert result.run.inputs["setting sets"]["file"] == "s.gmt"


def test_missing_values_do_not_hide_a_set():
    study, sets = correlated(5, seed=12, shared=0.3, shift=2)
    genes = study.tables["genes"]
    values = genes.dense().copy()
    values[::7, 0] = np.nan
    study = replace(study, tables={"genes": replace(genes, values=values)})
    assert run(study, "joint-enrichment", sets).effects["p_value"][0] == 1 / 200


@pytest.mark.parametrize(
    ("method", "settings", "message"),
    [
        ("joint-enrichment", {"sets": None}, "sets=FILE.gmt"),
        ("joint-enrichment", {"sets": "nothing"}, "Nothing in the setting sets"),
        ("joint-enrichment", {"permutations": 10**6}, "the limit is"),
        ("over-representation", {"hits": ["g1"]}, "not both"),
        ("combined-tests", {"sets": None}, "No id is in 2 tables"),
        ("pathway-regression", {"sets": ["g1", "g2", "g3"]}, "features of both"),
        ("pathway-regression", {"sets": [f"{t}{k}" for t in "gm" for k in range(1200)]}, "limit"),
        ("rtopper", {"genes": [f"g{k}" for k in range(30)]}, "limit is half"),
    ],
)
def test_bad_requests_are_refused(method, settings, message):
    study, sets = correlated(300, seed=0)
    with pytest.raises(sy.InputError, match=message):
        run(study, method, **{"sets": sets, **settings})
