"""Bring tables of different kinds onto one footing, in a way that new samples can follow."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal, NamedTuple, Self

import numpy as np
from typing_extensions import override

from syntrophy._arrays import Indices, Matrix, Vector
from syntrophy._solvers.low_rank.axes import lengths
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted
from syntrophy.core.method import Context
from syntrophy.core.notes import note, notes_about
from syntrophy.core.table import Table
from syntrophy.prepare.adjust import Subjects, centred_basis
from syntrophy.prepare.pipeline import PreparedBlock
from syntrophy.prepare.scaling import row_quantiles
from syntrophy.prepare.transforms import Clr, Proportions, Raw, Transform, Transformed
from syntrophy.prepare.zeros import detected

# The median skewness of its features from which a table is put on the log scale.
_SKEWED = 1.0
# These treat each sample on its own. Any other would need the samples of the fit.
_SAMPLE_BY_SAMPLE = ("raw", "log-ratios", "root-shares", "clr", "proportions")


def _depth_terms(table: Table) -> Matrix | None:
    """Return the log depth and its square: zeros do not move with depth, so it acts along a curve.

    Proportions hide the depth, but the smallest one in a sample tells of it.
    """
    reads = table.depth
    if table.scale != "counts":
        if table.occurrences.min() == table.shape[0]:
            return None
        reads = reads / row_quantiles(detected(table), 0)
    return np.log(reads)[:, None] ** np.array([1, 2])


class LogRatios(Clr):
    """Take centred log-ratios, and remove what each sample's depth explains."""

    reference: Literal["all", "kept"] = "kept"

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        return Transformed(super().apply(table, columns, context).values, _depth_terms(table))


class RootShares(Proportions):
    """Take the square roots of proportions, and remove what each sample's depth explains."""

    citation = "Legendre and Gallagher (2001), Oecologia 129:271."

    @override
    def apply(self, table: Table, columns: Indices, context: Context) -> Transformed:
        shares = super().apply(table, columns, context).values
        return Transformed(np.sqrt(shares), _depth_terms(table))


def repeatable(transform: Transform) -> Transform:
    """Return a transform that new samples can follow, and refuse any other."""
    zeros = getattr(transform, "zeros", None)
    if transform.tag not in _SAMPLE_BY_SAMPLE or (zeros is not None and zeros.models_features):
        raise InputError(
            f"The transform {transform.tag!r}, as it was set, depends on all the samples of the "
            "fit, so new ones cannot follow it. Fit with transform=log-ratios."
        )
    return transform


class Scaling(NamedTuple):
    """What was learnt of each feature: enough to treat a new sample as the old ones were.

    A feature is logged, with nothing below ``floor``, unless that is NaN. ``centre`` and the
    ``slopes`` (regressors by features) are then taken off, and it is divided by ``spread``.
    """

    floor: Vector
    centre: Vector
    slopes: Matrix
    spread: Vector

    def apply(self, values: Matrix, regressors: Matrix) -> Matrix:
        """Return standardised values, in which one that was missing is zero."""
        left = _logged(values, self.floor) - self.centre - regressors @ self.slopes
        return np.nan_to_num(left / self.spread, copy=False)


def _logged(values: Matrix, floor: Vector) -> Matrix:
    if np.isnan(floor).all():
        return values
    return np.where(np.isnan(floor), values, np.log(np.maximum(values, floor)))


@dataclass(frozen=True, eq=False)
class Tables:
    """Centred tables without gaps, from which depth and covariates have been removed."""

    values: list[Matrix]
    names: list[str]
    regressors: Matrix
    subjects: Indices | None = None
    strata: Indices | None = None
    times: Vector | None = None
    zero_levels: Matrix | None = None
    """For each table of log-ratios with zeros, the value that a zero takes in each sample."""

    @property
    def n_samples(self) -> int:
        """The number of rows."""
        return len(self.regressors)

    @cached_property
    def dof(self) -> int:
        """The number of dimensions in which the samples can still vary."""
        return self.n_samples - 1 - centred_basis(self.regressors).shape[1]

    @cached_property
    def lengths(self) -> list[Vector]:
        """The length of each table's columns, never quite zero."""
        return [np.maximum(lengths(table), 1e-100) for table in self.values]

    @cached_property
    def repeats(self) -> Subjects | None:
        """The subjects, if there are several and any was sampled twice."""
        return None if self.subjects is None else Subjects.of(self.subjects)

    def holding(self, values: list[Matrix], names: list[str] | None = None) -> Self:
        """Return other tables over the same samples."""
        return replace(self, values=values, names=self.names if names is None else names)

    def split(self, stacked: Matrix) -> list[Matrix]:
        """Cut a matrix with one row per feature into one matrix per table."""
        return np.split(stacked, np.cumsum([table.shape[1] for table in self.values])[:-1])


def standardised(
    data: Data, *, scale: bool = True, log: bool | None = None
) -> tuple[Tables, Scaling]:
    """Log the skewed tables, remove depth and covariates, fill the gaps, and scale."""
    floor = np.full(data.n_features, np.nan)
    for block in data.blocks:
        if isinstance(block, PreparedBlock) and isinstance(block.transform, Raw):
            with notes_about(block.name if len(data.blocks) > 1 else None):
                floor[block.columns] = _floors(data.values[:, block.columns], block, log)
    values = _logged(data.values, floor)
    regressors = np.hstack([data.size_factors, data.covariates])
    centre = values.mean(axis=0)
    missing = np.isnan(values) if np.isnan(centre).any() else np.zeros((1, 1), dtype=bool)
    if n_missing := int(missing.sum()):
        note(f"Replaced {counted(n_missing, 'missing value')} by the feature's expected value.")
        centre = np.nanmean(values, axis=0)
    left = values - centre
    if n_missing:
        left[missing] = 0
    before = np.einsum("ij,ij->j", left, left)
    slopes = np.zeros((regressors.shape[1], data.n_features))
    if regressors.size:
        slopes = _slopes(regressors, left, np.broadcast_to(missing, left.shape))
        left -= (regressors - regressors.mean(axis=0)) @ slopes
        centre -= regressors.mean(axis=0) @ slopes
        if n_missing:
            left[missing] = 0
    if n_missing:
        centre += _recentred(left, missing)
    squares = np.einsum("ij,ij->j", left, left) if regressors.size or n_missing else before
    spread = np.sqrt(squares / (data.n_samples - 1)) if scale else np.ones(len(squares))
    spread[squares <= 1e-16 * before] = np.inf  # only rounding error is left
    left *= 1 / spread
    for block in data.blocks:
        if np.isinf(spread[block.columns]).all():
            raise InputError(
                f"Nothing varies in the table {block.name!r} once it is normalised and adjusted. "
                "Leave it out, or adjust for less."
            )
    zero_levels = [
        data.values[:, block.columns].min(axis=1)
        for block in data.blocks
        if isinstance(block, PreparedBlock)
        and isinstance(block.transform, LogRatios)
        and not data.present[:, block.columns].all()
    ]
    tables = Tables(
        [np.ascontiguousarray(left[:, block.columns]) for block in data.blocks],
        [block.name for block in data.blocks],
        regressors,
        data.subjects,
        data.strata,
        data.times,
        np.column_stack(zero_levels) if zero_levels else None,
    )
    if tables.dof < 3:
        raise InputError(
            f"{data.n_samples} samples are too few to find factors once depth and covariates are "
            "removed. Add samples, or adjust for less."
        )
    return tables, Scaling(floor, centre, slopes, spread)


def least_squares(regressors: Matrix) -> Matrix:
    """Return the matrix that turns values into their slopes on regressors, with an intercept."""
    if not regressors.size:
        return regressors.T
    centred = regressors - regressors.mean(axis=0)
    length = np.linalg.norm(centred, axis=0)
    length[length <= 1e-10 * np.linalg.norm(regressors, axis=0)] = np.inf
    return np.linalg.pinv(centred / length, rcond=1e-8) / length[:, None]


def adjusted(values: Matrix, regressors: Matrix) -> Matrix:
    """Return what an intercept and the regressors leave of each column."""
    centred = values - values.mean(axis=0)
    if not regressors.size:
        return centred
    return centred - (regressors - regressors.mean(axis=0)) @ (least_squares(regressors) @ centred)


def _slopes(regressors: Matrix, centred: Matrix, missing: np.ndarray) -> Matrix:
    """Fit a feature with gaps on the samples that have it, or its covariates would stay in."""
    slopes = least_squares(regressors) @ centred
    for column in np.flatnonzero(missing.any(axis=0)):
        seen = ~missing[:, column]
        if seen.sum() > 2 * (regressors.shape[1] + 1):
            slopes[:, column] = least_squares(regressors[seen]) @ centred[seen, column]
    return slopes


def _recentred(left: Matrix, missing: np.ndarray) -> Vector:
    shift = left.sum(axis=0) / (~missing).sum(axis=0)
    left -= shift * ~missing
    return shift


def _floors(values: Matrix, block: PreparedBlock, log: bool | None) -> Vector | float:
    """Return half of each feature's smallest positive value, or NaN if logs are not to be taken."""
    if log is False or block.scale == "binary":
        return np.nan
    if any((row < 0).any() for row in values):
        if log:
            note("The table has negative values, so its logs were not taken.")
        return np.nan
    if log is None:
        centred = np.nan_to_num(values - np.nanmean(values, axis=0), copy=False)
        squares, seen = centred * centred, np.count_nonzero(~np.isnan(values), axis=0)
        skew = (squares * centred).sum(axis=0) * np.sqrt(seen) / squares.sum(axis=0) ** 1.5
        # A few samples cannot be very skewed, whatever they were drawn from.
        if np.median(skew) < min(_SKEWED, np.sqrt(len(values)) / 5):
            return np.nan
        note("The values are skewed, so their logs were taken. Set log=false to keep them.")
    return np.where(values > 0, values, np.inf).min(axis=0) / 2
