import numpy as np
import pandas as pd
import pytest
from marginal_support import COUNTS, PEERS, as_sparse, prepared
from numpy.testing import assert_allclose
from scipy import stats
from support import needs_shared, reference, reference_matrix, study_of

import syntrophy as sy
from syntrophy.prepare.vst import dispersions, median_ratios
from syntrophy.prepare.zeros import detected

X = COUNTS.to_numpy(float)
DEPTHS = X.sum(axis=1, keepdims=True)
FIXED_LIMIT = {"type": "multiplicative", "limit": 0.001}
VST = {"type": "vst", "zeros": "pseudocount"}


def shares(zeros):
    return {"type": "proportions", "zeros": zeros}


def clr(values):
    return np.log(values) - np.log(values).mean(axis=1, keepdims=True)


def bayes(strength):
    return shares({"type": "bayesian-multiplicative", "strength": strength})


@pytest.mark.parametrize(
    ("key", "transform"),
    [
        *[(name, name) for name in ("tmm", "upper-quartile", "css", "mclr")],
        *[(name, bayes(name)) for name in ("geometric", "square-root", "laplace")],
        ("multiplicative", shares(FIXED_LIMIT)),
    ],
)
def test_transforms_match_their_peers(key, transform):
    assert_allclose(prepared(COUNTS, transform).values, PEERS[key], rtol=1e-8)


@pytest.mark.parametrize(("key", "trend"), [("vst", "parametric"), ("vst_mean", "mean")])
def test_vst_matches_deseq2(key, trend):
    assert_allclose(prepared(COUNTS, VST | {"trend": trend}).values, PEERS[key], atol=0.01)


@needs_shared
@pytest.mark.parametrize(
    ("name", "transform", "rtol", "atol"),
    [
        ("zero_multrepl", shares(FIXED_LIMIT), 0, 1e-10),
        ("zero_bayesmult", bayes("geometric"), 0, 1e-10),
        ("norm_css", "css", 1e-9, 0),
        ("norm_com", "com", 1e-9, 0),
        ("norm_mclr", "mclr", 1e-9, 0),
        ("norm_clr_pseudo", "clr", 0, 1e-9),
        ("norm_vst_meanfit_pseudo", VST | {"trend": "mean"}, 0, 0.01),
    ],
)
def test_transforms_match_netcomi(name, transform, rtol, atol):
    ours = prepared(reference_matrix("input_top50"), transform).values
    assert_allclose(ours, reference_matrix(name), rtol=rtol, atol=atol)


@needs_shared
def test_vst_parameters_and_correlations_match_deseq2():
    counts, stored = reference_matrix("input_top50"), reference("norm_vst_parameters.json")
    table = study_of(counts + 1).tables["taxa"]
    sizes = median_ratios(detected(table))
    assert_allclose(sizes, stored["size_factors"], atol=1e-9)
    assert_allclose(dispersions(table.dense(), sizes), stored["taxon_dispersions"], rtol=0.01)
    ours = np.corrcoef(prepared(counts, VST).values.T)
    assert_allclose(ours, reference_matrix("norm_vst_pseudo").corr(), atol=0.04)


@pytest.mark.parametrize(
    "transform",
    [
        *["clr", "mclr", "proportions", "css", "com", "tmm", "upper-quartile", "rarefy", "vst"],
        *[shares(zeros) for zeros in ("pseudocount", "multiplicative")],
        {"type": "clr", "zeros": "multiplicative"},
        {"type": "clr", "zeros": {"type": "pseudocount", "to": "zeros", "count": 0.5}},
        "depth-aware",
    ],
    ids=str,
)
def test_sparse_and_dense_tables_give_the_same(transform):
    study = study_of(COUNTS)
    dense, thin = (prepared(s, transform, top=10).values for s in (study, as_sparse(study)))
    assert_allclose(thin, dense, atol=1e-10)


def test_the_reference_is_the_unfiltered_table_unless_told_otherwise():
    kept = np.sort(np.argsort(-X.sum(axis=0))[:5])
    assert_allclose(prepared(COUNTS, "clr", top=5).values, clr(X + 1)[:, kept])
    narrow = prepared(COUNTS, {"type": "clr", "reference": "kept"}, top=5).values
    assert_allclose(narrow, clr(X[:, kept] + 1))


def test_a_pseudocount_on_zeros_leaves_the_other_counts_alone():
    filled = np.where(X == 0, 1, X)
    ours = prepared(COUNTS, shares({"type": "pseudocount", "to": "zeros"})).values
    assert_allclose(ours, filled / filled.sum(axis=1, keepdims=True))


def test_multiplicative_replacement_stays_below_one_read_even_among_thousands_of_zeros():
    counts = np.random.default_rng(0).poisson([[0.01], [0.1], [0.5], [1], [3]], (5, 3000))
    counts = counts[:, counts.std(axis=0) > 0]
    filled = prepared(counts, shares("multiplicative")).values
    assert_allclose(filled.sum(axis=1), 1)
    for reads, row in zip(counts, filled, strict=True):
        assert_allclose(row / row[reads == 1][0], np.where(reads == 0, 0.65, reads))
    with pytest.raises(sy.InputError, match="take up the whole"):
        prepared(counts, shares(FIXED_LIMIT))


def test_em_recovers_the_conditional_mean_of_a_censored_log_ratio():
    rng = np.random.default_rng(0)
    seen = rng.normal(size=3000)
    hidden = -3 + 1.5 * seen + 0.3 * rng.normal(size=3000)
    parts = np.exp(np.column_stack([np.zeros(3000), seen, hidden]))
    parts /= parts.sum(axis=1, keepdims=True)
    zero = parts[:, 2] < 0.005
    limit = np.log(0.005 / parts[zero, 0])
    parts[zero, 2] = 0
    filled = prepared(parts, shares({"type": "alr-em", "limit": 0.005}), "proportions").values
    centre = -3 + 1.5 * seen[zero]
    truth = stats.truncnorm.mean(-np.inf, (limit - centre) / 0.3, centre, 0.3)
    assert zero.sum() > 200
    assert_allclose(np.log(filled[zero, 2] / filled[zero, 0]), truth, atol=0.06)


def test_em_refuses_a_table_that_it_cannot_fit():
    with pytest.raises(sy.InputError, match="multiplicative"):
        prepared(COUNTS[:10], shares("alr-em"))


@pytest.mark.parametrize("total", [1, 100])
def test_clr_of_shares_recovers_that_of_counts_where_samples_have_singletons(total):
    counts = np.random.default_rng(0).negative_binomial(0.5, 0.1, (20, 200))
    closed = total * counts / counts.sum(axis=1, keepdims=True)
    assert_allclose(prepared(closed, "clr", "proportions").values, clr(counts + 1), atol=1e-12)


def test_clr_adds_nothing_to_shares_without_zeros():
    closed = (X + 5) / (X + 5).sum(axis=1, keepdims=True)
    assert_allclose(prepared(closed, "clr", "proportions").values, clr(closed))


def test_mclr_with_a_fixed_shift_ignores_the_other_samples():
    fixed = {"type": "mclr", "shift": 10}
    assert_allclose(prepared(COUNTS[:15], fixed).values, prepared(COUNTS, fixed).values[:15])
    with pytest.raises(sy.InputError, match="below the zeros"):
        prepared(COUNTS, {"type": "mclr", "shift": 0.1})


def test_rarefying_is_hypergeometric():
    counts = np.tile([[60, 30, 10], [61, 30, 9]], (500, 1)) + np.eye(1000, 3)
    drawn = prepared(counts, {"type": "rarefy", "depth": 50}).values
    assert set(drawn.sum(axis=1)) == {50}
    expected = stats.hypergeom(100, 30, 50)
    assert_allclose([drawn[:, 1].mean(), drawn[:, 1].var()], expected.stats(), atol=0.5)


def test_rarefying_will_not_shrink_a_study_to_its_failed_sample():
    counts = COUNTS.copy()
    counts.iloc[3] = np.eye(12, dtype=int)[0]
    with pytest.raises(sy.InputError, match=r"S4.*min_depth"):
        prepared(counts, "rarefy")


def test_a_zero_upper_quartile_is_never_divided_by():
    counts = np.random.default_rng(0).poisson(0.2, (20, 100))
    network = sy.fit(study_of(counts), "clr-pearson", settings={"transform": "upper-quartile"})
    assert any("non-zero values" in text for text in network.notes)
    assert np.isfinite(prepared(counts, "upper-quartile").values).all()


def test_total_load_gives_absolute_abundances():
    load = pd.Series(np.arange(1.0, 31), COUNTS.index).mask(COUNTS.index == "S1")
    data = prepared(study_of(COUNTS, metadata={"load": load}), "total-load")
    assert_allclose(data.values, (X / DEPTHS * load.to_numpy()[:, None])[1:])
    assert not data.blocks[0].compositional
    with pytest.raises(sy.InputError, match=r"positive load.*S2"):
        prepared(study_of(COUNTS, metadata={"load": load - 2}), "total-load")


@pytest.mark.parametrize("transform", ["tmm", "rarefy", "vst", bayes("geometric")], ids=str)
def test_steps_that_need_counts_refuse_proportions_and_name_another(transform):
    with pytest.raises(sy.InputError, match=r"needs counts.*set transform"):
        prepared(X / DEPTHS, transform, "proportions")


def test_log_ratios_refuse_negative_values():
    with pytest.raises(sy.InputError, match="negative"):
        sy.fit(study_of(clr(X + 1), "continuous"), "rho", settings={"continuous": "clr"})
