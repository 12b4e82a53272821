"""Sparse PLS that selects features by a threshold, and then fits plain PLS to them."""

from collections.abc import Iterator
from itertools import islice
from typing import Literal, NamedTuple

import numpy as np
from pydantic import Field
from typing_extensions import override

from syntrophy._arrays import Matrix
from syntrophy._solvers.low_rank.axes import leading_axes
from syntrophy._solvers.low_rank.cross_block import sparse_rows
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.factors.base import Found
from syntrophy.factors.evidence import LEVEL, Judge, Split, as_columns, folds_of, splits
from syntrophy.factors.pls import PLS
from syntrophy.factors.preparation import Tables
from syntrophy.factors.stepwise import Steps, predicts_more, simplest

_THRESHOLDS = np.linspace(0.9, 0.15, 6)
_MOST_ROUNDS = 200


class _Model(NamedTuple):
    """Features by factors, twice; and factors by outcomes."""

    weights: Matrix
    rotation: Matrix
    slopes: Matrix


class RefittedPLS(PLS):
    """Select features by a threshold on each direction of PLS, then fit PLS to them alone.

    All factors rest on the same features, whose weights are not shrunk.

    Parameters
    ----------
    threshold
        A feature is selected if its weight exceeds this share of the largest. By default it is
        tuned.
    """

    tag = "refitted-pls"

    sparsity: None = None
    orthogonal: Literal[False] = False
    threshold: float | None = Field(default=None, ge=0, lt=1)

    @property
    @override
    def needs_outcome(self) -> bool:
        return self.classes

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        if self.outcome or self.responses:
            return super().factorise(tables, data, context)
        note(f"The table {tables.names[-1]!r} is predicted. Set responses to choose another.")
        return self.changed({"responses": tables.names[-1:]}).factorise(tables, data, context)

    @override
    def steps(self, pair: Tables, context: Context) -> Steps:
        (x, y), folds = pair.values, folds_of(pair, self.folds, context)
        levels = _THRESHOLDS if self.threshold is None else np.array([self.threshold])
        parts, most = list(splits(pair, folds)), min(self.most, pair.dof, x.shape[1])
        paths = [[_grown(a, b, level) for level in levels] for _, (a, b), _ in parts]
        outcome = np.empty_like(y)
        for part in parts:
            outcome[part.held] = part.test[1]
        residuals = [outcome]
        for count in range(1, most + 1):
            tried = [[next(path) for path in own] for own in paths]
            merit = _merit(parts, tried)
            # A fold's level is chosen without its own errors, which would flatter it.
            models = [own[simplest(merit[:, folds != f])] for f, own in enumerate(tried)]
            left = _residuals(parts, models, count)
            if count > 1 and not self.components and not predicts_more([*residuals, left], pair):
                break
            residuals.append(left)
            level, kept = levels[simplest(merit)], models
        whole = next(islice(_grown(x, y, level), len(residuals) - 2, None))
        if not (count := int(whole.weights.any(axis=0).sum())):
            raise InputError("The outcome is exactly uncorrelated with every feature.")
        whole = _Model(whole.weights[:, :count], whole.rotation[:, :count], whole.slopes[:count])
        residuals = [_residuals(parts, kept, k) for k in range(count + 1)]
        scores, held_out = _scores(whole, x, y), np.empty((2, len(x), count))
        for part, model in zip(parts, kept, strict=True):
            fitted = (part.train[0] @ model.rotation)[:, :count]
            signs = np.where((fitted * scores[0, ~part.held]).sum(axis=0) < 0, -1, 1)
            held_out[:, part.held] = _scores(model, *part.test)[:, :, :count] * signs
        judge, verdicts = Judge(pair, folds, self.permutations, context, True), []
        for k in range(count):
            verdict = judge.judge(scores[:, :, k].T, held_out[:, :, k].T, len(levels))
            verdict["held_out_r2"] = 1 - np.sum(residuals[k + 1] ** 2) / np.sum(outcome**2)
            verdicts.append(verdict | {"threshold": level})
        supported = [verdicts[0]["p_value"] <= LEVEL]
        supported += [predicts_more(residuals[: k + 1], pair) for k in range(2, count + 1)]
        columns = as_columns(verdicts) | {"supported": np.logical_and.accumulate(supported)}
        weights = [whole.weights, _directions(whole)]
        return Steps(weights, [whole.rotation], scores, held_out, residuals, columns, {})


def _grown(x: Matrix, y: Matrix, threshold: float) -> Iterator[_Model]:
    """Yield the models of 1, 2, ... factors. Each adds the features that best predict the rest."""
    selected, left, count = np.zeros(x.shape[1], bool), y, 0
    while True:
        cross = x.T @ left
        weight = _direction(cross)
        for _ in range(_MOST_ROUNDS):
            before, pull = weight, cross @ (weight @ cross)
            weight = sparse_rows(pull[None], np.array([threshold]), "threshold")[0]
            if y.shape[1] == 1 or np.abs(weight - before).max() < 1e-5:
                break
        selected |= weight != 0
        count += 1
        own = _pls(x[:, selected], y, count)
        weights, rotation = np.zeros((2, x.shape[1], count))
        weights[selected], rotation[selected] = own.weights, own.rotation
        left = y - x @ rotation @ own.slopes
        yield _Model(weights, rotation, own.slopes)


def _direction(cross: Matrix) -> Matrix:
    if cross.shape[1] == 1 or not cross.any():
        return cross[:, 0] / max(float(np.linalg.norm(cross)), 1e-300)
    return leading_axes(cross, 1).left[:, 0]


def _pls(x: Matrix, y: Matrix, count: int) -> _Model:
    """Deflate only the cross-product (Dayal and MacGregor 1997). Factors too many stay zero."""
    cross, slopes = x.T @ y, np.zeros((count, y.shape[1]))
    weights, rotation, loadings = np.zeros((3, x.shape[1], count))
    least = 1e-8 * np.linalg.norm(cross)
    for k in range(count):
        if np.linalg.norm(cross) <= least:
            break
        weights[:, k] = weight = _direction(cross)
        rotation[:, k] = weight - rotation @ (weight @ loadings)
        scores = x @ rotation[:, k]
        loadings[:, k], slopes[k] = scores @ x / (scores @ scores), scores @ y / (scores @ scores)
        cross = cross - np.outer(loadings[:, k], scores @ y)
    return _Model(weights, rotation, slopes)


def _directions(model: _Model) -> Matrix:
    return model.slopes.T / np.maximum(np.linalg.norm(model.slopes, axis=1), 1e-300)


def _scores(model: _Model, x: Matrix, y: Matrix) -> Matrix:
    """Return the scores of the features, and of what the earlier factors leave of the outcome."""
    own, along = x @ model.rotation, _directions(model)
    return np.array([own, y @ along - own @ np.triu(model.slopes @ along, 1)])


def _residuals(parts: list[Split], models: list[_Model], count: int) -> Matrix:
    """Return what the first factors of each fold's model leave of its held-out outcome."""
    left = np.empty((len(parts[0].held), parts[0].test[1].shape[1]))
    for (held, _, (x, y)), model in zip(parts, models, strict=True):
        left[held] = y - x @ model.rotation[:, :count] @ model.slopes[:count]
    return left


def _merit(parts: list[Split], tried: list[list[_Model]]) -> Matrix:
    """Return minus each sample's squared held-out error, with one row for each level."""
    by_level = [list(models) for models in zip(*tried, strict=True)]
    return -np.array([(_residuals(parts, m, len(m[0].slopes)) ** 2).sum(axis=1) for m in by_level])


preset(
    "sparse-pls-refit",
    RefittedPLS(),
    "Plain PLS on the features that a threshold selects, towards an outcome or another table.",
    "Chun and Keleş (2010), J R Stat Soc B 72:3.",
)
preset(
    "sparse-pls-da-refit",
    RefittedPLS(classes=True),
    "PLS-DA on the features that a threshold selects, with its held-out accuracy.",
    "After Chung and Keleş (2010), Stat Appl Genet Mol Biol 9:17.",
)
