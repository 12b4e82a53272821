"""Sparse canonical weights by regressing each table's scores on the other tables in turn.

Without a ridge, a lasso whose fit is scaled to variance 1 maximises the covariance less the same
penalty, under a true constraint on the variance: the two have the same optimality conditions.
"""

from functools import partial

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.kernel import kernel
from syntrophy._solvers.low_rank.axes import side_by_side
from syntrophy._solvers.low_rank.cross_block import Weights, leading_pair, unit_rows

_ACTIVE_SWEEPS = 3
# Between two passes over all columns come this many over those that are in use.
_ACTIVE_ROUNDS = 5


def regression_weights(
    tables: list[Matrix], levels: Matrix, ridge: float, tolerance: float, most: int
) -> Weights:
    """Alternate elastic nets, on columns and targets of length 1, at each row of ``levels``.

    A level is the correlation at which a column enters; the best column always does.
    """
    lengths = [np.maximum(np.linalg.norm(table, axis=0), 1e-30) for table in tables]
    columns = [
        np.ascontiguousarray((table / own).T, np.float64)
        for table, own in zip(tables, lengths, strict=True)
    ]
    first, _ = leading_pair(columns[0].T, side_by_side([own.T for own in columns[1:]]), 1e-3)
    rows = [np.zeros((len(levels), len(own))) for own in columns]
    start, converged = unit_rows(first[None] @ columns[0])[0], True
    for k, level in enumerate(levels):
        scores, fits = np.tile(start, (len(tables), 1)), np.zeros((len(tables), len(start)))
        coefs = [own[k] for own in rows]
        one_round = partial(_round, level, ridge, fits, scores)
        for _ in range(-(-most // _ACTIVE_ROUNDS) + 1):
            if one_round(columns, coefs) <= tolerance:
                break
            active = [np.flatnonzero(own) if own.any() else slice(None) for own in coefs]
            few, theirs = (
                [own[at] for own, at in zip(x, active, strict=True)] for x in (columns, coefs)
            )
            for _ in range(_ACTIVE_ROUNDS):
                if one_round(few, theirs) <= tolerance:
                    break
            for own, at, found in zip(coefs, active, theirs, strict=True):
                own[at] = found
        else:
            converged = False
    return Weights([unit_rows(r / own) for r, own in zip(rows, lengths, strict=True)], converged)


def _round(
    level: Vector,
    ridge: float,
    fits: Matrix,
    scores: Matrix,
    columns: list[Matrix],
    coefs: list[Vector],
) -> float:
    """Improve each table in turn, and return the squared change of the scores."""
    before = scores.copy()
    for b in reversed(range(len(columns))):
        _descend(columns[b], b, level[b], ridge, coefs[b], fits[b], scores)
    before -= scores
    return float(np.vdot(before, before))


@kernel
def _descend(
    columns: Matrix, b: int, level: float, ridge: float, coef: Vector, fit: Vector, scores: Matrix
) -> None:
    """Improve table b's regression on the other tables' scores, and renew its own."""
    left = np.zeros(len(fit))
    for other in range(len(scores)):
        for i in range(len(fit)):
            left[i] += scores[other, i] * (other != b)
    size = max(np.sqrt(np.dot(left, left)), 1e-30)
    pulls, top = np.dot(columns, left), 0.0
    for j in range(len(coef)):
        top = max(top, abs(pulls[j]) / size)
    cut = min(level, 0.95 * top)
    for i in range(len(fit)):
        left[i] = left[i] / size - fit[i]
    pulls = np.dot(columns, left)
    for _ in range(_ACTIVE_SWEEPS):
        for j in range(len(coef)):
            if coef[j] != 0 or abs(pulls[j]) > cut:
                free = coef[j] + np.dot(columns[j], left)
                step = (free - min(max(free, -cut), cut)) / (1 + ridge) - coef[j]
                coef[j] += step
                for i in range(len(fit)):
                    left[i] -= step * columns[j, i]
                    fit[i] += step * columns[j, i]
    size = max(np.sqrt(np.dot(fit, fit)), 1e-30)
    for i in range(len(fit)):
        scores[b, i] = fit[i] / size
