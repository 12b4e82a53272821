"""Held-out correlations and p-values, which stand beside every correlation in training."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.subsets import Units
from syntrophy.core.method import Context
from syntrophy.factors.preparation import Tables, least_squares
from syntrophy.factors.shuffling import Shuffler
from syntrophy.prepare.adjust import centred_basis, unit_columns

LEVEL = 0.05
# The part of the level that goes to the folds' own tests; the permutations get the rest.
_FOLDS_SHARE = 0.1


class Split(NamedTuple):
    """The rows of one fold, and the tables without and with them."""

    held: Mask
    train: list[Matrix]
    test: list[Matrix]


def folds_of(tables: Tables, count: int, context: Context) -> Indices:
    """Return each sample's fold. A subject's samples stay together."""
    subjects = None if tables.repeats is None else tables.repeats.codes
    units = Units(tables.n_samples, subjects, tables.strata)
    return units.folds(min(count, units.count), context.rng("folds"))


def splits(tables: Tables, folds: Indices) -> Iterator[Split]:
    """Yield each fold, centred and adjusted anew by what the other folds alone tell."""
    for fold in range(folds.max() + 1):
        held = folds == fold
        regressors = tables.regressors - tables.regressors[~held].mean(axis=0)
        fitting = least_squares(regressors[~held])
        design = np.column_stack([np.ones(len(held)), regressors])
        fitting = np.vstack([np.full(fitting.shape[1], 1 / fitting.shape[1]), fitting])
        train, test = [], []
        for table in tables.values:
            rest = table[~held]
            slopes = fitting @ rest
            rest -= design[~held] @ slopes
            train.append(rest)
            test.append(table[held] - design[held] @ slopes)
        yield Split(held, train, test)


def agreement(scores: Matrix, regressors: Matrix) -> Vector:
    """Return each sample's part of the mean partial correlation between the columns."""
    basis, centred = centred_basis(regressors), scores - scores.mean(axis=0)
    unit = unit_columns(centred - basis @ (basis.T @ centred))
    count = scores.shape[1]
    return (unit.sum(axis=1) ** 2 - (unit**2).sum(axis=1)) / (count * (count - 1))


class Judge:
    """Judges one factor after another, each on what those before it have left.

    A factor's p-value is the larger of two. The first says that the tables still share something:
    by permutation, or else by the folds' own tests, which see a few features among thousands. The
    second says that this factor has caught it: its held-out correlation is positive.
    """

    def __init__(self, tables: Tables, folds: Indices, permutations: int, context: Context) -> None:
        self._tables, self._folds, self._permutations = tables, folds, permutations
        self._shuffler = Shuffler(tables, context) if permutations else None
        self._fitted = self._held_out = tables.regressors
        self._anything = 0.0

    def held_out_correlation(self, held_out: Matrix) -> float:
        """Return the correlation between tables' held-out scores, given the earlier factors."""
        return float(agreement(held_out, self._held_out).sum())

    def judge(self, scores: Matrix, held_out: Matrix, tried: int = 1) -> dict[str, float]:
        """Judge the next factor by its scores in each table, the best of ``tried`` settings."""
        parts = agreement(held_out, self._held_out)
        verdict = {
            "correlation": float(agreement(scores, self._tables.regressors).sum()),
            "held_out_correlation": float(parts.sum()),
            "p_value": self.p_value(held_out, tried),
        }
        self._fitted = np.hstack([self._fitted, scores])
        self._held_out = np.hstack([self._held_out, held_out])
        return verdict

    def p_value(self, held_out: Matrix, tried: int = 1) -> float:
        """Return the next factor's p-value; NaN once nothing shared is left to test."""
        if self._anything > LEVEL:
            return np.nan
        parts = agreement(held_out, self._held_out)
        if self._tables.repeats is not None:
            parts = np.bincount(self._tables.repeats.codes, parts)
        caught = float(special.ndtr(-parts.sum() / max(np.linalg.norm(parts), 1e-300)))
        anything = self._of_folds(held_out) * tried / _FOLDS_SHARE
        # Permutations cannot lower a p-value that is already below their reach.
        if self._shuffler and max(anything, self._anything) > 1 / (self._permutations + 1):
            permuted = self._shuffler.p_value(self._fitted, self._permutations)
            anything = min(anything, permuted / (1 - _FOLDS_SHARE))
        self._anything = max(self._anything, min(anything, 1.0))
        return max(self._anything, caught)

    def _of_folds(self, held_out: Matrix) -> float:
        """Merge the folds' tests in a way that holds however they depend (Vovk and Wang 2020)."""
        if self._tables.repeats is not None:
            return 1.0
        logs = []
        for fold in range(self._folds.max() + 1):
            held = self._folds == fold
            given = self._held_out[held]
            if self._tables.strata is not None:
                given = np.hstack([given, _indicators(self._tables.strata[held])])
            # Ranks, since one outlying sample can make a Pearson correlation on its own.
            ranks = held_out[held].argsort(axis=0).argsort(axis=0) * 1.0
            dof = held.sum() - 2 - centred_basis(given).shape[1]
            if dof < 3 or any(len(np.unique(column)) < held.sum() for column in held_out[held].T):
                return 1.0
            r = np.clip(agreement(ranks, given).sum(), -0.999, 0.999)
            logs.append(np.log(max(special.stdtr(dof, -r * np.sqrt(dof / (1 - r * r))), 1e-300)))
        return float(np.e * np.exp(np.mean(logs)))


def _indicators(codes: Indices) -> Matrix:
    return 1.0 * (codes[:, None] == np.unique(codes))


def as_columns(verdicts: list[dict[str, float]]) -> dict[str, Vector]:
    """Turn one dictionary per factor into one array per fact."""
    return {name: np.array([verdict[name] for verdict in verdicts]) for name in verdicts[0]}
