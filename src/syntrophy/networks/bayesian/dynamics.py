"""Equations for the change of each feature from one sampling to the next."""

from collections.abc import Iterator
from dataclasses import replace
from typing import ClassVar, NamedTuple

import numpy as np
from pydantic import Field
from scipy import special
from typing_extensions import override

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.regression.signed_steps import entering, stepwise
from syntrophy.core.data import Data
from syntrophy.core.errors import InputError, counted, unknown
from syntrophy.core.graph import Graph, NetworkEstimate
from syntrophy.core.method import Context, preset
from syntrophy.core.notes import note
from syntrophy.measures.adjusted import closed_blocks
from syntrophy.networks.bayesian.base import Allowed, Directed, arc_matrix, check_arcs
from syntrophy.networks.bayesian.variables import (
    Variables,
    critical_deviance,
    sparse_level,
)
from syntrophy.networks.scored import with_zeros_drawn
from syntrophy.prepare.adjust import Subjects, centred_basis, unit_columns
from syntrophy.prepare.traits import Names

_LONGEST_STEP = 3  # times the median
_FEWEST_STEPS = 10
_STEPS_PER_TERM = 5


class _Equation(NamedTuple):
    """A feature's changes and its candidate terms, scaled to length 1, and the slopes' units."""

    child: int
    y: Vector
    terms: Matrix
    unit: Vector
    dof: int


class Dynamic(Directed):
    """Regress each feature's change on its own level and on those of others, chosen stepwise.

    The estimate is a term's partial correlation with the change, and ``coefficient`` its slope.

    Parameters
    ----------
    allowed
        The only arcs that may exist: a file, a DataFrame or a list of (source, target).
    products
        Pairs of tables, as "source:target", whose terms are products of the two levels.
    raising, lowering
        Pairs of tables whose slopes are at least, or at most, zero.
    damping
        A table of methylation from 0 to 1. It divides the terms that are no products, for the
        features of the same id, by 1 + (2 m)². Its own features get no edges.
    max_parents
        The most terms of one equation, besides the feature's own decay.
    """

    citation = "After Chen and Li (2016), BMC Syst Biol 10:18."
    max_nodes: ClassVar[int] = 2_000

    allowed: Allowed = ()
    products: Names = ()
    raising: Names = ()
    lowering: Names = ()
    damping: str | None = None
    max_parents: int = Field(default=10, ge=1, le=100)

    @override
    def check(self, data: Data) -> None:
        super().check(data)
        check_arcs(data, self.allowed, "allowed")
        if data.times is None:
            raise InputError(
                "'dynamic' needs a time course. Name the metadata's column of numbers or dates "
                "with --time, and that of the series with --subject."
            )
        before = _steps(data)[0]
        n_series = 1 if data.subjects is None else len(np.unique(data.subjects[before]))
        if len(before) - n_series < _FEWEST_STEPS + data.covariates.shape[1]:
            raise InputError(
                f"There are {counted(len(before), 'step')} in time in {n_series:,} series, "
                f"too few for 'dynamic': it needs {_FEWEST_STEPS} beyond the first of each."
            )
        if (self._pairs(data, "raising") & self._pairs(data, "lowering")).any():
            raise InputError("A pair of tables is in both 'raising' and 'lowering'. Choose one.")
        products = self._pairs(data, "products")
        if (data.values[:, products.sum(axis=0) + products.sum(axis=1) > 0] < 0).any():
            raise InputError(
                "'products' multiplies amounts, but some values are negative. Set continuous=raw "
                "for measurements, or transform=total-load for taxa of a known load."
            )
        if self.damping is not None:
            if not (own := (data.features["table"] == self.damping).to_numpy()).any():
                raise unknown("table", self.damping, [b.name for b in data.blocks], "the study")
            if (np.abs(data.values[:, own] - 0.5) > 0.5).any():
                raise InputError(
                    f"{self.damping!r} must hold shares from 0 to 1. Set continuous=raw."
                )

    def _pairs(self, data: Data, setting: str) -> Mask:
        """Return the arcs, by child and parent, between the tables that a setting names."""
        names = [block.name for block in data.blocks]
        places = {f"{a}:{b}": (j, i) for i, a in enumerate(names) for j, b in enumerate(names)}
        chosen = np.zeros((len(names),) * 2, bool)
        for pair in getattr(self, setting):
            if pair not in places:
                raise unknown("pair of tables", pair, places, repr(setting))
            chosen[places[pair]] = True
        return chosen[np.ix_(data.table_of, data.table_of)] & ~np.eye(data.n_features, dtype=bool)

    @override
    def estimate(self, data: Data, context: Context) -> NetworkEstimate:
        values, itself = _levels(data, context), np.eye(data.n_features, dtype=bool)
        takes_part = (data.features["table"] != self.damping).to_numpy() & ~data.absent
        allowed = takes_part & takes_part[:, None] & ~itself
        allowed &= arc_matrix(data, self.allowed) if self.allowed else True
        sign = 1.0 * self._pairs(data, "raising") - self._pairs(data, "lowering") - itself
        level = self.alpha or self._level(self._equations(data, values), allowed)
        rows, decay = [np.empty((4, 0))], np.full(data.n_features, np.nan)
        for child, y, terms, unit, dof in self._equations(data, values):
            most = min(self.max_parents, max(dof // _STEPS_PER_TERM, 1))
            critical = critical_deviance(level, dof - 1 - np.arange(most + 1))
            chosen, slopes, partial = stepwise(
                terms, y, sign[child], allowed[child], child, critical
            )
            slopes, own = slopes * unit[chosen], np.equal(chosen, child)
            decay[child] = abs(slopes[own].sum())
            rows.append(np.array([chosen, np.full(len(chosen), child), partial, slopes])[:, ~own])
        source, target, estimate, coefficient = np.hstack(rows)
        ends = source.astype(np.int64), target.astype(np.int64)
        return NetworkEstimate(
            Graph(data.n_features, *ends, estimate, directed=True),
            {"n": np.full(len(source), len(_steps(data)[0])), "coefficient": coefficient},
            node_columns={"decay": decay},
        )

    def _level(self, equations: Iterator[_Equation], allowed: Mask) -> float:
        """Return the ``sparse_level`` of the terms, each given the feature's own level."""
        found = [np.empty(0)]
        for child, y, terms, _, dof in equations:
            gains = entering(terms, y, [child], np.zeros(len(terms)))[allowed[child]]
            found.append(2 * special.stdtr(dof - 2, -np.sqrt(np.expm1(gains) * (dof - 2))))
        level = sparse_level(np.concatenate(found), len(allowed), max(int(allowed.sum()), 1))
        note(f"A term had to reach the level alpha={level:.2g}.")
        return level

    def _equations(self, data: Data, values: Matrix) -> Iterator[_Equation]:
        """Yield each feature's equation, on the steps that have it at both ends."""
        before, after = _steps(data)
        gaps, products = np.isnan(values), self._pairs(data, "products")
        means = np.nansum(values, axis=0) / np.maximum((~gaps).sum(axis=0), 1)
        start, free = np.where(gaps, means, values)[before], _Constants(data, before, after)
        usual, ids = free.scaled(start), data.features["feature"].to_numpy()
        damps = (data.features["table"] == self.damping).to_numpy()
        damper = dict(zip(ids[damps], np.flatnonzero(damps), strict=True))
        for child in np.flatnonzero(~damps & ~data.absent).tolist():
            change = values[after, child] - values[before, child]
            seen = ~np.isnan(change)
            own = free if seen.all() else _Constants(data, before[seen], after[seen])
            if own.dof < 4:
                continue
            terms, length = usual
            if own is not free or products[child].any() or ids[child] in damper:
                factor = np.ones(start.shape)
                if ids[child] in damper:
                    factor /= 1 + (2 * start[:, [damper[ids[child]]]]) ** 2
                factor[:, products[child]], factor[:, child] = start[:, [child]], 1
                terms, length = own.scaled((start * factor)[seen])
            (y,), (size,) = own.scaled(change[seen, None])
            yield _Equation(child, y, terms, size / np.maximum(length, 1e-300), own.dof)


class _Constants:
    """What every equation holds besides its terms: a constant for each series, and covariates.

    Time is one of them, or features that drift would seem to drive each other.
    """

    def __init__(self, data: Data, before: Indices, after: Indices) -> None:
        assert data.times is not None
        series = np.zeros(len(before)) if data.subjects is None else data.subjects[before]
        self.series = Subjects(*np.unique(series, return_inverse=True, return_counts=True)[1:])
        sizes = data.size_factors
        known = [data.times[before], sizes[before], sizes[after], data.covariates[after]]
        self.basis = centred_basis(self._centred(np.column_stack(known)))
        self.dof = len(before) - len(self.series.sizes) - self.basis.shape[1]

    def _centred(self, values: Matrix) -> Matrix:
        return values - self.series.means(values)[self.series.codes] if len(values) else values

    def scaled(self, values: Matrix) -> tuple[Matrix, Vector]:
        """Return what is left of each column as a row of length 1, and the length that it had."""
        left = self._centred(values)
        left = left - self.basis @ (self.basis.T @ left)
        return np.ascontiguousarray(unit_columns(left).T), np.linalg.norm(left, axis=0)


def _steps(data: Data) -> tuple[Indices, Indices]:
    """Return the rows at which each step of a series starts and ends."""
    assert data.times is not None
    series = np.zeros(data.n_samples) if data.subjects is None else data.subjects
    order = np.lexsort((data.times, series))
    length = np.diff(data.times[order])[same := np.diff(series[order]) == 0]
    before, after = order[:-1][same], order[1:][same]
    if (length == 0).any() and data.subjects is None:
        raise InputError(
            "Some samples share a time. Name the column of their series with --subject."
        )
    usual = np.median(length[length > 0]) if length.any() else 0
    kept = (length > 0) & (length <= _LONGEST_STEP * usual)
    note(
        f"Slopes are per step, of which there are {kept.sum():,} with a median length of {usual:g}."
        + f" Left out {np.sum(~kept):,} of no length or over three times that." * (not kept.all())
    )
    return before[kept], after[kept]


def _levels(data: Data, context: Context) -> Matrix:
    """Return the values, with those of compositions made normal and free of closure."""
    if not (closed := closed_blocks(data)):
        return data.values
    drawn = with_zeros_drawn(replace(data, subjects=None), context)
    rows = Variables.of(drawn, False, context.workers).rows
    for block in closed:
        drawn.values[:, block.columns] = rows[block.columns].T * np.sqrt(data.n_samples)
    return drawn.values


preset(
    "dynamic",
    Dynamic(),
    "For time courses: the features whose levels predict each feature's next change.",
)
