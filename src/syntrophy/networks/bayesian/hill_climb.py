"""The graph with the best score that local changes can reach."""

import math
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, NonNegativeFloat, PlainValidator, PositiveFloat, field_validator
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.dags.classes import Pattern
from syntrophy._solvers.dags.climb import Search
from syntrophy._solvers.dags.scores import ConditionalGaussian, Gaussian, Multinomial, Score
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.networks.bayesian.base import BayesianNetwork, arc_places, check_arcs, class_network
from syntrophy.networks.bayesian.evidence import Evidence, learnt_priors
from syntrophy.networks.bayesian.variables import (
    MOST_LEVELS,
    Model,
    Variables,
    categories,
    check_categories,
)
from syntrophy.networks.graphical.pair_penalties import plain_pairs

Priors = tuple[tuple[str, str, float], ...]
_priors = partial(plain_pairs, weighted=True, setting="prior", column="probability", directed=True)
_STRENGTHS = np.linspace(0, 10, 41)
_PRIOR_ROUNDS = 6
_SAMPLES_PER_PARENT = 5


class HillClimb(BayesianNetwork):
    """Add, delete and reverse arcs while that raises the score of the graph.

    The result is the graph's equivalence class, and the estimate a partial correlation.

    Parameters
    ----------
    score
        The BIC of "gaussian", "discrete" or "mixed" (conditional Gaussian) nodes, or "bdeu". Each
        arc costs what more it takes to reach ``alpha``; with alpha=1 that is nothing.
    levels
        The discrete scores cut what is no category into this many levels of equal size.
    prior_samples
        The imaginary sample size of BDeu.
    tabu
        The number of moves to try beyond a summit, during which none is undone.
    starts
        The number of climbs. Each but the first starts from a random graph equivalent to the best.
    max_parents
        The most parents of a node. It also gets no more than one for every five samples.
    prior
        Probabilities of arcs: a file, a DataFrame or a list of (source, target, probability).
        One half, like an arc that is not listed, says nothing.
    evidence
        A file or DataFrame with source, target, known (1, 0 or empty) and a column for each kind
        of evidence. A classifier learns from it the probabilities that ``prior`` does not give.
    prior_strength
        The log odds that a probability of 1 adds to an arc. By default they are averaged over 0
        to 10, so that a prior which the data contradict counts little.
    """

    citation = "Heckerman, Geiger and Chickering (1995), Mach Learn 20:197."
    chances = 3  # either direction, under parents that keep changing; set on simulated counts

    score: Literal["gaussian", "discrete", "bdeu", "mixed"] = "gaussian"
    levels: int = Field(default=3, ge=2, le=MOST_LEVELS)
    prior_samples: PositiveFloat = 1.0
    tabu: int = Field(default=10, ge=0, le=1000)
    starts: int = Field(default=11, ge=1, le=1000)
    max_parents: int = Field(default=20, ge=1, le=100)
    prior: Annotated[Priors, PlainValidator(_priors)] = ()
    evidence: Evidence = ()
    prior_strength: NonNegativeFloat | None = None

    @field_validator("prior")
    @classmethod
    def _probabilities(cls, prior: Priors) -> Priors:
        for source, target, value in prior:
            if value > 1:
                raise InputError(f"prior, {source} to {target}: {value:g} is no probability.")
        return prior

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        check_arcs(data, tuple(row[:2] for row in self.prior), "prior")
        check_arcs(data, tuple(row[:2] for row in self.evidence), "evidence")
        if self.score != "gaussian":
            check_categories(data, "score")

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        model: Model = "discrete" if self.score == "bdeu" else self.score
        variables = self.variables(data, context, model)
        known, score = self.knowledge(data, variables.varies), self.scorer(variables, data)
        if isinstance(score, ConditionalGaussian):
            known.allowed[np.ix_(score.discrete, ~score.discrete)] = False
            for child, own in enumerate(known.start):
                if not known.allowed[child, own].all() or score.local(child, own) == -np.inf:
                    raise InputError(
                        f"The mixed score cannot give {data.features['feature'].iloc[child]} its "
                        "required parents: a category has only categories as parents, and each "
                        "of their combinations needs some samples. Set score=gaussian."
                    )
        cost = arc_costs(variables, self.alphas(variables), score)
        cost[~known.allowed] = np.inf
        most = min(self.max_parents, max(variables.dof // _SAMPLES_PER_PARENT, 1))
        search, rng = Search(score, cost, known.required, known.start, most), context.rng("climb")
        prior = learnt_priors(self.evidence) | {(a, b): value for a, b, value in self.prior}
        if prior:
            self._climb_with_prior(search, prior, data, rng)
        else:
            search.run(self.tabu, self.starts - 1, rng)
        parents = search.parents
        if full := [k for k, own in enumerate(parents) if len(own) >= most]:
            names = listing(data.features["feature"].iloc[full], 3)
            note(f"{counted(len(full), 'node')} reached the limit of {most} parents: {names}.")
        pattern = Pattern.of_dag(parents, lambda a, b: cost[b, a] < cost[a, b])
        total = sum(score.local(child, own) for child, own in enumerate(parents))
        found = {"score": np.array([total]), "edges": np.array([sum(map(len, parents))])}
        details = {"search": found}
        if self.evidence:
            source, target = np.array(list(prior), object).T
            chances = np.array(list(prior.values()))
            details["prior"] = {"source": source, "target": target, "probability": chances}
        return replace(class_network(pattern, variables.corr), details=details)

    def scorer(self, variables: Variables, data: Data) -> Score:
        """Return the score of a node given its parents."""
        weight = math.log(variables.dof + 1) / 2
        if self.score == "gaussian":
            return Gaussian(variables.corr, variables.dof + 1, weight)
        codes = variables.codes(data, self.levels)
        if self.score != "mixed":
            return Multinomial(codes, weight, self.prior_samples if self.score == "bdeu" else None)
        discrete, values = categories(data), variables.rows * math.sqrt(data.n_samples - 1)
        return ConditionalGaussian(values, codes * discrete[:, None], discrete, weight)

    def _climb_with_prior(
        self,
        search: Search,
        prior: dict[tuple[str, str], float],
        data: Data,
        rng: np.random.Generator,
    ) -> None:
        """Climb the posterior with the strength averaged out, by expectation-maximisation."""
        child, parent, used = arc_places(data, tuple(prior))
        lean = np.array([2 * value - 1 for value in prior.values()])[used]
        plain, strength = search.cost[child, parent], self.prior_strength
        strength = _STRENGTHS.mean() if strength is None else strength
        for _ in range(_PRIOR_ROUNDS):
            search.cost[child, parent], tried = plain - strength * lean, strength
            search.rescore(np.unique(child).tolist())
            search.run(self.tabu, self.starts - 1, rng)
            if self.prior_strength is None:
                strength = _expected_strength(search.parents, child, parent, lean, plain)
            if abs(strength - tried) < 0.1:
                break
        note(f"The prior had the strength {tried:.1f}.")


def _expected_strength(
    parents: list[list[int]], child: Indices, parent: Indices, lean: Vector, cost: Vector
) -> float:
    held = np.array([a in parents[b] for a, b in zip(parent, child, strict=True)])
    odds = np.outer(_STRENGTHS, lean) - cost
    log_prior = _STRENGTHS * (lean @ held) - np.logaddexp(0, odds).sum(axis=1)
    return float(special.softmax(log_prior) @ _STRENGTHS)


def arc_costs(variables: Variables, alphas: Matrix, score: Score) -> Matrix:
    """Return what each arc must gain, beyond its BIC, for an unrelated pair to reach its level."""
    cost, level = variables.inflation(alphas), float(alphas.min())
    if isinstance(score, Gaussian):
        cost *= variables.critical(level) * score.n / 2
        cost -= score.weight
    else:
        tables = score.tables if isinstance(score, ConditionalGaussian) else score
        assert isinstance(tables, Multinomial)
        # A continuous node has one level here, and gains a mean and a variance for each other.
        free = np.where(tables.levels > 1, tables.levels - 1, 2)
        dof = np.outer(free, free)
        dof[np.ix_(tables.levels == 1, tables.levels == 1)] = 1
        cost *= special.chdtri(np.arange(1, dof.max() + 1), level)[dof - 1] / 2
        cost -= score.weight * dof
    return np.maximum(cost, 0, out=cost)


preset(
    "hill-climb",
    HillClimb(),
    "A Bayesian network by tabu search on a Gaussian, discrete or mixed score.",
)
