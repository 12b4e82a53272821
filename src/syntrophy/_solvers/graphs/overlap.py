"""Soft-thresholded weights, how scale-free they look, and their topological overlap."""

from collections.abc import Sequence
from typing import Literal

import numpy as np

from syntrophy._arrays import Matrix, Vector

Similarity = Literal["signed", "unsigned", "positive"]

POWERS = (*range(1, 11), *range(12, 21, 2))
_BAND_CELLS = 2**15  # small enough for the processor's cache
# Products of smaller weights are subnormal in single precision, and a hundred times slower.
_NEGLIGIBLE = 1e-17


def similarities(corr: Matrix, kind: Similarity) -> Matrix:
    """Map correlations onto 0 to 1. Exactly zero, as for a constant feature, stays zero."""
    if kind == "signed":
        return np.maximum(1 + corr, 0) / 2 * (corr != 0)
    return np.abs(corr) if kind == "unsigned" else np.maximum(corr, 0)


def _bands(n_nodes: int) -> list[slice]:
    height = _BAND_CELLS // n_nodes + 1
    return [slice(start, start + height) for start in range(0, n_nodes, height)]


def _band(corr: Matrix, rows: slice, kind: Similarity) -> Matrix:
    similar = similarities(corr[rows], kind)
    np.fill_diagonal(similar[:, rows], 0)
    return similar


def degrees_by_power(corr: Matrix, kind: Similarity, powers: Sequence[int] = POWERS) -> Matrix:
    """Return each node's sum of weights, with a row for each of these ascending powers."""
    degrees = np.empty((len(powers), len(corr)))
    for rows in _bands(len(corr)):
        similar = _band(corr, rows, kind)
        weights, reached = similar.copy(), 1
        for place, power in enumerate(powers):
            for _ in range(power - reached):
                weights *= similar
            degrees[place, rows], reached = weights.sum(axis=1), power
    return degrees


def scale_free_fit(degrees: Vector) -> float:
    """Return the R² of log frequency on log degree in ten bins; negative if the slope rises."""
    counts, bounds = np.histogram(degrees, 10)
    sums = np.histogram(degrees, bounds, weights=degrees)[0]
    means = np.where(sums > 0, sums / np.maximum(counts, 1), (bounds[1:] + bounds[:-1]) / 2)
    with np.errstate(all="ignore"):
        corr = np.corrcoef(np.log(means), np.log(counts / len(degrees) + 1e-9))[0, 1]
    return float(np.nan_to_num(-corr * abs(corr)))


def topological_overlap(corr: Matrix, kind: Similarity, power: float) -> Matrix:
    """Return how far each two nodes share their neighbours, in single precision; 0 for itself."""
    weights = np.empty(corr.shape, np.float32)
    for rows in _bands(len(corr)):
        similar = _band(corr, rows, kind).astype(np.float32)
        least = _NEGLIGIBLE ** (1 / power)
        weights[rows] = np.maximum(similar, least) ** np.float32(power) * (similar > least)
    degrees, overlap = weights.sum(axis=1), weights @ weights.T
    for rows in _bands(len(corr)):
        overlap[rows] += weights[rows]
        overlap[rows] /= np.minimum(degrees[rows, None], degrees) + (1 - weights[rows]) + 1e-30
    np.fill_diagonal(overlap, 0)
    return overlap  # type: ignore[return-value]
