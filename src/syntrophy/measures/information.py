"""Measures of any dependence, whatever its shape or sign."""

from abc import abstractmethod
from collections.abc import Iterator
from typing import ClassVar

import numpy as np
from pydantic import Field, PositiveInt
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.bands import by_bands
from syntrophy._resample.engine import in_parallel
from syntrophy._solvers.pairs.information import (
    grid_scores,
    in_bins,
    mutual_information,
    sorted_runs,
)
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.measures.base import Measure, above_diagonal
from syntrophy.measures.demands import require_no_design
from syntrophy.measures.nulls.shuffling import (
    pooled_p_values,
    shuffles,
    shuffling_cost,
    standardised_p_values,
)

_RESOLUTION = 40


def _sorted(values: Matrix) -> tuple[Indices, Indices, Indices]:
    columns = np.ascontiguousarray(values.T)
    order = np.argsort(columns, axis=1)
    return order, *sorted_runs(columns, order)


def _k_log_k(n: int) -> Vector:
    return special.xlogy(np.arange(n + 1.0), np.arange(n + 1.0))


class Dependence(Measure):
    """Is never negative, and is tested by shuffling."""

    permutations: int

    @abstractmethod
    def of(self, values: Matrix, context: Context) -> Matrix:
        """Return the measure of all pairs of columns."""

    def pairs(self, values: Matrix, context: Context) -> Vector:
        """Return the measure in ``np.triu_indices`` order."""
        return self.of(values, context)[above_diagonal(values.shape[1])]

    @override
    def cost_of_tests(self, job: Job) -> Cost:
        return shuffling_cost(self.cost(job), self.permutations, job)

    @override
    def check(self, data: Data) -> None:
        require_no_design(data, f"The measure {self.tag!r}")
        if np.isnan(data.values).any():
            raise InputError(
                f"The measure {self.tag!r} cannot take missing values. Use the method 'spearman'."
            )

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        return self.of(data.values, context)


class MutualInformation(Dependence):
    """Measure dependence by mutual information, in nats.

    Parameters
    ----------
    bins
        The number of bins of equal frequency; by default the cube root of the number of
        samples. Tied values, such as zeros, share a bin.
    permutations
        Shuffles behind the p-values, pooled over all pairs.
    """

    citation = "Shannon (1948), Bell Syst Tech J 27:379."
    max_nodes = 20_000

    bins: int | None = Field(default=None, ge=2, le=1_000)
    permutations: int = Field(default=100, ge=12)

    @override
    def cost(self, job: Job) -> Cost:
        return Cost(job.bytes_of(4), job.seconds_of(10, 40, 10))

    @override
    def of(self, values: Matrix, context: Context) -> Matrix:
        bins = self.bins or max(round(len(values) ** (1 / 3)), 2)
        table = _k_log_k(len(values))
        binned, shared = in_bins(*_sorted(values), bins, table), np.zeros((values.shape[1],) * 2)
        by_bands(
            lambda first, stop: mutual_information(first, stop, *binned, table, shared),
            len(shared),
            context.workers,
        )
        return shared

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        observed = matrix[above_diagonal(len(matrix))]
        return standardised_p_values(observed, self.pairs, data, self.permutations, context)


class Mic(Dependence):
    """Measure dependence by the maximal information coefficient.

    Parameters
    ----------
    exponent
        A grid has at most n ** exponent cells.
    clumps
        The search for x columns considers at most ``clumps * x`` places to cut.
    permutations
        Shuffles behind the p-values, pooled over all pairs. Each costs as much as the measure.
        More are drawn while a few pairs beat all of them.
    """

    tag: ClassVar[str] = "mic"
    citation = "Reshef et al. (2011), Science 334:1518."
    max_nodes = 5_000

    exponent: float = Field(default=0.6, gt=0, le=1)
    clumps: PositiveInt = 15
    permutations: PositiveInt = 4

    @override
    def cost(self, job: Job) -> Cost:
        # Fitted to 100 to 1,000 samples. Tied zeros leave fewer places to cut.
        each = 1.35 * (job.samples**self.exponent) ** 3.67 * (0.3 + job.prevalence)
        return Cost(job.bytes_of(3, 3), job.seconds_of(0, 40, each))

    @override
    def of(self, values: Matrix, context: Context) -> Matrix:
        n, p = values.shape
        arguments = (*_sorted(values), max(n**self.exponent, 4.0), self.clumps, _k_log_k(n))
        rows = in_parallel(lambda j: grid_scores(j, *arguments), range(p), workers=context.workers)
        scores = np.array(list(rows))
        return np.clip(np.maximum(scores, scores.T) + np.eye(p), 0, 1)

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector:
        observed = matrix[above_diagonal(len(matrix))]
        return pooled_p_values(observed, self._nulls(observed, data, context))

    def _nulls(self, observed: Vector, data: Data, context: Context) -> Iterator[Vector]:
        """Shuffle in rounds, until the number of shuffles no longer limits the best pairs.

        After b shuffles, k pairs that beat them all have a q-value of 1 / (b k) at best.
        """
        highest, unbeaten, done = -np.inf, 1, 0
        while unbeaten and unbeaten * done < _RESOLUTION:
            for null in shuffles(self.pairs, data, range(done, done + self.permutations), context):
                highest = max(highest, null.max())
                yield null
            done += self.permutations
            unbeaten = int(np.count_nonzero(observed > highest + 1e-12))
