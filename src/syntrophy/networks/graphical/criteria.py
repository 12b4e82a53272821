"""Rules that choose a penalty by the likelihood: EBIC and cross-validation."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeFloat
from typing_extensions import override

from syntrophy._resample.engine import replicates
from syntrophy.core.cost import Job
from syntrophy.core.data import Data
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import collecting_notes, note
from syntrophy.networks.graphical.path import PathOf, PenaltyPath
from syntrophy.networks.graphical.tuning import Grid, Paths, Tuning, path_table, solve_all
from syntrophy.prepare.adjust import residuals

# The dense end of a path costs most, so stop once the penalty is this share of the best one.
_LOOK_AHEAD = 1 / 3
_FEWEST_IN_FOLD = 4


def as_several(given: object) -> object:
    """Let one value stand where several may be given."""
    return given if isinstance(given, tuple | list) else (given,)


Candidates = Annotated[
    tuple[Annotated[float, Field(ge=0, allow_inf_nan=False)], ...],
    BeforeValidator(as_several),
    Field(min_length=1),
]
"""A number, or several for ``best_of`` to choose from."""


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
        n: float = max(residuals(data, np.empty((data.n_samples, 0))).dof, 0) + 1
        n = max(n * whole.information, 1)
        unit = 4 * self.gamma * math.log(data.n_features)
        # Refitted, a pair's weight could only matter as its prior odds. Good odds cost if unused.
        odds = None if whole.weights is None or not whole.refit else unit * whole.weights**2
        unused = 0.0 if odds is None else 2 * np.triu(np.log1p(np.exp(-odds / 2)), 1).sum()

        def score(penalty: float) -> tuple[float, int]:
            (graph,) = solve_all([whole], penalty, context)
            pairs = whole.linked(graph)
            cost = unit * len(pairs[0]) if odds is None else unused + odds[pairs].sum()
            cost += whole.bic_cost(graph, n)
            loss = whole.refitted(graph)[0] if whole.refit else whole.loss(whole.matrix)
            return n * loss + cost, graph.n_edges

        return _minimise("ebic", score, whole, self.grid(whole))


class CrossValidation(Tuning):
    """Choose the penalty with the best likelihood on samples left out of the fit.

    Parameters
    ----------
    folds
        The number of parts that the samples, or subjects, are dealt into.
    """

    folds: int = Field(default=5, ge=2)

    @override
    def paths(self, job: Job, path_bytes: float) -> Paths:
        count = 2 * self.folds + 1
        return Paths(count, count, min(job.workers, count), job.samples)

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


def best_of(
    setting: str, values: Sequence[float], fit: Callable[[float], NetworkEstimate]
) -> NetworkEstimate:
    """Choose a second setting by the criterion that chose the penalty.

    StARS and a fixed penalty have no criterion, and take the first value.
    """
    estimates: list[NetworkEstimate] = []
    notes, scores = [], []
    for value in values:
        with collecting_notes() as said:
            estimates.append(fit(value))
        notes.append(said)
        path = estimates[-1].details.get("path", {})
        if (name := next((name for name in ("ebic", "loss") if name in path), None)) is None:
            break
        scores.append(float(path[name][path["chosen"]][0]))
    best = int(np.argmin(scores)) if scores else 0
    for text in notes[best]:
        note(text)
    tried = {setting: np.array(values[: len(estimates)])}
    tried |= {name: np.array(scores)} if name else {}
    tried["chosen"] = np.arange(len(estimates)) == best
    return replace(estimates[best], details={**estimates[best].details, setting: tried})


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
        # A refitted criterion is flat until edges enter, so there the edges measure the distance.
        far = edges[penalty] >= 1.5 * edges[best] + math.prod(whole.matrix.shape[:-1]) / 2
        if far if whole.refit and name == "ebic" else penalty <= best * _LOOK_AHEAD:
            break
    # Some paths only guess where they are empty, and the empty graph must be among those judged.
    top = whole.largest_penalty()
    while best == max(values) and best < top * (10 if whole.refit and edges[best] else 1):
        penalty = best / grid.ratio
        values[penalty], edges[penalty] = score(penalty)
        if values[penalty] <= values[best]:
            best = penalty
    if whole.refit and name == "ebic":
        # Edges of like strength enter together, so one step of the grid can pass the best graph.
        for step in (grid.ratio**0.5, grid.ratio**0.25) if edges[best] else ():
            for penalty in (best / step, best * step):
                if min(values) < penalty < max(values):
                    values[penalty], edges[penalty] = score(penalty)
                    if whole.converged and values[penalty] < values[best]:
                        best = penalty
        # Several penalties may give the best graph. The middle one holds it on similar data too.
        alike = sorted(k for k, value in values.items() if math.isclose(value, values[best]))
        middle = math.sqrt(alike[0] * alike[-1]) * (1 + 1e-9)
        best = max(k for k in alike if k <= middle) if edges[best] else best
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
