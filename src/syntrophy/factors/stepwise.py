"""Find factors one at a time, each tuned and judged on held-out samples, then deflate."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal, NamedTuple

import numpy as np
from scipy.linalg import get_blas_funcs

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._resample.engine import in_parallel
from syntrophy._solvers.low_rank.axes import Axes, compact, leading_axes, on_features
from syntrophy._solvers.low_rank.cross_block import Weights
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context
from syntrophy.core.notes import note
from syntrophy.factors.base import LEAST_FACTORS, Columns, factor_names
from syntrophy.factors.evidence import LEVEL, Judge, Split, as_columns, folds_of, splits
from syntrophy.factors.preparation import Tables
from syntrophy.factors.principal import Validated

Deflation = Literal["scores", "weights", "regression"]

# A further factor must explain this much more of a held-out outcome's variance, and its gain must
# exceed its standard error.
_LEAST_GAIN = 0.01


class Remainder:
    """What the factors so far have left of the tables, in training and in held-out samples."""

    def __init__(self, split: Split) -> None:
        self.held, self.train, self.test = split
        self._sizes = [np.linalg.norm(table) for table in self.train]
        self.weights: list[list[Vector]] = [[] for _ in self.train]
        self.loadings: list[list[Vector]] = [[] for _ in self.train]

    @property
    def precision(self) -> tuple[float, int]:
        """A tolerance and the most rounds. Only the fit to all samples must be precise."""
        return (1e-3, 20) if self.held.any() else (1e-14, 2000)

    @cached_property
    def axes(self) -> list[Axes]:
        """The principal axes of each table, as it was when they were first asked for."""
        return [leading_axes(table, min(table.shape)) for table in self.train]

    def on_axes(self, b: int, count: int) -> Matrix:
        """Return what is left of a table on its first axes, in which all weights so far lie."""
        left, sizes, right = (part[..., :count] for part in self.axes[b])
        turned = left * sizes
        for weight, loading in zip(self.weights[b], self.loadings[b], strict=True):
            turned -= np.outer(turned @ (weight @ right), loading @ right)
        return turned

    def is_spent(self) -> bool:
        """Say whether some table holds nothing more."""
        left = [np.linalg.norm(table) for table in self.train]
        return bool(np.any(np.array(left) <= 1e-4 * np.array(self._sizes)))

    def deflate(self, weights: list[Vector], how: Deflation, along: list[Vector]) -> None:
        """Take one factor out. By "weights", each table loses it ``along`` these vectors."""
        scores = [
            (train @ own.astype(train.dtype), test @ own.astype(train.dtype))
            for train, test, own in zip(self.train, self.test, weights, strict=True)
        ]
        for b, own in enumerate(weights):
            fitted, held_out = scores[0 if how == "regression" else b]
            if how == "weights":
                loading = along[b] / max(float(along[b] @ own), 1e-30)
            else:
                loading = fitted @ self.train[b] / max(float(fitted @ fitted), 1e-30)
            self.train[b] = _less_outer(self.train[b], fitted, loading)
            self.test[b] = _less_outer(self.test[b], held_out, loading)
            self.weights[b].append(own)
            self.loadings[b].append(loading)

    def rotation(self, b: int) -> Matrix:
        """Return what turns a table, as it was before any deflation, into its scores."""
        weights, loadings = np.array(self.weights[b]).T, np.array(self.loadings[b])
        return weights @ np.linalg.inv(np.triu(loadings @ weights, 1) + np.eye(len(loadings)))


def _less_outer(table: Matrix, scores: Vector, loading: Vector) -> Matrix:
    """Overwrite the table with what one factor leaves of it, in a single pass."""
    if not table.size:
        return table
    return get_blas_funcs("ger", [table])(-1, loading, scores, a=table.T, overwrite_a=True).T


def _themselves(remainder: Remainder, weights: list[Vector], level: Vector) -> list[Vector]:
    return weights


@dataclass(frozen=True)
class Recipe:
    """How one method finds a factor.

    Attributes
    ----------
    solve
        Gives the weights at each of some rows of ``levels``.
    levels
        The settings to choose among, the simplest first: one row each, one column per table.
    deflation
        With "regression", the first table predicts the second.
    rotates
        Whether rotating a table's features only rotates the weights, so that samples can stand in.
    """

    solve: Callable[[Remainder, Matrix], Weights]
    deflation: Deflation
    levels: Matrix = field(default_factory=lambda: np.full((1, 1), np.nan))
    level_name: str = "level"
    rotates: bool = True
    along: Callable[[Remainder, list[Vector], Vector], list[Vector]] = _themselves


class Steps(NamedTuple):
    """By table, features by factors; and scores as tables by samples by factors.

    ``residuals`` is what each number of factors leaves of a held-out outcome, if there is one.
    """

    weights: list[Matrix]
    rotations: list[Matrix]
    scores: Matrix
    held_out: Matrix
    residuals: list[Matrix]
    columns: dict[str, Vector]
    details: dict[str, Columns]


class Stepper:
    """Advances the fit to all samples and the fits without each fold, side by side."""

    def __init__(self, tables: Tables, recipe: Recipe, method: Validated, context: Context) -> None:
        self._given, self._recipe, self._method, self._context = tables, recipe, method, context
        if recipe.rotates:
            tables = tables.holding([compact(table) for table in tables.values])
        self._tables, self._predicts = tables, recipe.deflation == "regression"
        self._folds = folds_of(tables, method.folds, context)
        # Tuning needs few digits, and single precision halves the time of each pass.
        self._parts = list(map(Remainder, splits(tables, self._folds, rough=not recipe.rotates)))
        copies = [table.copy() for table in tables.values]
        self._whole = Remainder(Split(self._folds < 0, copies, [table[:0] for table in copies]))
        self._judge = Judge(tables, self._folds, method.permutations, context, self._predicts)
        self._residuals = [self._held_out_outcome()] if self._predicts else []

    def run(self, count: int | None = None) -> Steps:
        """Find ``count`` factors, or else all that are supported."""
        count = count or self._method.components
        verdicts: list[dict[str, float]] = []
        scores: list[Matrix] = []
        held_out: list[Matrix] = []
        merits: list[Vector] = []
        most = min(count or self._method.most, self._tables.dof)
        while len(verdicts) < most and not self._whole.is_spent():
            fitted, held, merit, verdict = self._step()
            if fitted is None:
                break
            verdict["supported"] = self._is_supported(verdict, verdicts)
            if not (count or verdict["supported"] or len(verdicts) < LEAST_FACTORS):
                break
            for found, new in ((scores, fitted), (held_out, held), (merits, merit)):
                found.append(new)
            verdicts.append(verdict)
            if not (count or verdict["supported"] or len(verdicts) < LEAST_FACTORS):
                break
        if not verdicts:
            raise InputError("The tables are exactly uncorrelated, so no factor links them.")
        kept, weights, rotations = len(verdicts), [], []
        for b, (table, small) in enumerate(
            zip(self._given.values, self._tables.values, strict=True)
        ):
            both = np.hstack([np.array(self._whole.weights[b]).T, self._whole.rotation(b)])
            own, rotation = np.hsplit(on_features(table, small, both), 2)
            weights.append(own[:, :kept])
            rotations.append(rotation[:, :kept])
        return Steps(
            weights,
            rotations,
            np.stack(scores, axis=2),
            np.stack(held_out, axis=2),
            self._residuals[: kept + 1],
            as_columns(verdicts),
            self._tuning(np.array(merits)),
        )

    def _step(self) -> tuple[Matrix | None, Matrix, Vector, dict[str, float]]:
        recipe, parts, whole = self._recipe, self._parts, self._whole
        levels, folds = recipe.levels, self._folds

        def solve(fold: int) -> list[Matrix]:
            return recipe.solve(parts[fold], levels).rows

        tried = list(in_parallel(solve, range(len(parts)), workers=self._context.workers))
        held_out, merit = self._tried_out(tried)
        best = simplest(merit)
        rows, converged = recipe.solve(whole, levels[best : best + 1])
        weights = [own[0] for own in rows]
        fitted = np.array([table @ own for table, own in zip(whole.train, weights, strict=True)])
        if not fitted.any(axis=1).all():
            return None, fitted, merit, {}
        if not converged:
            note(f"Factor {len(whole.weights[0]) + 1} did not converge: it is nearly tied.")
        whole.deflate(weights, recipe.deflation, recipe.along(whole, weights, levels[best]))
        held = np.empty_like(fitted)
        for fold, part in enumerate(parts):
            # The level is chosen without this fold's own scores, which would flatter it.
            level = simplest(merit[:, folds != fold])
            weights = [own[level] for own in tried[fold]]
            sign = -1 if (part.train[0] @ weights[0]) @ fitted[0, ~part.held] < 0 else 1
            held[:, part.held] = sign * held_out[:, level, part.held]
            part.deflate(weights, recipe.deflation, recipe.along(part, weights, levels[level]))
        verdict = self._judge.judge(fitted.T, held.T, len(levels))
        if self._predicts:
            self._residuals.append(self._held_out_outcome())
            left, total = (np.vdot(self._residuals[k], self._residuals[k]) for k in (-1, 0))
            verdict["held_out_r2"] = float(1 - left / total)
        if not np.isnan(levels).all():
            named = zip(self._tables.names, levels[best], strict=True)
            verdict |= {
                f"{recipe.level_name}_{name}": level for name, level in named if not np.isnan(level)
            }
        return fitted, held * fitted.std(axis=1, keepdims=True), merit.sum(axis=1), verdict

    def _tried_out(self, tried: list[list[Matrix]]) -> tuple[Matrix, Matrix]:
        """Return held-out scores, and each sample's part of the merit of each level."""
        shape = (len(self._tables.values), len(self._recipe.levels), self._tables.n_samples)
        held_out, merit = np.zeros(shape), np.zeros(shape[1:])
        for part, rows in zip(self._parts, tried, strict=True):
            for b, own in enumerate(rows):
                own = own.astype(part.train[b].dtype)
                fitted = own @ part.train[b].T
                size = np.maximum(fitted.std(axis=1, keepdims=True), 1e-30)
                held_out[b][:, part.held] = scores = own @ part.test[b].T / size
                if self._predicts and b == 0:
                    slopes = (fitted / size) @ part.train[1] / fitted.shape[1]
                    along, squares = slopes @ part.test[1].T, (slopes**2).sum(axis=1)[:, None]
                    merit[:, part.held] = scores * (2 * along - scores * squares)
        if self._predicts:
            return held_out, merit / np.vdot(self._residuals[0], self._residuals[0])
        unit = held_out / np.maximum(np.linalg.norm(held_out, axis=2, keepdims=True), 1e-30)
        pairs = len(unit) * (len(unit) - 1)
        return held_out, (unit.sum(axis=0) ** 2 - (unit**2).sum(axis=0)) / pairs

    def _is_supported(self, verdict: dict[str, float], earlier: list[dict[str, float]]) -> bool:
        if earlier and not earlier[-1]["supported"]:
            return False
        if earlier and self._predicts:
            return predicts_more(self._residuals, self._tables)
        return bool(verdict["p_value"] <= LEVEL)

    def _held_out_outcome(self) -> Matrix:
        left = np.empty_like(self._tables.values[1])
        for part in self._parts:
            left[part.held] = part.test[1]
        return left

    def _tuning(self, merits: Matrix) -> dict[str, Columns]:
        levels = self._recipe.levels
        if len(levels) == 1:
            return {}
        rows: Indices = np.tile(np.arange(len(levels)), len(merits))
        table = {"factor": np.repeat(factor_names(len(merits)), len(levels))}
        for name, own in zip(self._tables.names, levels.T, strict=True):
            if not np.isnan(own).all():
                table[f"{self._recipe.level_name}_{name}"] = own[rows]
        merit = "held_out_gain" if self._predicts else "held_out_correlation"
        return {"tuning": table | {merit: merits.ravel()}}


def simplest(merit: Matrix) -> int:
    """Return the first level within half a standard error of the best, sample against sample."""
    if len(merit) == 1:
        return 0
    gaps = merit[merit.sum(axis=1).argmax()] - merit
    return int(np.argmax(gaps.sum(axis=1) <= gaps.std(axis=1) * np.sqrt(merit.shape[1]) / 2))


def predicts_more(residuals: list[Matrix], tables: Tables) -> bool:
    """Say whether the last factor gains enough, from what 0, 1, ... leave of a held-out outcome."""
    before, after = (np.sum(left**2, axis=1) for left in residuals[-2:])
    gains = (before - after) / np.vdot(residuals[0], residuals[0])
    if tables.repeats is not None:
        gains = np.bincount(tables.repeats.codes, gains)
    return bool(gains.sum() >= max(_LEAST_GAIN, gains.std() * np.sqrt(len(gains))))
