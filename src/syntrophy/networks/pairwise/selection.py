"""Rules that choose edges from a matrix of all pairs."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np
from pydantic import Field, NonNegativeFloat, field_validator
from typing_extensions import override

from syntrophy._arrays import Mask, Matrix, Vector
from syntrophy._resample.engine import replicates
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.graph import Graph, NetworkEstimate, pair_number
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.core.settings import Settings
from syntrophy.core.significance import Correction, benjamini_hochberg, corrected
from syntrophy.measures.base import Measure, above_diagonal


class Selection(Settings):
    """Decides which pairs become edges."""

    @field_validator("correction", mode="before", check_fields=False)
    @classmethod
    def _in_any_case(cls, name: object) -> object:
        return name.lower() if isinstance(name, str) else name

    @abstractmethod
    def select(
        self, matrix: Matrix, measure: Measure, data: Data, context: Context
    ) -> NetworkEstimate:
        """Choose edges from the measure's matrix of all pairs."""

    @property
    def tests_pairs(self) -> bool:
        """Whether the rule works out p-values."""
        return False

    def cost(self, measure: Measure, job: Job) -> Cost:
        """Estimate what the rule takes beyond the measure's matrix."""
        return measure.cost_of_tests(job) if self.tests_pairs else Cost(0, 0)


class Threshold(Selection):
    """Keep the pairs whose association reaches a threshold in size.

    Parameters
    ----------
    at
        The threshold. A dissimilarity must not exceed it.
    p_values
        Also give each edge the measure's p-value, and its correction for multiple testing.
    """

    at: NonNegativeFloat = 0.3
    p_values: bool = False
    correction: Correction = "bh"

    @property
    @override
    def tests_pairs(self) -> bool:
        return self.p_values

    @override
    def select(
        self, matrix: Matrix, measure: Measure, data: Data, context: Context
    ) -> NetworkEstimate:
        graph = Graph.from_matrix(matrix, _reaches(matrix, measure, self.at), measure.kind)
        graph = graph.take(can_be_edge(graph.estimate, measure))
        if not self.p_values:
            return NetworkEstimate(graph, association=matrix)
        p_values = _own_p_values(matrix, measure, data, context)
        q_values = by_tables(partial(corrected, correction=self.correction), p_values, data)
        return _with_tests(graph, matrix, p_values, q_values)


class Significant(Selection):
    """Keep the pairs whose test passes after a correction for multiple testing.

    Each table, and each two tables, are corrected on their own.

    Parameters
    ----------
    alpha
        The limit on the corrected value: 0.05, or 0.2 for the local false discovery rate.
    correction
        "bh" and "by" control the false discovery rate; "bonferroni", "holm", "hochberg" and
        "hommel" the chance of any false edge. Also "adaptive-bh", "local-fdr" and "none".
    at
        An edge must also be at least this strong.
    """

    alpha: float | None = Field(default=None, gt=0, le=1)
    correction: Correction = "bh"
    at: NonNegativeFloat = 0.0

    @property
    @override
    def tests_pairs(self) -> bool:
        return True

    @property
    def level(self) -> float:
        """The limit on the corrected value."""
        return self.alpha or (0.2 if self.correction == "local-fdr" else 0.05)

    def test(self, matrix: Matrix, measure: Measure, data: Data, context: Context) -> Vector:
        """Return each pair's p-value, in ``np.triu_indices`` order."""
        return _own_p_values(matrix, measure, data, context)

    def q_values(self, p_values: Vector) -> Vector:
        """Correct one family of tests. A pair that cannot pass may get NaN."""
        if self.correction != "bh":
            return corrected(p_values, self.correction)
        # Only the p-values up to the level need sorting.
        q_values, small = np.full(len(p_values), np.nan), np.flatnonzero(p_values <= self.level)
        n_tests = int(np.count_nonzero(~np.isnan(p_values)))
        q_values[small] = benjamini_hochberg(p_values[small], n_tests)
        return q_values

    @override
    def select(
        self, matrix: Matrix, measure: Measure, data: Data, context: Context
    ) -> NetworkEstimate:
        p_values = self.test(matrix, measure, data, context)
        q_values = by_tables(self.q_values, p_values, data)
        graph = Graph.from_pairs(matrix, np.flatnonzero(q_values <= self.level), measure.kind)
        passed = can_be_edge(graph.estimate, measure)
        if self.at:
            passed &= _reaches(graph.estimate, measure, self.at)
        return _with_tests(graph.take(passed), matrix, p_values, q_values)


class Bootstrap(Significant):
    """Keep the pairs that stand out from features resampled independently of each other.

    Parameters
    ----------
    resamples
        No p-value can be smaller than 1 / (resamples + 1).
    """

    resamples: int = Field(default=1000, ge=19)

    @override
    def cost(self, measure: Measure, job: Job) -> Cost:
        peak, seconds = measure.cost(job)
        peak = job.workers * (peak + job.bytes_of(2, 1.5)) + job.bytes_of(0, 3)
        return Cost(peak, seconds and self.resamples * seconds)

    @override
    def test(self, matrix: Matrix, measure: Measure, data: Data, context: Context) -> Vector:
        pairs, (n_samples, n_features) = above_diagonal(len(matrix)), data.values.shape
        observed = matrix if measure.kind == "dissimilarity" else np.abs(matrix)
        bar = observed + (1e-12 if measure.kind == "dissimilarity" else -1e-12)

        def as_close(_: int, rng: np.random.Generator) -> Mask:
            cells = rng.integers(n_samples, size=data.values.shape) * n_features
            cells += np.arange(n_features)
            drawn = replace(data, values=data.values.take(cells), present=data.present.take(cells))
            return _reaches(measure.matrix(drawn, Context.within(rng)), measure, bar)

        hits, seed = np.ones(matrix.shape, np.int32), context.seed_for("bootstrap null")
        for reached in replicates(
            as_close, range(self.resamples), seed=seed, workers=context.workers, label="Resampling"
        ):
            hits += reached
        p_values = hits[pairs] / (self.resamples + 1)
        lost = (hits[pairs] == 1) & (corrected(p_values, self.correction) > self.level)
        if lost.any():
            note(
                f"No resample matched {counted(int(lost.sum()), 'pair')}, yet {self.resamples:,} "
                f"resamples are too few to make them significant among {len(p_values):,}. "
                "Raise select.resamples."
            )
        return p_values


def by_tables(correct: Callable[[Vector], Vector], p_values: Vector, data: Data) -> Vector:
    """Correct the p-values of all pairs in each chosen pair of tables. Other pairs get NaN."""
    if len(data.blocks) == 1 and data.chooses_all:
        return correct(p_values)
    q_values, upper = np.full(len(p_values), np.nan), above_diagonal(data.n_features)
    for first, second in data.table_pairs:
        inside, place = np.zeros(upper.shape, dtype=bool), (first.columns, second.columns)
        inside[place] = True if data.chooses_all else data.chosen_matrix[place]
        family = inside[upper]
        q_values[family] = correct(p_values[family])
    return q_values


def _reaches(matrix: Matrix, measure: Measure, bar: Matrix | float) -> Mask:
    return matrix <= bar if measure.kind == "dissimilarity" else (matrix >= bar) | (matrix <= -bar)


def can_be_edge(matrix: Matrix, measure: Measure) -> Mask:
    """Return which pairs can be edges at all: an association of zero is none."""
    return np.isfinite(matrix) & ((matrix != 0) | (measure.kind == "dissimilarity"))


def _own_p_values(matrix: Matrix, measure: Measure, data: Data, context: Context) -> Vector:
    p_values = measure.p_values(data, matrix, context)
    if p_values is None:
        *_, innermost = (part for part in measure.parts() if isinstance(part, Measure))
        raise InputError(
            f"The measure {innermost.tag!r} has no p-values as it is set, and the t-test holds "
            "only for correlations. Set select=bootstrap or select=threshold, or use the method "
            "'pearson'."
        )
    return p_values


def _with_tests(
    graph: Graph, matrix: Matrix, p_values: Vector, q_values: Vector
) -> NetworkEstimate:
    pair = pair_number(graph.source, graph.target, graph.n_nodes)
    columns = {"p_value": p_values[pair], "q_value": q_values[pair]}
    return NetworkEstimate(graph, columns, association=matrix)
