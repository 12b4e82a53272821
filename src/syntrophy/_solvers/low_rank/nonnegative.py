"""Non-negative factorisation of tables over the same samples, by coordinate descent."""

from typing import Any, NamedTuple

import numpy as np

from syntrophy._arrays import Matrix
from syntrophy._solvers.kernel import kernel
from syntrophy._solvers.low_rank.axes import Axes

_MOST_ROUNDS = 2000
_SWEEPS = 3


class Parts(NamedTuple):
    """Table b is near ``(shared + own[b]).T @ loadings[b]``: factors are in rows throughout."""

    shared: Matrix
    own: list[Matrix]
    loadings: list[Matrix]
    loss: float = np.inf
    converged: bool = False


@kernel
def _descend(rows: Matrix, gram: Matrix, cross: Matrix, sweeps: int) -> Matrix:
    """Lower x'Gx - 2c'x in every column, keeping x non-negative, a row at a time."""
    count, width = rows.shape
    found, left = np.empty((count, width)), np.empty(width)
    for k in range(count):
        for j in range(width):
            found[k, j] = rows[k, j]
    for _ in range(sweeps):
        for k in range(count):
            for j in range(width):
                left[j] = cross[k, j]
            for other in range(count):
                weight = gram[k, other] if other != k else 0.0
                for j in range(width):
                    left[j] -= weight * found[other, j]
            scale = 1 / max(gram[k, k], 1e-100)
            for j in range(width):
                found[k, j] = max(left[j] * scale, 0.0)
    return found


def first_guess(axes: Axes, count: int, rng: np.random.Generator | None) -> Matrix:
    """Return random scores, or the larger side of each singular vector (Boutsidis 2008)."""
    if rng is not None:
        return rng.exponential(size=(count, len(axes.left)))
    left, right = axes.left[:, :count], axes.right[:, :count]

    def mass(sign: int) -> Matrix:
        return np.prod([np.linalg.norm(np.maximum(sign * v, 0), axis=0) for v in (left, right)], 0)

    return np.maximum(left * np.where(mass(1) >= mass(-1), 1, -1), 0).T + 0.01 / len(left) ** 0.5


def factorise(
    tables: list[Matrix], start: Matrix, penalty: float | None, sparsity: float, tolerance: float
) -> Parts:
    """Minimise the squared error, ``penalty`` on the tables' own parts, and a lasso on loadings.

    Without a penalty, the tables have no parts of their own. Each round starts from a point
    further along the last step, for as long as that helps (Ang and Gillis 2019).
    """
    start = np.ascontiguousarray(start / np.linalg.norm(start, axis=1, keepdims=True))
    rough: list[Any] = [table.astype(np.float32) for table in tables]
    total = sum(float(np.vdot(table, table)) for table in tables)
    empty = [np.zeros((len(start), table.shape[1])) for table in tables]
    best = ahead = Parts(start, [np.zeros_like(start) for _ in tables], empty)
    momentum, calm = 0.3, 0
    for _ in range(_MOST_ROUNDS):
        loadings = []
        for table, own, before in zip(rough, ahead.own, best.loadings, strict=True):
            scores = ahead.shared + own
            gram = scores @ scores.T + (penalty or 0) * own @ own.T
            cross = (scores.astype(np.float32) @ table).astype(np.float64) - sparsity / 2
            loadings.append(_descend(before, gram, cross, _SWEEPS))
        new = scores_for(rough, ahead._replace(loadings=loadings), penalty, 1)
        new = new._replace(loss=total + new.loss + sparsity * sum(own.sum() for own in loadings))
        if sparsity:  # else the loadings would escape the lasso by handing their size to the scores
            size = np.maximum(np.linalg.norm(new.shared, axis=1, keepdims=True), 1e-30)
            scaled = [own / size for own in new.own], [own * size for own in loadings]
            new = Parts(new.shared / size, *scaled, new.loss)
        calm = calm + 1 if abs(best.loss - new.loss) <= tolerance * total else 0
        if calm == 3:
            return new._replace(converged=True)
        step = momentum if new.loss <= best.loss < np.inf else 0.0
        momentum = min(momentum * 1.15, 0.95) if step else momentum / 1.5
        further = [
            np.maximum(now + step * (now - before), 0)
            for now, before in zip([new.shared, *new.own], [best.shared, *best.own], strict=True)
        ]
        best, ahead = new, Parts(further[0], further[1:], new.loadings)
    return best


def scores_for(tables: list[Matrix], parts: Parts, penalty: float | None, rounds: int) -> Parts:
    """Improve the scores for fixed loadings. The loss leaves out the tables' sum of squares."""
    shared, own, loadings = parts.shared, list(parts.own), parts.loadings
    grams = np.array([rows @ rows.T for rows in loadings])
    crosses = np.array(
        [rows.astype(table.dtype) @ table.T for rows, table in zip(loadings, tables, strict=True)],
        dtype=np.float64,
    )
    for _ in range(rounds):
        before = shared
        left = (crosses - grams @ np.array(own)).sum(axis=0)
        shared = _descend(shared, grams.sum(axis=0), left, _SWEEPS)
        for b, gram in enumerate(grams if penalty is not None else []):
            own[b] = _descend(own[b], (1 + (penalty or 0)) * gram, crosses[b] - gram @ shared, 2)
        if rounds > 1 and np.abs(shared - before).max() <= 1e-10 * shared.max():
            break
    apart = np.array(own)
    whole = shared + apart
    loss = np.vdot(whole, grams @ whole - 2 * crosses) + (penalty or 0) * np.vdot(
        apart, grams @ apart
    )
    return Parts(shared, own, loadings, float(loss))
