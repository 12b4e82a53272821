"""Each feature's neighbours, fitted together with the factors that many features share.

Closure is such a factor: an error in a sample's size factor moves all its taxa. Its loadings are
known and its value is not. A hidden group of samples is another, with unknown loadings. Each round
of expectation-maximisation replaces the factors by what the present network expects of them.
"""

import numpy as np

from syntrophy._arrays import Matrix, Vector
from syntrophy._solvers.lasso import Coefficients, lasso_rows
from syntrophy._solvers.partials import precision_times, refit, to_correlations, unpredicted
from syntrophy.prepare.adjust import unit_columns

_MAX_ROUNDS = 15
# Rounds end when no correlation moves by more than this many standard errors.
_SETTLED = 0.4
# Near-duplicates would otherwise decide the factors on their own.
_LEAST_VARIANCE = 0.02
_LEAST_INFORMATION = 0.2
# A factor is sought among what is left by edges this strong; weaker ones would absorb it.
_STRONG_EDGE = 0.35
# Simulated sparse networks leave an eigenvalue up to about this far above the noise.
_FACTOR_MARGIN = 1.5
_POWER_STEPS = 12
_HUB_EXCESS, _FACTOR_WIDTH = 1.5, 5


class Structure:
    """The sparse regressions of one data set.

    Attributes
    ----------
    corr
        The correlations of the features, free of the factors.
    neighbours, variance
        Each feature's least squares on those that the lasso selected, and the variance left.
    """

    def __init__(self, adjusted: Matrix, closure: Matrix, dof: int) -> None:
        """Start from residual columns, and one column of loadings per compositional table."""
        n_features = adjusted.shape[1]
        self._dof, self._n_closed, self._loadings = dof, closure.shape[1], closure
        self._lasso = Coefficients.zeros(n_features)
        self.neighbours, self.variance = Coefficients.zeros(n_features), np.ones(n_features)
        self._spread, self._weights = np.ones(n_features), closure
        self.observe(adjusted)

    @property
    def n_hidden(self) -> int:
        """The number of hidden factors removed."""
        return self._loadings.shape[1] - self._n_closed

    def observe(self, adjusted: Matrix) -> None:
        """Take other values of the same features, and keep the fit as the next start."""
        self._rows = np.ascontiguousarray(unit_columns(adjusted).T)
        self.corr = self._observed = self._rows @ self._rows.T
        np.fill_diagonal(self._observed, 1.0)

    def scores(self) -> Matrix:
        """Return the values free of the factors, with features in rows."""
        free = self._rows - self._loadings @ (self._weights.T @ self._rows)
        return free / self._spread[:, None]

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
            self._loadings = np.column_stack([self._loadings, loading])
            self.neighbours.size[:], self.variance[:] = 0, 1
            self.settle(penalty)

    def _round(self, penalty: float) -> float:
        """Update the factors, then the neighbours; return how far any correlation moved."""
        change = self._remove_factors() if self._loadings.size else 0.0
        self._lasso, _ = lasso_rows(self.corr, penalty, self._lasso, tol=1e-4, max_sweeps=500)
        size, predictor = self._lasso.size.copy(), self._lasso.predictor.copy()
        value, self.variance = refit(self.corr, size, predictor)
        self.neighbours = Coefficients(size, predictor, value)
        return change

    def _remove_factors(self) -> float:
        if self.n_hidden:
            for _ in range(2):
                self._refit_hidden_loadings()
        shared, moments = self._expect_factors()
        half = shared - self._loadings @ moments / 2
        covariance = self._observed - np.hstack([half, self._loadings]) @ np.vstack(
            [self._loadings.T, half.T]
        )
        self._spread, change = to_correlations(covariance, self.corr)
        self.corr = covariance
        return change

    def _expect_factors(self) -> tuple[Matrix, Matrix]:
        """Set the weights that estimate the factors; return their moments with data and selves."""
        loadings, spread = self._loadings, self._spread[:, None]
        variance = np.maximum(self.variance, _LEAST_VARIANCE)
        weights = precision_times(*self.neighbours, variance, loadings / spread) / spread
        # Separate regressions need not add up to a positive definite matrix.
        information = (loadings * weights).sum(axis=0) / (loadings * loadings).sum(axis=0)
        weights += loadings * np.maximum(_LEAST_INFORMATION - information, 0)
        prior = np.arange(loadings.shape[1]) >= self._n_closed  # closure has a flat one
        uncertainty = np.linalg.inv(loadings.T @ weights + np.diag(prior))
        self._weights = weights @ uncertainty
        shared = self._observed @ self._weights
        return shared, self._weights.T @ shared + uncertainty

    def _refit_hidden_loadings(self) -> None:
        shared, moments = self._expect_factors()
        first = self._n_closed
        closure = self._loadings[:, :first]
        target = shared[:, first:] - closure @ moments[:first, first:]
        self._loadings = np.hstack([closure, np.linalg.solve(moments[first:, first:], target.T).T])

    def _next_factor(self) -> Vector | None:
        n_features = len(self.corr)
        left = unpredicted(*self.neighbours, unpredicted(*self.neighbours, self.corr).T.copy())
        to_correlations(left, left)
        size, predictor, _ = self.neighbours
        rows, places = np.nonzero(np.arange(predictor.shape[1]) < size[:, None])
        left[rows, predictor[rows, places]] = left[predictor[rows, places], rows] = 0
        direction = left[np.argmax(np.einsum("ij,ij->i", left, left))]
        for _ in range(_POWER_STEPS):
            direction = left @ direction
        direction /= np.linalg.norm(direction)
        noise = (1 + np.sqrt(n_features / self._dof)) ** 2  # Marchenko and Pastur's edge
        if n_features < _FACTOR_WIDTH or direction @ left @ direction < noise + _FACTOR_MARGIN:
            return None
        loading = self.corr @ direction
        loading /= np.sqrt(direction @ loading)
        ranked = np.sort(np.abs(loading))
        if ranked[-1] > _HUB_EXCESS * ranked[-_FACTOR_WIDTH]:
            return None
        return 0.8 * loading * self._spread  # a principal component overstates its loadings
