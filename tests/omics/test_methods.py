import json
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from examples.omics import in_time, table_of, two_tables
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import adjusted_rand_score

import syntrophy as sy
from syntrophy._solvers.graphs.overlap import topological_overlap
from syntrophy._solvers.graphs.tree_cut import dynamic_clusters
from syntrophy.core.study import Design
from syntrophy.networks.pairwise import bipartite
from syntrophy.networks.pairwise.truncated_product import truncated_product

DATA = Path(__file__).parents[1] / "data" / "omics"
MODULES = pd.read_csv(DATA / "modules.tsv", sep="\t", index_col=0)
WGCNA = json.loads((DATA / "wgcna.json").read_text())
EVERY = {"select.alpha": 1, "continuous": "raw"}


def study_of(metadata=None, design=None, **arrays):
    frames = {
        name: pd.DataFrame(x).add_prefix(name).rename(index=str) for name, x in arrays.items()
    }
    tables = {name: table_of(frame, "continuous") for name, frame in frames.items()}
    return sy.Study(tables, pd.DataFrame(metadata).rename(index=str), design or Design())


def by_pair(network):
    return network.edges.set_index(["source", "target"]).sort_index()


def test_bipartite_agrees_with_scipy_where_values_are_missing():
    x, y = np.random.default_rng(0).normal(size=(2, 30, 4))
    x[:6, 0] = y[3:12, 1] = np.nan
    settings = EVERY | {"measure": "pearson", "robust_test": False}
    edges = by_pair(sy.fit(study_of(x=x, y=y), "bipartite", settings=settings))
    seen = [(a[~np.isnan(a + b)], b[~np.isnan(a + b)]) for a, b in product(x.T, y.T)]
    expected = np.array([tuple(stats.pearsonr(a, b)) for a, b in seen])
    assert_allclose(edges[["estimate", "p_value"]], expected)
    assert_allclose(edges["q_value"], stats.false_discovery_control(expected[:, 1]))
    assert list(edges["n"]) == [len(a) for a, _ in seen]


def test_bipartite_in_tiles_is_the_block_of_all_pairs(monkeypatch):
    options = {"adjust": "site", "settings": {"traits": "crp", "pairs": "between", **EVERY}}
    whole = by_pair(sy.fit(two_tables(), "spearman", **options))
    monkeypatch.setattr(bipartite, "_BAND_CELLS", 50)
    monkeypatch.setattr(bipartite, "MAX_SQUARE", 5)
    pd.testing.assert_frame_equal(by_pair(sy.fit(two_tables(), "bipartite", **options)), whole)
    with pytest.raises(sy.InputError, match="fit alone"):
        sy.bootstrap(two_tables(), "bipartite", replicates=20, workers=1)


def test_a_feature_with_gaps_is_adjusted_on_its_own_samples():
    rng = np.random.default_rng(0)
    age = rng.normal(size=40)
    x, y = rng.normal(size=(2, 40, 1)) + 3 * age[:, None]
    x[age > 0.3] = y[age > 0.3] = np.nan
    settings = EVERY | {"measure": "pearson"}
    network = sy.fit(study_of({"age": age}, x=x, y=y), "bipartite", settings=settings, adjust="age")
    age, x, y = (v[age <= 0.3].ravel() for v in (age, x, y))
    left = [v - np.polyval(np.polyfit(age, v, 1), age) for v in (x, y)]
    assert_allclose(network.edges["estimate"], stats.pearsonr(*left).statistic)


def test_residual_spearman_is_that_of_lme4s_residuals():
    table = pd.read_csv(DATA / "mixed.tsv", sep="\t")
    study = study_of(table, Design("subject"), x=table[["y0"]].values, y=table[["y2"]].values)
    edges = sy.fit(study, "residual-spearman", settings=EVERY, adjust="year + sex").edges
    fits = json.loads((DATA / "lme4.json").read_text())["reml"]
    ranks = stats.rankdata([fits[0]["residuals"], fits[2]["residuals"]], axis=1).T
    design = np.column_stack([np.ones(len(table)), table[["year", "sex"]]])
    left = ranks - design @ np.linalg.lstsq(design, ranks)[0]
    assert_allclose(edges["estimate"], np.corrcoef(left.T)[0, 1], atol=1e-6)


def test_residual_spearman_does_not_link_rare_features_through_their_zeros():
    rng = np.random.default_rng(0)
    x, y = rng.lognormal(size=(2, 90, 30)) * (rng.random((2, 90, 30)) < 0.06)
    study = study_of({"age": rng.lognormal(size=90)}, x=x, y=y)
    edges = sy.fit(study, "residual-spearman", settings=EVERY, adjust="age").edges
    assert edges["estimate"].abs().median() < 0.1


def series(rng, subjects, visits, width, memory):
    noise = rng.normal(size=(subjects, visits, width))
    for visit in range(1, visits):
        noise[:, visit] = memory * noise[:, visit - 1] + np.sqrt(1 - memory**2) * noise[:, visit]
    return (noise + rng.normal(size=(subjects, 1, width))).reshape(-1, width)


def unrelated(seed, subjects, visits, memory, width=20):
    rng = np.random.default_rng(seed)
    who, when = np.divmod(np.arange(subjects * visits), visits)
    x, y = (series(rng, subjects, visits, width, memory) for _ in range(2))
    x[:, 1::2] += 2 * x[:, ::2]
    design = Design("who", time="when") if visits > 1 else None
    return study_of({"who": who, "when": when}, design, x=x, y=y)


@pytest.mark.parametrize("design", [(60, 1, 0), (30, 2, 0), (10, 10, 0.7)])
@pytest.mark.parametrize("method", ["spearman", "residual-spearman", "mf-pccor"])
def test_unrelated_tables_are_seldom_linked(method, design):
    networks = [sy.fit(unrelated(seed, *design), method).edges for seed in range(20)]
    assert sum((e["source_table"] != e["target_table"]).any() for e in networks) <= 3


def test_overlap_and_tree_cut_agree_with_wgcna():
    overlap = topological_overlap(np.corrcoef(MODULES.T), "signed", 8)
    assert_allclose(overlap[0, 1:], WGCNA["overlap"][1:], atol=1e-6)
    for depth, expected in enumerate(WGCNA["cuts"]):
        assert adjusted_rand_score(dynamic_clusters(overlap, 8, depth), expected) == 1


def test_wgcna_agrees_and_its_modules_outlast_analysis(tmp_path):
    trait = np.array(WGCNA["eigengene"]) + np.random.default_rng(0).normal(0, 0.1, 40)
    study = study_of({"crp": trait}, x=MODULES.to_numpy())
    settings = {"continuous": "raw", "min_size": 8, "min_membership": -1, "traits": "crp"}
    powers = sy.fit(study, "wgcna", settings=settings).details["powers"]
    assert_allclose(
        powers[["fit", "mean_degree"]].T, [WGCNA["fits"], WGCNA["mean_degree"]], atol=1e-6
    )
    network = sy.fit(study, "wgcna", settings=settings | {"power": 8})
    module = network.nodes["module"]
    assert adjusted_rand_score(module[:-1], WGCNA["merged"]) == 1
    eigengene = network.details["eigengenes"][f"module_{module[0]}"]
    assert_allclose(eigengene / np.sqrt(39), WGCNA["eigengene"], atol=1e-6)
    link = network.details["module_links"].iloc[0]
    assert (link["module"], link["feature"]) == (module[0], "crp")
    assert_allclose(link["estimate"], np.corrcoef(eigengene, trait)[0, 1])
    other = sy.analyze(sy.load(network.save(tmp_path / "result")), modules="leiden", resolution=5)
    assert not other.nodes["module"].equals(module)
    assert sy.analyze(other).nodes["module"].equals(module)


def test_wgcna_merges_modules_with_like_eigengenes():
    rng = np.random.default_rng(0)
    causes = rng.normal(size=(200, 3)) @ [[1, 0.85, 0], [0, 0.53, 0], [0, 0, 1]]
    study = study_of(x=causes.repeat(20, axis=1) + rng.normal(0, 0.2, (200, 60)))
    for limit, sizes in (0.75, [40, 20]), (0.95, [20, 20, 20]):
        settings = {"merge_above": limit, "power": 12, "min_size": 15}
        assert list(sy.fit(study, "wgcna", settings=settings).details["modules"]["size"]) == sizes


def test_local_similarity_is_the_best_of_all_windows_and_delays():
    x = np.random.default_rng(0).normal(size=(14, 4))
    study = study_of({"day": np.arange(14)[::-1]}, Design(time="day"), x=x[::-1])
    settings = {"continuous": "raw", "fdr": 1, "max_delay": 2}
    edges, z = sy.fit(study, "local-similarity", settings=settings).edges, stats.zscore(x)
    assert len(edges) == 6
    for edge in edges.itertuples():
        a, b = z[:, int(edge.source[1])], z[:, int(edge.target[1])]
        sums = {
            (d, i, j): a[i : j + 1] @ b[i + d : j + d + 1] / 14
            for d, i, j in product(range(-2, 3), range(14), range(14))
            if max(0, -d) <= i <= j < 14 - d
        }
        best = max(sums, key=lambda key: abs(sums[key]))
        assert (edge.delay, edge.start, edge.end) == best
        assert_allclose(edge.estimate, sums[best], rtol=1e-5)


def test_local_similarity_finds_a_delayed_follower_and_little_else():
    false = 0
    for seed in range(8):
        study = unrelated(seed, 4, 25, 0.7, width=10)
        x, y = (table.values for table in study.tables.values())
        y[1:, 0] = -x[:-1, 0] + 0.3 * y[1:, 0]
        settings = {"pairs": "between", "permutations": 40}
        edges = sy.fit(study, "local-similarity", settings=settings, workers=1).edges
        assert edges.iloc[0][["target", "delay"]].tolist() == ["y0", 1]
        assert edges["estimate"].iloc[0] < 0
        false += (edges["target"] != "y0").any()
    assert false <= 2


def test_local_similarity_needs_one_sample_at_each_time():
    with pytest.raises(sy.InputError, match="--time"):
        sy.fit(two_tables(), "local-similarity")
    tied = replace(in_time(), metadata=in_time().metadata.assign(day=np.arange(80) // 2))
    with pytest.raises(sy.InputError, match="--subject"):
        sy.fit(tied, "local-similarity")


def test_the_truncated_product_is_a_p_value_and_extends_fishers():
    p = np.random.default_rng(0).random((2, 200_000))
    combined = truncated_product(list(p), 0.1)
    for level in 0.002, 0.01, 0.05, 0.15:
        assert np.mean(combined <= level) == pytest.approx(level, abs=4 * np.sqrt(level / 2e5))
    fisher = stats.combine_pvalues(p[:, :50]).pvalue
    assert_allclose(truncated_product(list(p[:, :50]), 1), fisher)


def test_a_prior_helps_a_weak_pair_but_makes_no_edge_alone(tmp_path):
    study = unrelated(0, 60, 1, 0)
    plain = sy.fit(study, "bipartite", settings={"select.alpha": 1}).edges.sort_values("p_value")
    weak, nothing = (plain.iloc[k][["target", "source"]].tolist() for k in (4, -1))
    prior = pd.DataFrame(
        [[*weak, 1e-6], [*nothing, 1e-30]], columns=["source", "target", "p_value"]
    )
    prior.to_csv(path := tmp_path / "prior.csv", index=False)
    edges = sy.fit(study, "truncated-product", settings={"prior": path}).edges
    assert edges[["target", "source"]].to_numpy().tolist() == [weak]
    with pytest.raises(sy.InputError, match="at most 1"):
        sy.fit(study, "truncated-product", settings={"prior": [(*weak, 30)]})


@pytest.mark.parametrize(("method", "pick"), [("mf-pccor", max), ("first-order", min)])
def test_first_order_partials_are_those_of_inverting_three_features(method, pick):
    x, z = np.random.default_rng(0).normal(size=(2, 25, 4))
    settings = EVERY | {"given": "z"}
    edges = sy.fit(study_of(x=x, z=z), method, settings=settings).edges
    assert len(edges) == 6
    for edge in edges.itertuples():
        pair = x[:, [int(edge.source[1]), int(edge.target[1])]]
        tried = {"": stats.spearmanr(pair).statistic}
        for k in range(4):
            inverse = np.linalg.inv(stats.spearmanr(pair, z[:, k]).statistic)
            tried[f"z{k}"] = -inverse[0, 1] / np.sqrt(inverse[0, 0] * inverse[1, 1])
        best = pick(tried, key=lambda name: abs(tried[name]))
        assert edge.given == best
        assert_allclose(edge.estimate, tried[best])


def test_a_masked_pair_is_found_and_an_indirect_one_dropped():
    enzyme, shared, *noise = np.random.default_rng(0).normal(size=(6, 200))
    masked = [enzyme + shared + 0.3 * noise[0], enzyme - shared + 0.3 * noise[1]]
    study = study_of(x=np.column_stack([*masked, enzyme, enzyme + noise[2], enzyme + noise[3]]))
    assert ("x0", "x1") not in by_pair(sy.fit(study, "spearman")).index
    assert by_pair(sy.fit(study, "mf-pccor")).loc[("x0", "x1"), "given"] == "x2"
    direct = by_pair(sy.fit(study, "first-order")).index
    assert ("x2", "x3") in direct
    assert ("x3", "x4") not in direct


def test_a_nearly_constant_measurement_is_set_aside():
    x = np.random.default_rng(0).lognormal(size=(30, 4))
    x[2:, 0] = x[:, 0].min()
    assert list(sy.fit(study_of(x=x)).nodes["feature"]) == ["x1", "x2", "x3"]
