"""Counts and indicators as Gaussian observations, by Polya-Gamma variables (Polson et al. 2013).

The variable of a large count is so large that a chain would hardly move (Johndrow et al. 2019).
So a count is replaced by a small one at a lower depth, which says nearly the same of its mean,
and Metropolis' rule makes up for the difference exactly (after Duan et al. 2018).
"""

import numpy as np
from polyagamma import random_polyagamma
from scipy import special

from syntrophy._arrays import Mask, Matrix
from syntrophy._solvers.latent_variable.steps import accepted, tuned

_LOG_SIZE_SD = 1.5
_QUICK_SHAPE = 16  # up to here, the sampler of whole shapes is the faster


def softplus(values: Matrix) -> Matrix:
    """Return log(1 + exp(values)), several times faster than ``np.logaddexp``."""
    return np.maximum(values, 0) + np.log1p(np.exp(-np.abs(values)))


class Observations:
    """A log-likelihood pull * x - weights * x^2 / 2 + excess(x) for each cell's predictor x."""

    weights: Matrix
    pulls: Matrix

    def excess(self, linear: Matrix) -> Matrix:
        """Return what the Gaussian form misses."""
        return np.zeros_like(linear)


class Indicators(Observations):
    """Binary outcomes with these log odds."""

    def __init__(self, outcomes: Mask, linear: Matrix, rng: np.random.Generator) -> None:
        self.weights = random_polyagamma(1, linear, random_state=rng)
        self.pulls = np.where(outcomes, 0.5, -0.5)


class NegativeBinomial(Observations):
    """Counts, with taxa in rows, whose log mean is the predictor plus an offset."""

    def __init__(self, counts: Matrix, offset: Matrix, sizes: Matrix) -> None:
        self.counts, self.offset = counts, offset
        self.sizes: Matrix = sizes[..., None]
        self.used = np.ones((len(sizes), *counts.shape), dtype=bool)
        self._step: Matrix = np.full(self.sizes.shape, 0.3)
        self._tilt: Matrix = np.zeros(self.used.shape)

    def log_zero(self, linear: Matrix) -> Matrix:
        """Return the log of each cell's chance of no reads."""
        return -self.sizes * softplus(linear + self.offset - np.log(self.sizes))

    def move_sizes(self, linear: Matrix, rng: np.random.Generator, *, tune: bool) -> None:
        """Take a Metropolis step in each taxon's size, with no Polya-Gamma variable in place."""

        def height(sizes: Matrix) -> Matrix:
            logs, counts = np.log(sizes), self.counts
            odds = linear + self.offset - logs
            cells = special.gammaln(counts + sizes) - special.gammaln(sizes)
            cells -= sizes * odds + (counts + sizes) * softplus(-odds)
            return (cells * self.used).sum(axis=2, keepdims=True) - (logs / _LOG_SIZE_SD) ** 2 / 2

        new = self.sizes * np.exp(self._step * rng.standard_normal(self.sizes.shape))
        taken = accepted(height(new) - height(self.sizes), rng)
        self.sizes = np.where(taken, new, self.sizes)
        self._step = tuned(self._step, taken) if tune else self._step

    def augment(self, linear: Matrix, rng: np.random.Generator, *, tune: bool) -> None:
        """Draw the Polya-Gamma variables afresh."""
        # The small count is free, so it is one that makes the variable's shape a whole number.
        shape = np.round(4 * self.sizes + 3)
        small = np.minimum(self.counts, shape - self.sizes)
        self._shift = self.offset - np.log(self.sizes)
        self._small_shift = self._shift - np.log(np.maximum(self.counts / small.clip(1), 1))
        self._whole, self._small = self.counts + self.sizes, small + self.sizes
        odds = linear + self._small_shift
        if tune:  # learn the excess's usual slope, which the Gaussian form can then take over
            slope = self._whole * special.expit(-linear - self._shift)
            self._tilt += 0.05 * (slope - self._small * special.expit(-odds) - self._tilt)
        whole, self.weights = (small < self.counts) & (shape <= _QUICK_SHAPE), np.zeros(odds.shape)
        for cells, shapes, method in (
            (whole, self._small.round(), "devroye"),
            (~whole, self._small, None),
        ):
            if (drawn := cells & self.used).any():
                self.weights[drawn] = random_polyagamma(
                    shapes[drawn], odds[drawn], method=method, random_state=rng
                )
        self.pulls = ((small - self.sizes) / 2 + self._tilt) * self.used
        self.pulls -= self.weights * self._small_shift

    def excess(self, linear: Matrix) -> Matrix:
        """Return what the Gaussian form misses. It is zero for a small count."""
        missed = self._small * softplus(-linear - self._small_shift) - self._tilt * linear
        return (missed - self._whole * softplus(-linear - self._shift)) * self.used
