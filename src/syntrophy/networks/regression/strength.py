"""Rules that choose the strength of the penalty in each response's regression."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from pydantic import Field, NonNegativeFloat, PositiveFloat
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.engine import in_parallel, replicates
from syntrophy._resample.halves import Halves
from syntrophy._resample.subsets import Units
from syntrophy._solvers import penalised
from syntrophy._solvers.penalised.choice import Rule
from syntrophy._solvers.penalised.walk import ROUGH
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.core.settings import Settings
from syntrophy.networks.regression.sides import Frame

_FEWEST_UNITS = 5


class Task(NamedTuple):
    """Regressions solved together. The first ``n_candidates`` predictors can become edges."""

    columns: Indices
    frame: Frame
    problem: penalised.Problem
    penalty: penalised.Penalty
    n_candidates: int

    @property
    def n_allowed(self) -> int:
        """The number of coefficients that compete to be selected."""
        weights = np.asarray(self.penalty.weights)  # a row for each response
        return int(np.count_nonzero((weights > 0) & np.isfinite(weights)))


class Outcome(NamedTuple):
    """A task's fits, each response's criterion, and each coefficient's stability if measured."""

    fit: penalised.Fit
    score: Vector | None = None
    stability: Matrix | None = None


class Strength(Settings):
    """Chooses the strength of a regression's penalty."""

    @abstractmethod
    def solve(self, tasks: Sequence[Task], data: Data, context: Context) -> list[Outcome]:
        """Fit every task."""


class EachAlone(Strength):
    """Chooses each response's strength without regard to the other responses."""

    @abstractmethod
    def choose(self, task: Task, data: Data, context: Context) -> penalised.Choice:
        """Search the path of each of a task's responses."""

    @override
    def solve(self, tasks: Sequence[Task], data: Data, context: Context) -> list[Outcome]:
        def outcome(number: int) -> Outcome:
            choice = self.choose(tasks[number], data, context)
            return Outcome(choice.fit, choice.score.min(axis=0))

        return list(in_parallel(outcome, range(len(tasks)), workers=context.workers))


def folds_of(frame: Frame, data: Data, n_folds: int, context: Context) -> Indices:
    """Deal whole subjects into folds; with few subjects, each is a fold of its own."""
    subjects = frame.codes(data.subjects)
    units = Units(
        len(frame.rows if subjects is None else subjects), subjects, frame.codes(data.strata)
    )
    if units.count < _FEWEST_UNITS:
        raise InputError(
            f"Cross-validation needs at least {_FEWEST_UNITS} subjects, not {units.count}. Set "
            "'penalty' to a number."
        )
    return units.folds(n_folds, context.rng("folds"))


class ByFolds(EachAlone):
    """Choose each response's penalty by cross-validation, with whole subjects in each fold.

    Parameters
    ----------
    folds
        The number of parts that the samples, or subjects, are dealt into.
    rule
        "min" takes the best prediction, "1se" the sparsest model within a standard error of it.
    """

    tag = "cross-validation"

    folds: int = Field(default=10, ge=3)
    rule: Rule = "1se"

    @override
    def choose(self, task: Task, data: Data, context: Context) -> penalised.Choice:
        fold = folds_of(task.frame, data, self.folds, context)
        return penalised.cross_validated(task.problem, task.penalty, fold, rule=self.rule)


class ByEbic(EachAlone):
    """Choose each response's penalty by the extended Bayesian information criterion.

    Parameters
    ----------
    gamma
        Each coefficient costs log n + 2 gamma log p, for p predictors. Zero gives the ordinary BIC.
    """

    tag = "ebic"
    citation = "Chen and Chen (2008), Biometrika 95:759."

    gamma: NonNegativeFloat = 1.0

    @override
    def choose(self, task: Task, data: Data, context: Context) -> penalised.Choice:
        cost = math.log(len(task.problem.x)) + 2 * self.gamma * math.log(task.n_candidates)
        return penalised.by_criterion(task.problem, task.penalty, cost, min_ratio=0.01)


class Stability(Strength):
    """Keep the coefficients that are selected in most halves of the samples, or subjects.

    Parameters
    ----------
    false_edges
        A bound on the expected number of false edges in the whole network. It sets how many
        coefficients, the largest of all responses, are selected in each half.
    min_stability
        An edge must be selected in at least this share of the halves.
    subsamples
        How many halves to draw.
    """

    citation = "Meinshausen and Bühlmann (2010), J R Stat Soc B 72:417."

    false_edges: PositiveFloat = 1.0
    min_stability: float = Field(default=0.6, gt=0.5, le=1)
    subsamples: int = Field(default=100, ge=10, le=10_000)

    @override
    def solve(self, tasks: Sequence[Task], data: Data, context: Context) -> list[Outcome]:
        design = Halves.of(data.n_samples, data.subjects, data.strata)
        n_allowed = max(sum(task.n_allowed for task in tasks), 1)
        size = int(math.sqrt(self.false_edges * (2 * self.min_stability - 1) * n_allowed))
        size = min(size, n_allowed // 2)
        # Chance alone would give twice the coefficients wanted, so the largest are a real choice.
        level = -special.ndtri(min((size + 0.5) / n_allowed, 0.4))
        places = [task.frame.codes(np.arange(data.n_samples)) for task in tasks]

        def fit(task: Task, problem: penalised.Problem, tol: float) -> penalised.Fit:
            walk = penalised.Walk(problem, task.penalty, tol=ROUGH)
            spread = np.maximum(problem.y.std(axis=0), 1e-6)
            strength = level * spread / math.sqrt(len(problem.y)) / task.penalty.l1_ratio
            return walk.finish(walk.grid(4, 0.3), strength, tol)

        def half(_: int, rng: np.random.Generator) -> list[Matrix]:
            taken, sizes = np.zeros(data.n_samples, bool), []
            taken[design.draw(rng)] = True
            for task, place in zip(tasks, places, strict=True):
                part = task.problem.take(taken[place])
                coef = np.zeros((len(task.columns), task.n_candidates))
                if len(part.x) >= _FEWEST_UNITS:
                    coef = fit(task, part, ROUGH).coef[:, : task.n_candidates]
                sizes.append(coef)
            found = np.abs(np.concatenate([coef[coef != 0] for coef in sizes]))
            cut = np.partition(found, -size - 1)[-size - 1] if len(found) > size else 0.0
            return [np.where(np.abs(coef) > cut, coef, 0.0) for coef in sizes]

        counts = [np.zeros((len(task.columns), task.n_candidates)) for task in tasks]
        sums, seed = [count.copy() for count in counts], context.seed_for("stability")
        for selected in replicates(
            half, range(self.subsamples), seed=seed, workers=context.workers
        ):
            for count, total, coef in zip(counts, sums, selected, strict=True):
                count += coef != 0
                total += coef
        outcomes = []
        for count, total in zip(counts, sums, strict=True):
            stable = count >= self.min_stability * self.subsamples - 1e-9
            coef, none = stable * total / np.maximum(count, 1), np.zeros(len(count))
            whole = penalised.Fit(coef, none, none + np.nan, none == 0)
            outcomes.append(Outcome(whole, stability=count / self.subsamples))
        return outcomes
