"""Weights that make the scores of several tables covary: dense, or sparse by power iteration."""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import lapack

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.kernel import kernel
from syntrophy._solvers.low_rank.axes import side_by_side

Rule = Literal["bound", "count", "threshold", "fixed"]
Scheme = Literal["sum", "absolute", "square"]
_MOST_LANCZOS_STEPS = 300
_SLOPES: dict[Scheme, Callable[[Matrix], Matrix]] = {
    "sum": np.ones_like,
    "absolute": np.sign,
    "square": np.positive,
}


class Weights(NamedTuple):
    """For each table, one row of unit length per level."""

    rows: list[Matrix]
    converged: bool = True


def unit_rows(rows: Matrix) -> Matrix:
    """Scale each row to length 1, or leave it at zero."""
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-30)[:, None]


def leading_pair(one: Matrix, other: Matrix, tolerance: float = 1e-16) -> tuple[Vector, Vector]:
    """Return the first singular vectors of ``one.T @ other``, without forming it.

    Lanczos steps go on until the squared relative residual is within the tolerance.
    """
    if one.shape[1] < other.shape[1]:
        return leading_pair(other, one, tolerance)[::-1]
    most = min(*other.shape, _MOST_LANCZOS_STEPS)
    basis, band = np.zeros((most, other.shape[1])), np.zeros((2, most))
    # Any start will do that no table is built to be orthogonal to.
    vector = np.cos(np.arange(len(other)) ** 2.0, dtype=other.dtype) @ other
    size, mixture = float(np.linalg.norm(vector)), np.ones(1)
    for step in range(most if size else 0):
        basis[step] = vector / size
        vector = one @ (other @ basis[step].astype(other.dtype) @ one) @ other
        known = basis[: step + 1]
        along = known @ vector
        vector = vector - along @ known
        vector -= (known @ vector) @ known
        band[:, step] = along[-1], (size := float(np.sqrt(vector @ vector)))
        if step % 3 == 2 or step + 1 == most or size <= 1e-5 * band[0].max():
            values, mixtures, _ = lapack.dstev(band[0, : step + 1], band[1, : max(step, 1)])
            mixture = mixtures[:, -1]
            if (size * mixture[-1]) ** 2 <= tolerance * values[-1] ** 2:
                break
    second = mixture @ basis[: len(mixture)]
    first = (other @ second.astype(other.dtype) @ one).astype(np.float64)
    return unit_rows(first[None])[0], second


def cross_weights(
    tables: list[Matrix],
    levels: Matrix | None = None,
    rule: Rule = "bound",
    *,
    links: Matrix | None = None,
    scheme: Scheme = "sum",
    tolerance: float = 1e-14,
    most: int = 2000,
) -> Weights:
    """Maximise the sum of the covariances between linked tables' scores, or of their squares.

    ``levels`` has one row for each problem and one column for each table; NaN leaves a table
    dense. All the problems advance together, so that each pass over a table serves them all.
    """
    first, rest = leading_pair(
        tables[0], side_by_side(tables[1:]), tolerance * 1e-2 if levels is None else 1e-3
    )
    if levels is None and len(tables) == 2:
        return Weights([first[None], rest[None]])
    start = [first, *np.split(rest, np.cumsum([t.shape[1] for t in tables[1:-1]], dtype=int))]
    levels = np.full((1, len(tables)), np.nan) if levels is None else levels
    links = 1 - np.eye(len(tables)) if links is None else links
    rows = [np.tile(unit_rows(own[None]), (len(levels), 1)) for own in start]
    scores = np.array(
        [own.astype(t.dtype) @ t.T for t, own in zip(tables, rows, strict=True)], float
    )
    moving = np.arange(len(levels))
    for _ in range(most):
        before = scores[:, moving]
        now = before.copy()
        for b, table in enumerate(tables):
            pull = links[b, :, None] * _SLOPES[scheme](np.einsum("cln,ln->cl", now, now[b]))
            target = unit_rows(np.einsum("cl,cln->ln", pull, now)).astype(table.dtype)
            rows[b][moving] = own = sparse_rows(target @ table, levels[moving, b], rule)
            now[b] = own.astype(table.dtype) @ table.T
        scores[:, moving] = now
        change = ((now - before) ** 2).sum(axis=2) > tolerance * (now**2).sum(axis=2)
        moving = moving[change.any(axis=0)]
        if not len(moving):
            break
    for b in range(1, len(tables)):  # under the other schemes, a table's sign is free
        rows[b] *= np.where((scores[b] * scores[0]).sum(axis=1) < 0, -1, 1)[:, None]
    return Weights(rows, not len(moving))


def sparse_rows(rows: Matrix, levels: Vector, rule: Rule) -> Matrix:
    """Shrink each row towards zero as far as its level says, and scale it to length 1.

    The level is a "bound" on the sum of sizes as a share of the largest possible, a "count" of
    entries to keep, a "threshold" as a share of the largest entry, or a "fixed" one of the length.
    """
    sizes, width = np.abs(rows, dtype=np.float64), rows.shape[1]
    if np.isnan(levels).all():
        return unit_rows(np.copysign(sizes, rows))
    if rule == "bound":
        cuts = _cuts_for_bounds(sizes, np.maximum(levels * np.sqrt(width), 1))
    elif rule == "count":
        dropped = [int(max(width - level, 0)) for level in levels]
        cuts = np.array(
            [
                np.partition(row, k - 1)[k - 1] if k else 0
                for row, k in zip(sizes, dropped, strict=True)
            ]
        )
    elif rule == "fixed":
        cuts = levels * np.linalg.norm(sizes, axis=1)
    else:
        cuts = levels * sizes.max(axis=1)
    sizes -= np.minimum(cuts, sizes.max(axis=1) * (1 - 1e-9))[:, None]  # ties keep the largest
    return unit_rows(np.copysign(np.maximum(sizes, 0, out=sizes), rows, out=sizes))


@kernel
def _cuts_for_bounds(sizes: Matrix, bounds: Vector) -> Vector:
    """Find the soft threshold at which each row's sum is ``bound`` times its length.

    Among the entries that exceed one guess, the threshold solves a quadratic. That is the next
    guess, unless it leaves the interval that is known to hold the answer.
    """
    cuts = np.zeros(len(sizes))
    for r in range(len(sizes)):
        row, bound = sizes[r], bounds[r]
        low, high, cut = 0.0, np.sqrt(np.sum(row * row)), 0.0
        for _ in range(80):
            count, total, squares = 0.0, 0.0, 0.0
            for j in range(len(row)):
                left = max(row[j] - cut, 0.0)
                count += 1.0 if left > 0 else 0.0
                total += left
                squares += left * left
            excess = total * total - bound * bound * squares
            if count > 0 and abs(excess) <= 1e-11 * total * total:
                break
            if excess > 0:
                low = cut
            elif cut == 0:
                break
            else:
                high = cut
            if count > bound * bound:
                spread = max(squares - total * total / count, 0.0)
                cut += total / count - bound * np.sqrt(spread / (count * (count - bound * bound)))
            if not low < cut < high:
                cut = (low + high) / 2
        cuts[r] = cut
    return cuts
