"""Each feature's neighbours, fitted together with the factors that many features share.

Closure is such a factor: an error in a sample's size factor moves all its taxa. Its loadings are
known and its value is not. A hidden group of samples is another, with unknown loadings. Each round
of expectation-maximisation replaces the factors by what the present network expects of them.
"""

from collections.abc import Sequence

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._resample.bands import by_bands, gram, product
from syntrophy._solvers.graphical.lasso import Coefficients, lasso_rows
from syntrophy._solvers.graphical.partials import leftover_correlations, refit, unpredicted
from syntrophy._solvers.graphical.shared_factors import deflate, update_factors
from syntrophy.core.data import Block
from syntrophy.prepare.adjust import unit_columns
from syntrophy.prepare.pipeline import PreparedBlock

_PENALTY, _LEAST_PENALTY = 1.75, 0.05  # set on simulated tables; see docs/trust.md
_MAX_ROUNDS = 15
# Rounds end when no correlation moves by more than this many standard errors.
_SETTLED = 0.4
# A factor is sought among what is left by edges this strong; weaker ones would absorb it.
_STRONG_EDGE = 0.35
# Simulated sparse networks leave an eigenvalue up to about this far above the noise, by size.
_FACTOR_MARGIN = (10, 100), (0.6, 1.5)
_ROUGH_STEPS, _POWER_STEPS = 4, 8
_HUB_EXCESS, _FACTOR_WIDTH = 1.5, 5


def closure_loadings(blocks: Sequence[Block], spread: Vector) -> Matrix:
    """Return, for each compositional table, how its features follow an error in its size factor."""
    loadings = np.zeros((len(blocks), len(spread)))
    for row, block in zip(loadings, blocks, strict=True):
        known = block.sensitivity if isinstance(block, PreparedBlock) else None
        moved = block.compositional if known is None else known
        row[block.columns] = moved / spread[block.columns]
    return loadings[loadings.any(axis=1)]


def neighbour_penalty(n_features: int, dof: float) -> float:
    """Return the lasso penalty at which chance seldom selects a neighbour."""
    return max(_PENALTY * np.sqrt(np.log(n_features) / dof), _LEAST_PENALTY)


class Structure:
    """The sparse regressions of one data set.

    Attributes
    ----------
    corr
        The correlations of the features, free of the factors.
    neighbours, variance
        Each feature's least squares on those that the lasso selected, and the variance left.
    """

    def __init__(self, adjusted: Matrix, closure: Matrix, dof: int, workers: int) -> None:
        """Start from residual columns, and one row of loadings per compositional table."""
        n_features = adjusted.shape[1]
        self._dof, self._workers = dof, workers
        self._n_closed, self._loadings, self._weights = len(closure), closure, closure
        self._lasso = Coefficients.zeros(n_features)
        self.neighbours, self.variance = Coefficients.zeros(n_features), np.ones(n_features)
        self._spread, self._n_varying = np.ones(n_features), int(adjusted.any(axis=0).sum())
        self._observed, self.corr = (np.empty((n_features, n_features)) for _ in range(2))
        self.observe(adjusted)

    @property
    def n_hidden(self) -> int:
        """The number of hidden factors removed."""
        return len(self._loadings) - self._n_closed

    def observe(self, adjusted: Matrix) -> None:
        """Take other values of the same features, and keep the fit as the next start."""
        self._rows = np.empty(adjusted.shape[::-1])

        def scale(first: int, stop: int) -> None:
            self._rows[first:stop] = unit_columns(adjusted[:, first:stop]).T

        def copy(first: int, stop: int) -> None:
            self.corr[first:stop] = self._observed[first:stop]

        by_bands(scale, len(self._rows), self._workers)
        np.fill_diagonal(gram(self._rows, self._workers, out=self._observed), 1.0)
        by_bands(copy, len(self._rows), self._workers)

    def scores(self) -> Matrix:
        """Return the values free of the factors, with features in rows."""
        free = self._rows - self._loadings.T @ (self._weights @ self._rows)
        free /= self._spread[:, None]
        return free

    def predicted(self, scores: Matrix) -> Matrix:
        """Return what its neighbours predict of each row."""
        return scores - unpredicted(*self.neighbours, scores)

    def settle(self, penalty: float) -> None:
        """Alternate factors and neighbours until they agree."""
        for number in range(_MAX_ROUNDS):
            change = self._round(penalty)
            if change < _SETTLED / np.sqrt(self._dof) and (number or not self._loadings.size):
                break

    def find_hidden_factors(self, penalty: float, limit: int) -> None:
        """Add a factor while many features move together and no one of them is the cause."""
        penalty = max(penalty, _STRONG_EDGE)
        self._round(penalty)
        while self.n_hidden < limit and (loading := self._next_factor()) is not None:
            self._loadings = np.vstack([self._loadings, loading])
            self.neighbours.size[:], self.variance[:] = 0, 1
            self.settle(penalty)

    def _round(self, penalty: float) -> float:
        """Update the factors, then the neighbours; return how far any correlation moved."""
        change = self._remove_factors() if self._loadings.size else 0.0
        self._lasso, _ = lasso_rows(
            self.corr, penalty, self._lasso, tol=1e-4, max_sweeps=500, workers=self._workers
        )
        size, predictor = self._lasso.size.copy(), self._lasso.predictor.copy()
        value, self.variance = refit(self.corr, size, predictor)
        self.neighbours = Coefficients(size, predictor, value)
        return change

    def _remove_factors(self) -> float:
        observed, loadings, spread = self._observed, self._loadings, self._spread
        self._weights, half = update_factors(
            observed, loadings, self._n_closed, *self.neighbours, self.variance, spread
        )
        changes = by_bands(
            lambda first, stop: deflate(first, stop, observed, loadings, half, spread, self.corr),
            len(spread),
            self._workers,
        )
        return max(changes)

    def _next_factor(self) -> Vector | None:
        n_features, left = len(self.corr), np.empty(self.corr.shape)

        def fill(first: int, stop: int) -> None:
            leftover_correlations(first, stop, self.corr, *self.neighbours, self.variance, left)

        by_bands(fill, n_features, self._workers)
        direction = left[np.argmax(np.vecdot(left, left))]
        # A factor stands out more clearly before the neighbours have absorbed part of it.
        for matrix in [self.corr] * _ROUGH_STEPS + [left] * _POWER_STEPS:
            direction = product(matrix, direction, self._workers)
        direction /= np.linalg.norm(direction)
        noise = (1 + np.sqrt(self._n_varying / self._dof)) ** 2  # Marchenko and Pastur's edge
        margin = np.interp(self._n_varying, *_FACTOR_MARGIN)
        eigenvalue = direction @ product(left, direction, self._workers)
        if n_features < _FACTOR_WIDTH or eigenvalue < noise + margin:
            return None
        loading = self.corr @ direction
        loading /= np.sqrt(direction @ loading)
        ranked = np.sort(np.abs(loading))
        if ranked[-1] > _HUB_EXCESS * ranked[-_FACTOR_WIDTH]:
            return None
        return 0.8 * loading * self._spread  # a principal component overstates its loadings
