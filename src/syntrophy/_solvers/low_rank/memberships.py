"""Fit a matrix of similarities by MCM', with memberships M near known ones (Yang et al. 2009)."""

from collections import deque
from collections.abc import Callable

import numpy as np

from syntrophy._arrays import Matrix, Vector

# How much tighter a set may become than its known members are, of which some may be wrong.
_LEEWAY = 1.5
_MOST_STEPS, _MEMORY = 2000, 5


def fit_memberships(
    similar: np.ndarray, given: Matrix, trust: float, lasso: float
) -> tuple[Matrix, Matrix, bool]:
    """Minimise the penalised error off the diagonal, over memberships and links from 0 to 1.

    Both are also bounded by the likeness to the known members. Else a small set would give up
    its members for any large group of features that no set describes.
    """
    np.fill_diagonal(similar, 0)
    count, sizes = given.shape[1], given.sum(axis=0)
    total = float(np.einsum("ij,ij->", similar, similar, dtype=np.float64))
    trust *= max(total / len(similar), 0.1)
    # In these units a step changes the fit about as much, whichever link it is in.
    units, between = 1 / np.sqrt(np.outer(sizes, sizes)), 1 - np.eye(count)

    def unpacked(flat: Matrix) -> tuple[Matrix, Matrix]:
        links = flat[given.size :].reshape(count, count) * units
        return flat[: given.size].reshape(given.shape), (links + links.T) / 2

    def loss(flat: Matrix) -> tuple[float, Matrix]:
        members, links = unpacked(flat)
        pulled, linked = similar @ members.astype(np.float32), members @ links
        diagonal, gram = (linked * members).sum(axis=1), members.T @ members
        error = linked @ gram - diagonal[:, None] * members - pulled  # (MCM' - R) M
        value = total + np.vdot(linked, error - pulled) + lasso * np.vdot(between, links)
        by_member = 4 * error @ links + 2 * trust * (members - given)
        by_link = (members.T @ error + error.T @ members + lasso * between) * units
        value += trust * np.sum((members - given) ** 2)
        return float(value), np.r_[by_member.ravel(), by_link.ravel()]

    start = np.r_[given.ravel(), (given.T @ (similar @ given.astype(np.float32)) * units).ravel()]
    affinity = similar @ given.astype(np.float32) / sizes
    cohesion = np.minimum(_LEEWAY * (affinity * given).sum(axis=0) / (sizes - 1), 1)
    most = np.maximum(given, np.minimum(_LEEWAY**2 * affinity / np.maximum(cohesion, 1e-9), 1))
    upper = np.r_[most.ravel(), (np.sqrt(np.outer(cohesion, cohesion)) / units).ravel()]
    start = np.minimum(start, upper)
    linked = given @ unpacked(start)[1]
    curvature = np.r_[np.tile(trust + 2 * (linked**2).sum(axis=0), len(given)), np.ones(count**2)]
    found, converged = _descended(loss, start, upper, 2 * curvature)
    return *unpacked(found), converged


def _descended(
    loss: Callable[[Vector], tuple[float, Vector]], place: Vector, upper: Vector, curvature: Vector
) -> tuple[Vector, bool]:
    """Minimise from 0 to ``upper`` by the spectral projected gradient (Birgin et al. 2000)."""
    value, slope = loss(place)
    recent, step = deque([value], _MEMORY), 0.5
    for _ in range(_MOST_STEPS):
        move = np.clip(place - step * slope / curvature, 0, upper) - place
        for _ in range(20):
            value, after = loss(place + move)
            if value <= max(recent) + 1e-4 * (slope @ move):
                break
            move /= 4
        bend = float(move @ (after - slope))
        place, slope, step = (
            place + move,
            after,
            float(move**2 @ curvature) / bend if bend > 0 else step,
        )
        recent.append(value)
        if len(recent) == _MEMORY and max(recent) - min(recent) <= 1e-6 * max(abs(value), 1):
            return place, True
    return place, False
