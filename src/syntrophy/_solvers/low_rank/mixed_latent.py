"""The sparse factor model for normal, binary and count features together (Mo et al. 2013).

Each cell enters through the slope and the curvature of its log-likelihood. The posterior of the
latent variables is Laplace's approximation, and that of a count's own log-normal noise variational.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy._solvers.low_rank.sparse_latent import Shrink

_LEAST_NOISE = 0.005
# A feature that a covariate or a latent variable predicts without error would have no finite slope.
_RIDGE, _MOST_LOADING = 0.01, 6.0
_DAMPING = 0.7


class Observed(NamedTuple):
    """Values, NaN where missing; which are binary or counts; and the compositional tables."""

    values: Matrix
    binary: Mask
    counts: Mask
    compositions: list[slice]

    def take(self, rows: Indices) -> "Observed":
        """Return some of the samples."""
        return self._replace(values=self.values[rows])


class MixedLatent(NamedTuple):
    """The loadings, as log odds and log rates, and each sample's latent variables."""

    loadings: Matrix
    places: Matrix
    converged: bool


class _Cells:
    """The likelihood of every cell, and what it needs beside the linear predictor."""

    def __init__(self, observed: Observed) -> None:
        self.observed, self.seen = observed, ~np.isnan(observed.values)
        self.values = np.nan_to_num(observed.values)
        self.reads = self.values[:, observed.counts]
        self.logs, self.doubt = np.log(self.reads + 0.5), 1 / (self.reads + 1.5)
        rough = self.values.copy()
        rough[:, observed.counts] = self.logs
        self.start = np.zeros(rough.shape)
        for table in observed.compositions:
            self.start[:, table] = rough[:, table].mean(axis=1, keepdims=True)
        self.noise = (rough - self.start).var(axis=0) + _LEAST_NOISE
        self.start += (rough - self.start).mean(axis=0)
        share = (self.values.sum(axis=0) + 0.5) / (self.seen.sum(axis=0) + 1)
        self.start[:, observed.binary] = special.logit(share[observed.binary])

    def slopes(self, linear: Matrix) -> tuple[Matrix, Matrix]:
        """Return the slope and the curvature of each cell's log-likelihood."""
        binary, counts = self.observed.binary, self.observed.counts
        slope, weight = (self.values - linear) / self.noise, self.seen / self.noise
        chance = special.expit(linear[:, binary])
        slope[:, binary], weight[:, binary] = self.values[:, binary] - chance, chance * (1 - chance)
        noise, expected = self.noise[counts], linear[:, counts]
        rate = np.exp(self.logs + self.doubt / 2)
        step = (self.reads - rate - (self.logs - expected) / noise) / (rate + 1 / noise)
        self.logs += np.clip(step, -2, 2)
        self.doubt = (self.doubt + 1 / (rate + 1 / noise)) / 2
        slope[:, counts] = (self.logs - expected) / noise
        weight[:, counts] = rate / (1 + rate * noise)
        return slope * self.seen, weight * self.seen

    def update_noise(self, linear: Matrix, unsure: Matrix) -> None:
        """Estimate the variance of the normal features, and the overdispersion of the counts."""
        counts, squares = self.observed.counts, (self.values - linear) ** 2 + unsure
        passed = self.doubt / self.noise[counts]  # how far a log rate follows its predictor
        squares[:, counts] = (self.logs - linear[:, counts]) ** 2 + self.doubt
        squares[:, counts] += unsure[:, counts] * (1 - passed.clip(max=1)) ** 2
        self.noise = np.maximum(squares.mean(axis=0), _LEAST_NOISE)


def _products(columns: Matrix) -> Matrix:
    return (columns[:, :, None] * columns[:, None, :]).reshape(len(columns), -1)


def mixed_latent(
    observed: Observed,
    basis: Matrix,
    start: Matrix,
    shrink: Shrink,
    tolerance: float,
    most: int = 200,
) -> MixedLatent:
    """Fit from orthonormal scores, beside an intercept and the centred orthonormal ``basis``.

    ``shrink`` sees loadings on a scale where the standard error is one over the root of n.
    """
    cells, (n, k) = _Cells(observed), start.shape
    design: Matrix = np.column_stack([np.ones(n), basis * np.sqrt(n)])
    width, products = len(design.T), _products(design)
    base: Matrix = cells.start
    scores: Matrix = start * np.sqrt(n)
    doubt: Matrix = np.zeros((n, k, k))
    loadings, effects = np.zeros((k, len(cells.noise))), np.zeros((len(cells.noise), width))
    sparse, places, drift = loadings, scores, np.inf
    for _ in range(most):
        slope, weight = cells.slopes(base + scores @ loadings)
        bend = (weight.T @ products).reshape(-1, width, width) + _RIDGE * np.eye(width)
        step = np.linalg.solve(bend, (slope.T @ design - _RIDGE * effects)[..., None])[..., 0]
        step /= np.maximum(np.abs(step).max(axis=1, keepdims=True), 1)
        effects += step
        shift = design @ step.T
        for table in observed.compositions:  # each sample's size offset
            left = (slope[:, table] - weight[:, table] * shift[:, table]).sum(axis=1)
            shift[:, table] += np.clip(left / (weight[:, table].sum(axis=1) + _RIDGE), -1, 1)[
                :, None
            ]
        base += shift

        slope, weight = cells.slopes(base + scores @ loadings)
        blur = (weight.T @ doubt.reshape(n, -1)).reshape(-1, k, k)
        gradient = (scores.T @ slope - np.einsum("jab,bj->aj", blur, loadings)) / n
        root = np.sqrt(((scores**2).T @ weight + np.einsum("jaa->aj", blur) + _RIDGE) / n)
        sparse = shrink(np.ascontiguousarray(loadings * root + gradient / root)) / root
        sparse = np.clip(sparse, -_MOST_LOADING, _MOST_LOADING)
        change = _DAMPING * np.clip(sparse - loadings, -1, 1)
        loadings = loadings + change

        slope, weight = cells.slopes(base + scores @ loadings)
        outer = _products(loadings.T)
        doubt = np.linalg.inv(np.eye(k) + (weight @ outer).reshape(n, k, k)).astype(np.float64)
        move = np.einsum("iab,ib->ia", doubt, slope @ loadings.T - scores)
        places = scores + move / np.maximum(np.abs(move).max(axis=1, keepdims=True), 1)
        cells.update_noise(base + places @ loadings, doubt.reshape(n, -1) @ outer.T)
        places -= design @ (design.T @ places) / n
        squares, axes = np.linalg.eigh(places.T @ places / n + doubt.mean(axis=0))
        whiten = (axes / np.sqrt(squares)) @ axes.T
        before, scores, doubt = scores, places @ whiten, whiten @ doubt @ whiten
        # As for normal features, a turn within the same space moves no distance between samples.
        turn, _, back = np.linalg.svd(before.T @ scores)
        drift = np.linalg.norm(before @ (turn @ back) - scores) / np.sqrt(scores.size)
        drift = max(drift, float(np.sqrt(np.mean((change * root) ** 2))))
        if drift < tolerance:
            break
    return MixedLatent(sparse, places * sparse.any(axis=1), bool(drift < tolerance))
