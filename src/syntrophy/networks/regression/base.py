"""What all regression networks share: who predicts whom, and which responses are worth fitting."""

from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
from pydantic import Field, model_validator
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, listing, unknown
from syntrophy.core.graph import NetworkEstimate
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.core.table import Table
from syntrophy.networks.base import NetworkMethod
from syntrophy.networks.graphical.pair_penalties import ForcedZeros, PairPenalties, PenaltyWeights
from syntrophy.networks.regression.evidence import associated_responses
from syntrophy.networks.regression.sides import Sides
from syntrophy.prepare import Filter, Transform
from syntrophy.prepare.depth_aware import DepthAware
from syntrophy.prepare.pipeline import PreparedBlock
from syntrophy.prepare.scores import CensoredScores, normal_scores
from syntrophy.prepare.traits import Names
from syntrophy.prepare.transforms import Transformed

MAX_PAIRS = 50_000_000


class Regression(NetworkMethod):
    """A method whose edges lead from predictors to responses.

    Parameters
    ----------
    predictors, responses
        Names of tables or of features. By default the last table, which is the traits if any are
        named, responds to all the others; in a single table each feature responds to the rest.
    """

    needs_two_sides: ClassVar[bool] = False
    """Whether no feature may be both a predictor and a response."""

    filter: Filter = Filter(min_samples=5)
    transform: Transform = DepthAware()
    continuous: Transform = CensoredScores()
    predictors: Names = ()
    responses: Names = ()

    @model_validator(mode="after")
    def _can_match_pairwise(self) -> Self:
        if self.match == "pairwise" and (self.needs_two_sides or self.predictors or self.responses):
            raise InputError(
                f"With these settings {self.tag!r} needs the samples that all tables share. Leave "
                "out match=pairwise, or use 'lasso' with the table of responses given last."
            )
        return self

    @abstractmethod
    def regress(self, sides: Sides, context: Context) -> NetworkEstimate:
        """Fit the method. There are predictors and responses, and every one varies."""

    def roles(self, data: Data) -> tuple[Mask, Mask]:
        """Return which features predict, and which respond."""
        predicts, responds = named(data, self.predictors), named(data, self.responses)
        one_side = len(data.blocks) == 1 or data.pairs == "within"
        if not self.responses:
            last = data.table_of == len(data.blocks) - 1
            responds = ~predicts if self.predictors else last | one_side
        if not self.predictors:
            predicts = ~responds
            # Responses within a table are still to be predicted by the rest of it.
            predicts |= one_side and not (self.needs_two_sides and self.responses)
        return predicts, responds | (not responds.any() and not self.responses)

    @override
    def check(self, data: Data) -> None:
        known = [*(block.name for block in data.blocks), *data.features["feature"]]
        for name in (*self.predictors, *self.responses):
            if not named(data, (name,)).any():
                where = "the data analysed (name metadata columns in the setting traits)"
                raise unknown("table or feature", name, known, where)
        predicts, responds = self.roles(data)
        if not predicts.any() or (self.needs_two_sides and (predicts & responds).any()):
            raise InputError(
                f"The method {self.tag!r} needs predictors apart from its responses. Give a second "
                "table, name metadata columns in the setting traits, or use 'lasso'."
            )
        if int(predicts.sum()) * int(responds.sum()) > MAX_PAIRS:
            raise InputError(
                f"{predicts.sum():,} predictors and {responds.sum():,} responses make more than "
                f"{MAX_PAIRS:,} pairs. Keep fewer features with filter.top."
            )
        chosen = self.predictors or self.responses
        if len(data.blocks) > 1 and self.match == "shared" and not chosen:
            first, second = (
                listing(data.features["table"][r].unique()) for r in (predicts, responds)
            )
            note(
                f"The predictors are {first} and the responses {second}; see the setting responses."
            )

    @override
    def fitted(self, data: Data, context: Context) -> NetworkEstimate:
        method = self
        if data.measured is not None:  # each pair of tables must keep the roles it has in the whole
            ids = (data.features["table"] + ":" + data.features["feature"]).to_numpy()
            predictors, responses = (tuple(ids[role]) for role in self.roles(data))
            method = self.model_copy(update={"predictors": predictors, "responses": responses})
        return NetworkMethod.fitted(method, data, context)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        varies = np.fmax.reduce(data.values, axis=0) > np.fmin.reduce(data.values, axis=0)
        for block in data.blocks:
            if block.holds_abundances:
                varies[block.columns] &= data.occurrences[block.columns] > 0
        predictors, responses = (np.flatnonzero(role & varies) for role in self.roles(data))
        sides = Sides(data, predictors, responses)
        if not sides.allowed.any():
            return no_edges(sides)
        if n_filled := int(np.isnan(data.values[:, predictors]).sum()):
            note(f"{counted(n_filled, 'missing value')} of predictors took their feature's mean.")
        return self.regress(sides, context)


class Screened(Regression):
    """A regression that is tuned to predict, and so first sets unrelated responses aside.

    Parameters
    ----------
    fdr
        Fit only the responses that are associated with some predictor at this false discovery
        rate. Tuning alone gives some edges to a response that has none; 1 fits every response.
    """

    fdr: float = Field(default=0.05, gt=0, le=1)

    def screened(self, sides: Sides) -> Sides:
        """Return the sides without the responses that show no association."""
        if self.fdr == 1:
            return sides
        kept = associated_responses(sides, self.fdr)
        note(
            "Only responses associated with some predictor at a false discovery rate of "
            f"{self.fdr:g} were fitted: {kept.sum():,} of {len(kept):,}. Set fdr=1 to fit all."
        )
        return sides.only(kept)


class WithPriors(Screened):
    """A penalised regression that can be told of likely and impossible edges.

    Parameters
    ----------
    penalty_weights, forced_zeros
        Factors on the penalty of particular pairs, where 0 marks a known edge, and pairs that may
        have none. Each is a file, a DataFrame or a list, as for the graphical methods.
    """

    penalty_weights: PenaltyWeights = ()
    forced_zeros: ForcedZeros = ()

    @cached_property
    def _given_pairs(self) -> PairPenalties:
        return PairPenalties(self.penalty_weights, self.forced_zeros)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        if self.penalty_weights or self.forced_zeros:
            self._given_pairs.check(data)

    def weights(self, sides: Sides) -> Matrix:
        """Return the factor on the penalty of each predictor and response."""
        given: Matrix | float = 1.0
        if self.penalty_weights or self.forced_zeros:
            given = self._given_pairs.matrix(sides.data)[np.ix_(sides.predictors, sides.responses)]
        return np.where(sides.allowed, given, np.inf)


class Reads(DepthAware):
    """Keep counts as they are for a count model, and estimate each sample's size factor."""

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        return super().apply(table, columns, context)._replace(values=table.dense(columns))


def scored(sides: Sides) -> tuple[Sides, Mask]:
    """Return the sides with counts as normal scores, and which responses were counts."""
    data, values = sides.data, sides.data.values.copy()
    is_count = np.zeros(data.n_features, bool)
    for block in data.blocks:
        if isinstance(block, PreparedBlock) and isinstance(block.transform, Reads):
            reads, is_count[block.columns] = values[:, block.columns], True
            logs = np.log(np.maximum(reads, 0.999))
            if block.size_factor is not None:
                logs -= data.size_factors[:, [block.size_factor]]
            values[:, block.columns] = normal_scores(logs, reads == 0)
    return replace(sides, data=replace(data, values=values)), is_count[sides.responses]


def no_edges(sides: Sides) -> NetworkEstimate:
    """Return the network without edges."""
    return sides.network(np.zeros(sides.allowed.shape), np.zeros(sides.allowed.shape, bool))


def named(data: Data, names: tuple[str, ...]) -> Mask:
    """Return the features with these ids, as ``table:id`` too, or of these tables or traits."""
    if not names:
        return np.zeros(data.n_features, bool)
    wanted, features = set(names), data.features
    return np.array(
        [
            not wanted.isdisjoint((table, name, f"{table}:{name}", name.partition("=")[0]))
            for table, name in zip(features["table"], features["feature"], strict=True)
        ]
    )
