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
    """As lists by sets: the members, how many are hits, how many chance gives, and the tail."""

    size: Indices
    found: Indices
    expected: Matrix
    p_value: Matrix


def overlap(members: sparse.csr_array, hits: Mask) -> Overlap:
    """Return the hypergeometric test of each set in each row of hits."""
    total, drawn = hits.shape[1], hits.sum(axis=1)
    size, found = np.diff(members.indptr).astype(np.int64), (members @ hits.T).T.astype(np.int64)
    log_factorial = special.gammaln(np.arange(1, total + 2))

    def log_choices(n: Indices, k: Indices) -> Matrix:
        inside = np.clip(k, 0, n)
        ways = log_factorial[n] - log_factorial[inside] - log_factorial[n - inside]
        return np.where(inside == k, ways, -np.inf)

    (sizes, row), p_values = np.unique(size, return_inverse=True), np.full(found.shape, np.nan)
    for count in np.unique(drawn[(drawn > 0) & (drawn < total)]):
        n, k = sizes[:, None], np.arange(min(count, size.max()) + 1)
        logs = log_choices(n, k) + log_choices(total - n, count - k)
        tails = np.exp(logs - logs.max(axis=1, keepdims=True))[:, ::-1].cumsum(axis=1)[:, ::-1]
        p_values[drawn == count] = (tails / tails[:, :1])[row, found[drawn == count]]
    p_values[:, (size == 0) | (size == total)] = np.nan
    expected = np.outer(drawn, size) / max(total, 1)
    return Overlap(np.broadcast_to(size, found.shape), found, expected, p_values)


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
