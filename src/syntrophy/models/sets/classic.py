"""The textbook tests of sets, which take the features for independent.

Each takes a matrix of sets by one table's features. A set that cannot be tested gets NaN.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy.models.sets.draws import chunks
from syntrophy.prepare.ranks import midranks


class Overlap(NamedTuple):
    """Each set's members, how many are hits, how many chance would give, and the upper tail."""

    size: Indices
    found: Indices
    expected: Vector
    p_value: Vector


def overlap(members: sparse.csr_array, hits: Mask) -> Overlap:
    """Return the hypergeometric test of each set."""
    total, drawn = len(hits), int(hits.sum())
    size, found = np.diff(members.indptr).astype(np.int64), (members @ hits).astype(np.int64)
    log_factorial = special.gammaln(np.arange(1, total + 2))

    def log_choices(n: Indices | int, k: Indices | int) -> Matrix:
        inside = np.clip(k, 0, n)
        ways = log_factorial[n] - log_factorial[inside] - log_factorial[n - inside]
        return np.where(inside == k, ways, -np.inf)

    sizes, row = np.unique(size, return_inverse=True)
    n, k = sizes[:, None], np.arange(min(drawn, size.max()) + 1)
    logs = log_choices(n, k) + log_choices(total - n, drawn - k) - log_choices(total, drawn)
    tails = np.exp(logs)[:, ::-1].cumsum(axis=1)[:, ::-1]
    testable = (size > 0) & (size < total) & (0 < drawn < total)
    p_values = np.where(testable, (tails / tails[:, :1])[row, found], np.nan)
    return Overlap(size, found, size * drawn / max(total, 1), p_values)


def rank_sum(members: sparse.csr_array, scores: Vector) -> Vector:
    """Return the one-sided Wilcoxon test of members against the rest, by the normal curve."""
    total, size = len(scores), np.diff(members.indptr).astype(float)
    ranks = midranks(scores[:, None])[:, 0] - (total + 1) / 2
    spread = np.sqrt(size * (total - size) / max(total - 1, 1) * ranks.var())
    return special.ndtr((0.5 - members @ ranks) / np.where(spread > 0, spread, np.nan))


def logistic(members: sparse.csr_array, scores: Vector) -> Vector:
    """Return Wald's two-sided test of the slope of membership on the scores."""
    total, size = len(scores), np.diff(members.indptr)
    p_values, x = np.full(len(size), np.nan), (scores - scores.mean()) / (scores.std() or 1)
    testable = np.flatnonzero((size > 0) & (size < total) & x.any())
    powers, observed = x[:, None] ** np.arange(3), np.column_stack([size, members @ x])
    for chunk in chunks(len(testable), total):
        rows = testable[chunk]
        fit = np.column_stack([special.logit(size[rows] / total), np.zeros(len(rows))])
        for _ in range(100):
            chance = special.expit(fit @ powers[:, :2].T)
            information = ((chance * (1 - chance)) @ powers)[:, [[0, 1], [1, 2]]]
            covariance = np.linalg.inv(information + 1e-12 * np.eye(2))
            step = (covariance @ (observed[rows] - chance @ powers[:, :2])[..., None])[..., 0]
            length = np.abs(step).max(axis=1, keepdims=True)
            fit += step / np.maximum(length, 1)
            if length.max() < 1e-9:
                break
        walds = np.where(length[:, 0] < 1e-6, fit[:, 1] ** 2 / covariance[:, 1, 1], np.nan)
        p_values[rows] = special.chdtrc(1, walds)
    return p_values


def added_walds(p_values: Matrix) -> Vector:
    """Return the test of the sum of the tables' squared Wald statistics."""
    count = np.count_nonzero(~np.isnan(p_values), axis=1)
    total = np.nansum(special.ndtri(p_values.clip(1e-300) / 2) ** 2, axis=1)
    return special.chdtrc(np.where(count > 0, count, np.nan), total)
