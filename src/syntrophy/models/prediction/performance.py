"""Measures of held-out predictions, and their intervals.

Samples are compared only with those of their own fold. Pooled over folds, a useless model scores
below chance, because what a fold lacks its training samples have.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy.models.prediction.target import Target

# Two samples of different folds each train the model that predicts the other. For a linear rule
# without signal, that doubles the variance which independent predictions would have.
_DEPENDENCE = 2.0


class Predictions(NamedTuple):
    """By sample: scores shaped as ``Target.values``, the class chosen, and the training mean."""

    scores: Matrix
    classes: Indices
    usual: Matrix


class Measure(NamedTuple):
    """A value, its value by chance, and each sample's part of its error."""

    value: float
    chance: float
    influence: Vector


def measures(target: Target, found: Predictions, folds: Indices) -> dict[str, Measure]:
    """Return the measures that suit the outcome, the foremost first."""
    if target.codes is None:
        y, score = target.values[:, 0], found.scores[:, 0]
        total = (y - found.usual[:, 0]) ** 2
        return {
            "r_squared": _ratio(total - (y - score) ** 2, total, 0.0),
            "correlation": _correlation(y, score, folds),
        }
    right, share = found.classes == target.codes, 1 / target.n_classes
    recalls = [_ratio(right * own, own, share) for own in np.eye(target.n_classes)[target.codes].T]
    aucs = [
        _auc(y > 0, score, folds) for y, score in zip(target.values.T, found.scores.T, strict=True)
    ]
    return {"auc": _mean(aucs), "balanced_accuracy": _mean(recalls)}


def interval(name: str, measure: Measure, target: Target) -> tuple[float, float]:
    """Return the 95% interval of a measure, or of a "difference" between two."""
    errors = np.bincount(target.units, measure.influence)
    count, value = len(errors), measure.value
    variance = _DEPENDENCE * (errors @ errors) * count / (count - 1)
    reach = special.stdtrit(count - 1, 0.975)
    if name not in ("auc", "balanced_accuracy"):
        low, high = value - reach * np.sqrt(variance), value + reach * np.sqrt(variance)
        return (max(low, -1) if name == "correlation" else low), min(high, 1)
    # Wilson's interval of as many trials as have this variance. Perfect or constant predictions
    # have none, and then the units of the rarest class count.
    trials = value * (1 - value) / variance if variance > 1e-20 else units_by_class(target).min()
    pull = reach**2 / trials
    half = np.sqrt(pull * value * (1 - value) + pull**2 / 4)
    return (value + pull / 2 - half) / (1 + pull), min((value + pull / 2 + half) / (1 + pull), 1)


def units_by_class(target: Target) -> Indices:
    """Return the number of units in which each class occurs."""
    seen = np.zeros((target.units.max() + 1, target.n_classes), bool)
    seen[target.units, target.codes] = True
    return seen.sum(axis=0)


def _ratio(part: Vector, whole: Vector, chance: float) -> Measure:
    value = part.sum() / whole.sum()
    return Measure(value, chance, (part - value * whole) / whole.sum())


def _mean(several: list[Measure]) -> Measure:
    return Measure(*(np.mean(field, axis=0) for field in zip(*several, strict=True)))


def _auc(case: np.ndarray, score: Vector, folds: Indices) -> Measure:
    """Return the share of pairs in the right order, with the influences of DeLong et al. (1988)."""
    wins, pairs = np.zeros(len(case)), np.zeros(len(case))
    for fold in range(folds.max() + 1):
        for side, sign in ((case, 1), (~case, -1)):
            own, others = side & (folds == fold), np.sort(sign * score[~side & (folds == fold)])
            below, upto = (others.searchsorted(sign * score[own], s) for s in ("left", "right"))
            wins[own], pairs[own] = (below + upto) / 2, len(others)
    if not pairs.any():
        return Measure(0.5, 0.5, wins)
    value, chance, influence = _ratio(wins, pairs, 0.5)
    return Measure(value, chance, 2 * influence)  # the sums hold each pair twice


def _correlation(y: Vector, score: Vector, folds: Indices) -> Measure:
    a, b = (v - (np.bincount(folds, v) / np.bincount(folds))[folds] for v in (y, score))
    if min(a @ a, b @ b) <= 1e-20 * (y @ y):
        return Measure(0.0, 0.0, a / (np.sqrt(len(a) * (a @ a)) + 1e-300))
    a, b = a / np.linalg.norm(a), b / np.linalg.norm(b)
    return Measure(float(a @ b), 0.0, a * b - a @ b * (a * a + b * b) / 2)
