"""Rules that choose a penalty by the likelihood: EBIC and cross-validation."""

import math
from collections.abc import Callable

import numpy as np
from pydantic import Field, NonNegativeFloat
from typing_extensions import override

from syntrophy._resample.engine import replicates
from syntrophy.core.data import Data
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.networks.path import PathOf, PenaltyPath
from syntrophy.networks.tuning import Grid, Tuning, path_table, solve_all
from syntrophy.prepare.adjust import residuals

# The dense end of a path costs most, so stop once the penalty is this share of the best one.
_LOOK_AHEAD = 1 / 3
_FEWEST_IN_FOLD = 4


class Ebic(Tuning):
    """Choose the penalty with the smallest extended Bayesian information criterion.

    Parameters
    ----------
    gamma
        Each edge costs log n + 4 gamma log p. Zero gives the ordinary BIC.
    """

    citation = "Foygel and Drton (2010), Adv Neural Inf Process Syst 23:604."

    gamma: NonNegativeFloat = 0.5

    @override
    def fit(self, path_of: PathOf, data: Data, context: Context) -> NetworkEstimate:
        whole = path_of(data, context)
        n = max(residuals(data, np.empty((data.n_samples, 0))).dof, 0) + 1
        cost = math.log(n) + 4 * self.gamma * math.log(data.n_features)

        def score(penalty: float) -> tuple[float, int]:
            (graph,) = solve_all([whole], penalty, context)
            return n * whole.loss(whole.matrix) + cost * graph.n_edges, graph.n_edges

        return _minimise("ebic", score, whole, self.grid(whole))


class CrossValidation(Tuning):
    """Choose the penalty with the best likelihood on samples left out of the fit.

    Parameters
    ----------
    folds
        The number of parts that the samples, or subjects, are dealt into.
    """

    folds: int = Field(default=5, ge=2)

    @property
    @override
    def n_paths(self) -> int:
        return 2 * self.folds + 1

    @override
    def fit(self, path_of: PathOf, data: Data, context: Context) -> NetworkEstimate:
        units = self.units(data, self.folds * (_FEWEST_IN_FOLD if data.subjects is None else 1))
        fold = units.folds(self.folds, context.rng("folds"))

        def side(number: int, rng: np.random.Generator) -> PenaltyPath:
            rows = fold != number if number < self.folds else fold == number - self.folds
            return path_of(data.take(np.flatnonzero(rows)), Context.within(rng))

        whole, seed = path_of(data, context), context.seed_for("cross-validation")
        sides = list(replicates(side, range(2 * self.folds), seed=seed, workers=context.workers))
        fitted, left_out = sides[: self.folds], sides[self.folds :]

        def score(penalty: float) -> tuple[float, int]:
            graph, *_ = solve_all([whole, *fitted], penalty, context)
            losses = [path.loss(test.matrix) for path, test in zip(fitted, left_out, strict=True)]
            return float(np.average(losses, weights=np.bincount(fold))), graph.n_edges

        return _minimise("loss", score, whole, self.grid(whole))


def _minimise(
    name: str, score: Callable[[float], tuple[float, int]], whole: PenaltyPath, grid: Grid
) -> NetworkEstimate:
    """Search for the least ``score``, which returns a penalty's criterion and number of edges."""
    values: dict[float, float] = {}
    edges: dict[float, int] = {}
    best = grid.penalties[0]
    for penalty in grid.penalties:
        values[penalty], edges[penalty] = score(penalty)
        if not whole.converged:
            note(f"The search ended at penalty {penalty:.3g}, where the model has no stable fit.")
            break
        if values[penalty] < values[best]:
            best = penalty
        if penalty <= best * _LOOK_AHEAD:
            break
    while best == max(values) and best < whole.largest_penalty():
        penalty = best / grid.ratio
        values[penalty], edges[penalty] = score(penalty)
        if values[penalty] <= values[best]:
            best = penalty
    if best == grid.penalties[-1]:
        note(
            f"The fit still improved at penalty {best:.3g}, where the search ended, so tuning has "
            "hardly thinned this network. Try 'stars', or the method 'direct'."
        )
    else:
        grid.note_extension(best)
    graph = whole.final(best)
    edges[best] = graph.n_edges
    criterion = {name: list(values.values())}
    details = path_table(best, penalty=list(values), edges=list(edges.values()), **criterion)
    return NetworkEstimate(graph, details=details)
