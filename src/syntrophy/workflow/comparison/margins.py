"""Make groups exchangeable in all but their associations.

Features that are both more abundant in one group look associated once groups are mixed, and a
scarcer feature has more zeros and so weaker edges. Either would pass for a changed network.
Only features that evidently differ are touched, so groups that do not differ get an exact test.
"""

from dataclasses import replace

import numpy as np
import pandas as pd
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.relabel import Relabelling
from syntrophy.core.data import Data
from syntrophy.core.errors import counted, listing
from syntrophy.core.notes import note
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.core.table import Table
from syntrophy.prepare.depth import Reads, has_depths, lowest_quantiles

# Lenient, because a shift that is missed costs level and a needless match only a little power.
_SCREEN_FDR = 0.2
_SCREEN_DRAWS = 300
_MIN_OCCURRENCES = 3
_CHUNK = 2_000


def match_abundances(
    table: Table, relabelling: Relabelling, rng: np.random.Generator, used: Indices | None = None
) -> Table:
    """Give each feature that differs between groups the distribution of its lowest group."""
    columns = _shifted_features(table, relabelling, rng)
    if not len(columns):
        return table
    note(
        f"{counted(len(columns), 'feature')} may differ in abundance between the groups: "
        f"{listing(table.features.index[columns])}. So that this does not count as a changed "
        "association, the tests were made after lowering each to one level in all groups. The "
        "networks shown keep the levels as they are."
    )
    groups, weights = relabelling.observed, relabelling.weights()
    if not has_depths(table):
        values = table.dense().copy()
        for column in columns:
            values[:, column] = lowest_quantiles(values[:, column], groups, weights, rng)
        values = np.rint(values) if table.scale in ("counts", "binary") else values
        return Table.of(values, table.samples, table.features, table.scale, table.compositional)
    reads = Reads.of(table)
    kept, rows = reads.counts.data.copy(), reads.rows
    by_column = np.argsort(reads.counts.indices, kind="stable")
    starts = np.searchsorted(reads.counts.indices[by_column], [columns, columns + 1])
    for start, stop in starts.T:
        cells, counts = by_column[start:stop], np.zeros(len(groups))
        counts[rows[cells]] = kept[cells]
        kept[cells] = _lower_counts(counts, groups, weights, rng)[rows[cells]]
    return reads.put_into(table, kept, used)


def _lower_counts(
    counts: Vector, groups: Indices, weights: Vector, rng: np.random.Generator
) -> Vector:
    """Thin by the fold change, which adds the noise of being scarce; then match what is left."""
    target = lowest_quantiles(counts, groups, weights, rng)
    found = target >= 1
    log_ratio = np.log(target[found] / counts[found])
    total, size = (
        np.bincount(groups[found], weights[found] * term, groups.max() + 1)
        for term in (log_ratio, 1)
    )
    share = np.exp(total / np.where(size > 0, size, 1))
    thinned = rng.binomial(counts.astype(np.int64), share[groups]).astype(np.float64)
    return np.rint(lowest_quantiles(thinned, groups, weights, rng))


def _shifted_features(table: Table, relabelling: Relabelling, rng: np.random.Generator) -> Indices:
    columns = np.flatnonzero(table.occurrences >= _MIN_OCCURRENCES)
    p_values = np.empty(len(columns))
    for start in range(0, len(columns), _CHUNK):
        values = table.dense(columns[start : start + _CHUNK])
        if table.compositional:
            values = values / table.depth[:, None]
        p_values[start : start + _CHUNK] = rank_test(values, relabelling, rng)
    return columns[benjamini_hochberg(p_values) <= _SCREEN_FDR]


def rank_test(values: Matrix, relabelling: Relabelling, rng: np.random.Generator) -> Vector:
    """Return each column's rough p-value for a shift, with the variance that the design gives."""
    ranks = pd.DataFrame(values).rank().to_numpy()
    ranks = np.nan_to_num(ranks - np.nanmean(ranks, axis=0))
    labels = np.array(
        [relabelling.observed, *(relabelling.draw(rng) for _ in range(_SCREEN_DRAWS))]
    )
    tested = range(1 if relabelling.n_groups == 2 else relabelling.n_groups)
    largest = np.zeros(values.shape[1])
    for group in tested:
        sums = (labels == group) @ ranks
        z = np.abs(sums[0] - sums[1:].mean(axis=0)) / np.maximum(sums[1:].std(axis=0), 1e-9)
        largest = np.maximum(largest, z)
    return np.minimum(2 * len(tested) * special.ndtr(-largest), 1)


def centre_covariates(data: Data, relabelling: Relabelling) -> Data:
    """Remove the groups' differences in covariates, as they were removed from the features.

    This changes no observed group's fit, since each has an intercept of its own.
    """
    groups, weights = relabelling.observed, relabelling.weights()
    member = (groups == np.arange(relabelling.n_groups)[:, None]) * weights
    means = member @ data.covariates / member.sum(axis=1, keepdims=True)
    return replace(data, covariates=data.covariates - means[groups])


def equal_repeats(relabelling: Relabelling, rng: np.random.Generator) -> Indices:
    """Return the samples to keep so that no group's subjects were evidently sampled more often.

    Otherwise swapping whole subjects would change the groups' sizes, and with them the networks.
    """
    unit, units = relabelling.unit, np.arange(len(relabelling.label))
    by_unit = replace(relabelling, unit=units)
    repeats = np.bincount(unit).astype(np.float64)
    if repeats.max() == 1 or rank_test(repeats[:, None], by_unit, rng)[0] > _SCREEN_FDR / 2:
        return np.arange(len(unit))
    wanted = np.rint(lowest_quantiles(repeats, by_unit.label, by_unit.weights(), rng))
    order = np.lexsort((rng.random(len(unit)), unit))
    place = np.arange(len(unit)) - np.searchsorted(unit[order], unit[order])
    kept = np.sort(order[place < wanted[unit[order]]])
    note(
        "Subjects were sampled more often in one group than in another, so the tests left out "
        f"{counted(len(unit) - len(kept), 'sample')} at random. The networks shown use all."
    )
    return kept
