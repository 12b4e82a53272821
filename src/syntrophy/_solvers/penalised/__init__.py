"""Penalised regression of many responses on shared predictors: any loss with any penalty.

Each response minimises ``-loglik / n + sum over groups g of pen(|beta_g|; strength * weight_g)``,
with an intercept, on standardised predictors. Coefficients come back on the predictors' own scale.

>>> problem = Problem(x, y, "binomial")  # doctest: +SKIP
>>> cross_validated(problem, Penalty("mcp"), Units(n, subjects, strata).folds(10, rng)).fit.coef
"""

from syntrophy._solvers.penalised.choice import Choice, by_criterion, cross_validated
from syntrophy._solvers.penalised.problem import Fit, Loss, Penalty, Problem, Shape
from syntrophy._solvers.penalised.walk import Walk, fit_at, path

__all__ = [
    "Choice",
    "Fit",
    "Loss",
    "Penalty",
    "Problem",
    "Shape",
    "Walk",
    "by_criterion",
    "cross_validated",
    "fit_at",
    "path",
]
