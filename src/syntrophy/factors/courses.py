"""Factors of time courses, which form an array of subjects by times by features."""

from typing import NamedTuple

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.low_rank.axes import leading_axes, side_by_side
from syntrophy._solvers.low_rank.cross_block import Weights, leading_pair, unit_rows
from syntrophy._solvers.low_rank.tensor import tucker, unfolded
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.factors.base import Columns, FactorMethod, Found, factor_columns, orientation
from syntrophy.factors.noise import supported_axes
from syntrophy.factors.outcome import Outcome
from syntrophy.factors.pls import Supervised, facts
from syntrophy.factors.preparation import Tables, adjusted
from syntrophy.factors.principal import table_weight
from syntrophy.factors.stepwise import Recipe, Remainder, Stepper

_LEAST_SUBJECTS = 5
_MOST_PLANNED_TIMES = 30
# By default, the patterns of a mode keep this share of what the factors hold.
_KEPT = 0.9


class Grid(NamedTuple):
    """Common times, and the matrix that takes samples to each subject's values at those times."""

    times: Vector
    weights: sparse.csr_array
    first: Indices

    @classmethod
    def of(cls, tables: Tables, count: int | None) -> "Grid":
        """Use the times of sampling if most subjects share them, and else their quantiles."""
        times, subjects = tables.times, tables.repeats
        if times is None or subjects is None or np.ptp(times) == 0:
            raise InputError(
                "This method needs subjects that were each sampled at several times. Name their "
                "columns with --subject and --time; a time is a number or a date."
            )
        if len(subjects.sizes) < _LEAST_SUBJECTS:
            raise InputError(f"This needs {_LEAST_SUBJECTS} subjects, not {len(subjects.sizes)}.")
        grid, usual = np.unique(times), max(int(np.median(subjects.sizes)), 2)
        if count or len(grid) > min(2 * usual, _MOST_PLANNED_TIMES):
            count = count or min(usual, _MOST_PLANNED_TIMES)
            grid = np.unique(np.quantile(times, (np.arange(count) + 0.5) / count))
        parts, guessed = [], 0
        order = np.argsort(subjects.codes, kind="stable")
        for own in np.split(times[order], np.cumsum(subjects.sizes)[:-1]):
            seen, visit, repeats = np.unique(own, return_inverse=True, return_counts=True)
            place = np.interp(grid, seen, np.arange(len(seen)))[:, None]
            parts.append(np.maximum(1 - np.abs(place - visit), 0) / repeats[visit])
            guessed += len(set(grid) - set(seen))
        weights = sparse.block_diag(list(map(sparse.coo_array, parts)), "csr")[:, np.argsort(order)]
        if guessed:
            note(
                f"Brought the subjects to {counted(len(grid), 'common time')} from {grid[0]:g} to "
                f"{grid[-1]:g}. Of their {weights.shape[0]:,} visits, {guessed:,} were "
                "interpolated, or took the subject's first or last sample."
            )
        return cls(grid, weights, np.unique(subjects.codes, return_index=True)[1])

    def tensor(self, values: Matrix) -> Matrix:
        """Return subjects by times by columns."""
        return (self.weights @ values).reshape(len(self.first), len(self.times), -1)


class TimeCourses(FactorMethod):
    """A method for subjects that were followed over time.

    A sample's scores are its place along the factors' features, so they trace each subject's path.

    Parameters
    ----------
    time_points
        The number of common times to which the subjects are interpolated. By default those of the
        design, or as many as a typical subject has.
    """

    time_points: int | None = Field(default=None, ge=2, le=200)


class Tucker(TimeCourses):
    """Sum up subjects, times and features each by a few patterns, and a core that joins them.

    Parameters
    ----------
    subject_patterns, time_patterns
        By default, enough to keep 90% of what the factors hold.
    """

    subject_patterns: PositiveInt | None = None
    time_patterns: PositiveInt | None = None

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        grid = Grid.of(tables, self.time_points)
        each = [
            table_weight(t, "total" if len(tables.values) > 1 else "none") for t in tables.values
        ]
        weights = np.repeat(each, [table.shape[1] for table in tables.values])
        values = side_by_side(tables.values) * weights
        supported, (_, _, right) = supported_axes(values, tables, self.most)
        count = self.count(supported)
        held = grid.tensor(values @ right[:, :count])
        ranks = [self.subject_patterns or _enough(held, 0), self.time_patterns or _enough(held, 1)]
        core, modes, converged = tucker(grid.tensor(values), [*ranks, count])
        if not converged:
            note("The Tucker model did not converge. Try fewer patterns.")
        signs = [orientation(mode) for mode in modes]
        core = core * np.einsum("i,j,k->ijk", *signs)
        subjects, times, loadings = (mode * own for mode, own in zip(modes, signs, strict=True))
        order = np.argsort(-np.abs(core).ravel(), kind="stable")
        places = np.array(np.unravel_index(order, core.shape)) + 1
        details: dict[str, Columns] = {
            "subjects": {"subject": grid.first, **_patterns(subjects)},
            "times": {"time": grid.times, **_patterns(times)},
            "core": dict(zip(("subject_pattern", "time_pattern", "factor"), places, strict=True))
            | {"weight": core.ravel()[order]},
        }
        columns = {"supported": np.arange(loadings.shape[1]) < supported}
        projection = loadings * weights[:, None]
        return Found(values @ loadings, loadings, projection, columns, details=details)


def _enough(tensor: Matrix, mode: int) -> int:
    squares = np.linalg.svd(unfolded(tensor, mode), compute_uv=False) ** 2
    return int(np.searchsorted(np.cumsum(squares), _KEPT * squares.sum())) + 1


def _patterns(matrix: Matrix) -> dict[str, Vector]:
    return {f"pattern_{number + 1}": column for number, column in enumerate(matrix.T)}


class NPLS(TimeCourses, Supervised):
    """Find features and a course over time whose product covaries most with a subject's outcome."""

    @override
    def factorise(self, tables: Tables, data: Data, context: Context) -> Found:
        grid = Grid.of(tables, self.time_points)
        joined, weights = self.predictors(tables)
        outcome = self._of_subjects(self.outcome_of(tables, data), grid, tables)
        tensor = grid.tensor(joined)
        # What varies within a subject has left each sample; the rest must leave the outcome too.
        means = grid.tensor(data.covariates).mean(axis=1) if data.covariates.size else None
        regressors = np.empty((len(tensor), 0))
        if means is not None:
            regressors = means[:, np.isclose(means, data.covariates[grid.first]).all(axis=0)]
        target, spread = outcome.standardised(regressors)
        strata = None if tables.strata is None else tables.strata[grid.first]
        wide = adjusted(unfolded(tensor, 0), regressors)
        pair = Tables([wide, target], ["features", "outcome"], regressors, strata=strata)
        recipe = Recipe(
            lambda left, _: _rank_one(left, len(grid.times)), "regression", rotates=False
        )
        steps = Stepper(pair, recipe, self, context).run()
        planes = [leading_axes(own.reshape(len(grid.times), -1), 1) for own in steps.weights[0].T]
        features, times = np.hstack([p.right for p in planes]), np.hstack([p.left for p in planes])
        loadings = np.zeros((len(weights), len(planes)))
        loadings[weights > 0] = features = features * orientation(features)
        times = times * (flips := orientation(times))
        flips = flips * [
            np.sign(p.right[:, 0] @ own) for p, own in zip(planes, features.T, strict=True)
        ]
        labels = {name: data.features[name].array[weights > 0] for name in ("feature", "table")}
        details: dict[str, Columns] = {
            "subjects": {"subject": grid.first, **factor_columns(wide @ steps.weights[0] * flips)},
            "times": {"time": grid.times, **factor_columns(times)},
            "outcome": {"outcome": outcome.names},
            "feature_tests": {**labels, **self._feature_tests(pair, len(grid.times), context)},
        }
        columns, projection = facts(steps, outcome, spread), loadings * weights[:, None]
        return Found(joined @ features, loadings, projection, columns, details=details)

    def _of_subjects(self, outcome: Outcome, grid: Grid, tables: Tables) -> Outcome:
        if self.responses:
            courses = unfolded(grid.tensor(outcome.values), 0)
            return Outcome(courses, [f"{n} at {t:g}" for t in grid.times for n in outcome.names])
        assert tables.repeats is not None
        means = tables.repeats.means(outcome.values)
        if not np.allclose(means[tables.repeats.codes], outcome.values):
            raise InputError(
                f"The outcome {self.outcome!r} changes within subjects, and this method needs one "
                "value for each. Use 'pls' or 'pls-da', which hold out whole subjects."
            )
        return Outcome(
            means, outcome.names, None if outcome.codes is None else outcome.codes[grid.first]
        )

    def _feature_tests(self, pair: Tables, n_times: int, context: Context) -> Columns:
        """Rank features by their squared covariance with the outcome, summed over the times.

        Each is set against the largest of all features under permutation, so the p-values already
        allow for the number of features (Westfall and Young 1993).
        """
        wide, target = pair.values
        left, sizes, _ = leading_axes(target, 5)
        target, rng = left * sizes, context.rng("feature tests")
        total = (wide**2).reshape(len(wide) * n_times, -1).sum(axis=0) * np.vdot(target, target)
        strata = np.zeros(len(wide)) if pair.strata is None else pair.strata

        def shares(columns: Matrix) -> Vector:
            squares = ((columns.T @ wide) ** 2).reshape(-1, len(total)).sum(axis=0)
            return squares / np.maximum(total, 1e-300)

        observed, largest = shares(target), np.empty(self.permutations)
        places = np.argsort(strata, kind="stable")
        basis = np.linalg.qr(np.column_stack([np.ones(len(wide)), pair.regressors]))[0]
        for r in range(self.permutations):
            shuffled = np.empty_like(target)
            shuffled[places] = target[np.argsort(strata + rng.random(len(wide)))]
            shuffled -= basis @ (basis.T @ shuffled)
            kept = max(np.vdot(shuffled, shuffled) / np.vdot(target, target), 1e-12)
            largest[r] = shares(shuffled).max() / kept
        as_large = len(largest) - np.searchsorted(np.sort(largest), observed * (1 - 1e-9))
        return {"share": observed, "p_value": (as_large + 1) / (len(largest) + 1)}


def _rank_one(remainder: Remainder, n_times: int) -> Weights:
    """Alternate between the outcome's weights and the product of a course and features."""
    wide, target = (table.astype(np.float64, copy=False) for table in remainder.train)
    outcome = leading_pair(wide, target)[1]
    tolerance, most = remainder.precision
    for _ in range(most):
        left, _, right = leading_axes((target @ outcome @ wide).reshape(n_times, -1), 1)
        plane = (left @ right.T).ravel()
        before, outcome = outcome, unit_rows((wide @ plane @ target)[None])[0]
        if converged := bool(np.sum((outcome - before) ** 2) <= tolerance):
            break
    return Weights([plane[None], outcome[None]], converged)


preset(
    "tucker",
    Tucker(),
    "Tucker3: patterns of subjects, of times and of features in time courses.",
    "Tucker (1966), Psychometrika 31:279.",
)
preset(
    "n-pls",
    NPLS(),
    "The features, and the times, at which time courses tell of a subject's outcome.",
    "Bro (1996), J Chemom 10:47.",
)
