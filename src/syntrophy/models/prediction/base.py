"""The one cross-validation that judges every predictor."""

from abc import abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar

import numpy as np
from pydantic import ConfigDict, Field
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._resample.engine import in_parallel, replicates
from syntrophy.core.data import Data
from syntrophy.core.effects import EffectsEstimate
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, Returns
from syntrophy.core.notes import note, notes_about
from syntrophy.core.table import Table
from syntrophy.factors.preparation import LogRatios, repeatable
from syntrophy.models.prediction import tables
from syntrophy.models.prediction.folds import Fold, prepared_part, table_of
from syntrophy.models.prediction.outcome import at_one_depth, dealt, target_of
from syntrophy.models.prediction.performance import Predictions, measures
from syntrophy.models.prediction.reduce import Reduction
from syntrophy.models.prediction.target import Target
from syntrophy.prepare.adjust import centred_basis, unit_columns
from syntrophy.prepare.filters import Filter
from syntrophy.prepare.pipeline import PreparedMethod
from syntrophy.prepare.traits import Names
from syntrophy.prepare.transforms import Raw, Transform


class _Later(Raw):
    """Leave the values for each fold to prepare."""


@dataclass(frozen=True, eq=False)
class Learnt:
    """What a model makes of a fold's tested samples.

    Attributes
    ----------
    scores
        Shaped as ``Target.values``. Either they estimate those, or the classes were ``balanced``:
        then the highest score wins, and the second of two classes if its score is positive.
    weights
        Coefficients, or one column of importances, with a row for each column of the fold.
    """

    scores: Matrix
    weights: Matrix | None = None
    scale: str = ""
    balanced: bool = False
    linear: bool = True
    tuned: Mapping[str, float] = field(default_factory=dict)
    converged: bool = True


class Predictor(PreparedMethod):
    """A model of an outcome, judged by cross-validation.

    Parameters
    ----------
    outcome, formula
        The metadata column to predict, under either name.
    classes
        The classes to use, in order: of two, the second is the one whose score is given. Or true,
        to take all the outcome's values as classes even if they are numbers.
    reduce
        What is done to each table before they are joined: "components", "strongest", "screen" or
        "mixture".
    folds
        The number of folds in which performance is measured.
    alone
        Whether each of several tables is also tried on its own.
    permutations
        How often to repeat all of it with outcomes permuted, for p-values of the performance.
    log
        Whether to take logs of tables of measurements; by default, if they are skewed.
    match_depth
        Whether to thin the reads where samples' sizes clearly follow the outcome.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)
    returns: ClassVar[Returns] = "effects"

    outcome: str | None = None
    formula: str | None = None
    classes: bool | Names = Field(default=False, union_mode="left_to_right")
    reduce: Reduction | None = None
    folds: int = Field(default=5, ge=2, le=100)
    alone: bool = True
    permutations: int = Field(default=0, ge=0, le=100_000)
    log: bool | None = None
    match_depth: bool = True
    filter: Filter = Filter(min_samples=3, min_prevalence=0.1, min_relative_depth=0.02)
    transform: Transform = LogRatios()

    @abstractmethod
    def learn(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        """Fit and tune the model on the training samples, and score the others."""

    def completed(self, fold: Fold, context: Context) -> Fold:
        """Return the fold with whatever else can be learnt without the outcome."""
        return fold

    @override
    def metadata_columns(self) -> tuple[str, ...]:
        names = {name.strip("`") for name in (self.outcome, self.formula) if name}
        if len(names) != 1:
            raise InputError("Name the one metadata column to predict: --set outcome=diagnosis.")
        if {name.casefold() for name in names} & {name.casefold() for name in self.traits}:
            raise InputError("The outcome cannot predict itself. Take it out of the traits.")
        return tuple(names)

    @override
    def filter_for(self, name: str) -> Filter:
        # Only what no fold could keep is set aside beforehand.
        return Filter(min_samples=super().filter_for(name).min_samples)

    @override
    def transform_for(self, name: str, table: Table) -> Transform:
        return _Later()

    @override
    def estimate(self, data: Data, context: Context) -> EffectsEstimate:
        data, target, names = target_of(data, self.metadata_columns()[0], self.classes)
        fold_of = dealt(target, names, self.folds, context.rng("folds"))
        if self.match_depth:
            data = at_one_depth(data, target, context.rng("matching"))
        everyone, count = np.arange(data.n_samples), fold_of.max() + 1
        standard, whole = self._prepared(data, everyone, everyone, context)
        for part in standard.parts:
            if not len(part.columns):
                table = data.blocks[part.table].name
                raise InputError(f"No feature of {table!r} passes the filter. Loosen it.")
        rng = context.rng("whole")
        whole = self._reduced(whole, target, rng)
        final = self._learnt(whole, target, rng)

        def prepared(number: int) -> Fold:
            rows, held = np.flatnonzero(fold_of != number), np.flatnonzero(fold_of == number)
            return self._prepared(data, rows, held, Context(context.seed_for(f"fold {number}")))[1]

        sets = [list(range(len(data.blocks)))]
        sets += [[k] for k in sets[0]] if self.alone and len(data.blocks) > 1 else []
        folds = list(in_parallel(prepared, range(count), workers=context.workers))
        fits = list(
            replicates(
                lambda number, rng: self._tried(folds[number], sets, target, rng),
                range(count),
                seed=context.seed_for("learning"),
                workers=context.workers,
                label="Cross-validating",
            )
        )
        if not all(fit.converged for fit in [final, *(fit for own in fits for _, fit in own)]):
            note("Not every fit converged, so the performance may be understated.")
        labels = [" + ".join(data.blocks[k].name for k in own) for own in sets]
        found = _gathered(fits, target)
        scored = [measures(target, own, fold_of) for own in found]
        null = self._permuted(folds, sets, target, fold_of, context)
        tuned = {"all": [final.tuned]} | {
            str(k): [fit.tuned for _, fit in own] for k, own in enumerate(fits, start=1)
        }
        details = {
            "performance": tables.performance(labels, scored, target, null),
            "comparison": tables.comparison(labels, scored, target),
            "predictions": tables.predictions(data, labels, found, target, names, fold_of),
            "tuning": tables.tuning(labels, tuned),
        }
        weights = _on_features(whole, final)
        in_folds = [_on_features(*own[0]) for own in fits]
        scale = final.scale
        if weights is None:
            weights, scale = np.zeros((data.n_features, final.scores.shape[1])), tables.CORRELATION
            scores = unit_columns(final.scores - final.scores.mean(axis=0))
            weights[standard.columns] = unit_columns(standard.train).T @ scores
        terms = tables.terms(self.metadata_columns()[0], names, weights.shape[1])
        return EffectsEstimate(
            tables.effects(standard.columns, weights, in_folds, terms, final.converged),
            details={name: table for name, table in details.items() if len(table)},
            scales={"count": scale},
        )

    def _prepared(
        self, data: Data, rows: Indices, held: Indices, context: Context
    ) -> tuple[Fold, Fold]:
        """Return a fold's standardised features, and all that is made of them without outcomes."""
        parts = []
        for k, block in enumerate(data.blocks):
            transform = repeatable(super().transform_for(block.name, table_of(data, k)))
            steps = super().filter_for(block.name), transform
            with notes_about(block.name if len(data.blocks) > 1 else None):
                parts.append(prepared_part(data, k, rows, held, steps, self.log))
        standard = Fold(data, rows, held, parts)
        fold = self.completed(standard, context)
        return standard, fold if self.reduce is None else self.reduce.blind(fold)

    def _reduced(self, fold: Fold, target: Target, rng: np.random.Generator) -> Fold:
        return fold if self.reduce is None else self.reduce.guided(fold, target, rng)

    def _learnt(self, fold: Fold, target: Target, rng: np.random.Generator) -> Learnt:
        if any(part.train.size for part in fold.parts):
            return self.learn(fold, target, rng)
        return nothing_learnt(fold, target)

    def _tried(
        self, fold: Fold, sets: list[list[int]], target: Target, rng: np.random.Generator
    ) -> list[tuple[Fold, Learnt]]:
        """Fit each set of tables. Only the training samples' outcomes go further than this."""
        known = target.take(fold.rows)
        fold = self._reduced(fold, known, rng)
        chosen = [replace(fold, parts=[fold.parts[k] for k in own]) for own in sets]
        return [(own, self._learnt(own, known, rng)) for own in chosen]

    def _permuted(
        self,
        folds: list[Fold],
        sets: list[list[int]],
        target: Target,
        fold_of: Indices,
        context: Context,
    ) -> Any:
        """Return the values of the measures, by permutation, set of tables and measure."""
        scheme, holder = target.relabelling(fold_of)

        def once(_: int, rng: np.random.Generator) -> list[list[float]]:
            permuted = target.as_of(holder[scheme.draw(rng)])
            found = _gathered([self._tried(own, sets, permuted, rng) for own in folds], permuted)
            return [[m.value for m in measures(permuted, own, fold_of).values()] for own in found]

        seed, numbers = context.seed_for("permutations"), range(self.permutations)
        values = replicates(
            once, numbers, seed=seed, workers=context.workers, label="Permuting", isolated=True
        )
        return np.array(list(values))


def nothing_learnt(fold: Fold, target: Target) -> Learnt:
    """Return the model without features, which predicts the training mean."""
    usual = target.values.mean(axis=0)
    weights = np.zeros((sum(part.train.shape[1] for part in fold.parts), len(usual)))
    note("No feature was selected, so the model of all samples is empty.")
    return Learnt(np.tile(usual, (len(fold.held), 1)), weights, "coefficient")


def _gathered(fits: list[list[tuple[Fold, Learnt]]], target: Target) -> list[Predictions]:
    """Put the folds' predictions together, for each set of tables."""
    gathered, blocks = [], target.strata[:, None] == np.unique(target.strata)[1:]
    known = centred_basis(np.hstack([fits[0][0][0].data.covariates, blocks]))
    for own in zip(*fits, strict=True):
        scores, usual = np.empty((2, *target.values.shape))
        balanced = np.empty((len(scores), 1), bool)
        for fold, learnt in own:
            scores[fold.held], balanced[fold.held] = learnt.scores, learnt.balanced
            usual[fold.held] = target.values[fold.rows].mean(axis=0)
        if known.size:
            _remove_covariates(scores, known, [fold.held for fold, _ in own])
        lead = np.where(balanced, scores, scores / usual.clip(1e-12) - 1)  # as if equally common
        classes = lead.argmax(axis=1) if target.n_classes > 2 else (lead[:, 0] > 0).astype(np.int64)
        gathered.append(Predictions(scores, classes, usual))
    return gathered


def _remove_covariates(scores: Matrix, known: Matrix, folds: list[Indices]) -> None:
    """Take out what trees and kernels recover of covariates from the features adjusted for them.

    All folds together say which mix of the covariates that is, and each fold how much of it.
    """
    centred = np.empty_like(scores)
    for held in folds:
        moved = scores[held] - scores[held[0]]  # so that equal scores stay exactly equal
        centred[held] = moved - moved.mean(axis=0)
    mix = known @ (known.T @ centred)
    for held in folds:
        unit = unit_columns(mix[held] - mix[held].mean(axis=0))
        scores[held] -= unit * (unit * centred[held]).sum(axis=0)


def _on_features(fold: Fold, learnt: Learnt) -> Matrix | None:
    """Return the weights of all the data's features, if the model's can be traced to them."""
    if learnt.weights is None:
        return None
    weights = np.zeros((fold.data.n_features, learnt.weights.shape[1]))
    ends = np.cumsum([part.train.shape[1] for part in fold.parts])[:-1]
    for part, own in zip(fold.parts, np.split(learnt.weights, ends), strict=True):
        if part.axes is not None and not (learnt.linear and part.axes.size):
            return None
        weights[part.columns] = own if part.axes is None else part.axes @ own
    return weights
