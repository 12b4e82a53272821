"""Null distributions from shuffling each feature among samples of like depth.

A free shuffle would break the link between depth and detection, so that any two rare taxa would
look associated beside it.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy._solvers.pairs.shuffle import shuffle_within
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.method import Context

STRATUM_SIZE = 10

Statistic = Callable[[Matrix, Context], Matrix]
"""From a table's values to one number for each pair, or to several rows of them."""


class Strata(NamedTuple):
    """Groups of rows: group g is ``order[bounds[g]:bounds[g + 1]]``."""

    order: Indices
    bounds: Indices


def depth_strata(data: Data, factor: int = 0) -> Strata:
    """Group the samples by one of their size factors; all together if there is none."""
    n = data.n_samples
    if not data.size_factors.shape[1]:
        return Strata(np.arange(n), np.array([0, n]))
    n_strata = max(n // STRATUM_SIZE, 1)
    order = np.argsort(data.size_factors[:, factor], kind="stable")
    return Strata(order, np.arange(n_strata + 1) * n // n_strata)


def shuffles(
    statistic: Statistic, data: Data, numbers: range, context: Context, among: Mask | None = None
) -> Iterator[Matrix]:
    """Yield the statistic of each numbered shuffle of the data, or of the cells ``among``."""
    sequenced = [block for block in data.blocks if block.compositional]
    own = {block.name: k for k, block in enumerate(sequenced[: data.size_factors.shape[1]])}
    strata = [depth_strata(data, own.get(block.name, 0)) for block in data.blocks]
    if among is None:
        parts = [
            (np.array(data.values[:, block.columns]), groups)
            for block, groups in zip(data.blocks, strata, strict=True)
        ]
    else:  # each feature has strata of its own
        parts = [
            (data.values[:, [j]], _among(groups, among[:, j]))
            for block, groups in zip(data.blocks, strata, strict=True)
            for j in range(data.n_features)[block.columns]
        ]

    def shuffled(_: int, rng: np.random.Generator) -> Matrix:
        tables = [shuffle_within(x, *groups, rng.random(x.shape)) for x, groups in parts]
        return statistic(np.hstack(tables), Context.within(rng))

    seed = context.seed_for("shuffles")
    return replicates(shuffled, numbers, seed=seed, workers=context.workers, label="Shuffling")


def shuffling_cost(each: Cost, permutations: int, job: Job) -> Cost:
    """Estimate a pooled test, from what its statistic takes."""
    peak = job.workers * (each.bytes + job.bytes_of(3, 2)) + job.bytes_of(1, 4)
    return Cost(peak, permutations * ((each.seconds or 0) + job.seconds_of(0, 10, 45)))


def _among(strata: Strata, used: Mask) -> Strata:
    """Regroup the used rows in their order, and put the others in one last group."""
    order = strata.order[np.argsort(~used[strata.order], kind="stable")]
    n_used = int(used.sum())
    n_strata = max(n_used // STRATUM_SIZE, 1) if len(strata.bounds) > 2 else 1
    return Strata(order, np.append(np.arange(n_strata + 1) * n_used // n_strata, len(used)))


def moments(draws: Iterable[Matrix]) -> tuple[Matrix, Matrix]:
    """Return the mean and variance of two or more arrays, holding one at a time."""
    first = next(stream := iter(draws))
    total, squares, count = np.zeros_like(first), np.zeros_like(first), 1
    for draw in stream:
        offset = draw - first
        total += offset
        squares += offset * offset
        count += 1
    return first + total / count, np.maximum(squares - total**2 / count, 0) / (count - 1)


def pooled_p_values(observed: Vector, nulls: Iterable[Vector]) -> Vector:
    """Rank each pair among the shuffled values of all pairs, larger being more extreme.

    A few shuffles then give p-values small enough to survive a correction for all pairs. They
    are uniform over the pairs, which is what the false discovery rate needs, not for each pair.
    """
    order = np.argsort(observed)
    ascending = observed[order] - 1e-12  # a tie in all but rounding counts as a tie
    reached, total = np.ones(len(observed)), 1
    for null in nulls:
        reached[order] += len(null) - np.searchsorted(np.sort(null), ascending)
        total += len(null)
    return reached / total


def standardised_p_values(
    observed: Vector,
    statistic: Statistic,
    data: Data,
    permutations: int,
    context: Context,
    among: Mask | None = None,
) -> Vector:
    """Return pooled p-values, after a quarter of the shuffles has put all pairs on one scale."""
    first = permutations // 4
    mean, variance = moments(shuffles(statistic, data, range(first), context, among))
    spread = np.sqrt(variance)
    # Without a floor, pairs of rare taxa that hardly vary would fill the tail.
    spread = np.maximum(spread, max(np.median(spread), 1e-9))
    nulls = shuffles(statistic, data, range(first, permutations), context, among)
    return pooled_p_values((observed - mean) / spread, ((null - mean) / spread for null in nulls))


def reboot(
    statistic: Statistic, data: Data, resamples: int, context: Context
) -> tuple[Matrix, Matrix, Matrix]:
    """Return a statistic's mean over bootstraps, its mean over shuffles, and their pooled spread.

    This is the permutation-and-bootstrap comparison of Faust et al. (2012).
    """

    def resampled(_: int, rng: np.random.Generator) -> Matrix:
        rows = rng.integers(data.n_samples, size=data.n_samples)
        return statistic(data.values.take(rows, axis=0), Context.within(rng))

    seed, workers = context.seed_for("reboot"), context.workers
    boot, boot_variance = moments(
        replicates(resampled, range(resamples), seed=seed, workers=workers, label="Resampling")
    )
    null, null_variance = moments(shuffles(statistic, data, range(resamples), context))
    spread = np.sqrt((boot_variance + null_variance) / 2)
    return boot, null, np.where(spread > 1e-9, spread, np.inf)
