"""Depths, abundances and repeats are matched, and no more is lost than that takes."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse, stats
from support import study_of

from syntrophy._resample.relabel import Relabelling
from syntrophy.prepare.depth import match_depths
from syntrophy.workflow.comparison.margins import equal_repeats, match_abundances

GROUPS = np.repeat([0, 1], 150)
FREE = Relabelling.of(GROUPS, None, None)


def sequenced(rng, depth, fold=1.0):
    abundance = rng.lognormal(np.linspace(-5, 2, 40), 1, (300, 40)) * fold
    shares = abundance / abundance.sum(axis=1, keepdims=True)
    return study_of(rng.multinomial(depth.astype(int), shares)).tables["taxa"]


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture
def uneven(rng):
    return sequenced(rng, 500 * 20 ** rng.random(300) * 8**GROUPS)


def test_the_deeper_group_gets_the_depths_of_the_other_which_keeps_its_reads(uneven, rng):
    matched = match_depths(uneven, GROUPS, FREE.weights(), rng)
    np.testing.assert_array_equal(matched.dense()[:150], uneven.dense()[:150])
    np.testing.assert_array_equal(np.sort(matched.depth[150:]), np.sort(uneven.depth[:150]))
    np.testing.assert_allclose(matched.depth, matched.dense().sum(axis=1))
    assert (matched.dense() <= uneven.dense()).all()


def test_a_sparse_table_is_thinned_like_a_dense_one(uneven):
    dense, packed = (
        match_depths(table, GROUPS, FREE.weights(), np.random.default_rng(1))
        for table in (uneven, replace(uneven, values=sparse.csr_array(uneven.values)))
    )
    assert sparse.issparse(packed.values)
    np.testing.assert_array_equal(packed.dense(), dense.values)


def test_proportions_get_the_same_share_of_zeros_and_keep_their_totals(uneven, rng):
    shares = study_of(100 * uneven.values / uneven.depth[:, None], "proportions").tables["taxa"]
    matched = match_depths(shares, GROUPS, FREE.weights(), rng).dense()
    before, after = (
        (v[150:] == 0).mean() - (v[:150] == 0).mean() for v in (shares.values, matched)
    )
    assert before < -0.1
    assert abs(after) < 0.025
    np.testing.assert_allclose(matched.sum(axis=1), 100)


def test_shares_without_a_zero_are_not_thinned(rng):
    table = study_of(rng.dirichlet(np.ones(10), 300), "proportions").tables["taxa"]
    assert match_depths(table, GROUPS, FREE.weights(), rng) is table


def test_no_sample_loses_all_reads_of_the_features_in_use(rng):
    table, used = sequenced(rng, np.where(GROUPS, 1000, 1)), np.arange(35, 40)
    matched = match_depths(table, GROUPS, FREE.weights(), rng, used)
    assert matched.dense(used)[150:].sum(axis=1).min() == 1


def test_billions_of_reads_are_thinned_too(rng):
    table = sequenced(rng, np.where(GROUPS, 4e9, 2e9))
    np.testing.assert_allclose(
        match_depths(table, GROUPS, FREE.weights(), rng).depth, 2e9, rtol=1e-3
    )


def test_a_difference_in_depth_that_the_blocks_explain_is_left_alone(rng):
    block = (np.arange(300) % 150 < np.where(GROUPS, 120, 30)).astype(int)
    table = sequenced(rng, 1000 * 10**block * rng.uniform(1, 2, 300))
    weights = Relabelling.of(GROUPS, None, block).weights()
    assert match_depths(table, GROUPS, weights, rng).depth.sum() > 0.9 * table.depth.sum()


def test_shifted_taxa_get_one_distribution_with_tied_zeros_and_the_rest_stay(rng):
    fold = np.ones((300, 40))
    fold[150:, [8, 20]], fold[:150, 14] = 10, 10
    table = sequenced(rng, np.full(300, 3000), fold)
    before, after = table.dense(), match_abundances(table, FREE, rng).dense()
    for taxon in (8, 14, 20):
        assert stats.ks_2samp(before[:150, taxon], before[150:, taxon]).statistic > 0.3
        assert stats.ks_2samp(after[:150, taxon], after[150:, taxon]).statistic < 0.02
    assert np.mean((before == after).all(axis=0)) > 0.75
    np.testing.assert_array_equal(after, np.rint(after))


def test_a_shifted_continuous_feature_keeps_its_gaps_and_its_order_within_groups(rng):
    values = rng.normal(size=(300, 5)) + np.outer(GROUPS, [2, 0, 0, 0, 0])
    values[::7, 0] = np.nan
    after = match_abundances(study_of(values, "continuous").tables["taxa"], FREE, rng).values
    np.testing.assert_array_equal(np.isnan(after), np.isnan(values))
    assert abs(np.nanmean(after[:150, 0]) - np.nanmean(after[150:, 0])) < 0.01
    assert stats.spearmanr(after[150:, 0], values[150:, 0], nan_policy="omit").statistic > 0.999


def test_subjects_sampled_more_often_in_one_group_are_cut_to_the_same_number(rng):
    subjects = np.repeat(np.arange(30), np.repeat([2, 5], 15))
    kept = equal_repeats(Relabelling.of((subjects >= 15).astype(int), subjects, None), rng)
    assert np.bincount(subjects[kept]).tolist() == [2] * 30
