"""Choose each response's strength, by cross-validation or by an information criterion.

The dense end of a path costs most, so a response stops once it is well past its best strength.
"""

from collections.abc import Callable
from typing import Literal, NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.penalised.problem import Fit, Penalty, Problem, deviance
from syntrophy._solvers.penalised.walk import PRECISE, ROUGH, Walk

Rule = Literal["min", "1se"]
_STRIDE = 4  # strengths between two looks at the scores


class Choice(NamedTuple):
    """The chosen fits, and the search by step and response; a score not reached is infinite."""

    fit: Fit
    step: Indices
    strengths: Matrix
    score: Matrix
    std_error: Matrix


def cross_validated(
    problem: Problem,
    penalty: Penalty,
    fold: Indices,
    *,
    rule: Rule = "1se",
    count: int = 100,
    min_ratio: float | None = None,
    look_ahead: float = 0.4,
    tol: float = PRECISE,
) -> Choice:
    """Choose by the mean deviance of left-out samples; ``fold`` numbers each row's part from 0.

    "1se" takes the largest strength within a standard error of the best. The search of a response
    ends at ``look_ahead`` times its best strength, if the score has clearly risen by then, and
    sooner once its groups hold more predictors than there are samples; zero walks the whole path.
    """
    whole = Walk(problem, penalty, tol=ROUGH)
    grid = whole.grid(count, min_ratio)
    parts = [problem.take(fold == number) for number in np.unique(fold)]
    walks = [
        Walk(problem.take(fold != number), penalty, probe=part.x, tol=ROUGH)
        for number, part in zip(np.unique(fold), parts, strict=True)
    ]
    scorers = [_scorer(part) for part in parts]
    weight = np.array([part.cases().sum(axis=0) for part in parts])
    total = np.maximum(weight.sum(axis=0), 1e-300)
    score, error = np.full(grid.shape, np.inf), np.zeros(grid.shape)
    live = np.arange(grid.shape[1])
    # Groups fill a model within a few steps, and an overfull one converges slowly. A ridge is full
    # from its first step.
    most = len(problem.x) if penalty.groups is not None and penalty.l1_ratio else np.inf
    for start in range(0, len(grid), _STRIDE):
        steps = slice(start, start + _STRIDE)
        taken = [walk.advance(grid[steps], live) for walk in walks]
        sums = np.array([f(own.predicted, live) for f, own in zip(scorers, taken, strict=True)])
        share = weight[:, None, live]
        score[steps, live] = mean = sums.sum(axis=0) / total[live]
        scatter = (share * (sums / np.maximum(share, 1e-300) - mean) ** 2).sum(axis=0)
        error[steps, live] = np.sqrt(scatter / total[live] / (len(parts) - 1))
        best, last = score[:, live].argmin(axis=0), min(start + _STRIDE, len(grid)) - 1
        full = np.mean([own.sizes[-1] for own in taken], axis=0) > most
        far = grid[last, live] <= look_ahead ** np.where(full, 0.25, 1) * grid[best, live]
        # A ridge's score is flat for decades at first, which is no sign of having passed the best.
        risen = score[last, live] > score[best, live] + 0.25 * error[best, live]
        if not len(live := live[~(far & (risen | full))]):
            break
    each = np.arange(grid.shape[1])
    step = score.argmin(axis=0)
    if rule == "1se":
        step = (score <= (score + error)[step, each]).argmax(axis=0)
    fit = whole.finish(grid[: step.max()], grid[step, each], tol)
    return Choice(fit, step, grid, score, error)


def by_criterion(
    problem: Problem,
    penalty: Penalty,
    cost: float,
    *,
    count: int = 100,
    min_ratio: float | None = None,
    look_ahead: float = 0.25,
) -> Choice:
    """Choose by -2 log-likelihood plus ``cost`` for each penalised coefficient in use.

    A cost of log n is the BIC, and log n + 2 gamma log p the extended BIC. Models of more than
    n / 2 coefficients are not considered, since their likelihood has no bound.
    """
    n_cases = np.maximum(problem.cases().sum(axis=0), 1e-300)
    most = len(problem.x) // 2 + 1
    walk = Walk(problem, penalty, probe=problem.x, most=most, tol=ROUGH)
    grid, scorer = walk.grid(count, min_ratio), _scorer(problem)
    score, live = np.full(grid.shape, np.inf), np.arange(grid.shape[1])
    for start in range(0, len(grid), _STRIDE):
        steps = slice(start, start + _STRIDE)
        sizes, predicted = walk.advance(grid[steps], live)
        misfit = scorer(predicted, live)
        if problem.loss == "gaussian":
            misfit = n_cases[live] * np.log(np.maximum(misfit / n_cases[live], 1e-300))
        if problem.loss == "multinomial":
            sizes = sizes.sum(axis=1, keepdims=True)
        score[steps, live] = np.where(sizes < most, misfit + cost * sizes, np.inf)
        best = score[:, live].argmin(axis=0)
        if not len(live := live[grid[steps][-1, live] > look_ahead * grid[best, live]]):
            break
    step = score.argmin(axis=0)
    chosen = grid[step, np.arange(grid.shape[1])]
    fit = Walk(problem, penalty, tol=ROUGH).finish(grid[: step.max()], chosen)
    return Choice(fit, step, grid, score, np.zeros(grid.shape))


def _scorer(part: Problem) -> Callable[[Matrix, Indices], Matrix]:
    """Return what turns some responses' linear predictors into their summed deviances."""
    y, cases = np.nan_to_num(part.y.T), part.cases().T
    offset = None if part.offset is None else np.broadcast_to(part.offset.T, y.shape)

    def summed(linear: Matrix, live: Indices) -> Matrix:
        linear = linear if offset is None else linear + offset[live]
        return np.einsum("sri,ri->sr", deviance(part.loss, y[live], linear), cases[live])

    return summed
