"""Places along a gradient that bends, as one does whose taxa come and go (the horseshoe).

Seen along a straight line, the two legs of such an arch look like two clusters.
"""

import numpy as np
from scipy import special

from syntrophy._arrays import Mask, Matrix, Vector

_NODES = 7
_LEAST_BETWEEN = 3
_LEVEL = 0.01


def along_arch(points: Matrix, second: Mask, between: Mask) -> Vector | None:
    """Return each sample's distance along the arch, or None if those ``between`` lie straight."""
    if between.sum() < _LEAST_BETWEEN or points.shape[1] < 2:
        return None
    one, other = points[~second].mean(axis=0), points[second].mean(axis=0)
    chord = (other - one) / max(np.linalg.norm(other - one), 1e-300)
    centred = points - (one + other) / 2
    aside = centred - np.outer(centred @ chord, chord)
    if not _stand_aside(aside, between):
        return None
    rise = np.linalg.eigh(aside[between].T @ aside[between])[1][:, -1]
    height = centred @ rise
    place = np.arctan2(centred @ chord, height * np.sign(height[between].sum()))
    for _ in range(2):  # a principal curve (Hastie and Stuetzle 1989)
        parts = np.array_split(points[np.argsort(place)], min(_NODES, len(points)))
        place = _along(points, np.array([part.mean(axis=0) for part in parts]))
    return place


def _stand_aside(aside: Matrix, between: Mask) -> bool:
    """Say whether these samples lie to one side, or else far out, as where an arch has closed."""
    (n, width), count, mean = aside.shape, between.sum(), aside[between].mean(axis=0)
    precision = np.linalg.pinv(aside.T @ aside / n, 1e-9, hermitian=True)
    ranks = np.linalg.norm(aside, axis=1).argsort().argsort() - (n - 1) / 2
    far = ranks[between].sum() / np.sqrt(max(count * (n - count) * (n + 1) / 12, 1))
    one_side = special.chdtrc(width - 1, count * mean @ precision @ mean)
    return bool(min(one_side, special.ndtr(-far)) <= _LEVEL)


def _along(points: Matrix, nodes: Matrix) -> Vector:
    """Return how far along a path, which goes on straight at both ends, each point is nearest."""
    steps = np.diff(nodes, axis=0)
    lengths = np.maximum(np.linalg.norm(steps, axis=1), 1e-100)
    offsets = points[:, None] - nodes[:-1]
    shares = np.einsum("isd,sd->is", offsets, steps) / lengths**2
    shares[:, 1:] = np.maximum(shares[:, 1:], 0)
    shares[:, :-1] = np.minimum(shares[:, :-1], 1)
    nearest = np.linalg.norm(offsets - shares[..., None] * steps, axis=2).argmin(axis=1)
    return (np.cumsum(lengths) + (shares - 1) * lengths)[np.arange(len(points)), nearest]
