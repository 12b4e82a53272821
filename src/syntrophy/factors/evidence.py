"""Held-out correlations and p-values, which stand beside every correlation in training."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy import special

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._resample.subsets import Units
from syntrophy.core.method import Context
from syntrophy.factors.preparation import Tables, adjusted, least_squares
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


def splits(tables: Tables, folds: Indices, *, rough: bool = False) -> Iterator[Split]:
    """Yield each fold, centred and adjusted anew by what the other folds alone tell.

    Adjusting a sample of unusual depth or covariates means extrapolating, which inflates all its
    values. So each is scaled back by its leverage, or it alone would decide every held-out figure.
    """
    kind = np.float32 if rough else np.float64
    values = [table.astype(kind, copy=False) for table in tables.values]
    for fold in range(folds.max() + 1):
        held = folds == fold
        regressors = tables.regressors - tables.regressors[~held].mean(axis=0)
        fitting = least_squares(regressors[~held])
        leverage = (regressors[held] @ (fitting @ fitting.T) * regressors[held]).sum(axis=1)
        inflation = np.sqrt(1 + leverage.clip(0), dtype=kind)[:, None]
        design = np.column_stack([np.ones(len(held)), regressors])
        fitting = np.vstack([np.full(fitting.shape[1], 1 / fitting.shape[1]), fitting])
        design, fitting = design.astype(kind), fitting.astype(kind)
        train, test = [], []
        for table in values:
            rest = table[~held]
            slopes = fitting @ rest
            rest -= design[~held] @ slopes
            train.append(rest)
            test.append((table[held] - design[held] @ slopes) / inflation)
        yield Split(held, train, test)


def agreement(scores: Matrix) -> Vector:
    """Return each sample's part of the mean correlation between the columns."""
    unit, count = unit_columns(scores - scores.mean(axis=0)), scores.shape[1]
    return (unit.sum(axis=1) ** 2 - (unit**2).sum(axis=1)) / (count * (count - 1))


class Judge:
    """Judges one factor after another.

    A factor's p-value is the larger of two. The first says that the tables share more than the
    earlier factors hold: by permutation, or else by the folds' own tests, which can see a few
    features among thousands. The second says that this factor has caught some of it: its held-out
    correlation is positive, both as it is and apart from what it repeats of the earlier ones.

    Where the first table ``predicts`` the second, only the first factor is tested.
    """

    def __init__(
        self,
        tables: Tables,
        folds: Indices,
        permutations: int,
        context: Context,
        predicts: bool = False,
    ) -> None:
        self._tables, self._folds, self._permutations = tables, folds, permutations
        self._predicts = predicts
        self._shuffler = Shuffler(tables, context) if permutations else None
        self._fitted = tables.regressors
        self._shared: list[Matrix] = []
        self._anything = 0.0

    def judge(self, scores: Matrix, held_out: Matrix, tried: int = 1) -> dict[str, float]:
        """Judge the next factor by its scores in each table, the best of ``tried`` settings."""
        regressors = self._tables.regressors
        held_out = adjusted(held_out, regressors)
        p_value = np.nan if self._anything > LEVEL else self._p_value(held_out, tried)
        if p_value <= LEVEL:
            self._shared.append(held_out)
        if self._predicts:
            self._anything = 1.0
        self._fitted = np.hstack([self._fitted, scores])
        return {
            "correlation": float(agreement(scores).sum()),
            "held_out_correlation": float(agreement(held_out).sum()),
            "p_value": p_value,
        }

    def _new(self, held_out: Matrix) -> Matrix:
        """Take out of each table's scores what the other tables' earlier factors can tell of them.

        An earlier score measures its factor with error, so a plain regression on it would leave
        some of that factor behind, to be found a second time. The other tables are instruments.
        """
        if not self._shared:
            return held_out
        earlier, new = np.stack(self._shared, axis=2), held_out.copy()
        # Each fold mixes nearly tied factors in its own way, so gets its own slopes if it can.
        apart = np.bincount(self._folds).min() >= 3 * (len(self._shared) + 1)
        for fold in range(self._folds.max() + 1 if apart else 1):
            rows = (self._folds == fold) | (not apart)
            given, pooled = earlier[rows], earlier[rows].sum(axis=1)
            for b, scores in enumerate(held_out[rows].T):
                own, others = given[:, b], pooled - given[:, b]
                new[rows, b] -= own @ np.linalg.lstsq(others.T @ own, others.T @ scores)[0]
        return new

    def _of_agreement(self, held_out: Matrix) -> float:
        parts = agreement(held_out)
        if self._tables.repeats is not None:
            parts = np.bincount(self._tables.repeats.codes, parts).astype(np.float64)
        return float(special.ndtr(-parts.sum() / max(np.linalg.norm(parts), 1e-300)))

    def _p_value(self, held_out: Matrix, tried: int) -> float:
        new = self._new(held_out)
        caught = max(self._of_agreement(held_out), self._of_agreement(new))
        anything = self._of_folds(new) * tried / _FOLDS_SHARE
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
            given = self._tables.regressors[held]
            if self._tables.strata is not None:
                given = np.hstack([given, _indicators(self._tables.strata[held])])
            # Ranks, since one outlying sample can make a Pearson correlation on its own.
            scores = held_out[held]
            ranks = scores.argsort(axis=0).argsort(axis=0).astype(np.float64)
            dof = held.sum() - 2 - centred_basis(given).shape[1]
            if dof < 3 or not np.diff(np.sort(scores, axis=0), axis=0).all():
                return 1.0
            r = np.clip(agreement(adjusted(ranks, given)).sum(), -0.999, 0.999)
            logs.append(np.log(max(special.stdtr(dof, -r * np.sqrt(dof / (1 - r * r))), 1e-300)))
        return float(np.e * np.exp(np.mean(logs)))


def _indicators(codes: Indices) -> Matrix:
    return 1.0 * (codes[:, None] == np.unique(codes))


def as_columns(verdicts: list[dict[str, float]]) -> dict[str, Vector]:
    """Turn one dictionary per factor into one array per fact."""
    return {name: np.array([verdict[name] for verdict in verdicts]) for name in verdicts[0]}
