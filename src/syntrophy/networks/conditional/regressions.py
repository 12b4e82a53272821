"""Ways to remove what many external variables explain."""

import math
from abc import abstractmethod
from typing import Literal, NamedTuple

import numpy as np
from pydantic import NonNegativeFloat, PositiveFloat
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.penalised import Penalty, Problem, by_criterion
from syntrophy.core.data import Data
from syntrophy.core.settings import Settings
from syntrophy.prepare.adjust import centred_basis, residuals, unit_columns

_RIDGES = np.geomspace(1e3, 1e-6, 28)


class Removed(NamedTuple):
    """Residuals, the share of their degrees of freedom that is left, and any sparse effects.

    ``effects`` holds standardised coefficients, with one row for each feature.
    """

    values: Matrix
    information: float = 1.0
    effects: Matrix | None = None


class ExternalRegression(Settings):
    """Removes from each feature what external variables explain."""

    @abstractmethod
    def remove(self, data: Data, external: Matrix) -> Removed:
        """Adjust the data's values for ``external``, and for all that ``residuals`` does."""


class KernelRidge(ExternalRegression):
    """Remove smooth effects of the external variables, by kernel ridge regression.

    Parameters
    ----------
    kernel
        "gaussian" has the median distance of two samples as its width. "linear" is ridge
        regression.
    ridge
        Added to the diagonal of the centred kernel matrix. By default each feature's is chosen by
        generalised cross-validation, among those that use at most half the degrees of freedom.
    """

    tag = "kernel"
    citation = "Li, Chun and Zhao (2012), J Am Stat Assoc 107:152."

    kernel: Literal["gaussian", "linear"] = "gaussian"
    ridge: PositiveFloat | None = None

    @override
    def remove(self, data: Data, external: Matrix) -> Removed:
        n, points = data.n_samples, _standardised(np.hstack([external, data.covariates]))
        gram = points @ points.T
        if self.kernel == "gaussian":
            squares = np.maximum(gram.diagonal()[:, None] + gram.diagonal() - 2 * gram, 0)
            apart = squares[squares > 1e-9]
            gram = np.exp(-squares / (2 * np.median(apart) if len(apart) else 1))
        linear = centred_basis(np.hstack([data.size_factors, data.covariates]))
        free = np.eye(n) - 1 / n - linear @ linear.T
        sizes, axes = np.linalg.eigh(free @ gram @ free)
        sizes, n_fixed = np.maximum(sizes, 0), 1 + linear.shape[1]
        ridges = _RIDGES * max(sizes[-1], 1e-9) if self.ridge is None else np.array([self.ridge])
        kept = ridges[:, None] / (sizes + ridges[:, None])
        left = np.maximum(kept.sum(axis=1) - n_fixed, 1e-9)
        along = axes.T @ (free @ _centred(data.values))
        error = kept**2 @ along**2 / left[:, None] ** 2
        error[left < min(left[0], (n - n_fixed) / 2)] = np.inf
        best = error.argmin(axis=0)
        # Unequal shrinkage of the directions makes chance correlations larger.
        second, fourth = (np.sum(kept[best.max()] ** power) - n_fixed for power in (2, 4))
        information = second**2 / max(fourth, 1e-300) / max(n - n_fixed, 1)
        return Removed(residuals(data, axes @ (kept[best].T * along)).values, information)


class LassoEffects(ExternalRegression):
    """Remove the effects of a few external variables, chosen for each feature by the lasso.

    Parameters
    ----------
    gamma
        Of the extended BIC that sets the lasso's penalty: a variable costs log n + 2 gamma log q.
    """

    tag = "lasso"
    citation = "Cai, Li, Liu and Xie (2013), Biometrika 100:139."

    gamma: NonNegativeFloat = 1.0

    @override
    def remove(self, data: Data, external: Matrix) -> Removed:
        y, dof = residuals(data)
        if not external.size:
            return Removed(y)
        x, y = unit_columns(residuals(data, external).values), unit_columns(y)
        cost = math.log(max(dof, 2)) + 2 * self.gamma * math.log(x.shape[1])
        cost *= data.n_samples / max(dof, 1)
        effects = by_criterion(Problem(x, y), Penalty(), cost, count=32, min_ratio=0.02).fit.coef
        # What shrinkage left of a shared cause would link its targets, so the effects are refitted.
        for j in np.flatnonzero(effects.any(axis=1)):
            used = np.flatnonzero(effects[j])
            effects[j, used] = np.linalg.lstsq(x[:, used], y[:, j])[0]
        return Removed(y - x @ effects.T, effects=effects)


def _centred(values: Matrix) -> Matrix:
    """Centre the columns, and put zero in their gaps."""
    seen = np.maximum(np.sum(~np.isnan(values), axis=0), 1)
    return np.nan_to_num(values - np.nansum(values, axis=0) / seen)


def _standardised(values: Matrix) -> Matrix:
    return unit_columns(_centred(values)) * math.sqrt(len(values))
