"""Linear mixed models with one variance component, for many responses at once.

Each response is y = intercept + X b + u + e, with var(u) = between * K and var(e) = within * I.
Along the eigenvectors of K the samples are independent, so the likelihood needs only the data's
projections on them, and is searched over the one ratio between / within. For a grouping the
eigenvectors are the groups' indicators, and no n x n matrix is made.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector

_LOG_RATIOS = np.arange(-10.0, 15.0, 2.0)  # the likelihood can have more than one peak
_GOLDEN_STEPS = 11
_BATCH_CELLS = 2**19


class Grouping:
    """A random intercept for each distinct code. Groups are in the order of their sorted codes."""

    def __init__(self, codes: Indices) -> None:
        _, self.codes, self.sizes = np.unique(codes, return_inverse=True, return_counts=True)
        self._order = np.argsort(self.codes, kind="stable")

    def sums(self, values: Matrix) -> Matrix:
        """Return the sum of each group's rows."""
        return np.add.reduceat(values[self._order], np.cumsum(self.sizes) - self.sizes)

    def whiten(self, values: Matrix, ratio: Vector | float) -> Matrix:
        """Multiply by (I + ratio K)^(-1/2), with one ratio or one for each column."""
        sizes = self.sizes[:, None]
        removed = (1 - 1 / np.sqrt(1 + sizes * ratio)) / sizes
        return values - (removed * self.sums(values))[self.codes]


class Kernel:
    """Random effects whose covariance is a positive semidefinite matrix, such as a kinship."""

    def __init__(self, matrix: Matrix) -> None:
        self.matrix = matrix
        eigenvalues, self.vectors = np.linalg.eigh(matrix)
        self.eigenvalues = np.maximum(eigenvalues, 0)

    def whiten(self, values: Matrix, ratio: Vector | float) -> Matrix:
        """Multiply by (I + ratio K)^(-1/2), with one ratio or one for each column."""
        spread = np.sqrt(1 + self.eigenvalues[:, None] * ratio)
        return self.vectors @ (self.vectors.T @ values / spread)


class MixedFit(NamedTuple):
    """Fitted models. The last axis of every array is the responses.

    A response with no more values than fixed effects has NaN throughout, and so has the
    coefficient of a column that earlier ones explain in the samples where a response was measured.

    Attributes
    ----------
    between, within
        The variances of the random effect and of the error.
    coefficients, covariance
        Of the intercept and then each covariate.
    log_likelihood, null_log_likelihood
        At the optimum, and with no random effect. Restricted under REML, with lme4's constant.
    effects
        The best linear unbiased predictions: of each group, or under a kernel of each sample.
    residuals
        What the fixed and random effects leave. NaN where the response is missing.
    dof
        The number of values less the number of fixed effects.
    """

    between: Vector
    within: Vector
    coefficients: Matrix
    covariance: Matrix
    log_likelihood: Vector
    null_log_likelihood: Vector
    effects: Matrix
    residuals: Matrix
    dof: Vector

    @property
    def std_errors(self) -> Matrix:
        """The standard errors of the coefficients."""
        return np.sqrt(np.einsum("iij->ij", self.covariance))

    @property
    def ratio(self) -> Vector:
        """The variance of the random effect over that of the error."""
        return self.between / self.within


def fit_mixed(
    responses: Matrix, covariates: Matrix, random: Grouping | Kernel, *, reml: bool = True
) -> MixedFit:
    """Fit every column of ``responses``, each on the samples where it is not NaN.

    ``covariates`` has no intercept and may have no columns. A kernel is diagonalised again for
    each distinct pattern of missing values.
    """
    seen = ~np.isnan(responses)
    n_seen, n_responses = seen.sum(axis=0), responses.shape[1]
    # Centring and scaling keep the cross-products well conditioned.
    level = np.nansum(responses, axis=0) / np.maximum(n_seen, 1)
    y = np.where(seen, responses - level, 0.0)
    middle, spread = covariates.mean(axis=0), covariates.std(axis=0)
    spread = np.where(spread > 1e-12 * np.abs(middle), spread, np.inf)
    x = np.column_stack([np.ones(len(y)), (covariates - middle) / spread])
    back = np.diag(np.append(1.0, 1 / spread))
    back[0, 1:] = -middle / spread

    k = x.shape[1]
    between, within, best, null, dof = np.empty((5, n_responses))
    coefficients, covariance = np.empty((k, n_responses)), np.empty((k, k, n_responses))
    effects = np.empty((len(random.sizes) if isinstance(random, Grouping) else len(y), n_responses))
    residuals = np.empty(y.shape)
    for columns, part, rows in _batches(seen, random, k):
        if isinstance(part, Grouping):
            model = _of_groups(y[:, columns], x, seen[:, columns], part, reml)
        else:
            model = _of_kernel(y[np.ix_(rows, columns)], x[rows], part, reml)
        ratio, deviance, null_deviance = _search(model)
        beta, unscaled, variance = model.solve(ratio)
        marginal = (y[:, columns] - x @ beta.T) * seen[:, columns]
        if isinstance(part, Grouping):
            effects[:, columns] = part.sums(marginal) * ratio / (1 + model.eigenvalues.T * ratio)
            residuals[:, columns] = marginal - effects[np.ix_(part.codes, columns)]
        elif isinstance(random, Kernel):
            scaled = part.vectors.T @ marginal[rows] * ratio / (1 + model.eigenvalues.T * ratio)
            effects[:, columns] = random.matrix[:, rows] @ (part.vectors @ scaled)
            residuals[:, columns] = marginal - effects[:, columns]
        between[columns], within[columns], dof[columns] = ratio * variance, variance, model.dof
        # The restricted likelihood depends on the covariates' units.
        units = 2 * ~model.aliased[:, 1:] @ np.log(np.where(spread < np.inf, spread, 1)) * reml
        best[columns], null[columns] = -(deviance + units) / 2, -(null_deviance + units) / 2
        unknown = np.where(model.aliased, np.nan, 0.0)
        coefficients[:, columns] = (beta @ back.T + unknown).T
        scaled_back = back @ unscaled @ back.T * variance[:, None, None]
        covariance[..., columns] = (scaled_back + unknown[:, None] + unknown[..., None]).T
    coefficients[0] += level
    residuals[~seen] = np.nan
    fit = MixedFit(between, within, coefficients, covariance, best, null, effects, residuals, dof)
    unfit = dof < 1
    for array in fit:
        array[..., unfit] = np.nan
    return fit


def _batches(
    seen: Mask, random: Grouping | Kernel, k: int
) -> Iterator[tuple[Indices, Grouping | Kernel, Mask]]:
    """Yield responses that can be fitted together, their structure, and the samples it covers."""
    complete, everywhere = seen.all(axis=0), np.ones(len(seen), dtype=bool)
    sets = [(np.flatnonzero(complete), everywhere)]
    gappy = np.flatnonzero(~complete)
    if isinstance(random, Grouping):
        sets.append((gappy, everywhere))
        size = _BATCH_CELLS // (max(len(random.sizes), k) * k)
    else:
        patterns, which = np.unique(seen[:, gappy].T, axis=0, return_inverse=True)
        sets += [(gappy[which == i], rows) for i, rows in enumerate(patterns)]
        size = _BATCH_CELLS // max(len(seen), k * k)
    for columns, rows in sets:
        part = random
        if isinstance(random, Kernel) and not rows.all():
            part = Kernel(random.matrix[np.ix_(rows, rows)])
        for start in range(0, len(columns), size + 1):
            yield columns[start : start + size + 1], part, rows


class _Model:
    """The cross-products of [X y], split into K's null space and each of its eigenvectors.

    The first axis is the responses; ``x`` and ``eigenvalues`` have length 1 there if shared.
    """

    def __init__(
        self, rest: Matrix, x: Matrix, y: Matrix, eigenvalues: Matrix, n: Vector, reml: bool
    ) -> None:
        self.rest, self.x, self.y, self.eigenvalues, self.reml = rest, x, y, eigenvalues, reml
        k = x.shape[2]
        if len(x) == 1:
            self.outer = (x[0, :, :, None] * x[0, :, None, :]).reshape(-1, k * k)
        self.aliased = np.zeros((len(y), k), dtype=bool)
        self.floor = np.zeros(len(y))
        plain = self.products(np.zeros(len(y)))
        self.floor = 1e-13 * plain[:, k, k] + 1e-200  # a response may be fitted exactly
        self.aliased = _aliased(plain[:, :k, :k])
        self.dof = n - k + self.aliased.sum(axis=1)
        self.divisor = np.maximum(self.dof if reml else n, 1)

    def products(self, ratio: Vector) -> Matrix:
        """Return [X y]' (I + ratio K)^-1 [X y], with aliased columns replaced by the identity's."""
        k, total = self.x.shape[2], self.rest.copy()
        weights = 1 / (1 + ratio[:, None] * self.eigenvalues)
        weighted = weights * self.y
        if len(self.x) == 1:
            total[:, :k, :k] += (weights @ self.outer).reshape(-1, k, k)
            total[:, k, :k] += weighted @ self.x[0]
        else:
            total[:, :k, :k] += (self.x * weights[..., None]).mT @ self.x
            total[:, k, :k] += (weighted[:, None] @ self.x)[:, 0]
        total[:, :k, k] = total[:, k, :k]
        total[:, k, k] += np.einsum("ij,ij->i", weighted, self.y) + self.floor
        response, column = np.nonzero(self.aliased)
        total[response, column] = total[response, :, column] = 0
        total[response, column, column] = 1
        return total

    def deviance(self, ratio: Vector) -> Vector:
        """Return -2 log likelihood at the best coefficients and error variance."""
        logs = 2 * np.log(_pivots(self.products(ratio)))
        value = np.log1p(ratio[:, None] * self.eigenvalues).sum(axis=1)
        value += self.divisor * (1 + np.log(2 * np.pi / self.divisor) + logs[:, -1])
        return value + logs[:, :-1].sum(axis=1) if self.reml else value

    def solve(self, ratio: Vector) -> tuple[Matrix, Matrix, Vector]:
        """Return the coefficients, their covariance in units of the error variance, and that."""
        total = self.products(ratio)
        inverse = np.linalg.inv(total[:, :-1, :-1]).astype(np.float64, copy=False)
        beta = (inverse @ total[:, :-1, -1:])[..., 0]
        inverse *= ~self.aliased[:, None]
        return beta, inverse, _pivots(total)[:, -1] ** 2 / self.divisor


def _pivots(products: Matrix) -> Matrix:
    """Return the diagonal of each Cholesky factor."""
    try:
        return np.einsum("ijj->ij", np.linalg.cholesky(products))
    except np.linalg.LinAlgError:  # rounding, where a response is fitted all but exactly
        return np.sqrt(_eliminated(products, 1e-14)[0])


def _aliased(gram: Matrix) -> Mask:
    return _eliminated(gram, 1e-8)[1]


def _eliminated(gram: Matrix, tolerance: float) -> tuple[Matrix, Mask]:
    """Return what earlier columns leave of each column's square, and where that is nothing."""
    left, least = gram.copy(), tolerance * np.einsum("ijj->ij", gram) + 1e-250
    pivots = np.empty(least.shape)
    for j in range(gram.shape[1]):
        pivots[:, j], below = left[:, j, j], left[:, j + 1 :, j]
        divisor = np.where(pivots[:, j] > least[:, j], pivots[:, j], np.inf)
        left[:, j + 1 :, j + 1 :] -= below[:, :, None] * (below / divisor[:, None])[:, None]
    return np.maximum(pivots, least), pivots <= least


def _of_groups(y: Matrix, x: Matrix, seen: Mask, groups: Grouping, reml: bool) -> _Model:
    k, n_responses = x.shape[1], y.shape[1]
    used = (seen[:, :1] if seen.all() else seen).astype(np.float64)
    sizes = groups.sums(used).T
    root = np.sqrt(np.maximum(sizes, 1))
    y_along = groups.sums(y).T / root
    y_inside = (y - (y_along / root).T[groups.codes]) * seen
    x_means = groups.sums(x) / groups.sizes[:, None]
    x_inside = x - x_means[groups.codes]
    # Missing values move each group's mean of the covariates, by `shift / root`.
    shift = np.stack([groups.sums(used * column[:, None]).T / root for column in x_inside.T], 2)
    outer = (x_inside[:, :, None] * x_inside[:, None]).reshape(-1, k * k)
    rest = np.empty((n_responses, k + 1, k + 1))
    rest[:, :k, :k] = (used.T @ outer).reshape(-1, k, k) - shift.mT @ shift
    rest[:, k, :k] = y_inside.T @ x_inside
    rest[:, k, k] = np.einsum("ij,ij->j", y_inside, y_inside)
    x_along = shift + np.sqrt(sizes)[..., None] * x_means
    return _Model(rest, x_along, y_along, sizes, sizes.sum(axis=1), reml)


def _of_kernel(y: Matrix, x: Matrix, kernel: Kernel, reml: bool) -> _Model:
    rest, n = np.zeros((y.shape[1], x.shape[1] + 1, x.shape[1] + 1)), np.array([float(len(y))])
    along = (kernel.vectors.T @ x)[None], y.T @ kernel.vectors
    return _Model(rest, *along, kernel.eigenvalues[None], n, reml)


def _search(model: _Model) -> tuple[Vector, Vector, Vector]:
    """Return the best ratios, their deviance and that of zero: grid, golden section, parabola."""
    eigenvalues, ones = model.eigenvalues, np.ones(len(model.y))
    usual = eigenvalues.sum(axis=1) / np.maximum((eigenvalues > 0).sum(axis=1), 1)
    unit = ones / np.where(usual > 0, usual, 1)

    def at(log_ratio: Vector) -> Vector:
        return model.deviance(unit * np.exp(log_ratio))

    grid = np.array([at(ones * point) for point in _LOG_RATIOS])
    place, each = np.clip(grid.argmin(axis=0), 1, len(grid) - 2), np.arange(len(ones))
    a, b, c = (_LOG_RATIOS[place + step] for step in (-1, 0, 1))
    fa, fb, fc = (grid[place + step, each] for step in (-1, 0, 1))
    for step in range(_GOLDEN_STEPS + 1):
        new = b + 0.381966 * np.where(c - b > b - a, c - b, a - b)
        if step == _GOLDEN_STEPS:
            left, right = (b - a) * (fc - fb), (c - b) * (fa - fb)
            curved = np.where(left + right > 0, left + right, np.inf)
            new = np.clip(b + ((c - b) * right - (b - a) * left) / (2 * curved), a, c)
        f_new = at(new)
        better = f_new < fb
        end, f_end = np.where(better, b, new), np.where(better, fb, f_new)
        b, fb = np.where(better, new, b), np.where(better, f_new, fb)
        a, fa = np.where(end < b, end, a), np.where(end < b, f_end, fa)
        c, fc = np.where(end > b, end, c), np.where(end > b, f_end, fc)
    null = model.deviance(0 * ones)
    helps = fb < null - 1e-9  # a flat likelihood, as with one sample per group, gives zero
    return np.where(helps, unit * np.exp(b), 0.0), np.where(helps, fb, null), null
