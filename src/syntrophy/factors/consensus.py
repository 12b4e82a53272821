"""Consensus PCA with its deflations and its validation, and the RV coefficient between tables."""

from dataclasses import replace
from itertools import combinations
from typing import ClassVar, Literal

import numpy as np
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix
from syntrophy._solvers.low_rank.axes import (
    compact,
    leading_axes,
    nearest_rotation,
    principal_coordinates,
    side_by_side,
)
from syntrophy._solvers.low_rank.cross_block import Weights
from syntrophy.core.data import Data
from syntrophy.core.method import Context, preset
from syntrophy.core.significance import benjamini_hochberg
from syntrophy.factors.base import Columns, Found, factor_columns, factor_names, orientation
from syntrophy.factors.evidence import LEVEL, Split, folds_of, splits
from syntrophy.factors.noise import beyond_noise, supported_axes
from syntrophy.factors.preparation import Tables
from syntrophy.factors.principal import PCA, Weighting
from syntrophy.factors.shuffling import Shuffler
from syntrophy.factors.stepwise import Deflation, Recipe, Remainder, Stepper
from syntrophy.prepare.adjust import unit_columns

_DEFLATIONS: dict[str, Deflation] = {"table-scores": "scores", "table-loadings": "weights"}


class ConsensusPCA(PCA):
    """Find the directions that sum up several tables, and each table's own view of them.

    Parameters
    ----------
    deflation
        What each table loses before the next factor: the common "scores", its own
        "table-scores", or its own "table-loadings", as in multiple co-inertia analysis.
    jackknife
        Whether to add the cross-validated error, jackknife tests of the loadings and the
        stability of the scores.
    """

    weighting: Weighting = "total"
    deflation: Literal["scores", "table-scores", "table-loadings"] = "scores"
    jackknife: bool = True

    @override
    def components_of(self, tables: Tables, edge: float, context: Context) -> Found:
        if self.deflation == "scores" or len(tables.values) == 1:
            return super().components_of(tables, edge, context)
        count = self.count(supported_axes(side_by_side(tables.values), tables, self.most)[0])
        recipe = Recipe(_consensus, _DEFLATIONS[self.deflation])
        steps = Stepper(tables, recipe, self, context).run(count)
        scores = steps.scores.sum(axis=0)
        squares = (scores**2).sum(axis=0)
        own = {
            "supported": beyond_noise(scores, edge, tables) | (steps.columns["p_value"] <= LEVEL),
            "eigenvalue": squares / (len(scores) - 1),
        }
        return Found(
            scores,
            np.vstack(steps.weights),
            np.vstack(steps.rotations),
            own | {name: column for name, column in steps.columns.items() if name not in own},
            dict(zip(tables.names, steps.scores * len(steps.scores), strict=True)),
        )

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        found = super().factorise(tables, data, context).oriented()
        if not self.jackknife:
            return found
        active, weights = self.weighted(tables)
        rows, count = np.flatnonzero(weights), found.scores.shape[1]
        loadings, folds = found.loadings[rows], folds_of(tables, self.folds, context)
        joined, supported = side_by_side(active.values), np.flatnonzero(found.columns["supported"])
        errors, aligned, moved = np.zeros((count + 1, len(rows))), [], []
        for split in splits(active, folds):
            test = side_by_side(split.test)
            own, projection = self._refitted(split, count)
            errors += _entry_errors(test, own)
            moved.append(joined @ projection @ nearest_rotation(own, loadings))
            kept = own[:, supported]
            aligned.append(kept @ nearest_rotation(kept, loadings[:, supported]))
        details: dict[str, Columns] = {
            "validation": _error_table(errors, active),
            "stability": {
                "sample": np.tile(data.samples, len(moved)),
                "fold": np.repeat(np.arange(len(moved)) + 1, data.n_samples),
                **factor_columns(np.vstack(moved)),
            },
        }
        if len(supported):
            details["jackknife"] = _jackknife(loadings, np.array(aligned), supported, data, rows)
        return replace(found, details=details)

    def _refitted(self, split: Split, count: int) -> tuple[Matrix, Matrix]:
        """Return the loadings and the projection without one fold."""
        if self.deflation == "scores":
            right = leading_axes(side_by_side(split.train), count).right
            right = np.pad(right, ((0, 0), (0, count - right.shape[1])))
            return right, right
        remainder = Remainder(split._replace(test=[table[:0] for table in split.test]))
        for _ in range(count):
            weights = [own[0] for own in _consensus(remainder, np.empty(0)).rows]
            remainder.deflate(weights, _DEFLATIONS[self.deflation], weights)
        rotations = [remainder.rotation(b) for b in range(len(split.train))]
        return np.hstack([np.array(own) for own in remainder.weights]).T, np.vstack(rotations)


def _consensus(remainder: Remainder, levels: Matrix) -> Weights:
    score = leading_axes(side_by_side(remainder.train), 1).left.sum(axis=1)
    rows = [score[None] @ table for table in remainder.train]
    return Weights([own / max(np.linalg.norm(np.hstack(rows)), 1e-30) for own in rows])


def _entry_errors(test: Matrix, loadings: Matrix) -> Matrix:
    """Return each feature's squared error with 0, 1, ... factors, if it is left out of its scores.

    That is a regression on the loadings without one case, so the leverage gives it in closed form.
    """
    along, total = test @ loadings, np.einsum("ij,ij->j", test, test)
    gram, cross, errors = along.T @ along, test.T @ along, [total]
    for count in range(1, loadings.shape[1] + 1):
        own = loadings[:, :count]
        left = total + (own * (own @ gram[:count, :count] - 2 * cross[:, :count])).sum(axis=1)
        free = 1 - (own**2).sum(axis=1)
        errors.append(
            np.where(free > 1e-6, np.maximum(left, 0) / np.maximum(free, 1e-6) ** 2, total)
        )
    return np.array(errors)


def _error_table(errors: Matrix, tables: Tables) -> Columns:
    """Each error is given as a share of that without factors, so that tables can be compared."""
    parts = {
        f"error_{name}": own for name, own in zip(tables.names, tables.split(errors.T), strict=True)
    }
    sums = {name: own.sum(axis=0) for name, own in {"error": errors.T, **parts}.items()}
    return {"factors": np.arange(len(errors))} | {k: np.sqrt(v / v[0]) for k, v in sums.items()}


def _jackknife(
    loadings: Matrix, aligned: Matrix, factors: Indices, data: Data, rows: Indices
) -> Columns:
    """Test each loading by its spread over the folds (Martens and Martens 2000)."""
    n_folds, estimate = len(aligned), loadings[:, factors]
    error = np.sqrt(((aligned - estimate) ** 2).sum(axis=0) * (n_folds - 1) / n_folds).T.ravel()
    p_values = 2 * special.stdtr(
        n_folds - 1, -np.abs(estimate.T.ravel()) / np.maximum(error, 1e-12)
    )
    at = np.tile(rows, len(factors))
    return {
        **{name: data.features[name].array.take(at) for name in ("feature", "table")},
        "factor": np.repeat(np.array(factor_names(loadings.shape[1]))[factors], len(rows)),
        "loading": estimate.T.ravel(),
        "std_error": error,
        "p_value": p_values,
        "q_value": benjamini_hochberg(p_values),
    }


class RV(PCA):
    """Measure and test how alike the tables are (the RV coefficient), and find their compromise."""

    least_tables: ClassVar[int] = 2

    weighting: Weighting = "total"

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        small = [compact(table) for table in tables.values]
        units = [compact(unit_columns(table)) for table in tables.values]
        widths = np.array([np.vdot(table, table) for table in units])
        plain, correlations = _cross_squares(small), _cross_squares(units)
        # Every squared correlation loses what it has by chance, which sums to this.
        adjusted = tables.dof * correlations - np.outer(widths, widths)
        pairs = list(combinations(range(len(small)), 2))
        shuffler = Shuffler(tables.holding(small), context)
        p_values = np.array(
            [shuffler.p_value(tables.regressors, self.permutations, [pair]) for pair in pairs]
        )
        a, b = np.array(pairs).T
        table = {
            "table": np.array(tables.names)[a],
            "other": np.array(tables.names)[b],
            "rv": plain[a, b] / np.sqrt(plain[a, a] * plain[b, b]),
            "adjusted_rv": adjusted[a, b] / np.sqrt(adjusted[a, a] * adjusted[b, b]),
            "p_value": p_values,
            "q_value": benjamini_hochberg(p_values),
        }
        details: dict[str, Columns] = {"rv": table}
        if len(small) > 2:
            apart = np.sqrt(
                2 * np.maximum(1 - plain / np.sqrt(np.outer(*[plain.diagonal()] * 2)), 0)
            )
            axes = principal_coordinates(apart, 2)
            places = {f"axis_{k + 1}": axis for k, axis in enumerate((axes * orientation(axes)).T)}
            details["table_map"] = {"table": tables.names, **places}
        return replace(super().factorise(tables, data, context), details=details)


def _cross_squares(tables: list[Matrix]) -> Matrix:
    return np.array([[np.sum((one.T @ other) ** 2) for other in tables] for one in tables])


preset(
    "consensus-pca",
    ConsensusPCA(folds=10),
    "Consensus PCA of several tables, with cross-validation and jackknife tests.",
    "Hassani et al. (2010), Chemom Intell Lab Syst 104:140.",
)
preset(
    "multiple-coinertia",
    ConsensusPCA(deflation="table-loadings", jackknife=False),
    "Multiple co-inertia analysis: one axis in each table, drawn to a common one.",
    "Meng et al. (2014), BMC Bioinformatics 15:162.",
)
preset(
    "rv",
    RV(),
    "How alike tables are: the RV coefficient, adjusted for chance and tested.",
    "Robert and Escoufier (1976), Appl Stat 25:257. Mayer, Lorent and Horgan (2011), Stat Appl "
    "Genet Mol Biol 10:14.",
)
