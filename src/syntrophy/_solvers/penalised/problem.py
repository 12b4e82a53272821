"""What is to be fitted, and what comes back."""

from typing import Literal, NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector

Loss = Literal["gaussian", "binomial", "poisson", "multinomial", "tabulated"]
Shape = Literal["lasso", "scad", "mcp", "l0", "l0.5"]


class Problem(NamedTuple):
    """Predictors and responses, with samples in rows.

    Each column of ``y`` is a regression of its own, and NaN leaves a sample out of it. For the
    multinomial loss, the columns are instead the 0/1 indicators of one response's classes.
    ``offset`` has one column, or as many as ``y``. The tabulated loss, which only ``Walk`` takes,
    is of any exponential family: a row of ``support`` is a value of ``y`` and its log base measure.
    """

    x: Matrix
    y: Matrix
    loss: Loss = "gaussian"
    case_weights: Vector | None = None
    offset: Matrix | None = None
    support: Matrix | None = None

    def take(self, rows: Indices | Mask) -> "Problem":
        """Return the problem of these samples."""
        cases, offset = (None if a is None else a[rows] for a in (self.case_weights, self.offset))
        return Problem(self.x[rows], self.y[rows], self.loss, cases, offset, self.support)

    def cases(self) -> Matrix:
        """Return the weight of each cell of ``y``: zero where it is missing."""
        seen = ~np.isnan(self.y)
        return seen * (1.0 if self.case_weights is None else self.case_weights[:, None])


class Penalty(NamedTuple):
    """A penalty, up to its strength.

    Attributes
    ----------
    shape
        Under every shape a predictor enters once its gradient passes the strength s. So "l0"
        costs s^2 / 2 a coefficient, and "l0.5" costs (s / 1.5)^1.5 sqrt(|beta|). Other losses
        than the Gaussian rescale the concave shapes by their curvature (Breheny and Huang 2011).
    l1_ratio
        The shape's share of the strength; the rest is a ridge. Zero is ridge regression.
    concavity
        The gamma of SCAD (3.7 by default) or MCP (3).
    weights
        One for each predictor, or a row of them for each column of ``y``. Zero leaves a predictor
        unpenalised, and infinity forbids it. They are used as given, not rescaled.
    groups
        A code for each predictor. A group is orthonormalised and enters whole, weighted by the
        root of its rank times the mean of its members' weights.
    negative
        Whether penalised coefficients must not be positive. Not for groups.
    orthonormal
        If false, the penalty is on the length of a group's standardised coefficients, weighted by
        the root of its size. The codes must then count up from 0 in the order of the predictors.
    """

    shape: Shape = "lasso"
    l1_ratio: float = 1.0
    concavity: float | None = None
    weights: Matrix | None = None
    groups: Indices | None = None
    negative: bool = False
    orthonormal: bool = True


class Fit(NamedTuple):
    """One row for each column of ``y``. A whole path has one more axis in front."""

    coef: Matrix
    intercept: Vector
    strength: Vector
    converged: Mask

    def linear(self, x: Matrix) -> Matrix:
        """Return the linear predictor without any offset, with samples in rows."""
        return x @ self.coef.swapaxes(-1, -2) + self.intercept[..., None, :]


def deviance(loss: Loss, y: Matrix, linear: Matrix) -> Matrix:
    """Return each cell's deviance. Samples lie along the last axis, and classes before them."""
    if loss == "gaussian":
        return (y - linear) ** 2
    if loss == "binomial":
        return 2 * (np.logaddexp(0, linear) - y * linear)
    if loss == "poisson":
        saturated = y * np.log(np.where(y > 0, y, 1)) - y
        return 2 * (saturated - y * linear + np.exp(np.minimum(linear, 50)))
    of_class = 2 * y * (np.logaddexp.reduce(linear, axis=-2, keepdims=True) - linear)
    return np.broadcast_to(of_class.sum(axis=-2, keepdims=True), of_class.shape)
