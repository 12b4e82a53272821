"""Correlations of adjusted scores and their tests, for any rectangle of the matrix of all pairs."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.bands import gram
from syntrophy.core.data import Data
from syntrophy.measures.nulls.dependence import serial_profiles, size_doubt, size_shares
from syntrophy.measures.nulls.student import t_test
from syntrophy.measures.nulls.tails import NullShape, two_sided
from syntrophy.prepare.adjust import Subjects, unit_columns
from syntrophy.prepare.pipeline import PreparedBlock

Features = slice | Indices
EVERY = slice(None)
# In units of 1 / richness, the error left after correcting for closure; and the share of the
# adjustment for size that is in doubt. Both were set on simulated independent taxa.
_CLOSURE_ERROR, _SIZE_ERROR = 0.35, 0.7
_LARGE = 0.4  # below this correlation, the third order of the t-test is all of it


@dataclass(frozen=True, eq=False)
class Adjusted:
    """Each feature's scores, and the errors that adjusting them leaves, which are zero in a gap.

    Attributes
    ----------
    robust
        Whether tests allow for skewness and for what the corrections miss, or are t-tests.
    shrunk
        Whether the subjects' means were shrunk further than would make the samples independent.
    """

    data: Data
    scores: Matrix
    errors: Matrix
    dof: int
    robust: bool = True
    shrunk: bool = False

    @cached_property
    def unit(self) -> Matrix:
        """The errors scaled to length 1; zero for a constant feature or an absent taxon."""
        unit = unit_columns(self.errors)
        unit[:, self.data.absent] = 0
        return unit

    @cached_property
    def _missing(self) -> Mask:
        return np.isnan(self.scores)

    def _seen(self, first: Features, second: Features) -> tuple[Matrix, Matrix] | None:
        if not self.data.may_have_gaps:
            return None
        one, other = self._missing[:, first], self._missing[:, second]
        if not (one.any() or other.any()):
            return None
        return np.asarray(~one, np.float64), np.asarray(~other, np.float64)

    def correlations(self, first: slice = EVERY, second: slice = EVERY, workers: int = 1) -> Matrix:
        """Correlate two ranges of features, each pair in the samples that have both."""
        x, y = self.unit[:, first], self.unit[:, second]
        if (seen := self._seen(first, second)) is None:
            products = gram(x.T, workers) if first == second else x.T @ y
        else:
            shared, x_sums, y_sums = seen[0].T @ seen[1], x.T @ seen[1], seen[0].T @ y
            count = np.maximum(shared, 1)
            x_squares = (x * x).T @ seen[1] - x_sums * x_sums / count
            y_squares = seen[0].T @ (y * y) - y_sums * y_sums / count
            varies = (x_squares > 1e-12) & (y_squares > 1e-12) & (shared > 3)
            products = x.T @ y - x_sums * y_sums / count
            products /= np.sqrt(np.where(varies, x_squares * y_squares, np.inf))
        return np.clip(products, -1, 1, out=products)

    def pair_dof(self, first: Features = EVERY, second: Features = EVERY) -> Matrix | float:
        """Return the degrees of freedom of each pair, or of all; NaN where too few are left."""
        if (seen := self._seen(first, second)) is None:
            return self.dof
        shared = seen[0].T @ seen[1] - (self.data.n_samples - self.dof)
        return np.where(shared > 2, shared, np.nan)

    def p_values(self, corr: Matrix, first: Features = EVERY, second: Features = EVERY) -> Matrix:
        """Test the correlations of two ranges of features."""
        if self.robust:
            return two_sided(self.normal_scores(corr, first, second))
        dof = self.pair_dof(first, second)
        flat = dof.ravel() if isinstance(dof, np.ndarray) else dof
        return t_test(corr.ravel(), flat).reshape(corr.shape)

    def normal_scores(
        self, corr: Matrix, first: Features = EVERY, second: Features = EVERY
    ) -> Matrix:
        """Return signed scores of the correlations that are standard normal under the null."""
        dof = max(self.dof, 1)
        variance = dof / self.pair_dof(first, second)
        if len(self._doubt):
            variance = variance + dof * self._doubt[:, first].T.copy() @ self._doubt[:, second]
        # Without the t-test's whole stretch, not even a correlation of 1 would be significant in
        # a small study. It is given as far as both features look normal.
        stretched, large = corr.copy(), np.nonzero(np.abs(corr) > _LARGE)
        normal = self._normality[first][large[0]] * self._normality[second][large[1]]
        stretched[large] += normal * (_beyond_third_order(corr[large]) - corr[large])
        return self._null.scores(stretched / np.sqrt(variance), dof, first, second)

    def warmed(self) -> Self:
        """Work out what all tests share, before several threads ask for it."""
        _ = self._missing, self.robust and (self._doubt, self._normality, self._null)
        return self

    @cached_property
    def _doubt(self) -> Matrix:
        return bias_loadings(self.data, self.scores)

    @cached_property
    def _normality(self) -> Vector:
        squares = self.unit * self.unit
        kurtosis = len(squares) * np.einsum("ij,ij->j", squares, squares)
        return np.clip(4 - kurtosis, 0, 1) * (self.data.occurrences / self.data.n_samples) ** 2

    @cached_property
    def _null(self) -> NullShape:
        null = NullShape.of(self.errors, self.data.size_factors, self.data.subjects)
        profiles = [serial_profiles(self.unit, self.data)]
        if self.shrunk and self.data.subjects is not None:
            profiles.append(_lost_between(self.unit, self.data.subjects))
        return null.widened(*profiles)


def _beyond_third_order(corr: Vector) -> Vector:
    """Return the x at which x + x^3 / 4, as ``NullShape`` has it, is the t-test's stretch."""
    stretch = np.sqrt(-np.log1p(-np.minimum(corr * corr, 1 - 1e-12)))
    return np.copysign(4 / np.sqrt(3) * np.sinh(np.arcsinh(0.75 * np.sqrt(3) * stretch) / 3), corr)


def _lost_between(unit: Matrix, codes: Indices) -> Vector:
    """Return the row whose products allow for features that hardly vary between subjects."""
    if (subjects := Subjects.of(codes)) is None:
        return np.zeros(unit.shape[1])
    between = subjects.sizes @ subjects.means(unit) ** 2
    share = len(subjects.sizes) / len(unit)
    return np.maximum(share - between, 0) / np.sqrt(share * (1 - share))


def closed_blocks(data: Data) -> list[PreparedBlock]:
    """Return the compositional tables that hold depth-aware scores."""
    return [b for b in data.blocks if isinstance(b, PreparedBlock) and b.sensitivity is not None]


def bias_loadings(data: Data, scores: Matrix) -> Matrix:
    """Return rows whose cross-products are the variance of each correlation's bias.

    No number of samples shrinks it. Abundant taxa set the size factor themselves, so adjusting
    for it can link them.
    """
    closed = closed_blocks(data)
    loadings = np.zeros((len(closed) + bool(closed), data.n_features))
    if closed:
        shares = size_shares(data, scores)
        loadings[-1] = np.maximum(_SIZE_ERROR * shares, size_doubt(data, shares))
    for row, block in enumerate(closed):
        loadings[row, block.columns] = _CLOSURE_ERROR / block.richness
    return loadings
