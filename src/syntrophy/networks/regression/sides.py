"""Predictors and responses, adjusted for covariates and made independent across samples."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from syntrophy._arrays import Indices, Mask, Matrix, Vector
from syntrophy._solvers.regression.mixed import Grouping, Kernel, fit_mixed
from syntrophy.core.data import Data
from syntrophy.core.errors import counted, listing
from syntrophy.core.graph import Columns, Graph, NetworkEstimate
from syntrophy.core.notes import note
from syntrophy.measures.nulls.dependence import serial_profiles, size_doubt, size_shares
from syntrophy.prepare.adjust import Subjects, residuals, unit_columns

FEWEST_DOF = 4
# Responses whose ratios of variance between to within subjects round to the same value share one
# whitening of the predictors. The samples then stay all but uncorrelated.
_RATIOS = np.array([0, 0.1, 0.25, 0.5, 1, 2, 4, 10, 30])
_PER_SUBJECT = -1.0


class Frame(NamedTuple):
    """The rows of some regressions: samples, or else the means of ``pooled`` subjects."""

    rows: Indices
    pooled: Subjects | None = None

    def of(self, values: Matrix) -> Matrix:
        """Return these rows of a matrix that has one for each sample."""
        return values[self.rows] if self.pooled is None else self.pooled.means(values[self.rows])

    def codes(self, codes: Indices | None) -> Indices | None:
        """Return the subject or stratum of each row."""
        if codes is None or self.pooled is None:
            return None if codes is None else codes[self.rows]
        return codes[self.rows][np.unique(self.pooled.codes, return_index=True)[1]]


class Batch(NamedTuple):
    """Responses that share their rows and their adjustment.

    ``columns`` are positions among the responses. ``x`` and ``y`` have mean square 1, or are zero
    if nothing was left of them; ``x_unit`` and ``y_unit`` are what they were divided by.
    """

    columns: Indices
    frame: Frame
    ratio: float
    x: Matrix
    y: Matrix
    x_unit: Vector
    y_unit: Vector
    dof: int


@dataclass(frozen=True, eq=False)
class Sides:
    """The columns of ``data`` that predict, and those that are predicted."""

    data: Data
    predictors: Indices
    responses: Indices

    def only(self, kept: Mask | Indices) -> "Sides":
        """Return the same predictors with some of the responses."""
        return replace(self, responses=self.responses[kept])

    @cached_property
    def x(self) -> Matrix:
        """The predictors, with a missing value at its feature's mean."""
        x = self.data.values[:, self.predictors]
        return np.where(gaps, np.nanmean(x, axis=0), x) if (gaps := np.isnan(x)).any() else x

    @cached_property
    def y(self) -> Matrix:
        """The responses, with NaN for a missing value."""
        return self.data.values[:, self.responses]

    @cached_property
    def fixed(self) -> Matrix:
        """What every regression is adjusted for, besides an intercept."""
        return np.hstack([self.data.size_factors, self.data.covariates])

    @cached_property
    def allowed(self) -> Mask:
        """Whether each predictor may have an edge to each response."""
        return self.data.chosen(self.predictors[:, None], self.responses)

    @cached_property
    def is_binary(self) -> Mask:
        """Whether each response takes two values, and is no abundance."""
        y, blocks = self.y, self.data.blocks
        inner = (y > np.fmin.reduce(y, axis=0)) & (y < np.fmax.reduce(y, axis=0))
        amounts = np.array([block.holds_abundances for block in blocks])
        return ~inner.any(axis=0) & ~amounts[self.data.table_of[self.responses]]

    @cached_property
    def size_doubt(self) -> Vector:
        """Each feature's factor in the variance of the bias from adjusting for size."""
        return size_doubt(self.data, size_shares(self.data, self.data.values))

    @cached_property
    def drift(self) -> Matrix:
        """Rows whose cross-products allow for features that drift from visit to visit."""
        if self.data.times is None and self.data.subjects is None:
            return self.data.values[:0]
        return serial_profiles(residuals(self.data).values, self.data)

    def batches(
        self,
        *,
        exact: bool = False,
        random: Grouping | Kernel | None = None,
        x: Matrix | None = None,
        y: Matrix | None = None,
    ) -> Iterator[Batch]:
        """Yield generalised least-squares problems, each on the samples that have its responses.

        The random effect is the subjects', unless one is given. Its variance is estimated for each
        response without the predictors, and rounded unless ``exact``. A response that never varies
        within a subject is regressed on the subjects' means. ``x`` and ``y`` replace the values.
        """
        x, y = self.x if x is None else x, self.y if y is None else y
        if random is None and self.data.subjects is not None:
            random = Grouping(self.data.subjects) if Subjects.of(self.data.subjects) else None
        seen, ratio = ~np.isnan(y), self._ratios(y, random, exact)
        sets: dict[tuple[float, bytes], list[int]] = {}
        for k, pattern in enumerate(np.packbits(seen.T, axis=1)):
            sets.setdefault((ratio[k], pattern.tobytes()), []).append(k)
        fixed, skipped = np.column_stack([np.ones(len(x)), self.fixed]), []
        for (shared, _), members in sorted(sets.items(), key=lambda item: -len(item[1])):
            rows, columns = np.flatnonzero(seen[:, members[0]]), np.array(members)
            frame = Frame(rows)
            if shared == _PER_SUBJECT and isinstance(random, Grouping):
                _, codes, sizes = np.unique(
                    random.codes[rows], return_inverse=True, return_counts=True
                )
                frame = Frame(rows, Subjects(codes, sizes))
            stacked = frame.of(np.hstack([fixed, x, y[:, columns]]))
            if shared > 0 and random is not None:
                stacked = _on_rows(random, rows).whiten(stacked, shared)
            known, rest = np.hsplit(stacked, [fixed.shape[1]])
            basis, sizes_, _ = np.linalg.svd(unit_columns(known), full_matrices=False)
            basis = basis[:, sizes_ > 1e-8]
            if (dof := len(rest) - basis.shape[1]) < FEWEST_DOF:
                skipped += members
                continue
            values, unit = standardised(rest - basis @ (basis.T @ rest), rest)
            p = x.shape[1]
            yield Batch(
                columns, frame, shared, values[:, :p], values[:, p:], unit[:p], unit[p:], dof
            )
        if skipped:
            names = listing(self.names(self.responses[skipped]))
            note(f"{counted(len(skipped), 'response')} had too few values to be fitted: {names}.")

    def _ratios(self, y: Matrix, random: Grouping | Kernel | None, exact: bool) -> Vector:
        if random is None or not y.size:
            return np.zeros(y.shape[1])
        ratio = np.nan_to_num(fit_mixed(y, self.fixed, random).ratio)
        if not exact:
            shares = _RATIOS / (1 + _RATIOS)
            ratio = _RATIOS[np.abs(ratio / (1 + ratio) - shares[:, None]).argmin(axis=0)]
        if isinstance(random, Grouping):
            ratio[constant_within(y, random)] = _PER_SUBJECT
        return ratio

    def names(self, columns: Indices) -> np.ndarray:
        """Return the ids of some columns of the data."""
        return self.data.features["feature"].to_numpy(object)[columns]

    def network(
        self, estimate: Matrix, kept: Mask, details: dict[str, Columns] | None = None, **of: Matrix
    ) -> NetworkEstimate:
        """Return the arcs that are ``kept``; each matrix is of predictors by responses."""
        j, k = np.nonzero(kept & self.allowed)
        ends = self.predictors[j], self.responses[k]
        graph = Graph(self.data.n_features, *ends, estimate[j, k], directed=True)
        columns = {name: matrix[j, k] for name, matrix in of.items()}
        return NetworkEstimate(graph, columns, details=details or {})

    def spread(self, values: Matrix) -> Matrix:
        """Return a matrix of predictors by responses as one of all features by all."""
        whole = np.zeros((self.data.n_features,) * 2)
        whole[np.ix_(self.predictors, self.responses)] = np.where(self.allowed, values, 0)
        return whole


def constant_within(y: Matrix, groups: Grouping) -> Mask:
    """Return the columns that vary within no group."""
    ordered, starts = y[np.argsort(groups.codes)], np.cumsum(groups.sizes) - groups.sizes
    varies = np.fmax.reduceat(ordered, starts) > np.fmin.reduceat(ordered, starts)
    return np.logical_not(varies.any(axis=0))


def standardised(left: Matrix, before: Matrix) -> tuple[Matrix, Vector]:
    """Scale residuals to mean square 1; those that are only rounding error become zero."""
    square, whole = (np.einsum("ij,ij->j", part, part) / len(part) for part in (left, before))
    unit = np.sqrt(np.where(square > 1e-18 * whole + 1e-300, square, np.inf))
    return left / unit, unit


def _on_rows(random: Grouping | Kernel, rows: Indices) -> Grouping | Kernel:
    if isinstance(random, Grouping):
        return Grouping(random.codes[rows])
    return random if len(rows) == len(random.matrix) else Kernel(random.matrix[np.ix_(rows, rows)])
