import numpy as np
import pandas as pd
import pytest
from scipy import sparse, stats
from support import study_of

import syntrophy as sy


def sparse_counts(n=60, p=40):
    rng = np.random.default_rng(0)
    return (rng.random((n, p)) < np.geomspace(0.04, 1, p)) * rng.integers(1, 500, (n, p))


def test_the_testable_share_is_that_of_pairs_whose_exclusion_would_be_significant():
    counts = sparse_counts()
    found = [column for column in np.sort(counts.T > 0) if column.any()]
    significant = [
        a.sum() + b.sum() >= 60 or stats.pearsonr(a * 1.0, b[::-1] * 1.0).pvalue < 0.05
        for k, a in enumerate(found)
        for b in found[:k]
    ]
    inspection = sy.inspect(study_of(counts))
    assert inspection.testability.set_index("test").loc["abundance", "full"] == np.mean(significant)
    assert inspection.planning["testable"][0] == np.mean(significant)
    assert inspection.tables["zeros"][0] == pytest.approx((counts == 0).mean())
    assert inspection.depth["max"][0] == counts.sum(axis=1).max()
    assert f"For {1 - np.mean(significant):.0%} of pairs" in str(inspection)


def test_a_study_of_the_size_named_reaches_the_wanted_share_and_a_smaller_one_does_not():
    counts = sparse_counts()
    needed = sy.inspect(study_of(counts), share=0.9).planning["samples_needed"][0]
    copies = -(-needed // len(counts))
    smaller, larger = (sy.inspect(study_of(np.tile(counts, (k, 1)))) for k in (copies - 1, copies))
    assert smaller.planning["testable"][0] < 0.9 <= larger.planning["testable"][0]


def test_unmatched_samples_shallow_ones_and_repeated_subjects_are_named():
    counts = sparse_counts()
    counts[7] = counts[7] > 0
    taxa = study_of(counts).tables["taxa"]
    levels = np.random.default_rng(1).normal(size=(58, 5))
    levels[0, :2] = np.nan
    other = sy.Table.of(levels, taxa.samples[2:], pd.DataFrame(index=list("abcde")), "continuous")
    sheet = pd.DataFrame({"host_subject_id": np.arange(59) // 3}, index=taxa.samples[:59])
    inspection = sy.inspect(sy.Study({"taxa": taxa, "mtb": other}, sheet, notes=("A guess.",)))
    assert inspection.tables["in_all_tables"].tolist() == [58, 58]
    assert inspection.tables["in_metadata"].tolist() == [59, 57]
    assert inspection.tables["missing"].tolist() == [0, 2 / 290]
    assert set(inspection.testability["table"]) == {"taxa"}
    advice = " ".join(inspection.advice)
    for words in ("some table: S0, S1.", "needed: S59.", "little: S7.", "'host_subject_id' has 20"):
        assert words in advice
    assert "- A guess." in str(inspection)


def test_a_sparse_table_reads_like_a_dense_one():
    dense = study_of(sparse_counts())
    table = dense.tables["taxa"]
    packed = sy.Table.of(sparse.csr_array(table.values), table.samples, table.features, "counts")
    assert str(sy.inspect(sy.Study({"taxa": packed}))) == str(sy.inspect(dense))


@pytest.mark.parametrize("scale", ["counts", "continuous", "binary", "proportions"])
@pytest.mark.parametrize("values", [np.ones((2, 1)), np.zeros((6, 3)), np.ones((6, 3))])
def test_a_table_too_poor_for_a_network_is_still_described(values, scale):
    assert f"With {len(values)} samples, only very" in str(sy.inspect(study_of(values, scale)))


def test_a_share_given_in_percent_is_refused():
    with pytest.raises(sy.InputError, match="at most 1, not 80"):
        sy.inspect(study_of(sparse_counts()), share=80)
