"""What the methods share that make a graph sparse by a penalty."""

from abc import abstractmethod
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from pydantic import Field, field_validator
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy.core.cost import Cost, Job
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.table import Table
from syntrophy.measures import Measure, Pearson
from syntrophy.measures.testability import noted_untestable_pairs
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.graphical.criteria import Candidates, best_of
from syntrophy.networks.graphical.pair_penalties import (
    ForcedZeros,
    KnownPairs,
    PairPenalties,
    PenaltyWeights,
    weights_of_tables,
)
from syntrophy.networks.graphical.path import PenaltyPath
from syntrophy.networks.graphical.tuning import Paths, Penalty, StARS, Tuning
from syntrophy.prepare import Clr, Mclr, Transform

EDGE_LISTS = 0.06
"""The memory of the edges along one path, in matrices of pairs."""


class Penalised(NetworkMethod):
    """A method that keeps the edges which survive a penalty.

    Parameters
    ----------
    penalty
        A number, or a rule that chooses one: "stars", "ebic" or "cross-validation".
    penalty_weights
        Multiples of the penalty for some pairs, by feature id: a square DataFrame, rows of
        (source, target, weight), or a file of either. Other pairs have 1.
    forced_zeros
        Pairs that cannot be edges: rows of (source, target), a square DataFrame that is true for
        them, or a file of either.
    known, known_weight
        Interactions known beforehand, given like ``forced_zeros``, and their multiple of the
        penalty. Of several multiples, EBIC or cross-validation chooses one; else the first is used.
    table_weights
        Multiples of the penalty by pair of tables: "taxa:metabolites", "taxa:taxa", or "between".
    testable_only
        Also force to zero the pairs too rare for both signs of association to be significant.
    refit
        Let the penalty only select the edges, and estimate them by least squares. EBIC then judges
        these unshrunken fits.
    """

    matrices_per_path: ClassVar[int] = 1

    transform: Transform = Clr()
    penalty: Tuning | Penalty = StARS()
    penalty_weights: PenaltyWeights = ()
    forced_zeros: ForcedZeros = ()
    known: KnownPairs = ()
    known_weight: Candidates = (0.5, 1.0, 0.25)
    table_weights: dict[str, Penalty] = Field(default_factory=dict)
    testable_only: bool = False
    refit: bool = False

    def __init__(self, /, **settings: Any) -> None:
        if "select" in settings and "select" not in type(self).model_fields:
            raise InputError(
                "The penalty selects this method's edges, and their shrunken estimates have no "
                "valid test. Set 'penalty', or use the method 'direct', which tests each edge."
            )
        super().__init__(**settings)

    @field_validator("penalty", mode="wrap")
    @classmethod
    def _number_or_rule(cls, value: Any, handler: Any) -> Any:
        try:
            number = float(value)
        except (TypeError, ValueError):
            return handler(value)
        if not 0 < number < np.inf:
            raise ValueError("it must be a number above 0, or a rule such as 'stars'")
        return number

    @abstractmethod
    def path(self, data: Data, context: Context, weights: Matrix | None) -> PenaltyPath:
        """Set up the problem of these samples."""

    def pair_weights(self, data: Data) -> Matrix | None:
        """Return each pair's multiple of the penalty, infinite for a forced zero; None if all 1.

        This is called once for each fit, and the subsamples of its tuning share the answer. So
        constraints that follow from the data belong here too.
        """
        listed = self.penalty_weights or self.forced_zeros or self.known
        if not (listed or self.table_weights or self.testable_only):
            return None
        weights = self._given_pairs.matrix(data)
        if self.known:
            known = (self._known_pairs.matrix(data) == 0) & (weights < np.inf)
            weights[known] *= self.known_weight[0]
        if self.table_weights:
            weights *= weights_of_tables(self.table_weights, data)
        if self.testable_only:
            weights[noted_untestable_pairs(data)] = np.inf
        return weights

    @override
    def cost(self, job: Job) -> Cost:
        paths = self.paths(job)
        matrices = self.matrices_per_path * paths.held + self.matrix_copies * paths.at_once
        return Cost(job.bytes_of(self.table_copies, matrices + EDGE_LISTS * paths.solved))

    def paths(self, job: Job) -> Paths:
        """Say how many problems a fit of this size sets up."""
        if isinstance(self.penalty, Tuning):
            return self.penalty.paths(job, job.bytes_of(matrices=self.matrices_per_path))
        return Paths(1, 1, 1, job.samples)

    @cached_property
    def _given_pairs(self) -> PairPenalties:
        return PairPenalties(self.penalty_weights, self.forced_zeros)

    @cached_property
    def _known_pairs(self) -> PairPenalties:
        return PairPenalties(tuple((a, b, 0.0) for a, b in self.known), (), "known")

    @override
    def check(self, data: Data) -> None:
        if data.n_features < 2:
            raise InputError("A network needs two features or more. Loosen the filter.")
        if self.penalty_weights or self.forced_zeros:
            self._given_pairs.check(data)
        if self.known:
            self._known_pairs.check(data)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        def fit(weight: float) -> NetworkEstimate:
            return self.model_copy(update={"known_weight": (weight,)})._tuned(data, context)

        if self.known:
            return best_of("known_weight", self.known_weight, fit)
        return self._tuned(data, context)

    def _tuned(self, data: Data, context: Context) -> NetworkEstimate:
        weights = self.pair_weights(data)

        def path_of(part: Data, context: Context) -> PenaltyPath:
            path = self.path(part, context, weights)
            path.refit = self.refit
            path.n_bytes = 8 * self.matrices_per_path * data.n_features**2
            return path

        if isinstance(self.penalty, Tuning):
            return self.penalty.fit(path_of, data, context)
        return NetworkEstimate(path_of(data, context).final(self.penalty))


class OnCorrelations(Penalised):
    """A penalised method that works from any correlation matrix.

    Parameters
    ----------
    measure
        Source of the correlation matrix.
    """

    measure: Measure = Pearson()

    @field_validator("measure")
    @classmethod
    def _is_correlation(cls, measure: Measure) -> Measure:
        if not measure.is_correlation:
            raise InputError(
                f"{cls.tag!r} needs a positive semidefinite correlation matrix, which the measure "
                f"{measure.tag!r} does not give. Use 'pearson' or 'latent-rank'."
            )
        return measure

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        transform = super().transform_for(name, table)
        # Dividing absolute abundances by their sample's mean would discard what was measured.
        absolute = not table.compositional and name not in self.per_table
        return self.continuous if absolute and isinstance(transform, Mclr) else transform

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        self.measure.check(data)

    def correlations(self, data: Data, context: Context) -> Matrix:
        """Return the measure's matrix, in which an absent feature correlates with nothing."""
        corr = self.measure.matrix(data, context)
        # With a pseudocount, the log-ratios of absent features vary together.
        if not (found := data.present.any(axis=0)).all():
            corr[~found] = corr[:, ~found] = 0.0
            np.fill_diagonal(corr, 1.0)
        return corr
