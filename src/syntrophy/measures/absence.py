"""Measures that wrap another, and change what it makes of absent taxa."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.pairs.masked import masked_correlations
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import EdgeKind
from syntrophy.core.method import Context
from syntrophy.core.settings import Settings
from syntrophy.measures.base import Measure, above_diagonal
from syntrophy.measures.compositional.composition import Compositional
from syntrophy.measures.corrected import Corrected, bias_variance, without_closure
from syntrophy.measures.correlation import Correlation, Kendall, Pearson, Spearman, cosines
from syntrophy.measures.information import Dependence, Mic
from syntrophy.measures.nulls.shuffling import standardised_p_values
from syntrophy.measures.nulls.student import t_test
from syntrophy.measures.nulls.tails import null_scores, two_sided
from syntrophy.measures.occurrence import Fisher, Phi
from syntrophy.measures.profiles import TaxonBrayCurtis
from syntrophy.measures.testability import (
    Test,
    detections,
    noted_untestable_pairs,
    occurrence_columns,
    shared_samples,
    untestable_pairs,
)
from syntrophy.prepare.adjust import residuals, unit_columns

Samples = Literal["all", "present", "presence"]

_SHUFFLES = 40  # the fewest with which a lone pair can be significant
_CALL_NANOSECONDS = 100_000  # to measure one pair on its own


class Wrapper(Measure):
    """Passes its questions on to another measure."""

    measure: Measure = Pearson()

    @property
    def kind(self) -> EdgeKind:  # type: ignore[override]
        """That of the wrapped measure."""
        return self.measure.kind

    @property
    def plain(self) -> Measure:
        """The wrapped measure, without any correction that needs the abundances of all taxa."""
        return self.measure.measure if isinstance(self.measure, Corrected) else self.measure

    @override
    def cost(self, job: Job) -> Cost:
        return self.measure.cost(job)

    @override
    def cost_of_tests(self, job: Job) -> Cost:
        return self.measure.cost_of_tests(job)

    @override
    def check(self, data: Data) -> None:
        self.measure.check(data)

    def _require_pairwise(self) -> None:
        if isinstance(self.measure, Compositional):
            raise InputError(
                f"The measure {self.measure.tag!r} needs the abundances of all taxa in all "
                "samples. To choose samples, use the method 'spearman' or 'pearson'."
            )


class TestableOnly(Wrapper):
    """Leave out the pairs for which an association of either sign could not be significant.

    Parameters
    ----------
    alpha
        The level of the single test that decides what could be significant.
    """

    citation = "Cougoul et al. (2019), PLoS ONE 14:e0200458."

    alpha: float = Field(default=0.05, gt=0, lt=1)

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        left_out = noted_untestable_pairs(data, fitting_test(self), self.alpha)
        matrix = self.measure.matrix(data, context)
        return np.where(left_out, matrix.max() if self.kind == "dissimilarity" else 0, matrix)

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector | None:
        p_values = self.measure.p_values(data, matrix, context)
        if p_values is None:
            return None
        left_out = untestable_pairs(data, fitting_test(self), self.alpha)
        left_out = left_out[above_diagonal(len(matrix))]
        if isinstance(self.measure, Mic):  # the pairs left out dilute its pooled null
            p_values = np.minimum(p_values / max(1 - left_out.mean(), 1e-12), 1)
        return np.where(left_out, np.nan, p_values)


class WherePresent(Wrapper):
    """Measure each pair only in the samples that hold both features.

    Parameters
    ----------
    min_samples
        Pairs that share fewer samples get no estimate.
    """

    min_samples: int = Field(default=10, ge=4)

    @override
    def cost(self, job: Job) -> Cost:
        each = 15 * job.samples if type(self.plain) in (Pearson, Spearman) else _CALL_NANOSECONDS
        return Cost(job.bytes_of(4, 4), job.seconds_of(1, 50, each))

    @override
    def cost_of_tests(self, job: Job) -> Cost:
        cost = self.cost(job)
        if isinstance(plain := self.plain, Dependence | TaxonBrayCurtis):
            shuffles = max(plain.permutations, _SHUFFLES)
            return Cost(cost.bytes, shuffles * job.seconds_of(0, 50, _CALL_NANOSECONDS / 3))
        return cost

    @override
    def check(self, data: Data) -> None:
        self._require_pairwise()
        if isinstance(self.measure, Phi):
            raise InputError(
                "Presence does not vary where both taxa are present. Use the method 'spearman'."
            )
        super().check(data)

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        identity, plain = np.eye(data.n_features), self.plain
        matrix = 1 - identity if self.kind == "dissimilarity" else identity
        if type(plain) in (Pearson, Spearman):
            matrix += self._correlations(data)[0]
        else:
            for j, k, pair in self._pairs(with_detection_curve(data)):
                matrix[j, k] = matrix[k, j] = plain.matrix(pair, context)[0, 1]
        if isinstance(self.measure, Corrected):
            measured = matrix != 0
            matrix = without_closure(matrix, data) * measured
        return matrix

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector | None:
        upper, plain = above_diagonal(len(matrix)), self.plain
        if isinstance(plain, Dependence | TaxonBrayCurtis):
            return self._shuffled_p_values(plain, data, context)
        if not isinstance(plain, Correlation):
            return None
        corrected = isinstance(self.measure, Corrected)
        if corrected and isinstance(plain, Kendall):  # tested by its linear part
            linear = self.changed({"measure.measure": Spearman()})
            rho = linear.matrix(data, context)
            return linear.p_values(data, rho * (rho * matrix > 0), context)
        if corrected or type(plain) in (Pearson, Spearman):
            dof = self._correlations(data)[1]
            if corrected:
                matrix = matrix / np.sqrt(1 + dof * bias_variance(data, data.values))
            return t_test(matrix[upper], np.where(dof > 0, dof, np.nan)[upper])
        p_values = np.full(matrix.shape, np.nan)
        for j, k, pair in self._pairs(data):
            p_values[j, k] = plain.p_values(pair, matrix[np.ix_((j, k), (j, k))], context)[0]
        return p_values[upper]

    def _shuffled_p_values(
        self, plain: Dependence | TaxonBrayCurtis, data: Data, context: Context
    ) -> Vector:
        found = detections(data)
        source, target = np.triu_indices(data.n_features, 1)
        tested = shared_samples(found, source, target) >= self.min_samples
        pairs = np.column_stack([source, target])[tested]

        def closeness(values: Matrix, inner: Context) -> Vector:
            shared = (values[:, ends][found[:, ends].all(axis=1)] for ends in pairs)
            if isinstance(plain, Dependence):
                return np.array([plain.pairs(both, inner)[0] for both in shared])
            return -np.array([plain.pairs(both)[0] for both in shared])

        p_values = np.full(len(tested), np.nan)
        if tested.any():
            observed = closeness(data.values, Context(context.seed))
            p_values[tested] = standardised_p_values(
                observed, closeness, data, max(plain.permutations, _SHUFFLES), context, among=found
            )
        return p_values

    def _correlations(self, data: Data) -> tuple[Matrix, Matrix]:
        columns, found = np.ascontiguousarray(data.values.T), detections(data)
        regressors = unit_columns(
            np.hstack([data.size_factors, with_detection_curve(data).covariates])
        )
        corr, dof = masked_correlations(
            columns,
            np.ascontiguousarray(found.T),
            np.argsort(columns if isinstance(self.plain, Spearman) else columns[:0], axis=1),
            np.ascontiguousarray(regressors.T),
            np.zeros(data.n_samples, np.int64) if data.subjects is None else data.subjects,
        )
        enough = (found.T.astype(float) @ found >= self.min_samples) & (dof > 2)
        return corr * enough, dof * enough

    def _pairs(self, data: Data) -> Iterator[tuple[int, int, Data]]:
        found = detections(data)
        for j, k in combinations(np.flatnonzero(found.sum(axis=0) >= self.min_samples), 2):
            rows = np.flatnonzero(found[:, j] & found[:, k])
            if len(rows) >= self.min_samples:
                pair = replace(data, values=data.values[:, [j, k]], present=found[:, [j, k]])
                pair = pair.take(rows)
                if residuals(pair).dof > 2:
                    yield int(j), int(k), pair


class Presence(Wrapper):
    """Measure association by presence alone: phi between taxa, point-biserial with the rest."""

    @override
    def check(self, data: Data) -> None:
        self._require_pairwise()
        super().check(data)

    @override
    def matrix(self, data: Data, context: Context) -> Matrix:
        return self.plain.matrix(as_presences(data), context)

    @override
    def p_values(self, data: Data, matrix: Matrix, context: Context) -> Vector | None:
        binary, plain = as_presences(data), self.plain
        if not isinstance(plain, Correlation):
            return plain.p_values(binary, matrix, context)
        errors, dof = residuals(binary, plain.scored(binary.values))
        scores = null_scores(cosines(errors), errors, data.size_factors, dof, data.subjects)
        return two_sided(scores[above_diagonal(len(matrix))])


def as_presences(data: Data) -> Data:
    """Return the data with 0 or 1 for each abundance, and the covariates that those need."""
    values = data.values.copy()
    for block in data.blocks:
        if block.holds_abundances:
            values[:, block.columns] = data.present[:, block.columns]
    return with_detection_curve(replace(data, values=values))


def with_detection_curve(data: Data) -> Data:
    """Add covariates for the curve along which detection rises with the size factor."""
    bends = [
        np.maximum(size[:, None] - np.quantile(size, [0.1, 0.3, 0.6]), 0)
        for size in data.size_factors.T
    ]
    return replace(data, covariates=np.hstack([data.covariates, *bends]))


def treating_absence(measure: Measure, samples: Samples, testable_only: bool) -> Measure:
    """Wrap a measure for a choice of samples, and for the testability filter."""
    if samples != "all":
        measure = (WherePresent if samples == "present" else Presence)(measure=measure)
    return TestableOnly(measure=measure) if testable_only else measure


def fitting_test(settings: Settings) -> Test:
    """Return the test whose limits hold for a measure, or for a method that has one."""
    parts = list(settings.parts())
    if any(isinstance(part, Fisher) for part in parts):
        return "fisher"
    return "phi" if any(isinstance(part, Phi | Presence) for part in parts) else "abundance"


def absence_columns(
    settings: Settings, data: Data, source: Indices, target: Indices
) -> dict[str, NDArray[Any]]:
    """Return ``testable`` and ``phi`` for a method's edges, and ``n`` if each has its own."""
    columns = occurrence_columns(data, source, target, fitting_test(settings))
    if any(isinstance(part, WherePresent) for part in settings.parts()):
        columns["n"] = shared_samples(detections(data), source, target)
    return columns
