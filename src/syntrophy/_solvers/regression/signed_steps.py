"""Stepwise least squares, with bounds on the signs of the slopes."""

import numpy as np

from syntrophy._arrays import Mask, Matrix, Vector

_TINY = 1e-10


def entering(terms: Matrix, y: Vector, chosen: list[int], sign: Vector) -> Vector:
    """Return -log(1 - r²) of each row of ``terms`` given those chosen; 0 if of the wrong sign.

    The rows, and ``y``, have length 1 or 0. A sign of 0 allows both.
    """
    basis = np.linalg.qr(terms[chosen].T)[0]
    left, along = y - basis @ (y @ basis), terms @ basis
    shared, room = terms @ left, 1 - np.einsum("ij,ij->i", along, along)
    squares = shared**2 / (np.maximum(room, _TINY) * max(left @ left, _TINY))
    return -np.log1p(-np.minimum(squares, 1 - _TINY)) * ((room > _TINY) & (shared * sign >= 0))


def stepwise(
    terms: Matrix, y: Vector, sign: Vector, allowed: Mask, own: int, critical: Vector
) -> tuple[list[int], Vector, Vector]:
    """Return the chosen rows, their slopes and their partial correlations.

    A row must reach ``critical``, by the number of others, to enter and to stay; and no more enter
    than that has entries. The row ``own`` is in from the start, and leaves only for its sign.
    """
    chosen, free = [own] if terms[own].any() else [], allowed.copy()
    while True:
        inverse = np.linalg.inv(terms[chosen] @ terms[chosen].T)
        slopes = inverse @ (terms[chosen] @ y)
        left = y - slopes @ terms[chosen]
        ratio = slopes**2 / (inverse.diagonal() * max(float(left @ left), _TINY))
        margin = np.where(
            np.equal(chosen, own), np.inf, np.log1p(ratio) - critical[len(chosen) - 1]
        )
        margin[slopes * sign[chosen] < 0] = -np.inf
        gains = entering(terms, y, chosen, sign) * free
        if len(chosen) < len(critical) and gains.max() > critical[len(chosen)]:
            chosen.append(int(gains.argmax()))
            free[chosen[-1]] = False  # each enters once, so the steps end
        elif chosen and margin.min() < 0:
            del chosen[int(margin.argmin())]
        else:
            return chosen, slopes, np.sign(slopes) * np.sqrt(ratio / (1 + ratio))
